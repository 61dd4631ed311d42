import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromRoot } from '../../scripts/lib/project.js';
import { aiSdkVersions, loadAiSdk } from '../node/adapters/ai-sdk-versions.js';
import { bundleScript, startBrowser } from '../support/browser.js';
import { appPage, createHandler } from './use-chat-setup.js';

/** The counts differ once one of the two chats is compacted. */
const omitUsage = (messages) =>
  messages.map((message) => ({ ...message, metadata: Object.keys(message.metadata ?? {}) }));

/**
 * Runs in the page. Sends `text`, or clicks the button if it is `true`. Returns the messages when they contain
 * `expectedText`.
 */
async function performStep([text, expectedText]) {
  const find = (selector) => document.querySelector(selector);
  async function waitUntil(condition) {
    while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
  }
  await waitUntil(() => find('form'));
  if (text === true) find('button').click();
  else if (text) Object.assign(find('input'), { value: text }).form.requestSubmit();
  await waitUntil(
    () => find('[role=alert]') || (find('[data-status=ready]') && find('output').textContent.includes(expectedText)),
  );
  if (find('[role=alert]')) throw new Error(find('[role=alert]').textContent);
  return find('output').textContent;
}

async function openApps(t, version) {
  const { createChatRoute } = await loadAiSdk(version);
  const route = createChatRoute({ window: 12_000 });
  const plainRoute = createChatRoute();
  const browser = await startBrowser({
    // A reload then finds the script compiled.
    headers: { 'cache-control': 'max-age=3600' },
    routes: {
      '/': appPage,
      '/plain/': appPage,
      '/app.js': await bundleScript({
        file: fromRoot('tests/browser/use-chat-route-page.tsx'),
        alias: aiSdkVersions[version],
        minify: true,
      }),
      '/api/chat': createHandler(route.POST),
      '/plain/api/chat': createHandler(plainRoute.POST),
    },
  });
  t.after(() => browser.close());
  return { browser, route, plainRoute };
}

for (const version of Object.keys(aiSdkVersions)) {
  test(
    `on AI SDK ${version}, 60 turns with a reload after every step match the app without chatfold`,
    { timeout: 600_000 },
    async (t) => {
      const { browser, route, plainRoute } = await openApps(t, version);
      const page = await browser.newPage();
      const plainPage = await browser.newPage('/plain/');

      async function runStep(text, expectedText) {
        const [messages, plainMessages] = await Promise.all(
          [page, plainPage].map((target) => target.evaluate(performStep, [text, expectedText]).then(JSON.parse)),
        );
        assert.deepEqual(omitUsage(messages), omitUsage(plainMessages));
        await page.reload();
        assert.deepEqual(JSON.parse(await page.evaluate(performStep, [null, ''])), messages);
      }
      const readMeter = () =>
        page.evaluate(() => {
          const { context, messages } = globalThis.session.getSnapshot();
          return { tokens: context.currentTokens, summary: messages.findLast(({ role }) => role === 'summary')?.id };
        });

      const expectedRuns = [];
      const errors = [];
      for (let turn = 1; turn <= 60; turn++) {
        const name = [undefined, undefined, 'weather', 'pay', undefined, 'locate'][turn % 6];
        const awaitsAnswer = name === 'pay' || name === 'locate';
        const before = turn > 2 && (await readMeter());
        const requestIndex = route.state.inputs.length;
        await runStep(
          name ? `Use ${name} ${turn}` : `Question ${turn}`,
          awaitsAnswer ? `${name}-${turn}` : `Reply ${turn}:`,
        );
        // Compares the meter before a turn with the route's token count for that turn, unless a compaction ran between
        // them.
        if (before && before.summary === (await readMeter()).summary)
          errors.push(Math.abs(before.tokens / route.state.inputs[requestIndex] - 1));
        if (awaitsAnswer) await runStep(true, `Reply ${turn}:`);
        if (name && name !== 'locate') expectedRuns.push(`${name}-${turn}`);
      }
      const worstError = Math.max(...errors);
      t.diagnostic(`The meter was off by at most ${(100 * worstError).toFixed(1)}%.`);

      assert.ok(errors.length > 45 && worstError < 0.05);
      assert.deepEqual(route.state.runs, expectedRuns);
      assert.deepEqual([route.requests.length, route.state.rejectedCount], [80, 0]);
      assert.ok(plainRoute.state.reported > 12_000);
      assert.deepEqual(browser.errors, []);
    },
  );

  test(`on AI SDK ${version}, a reload while an approved tool runs leaves it answered`, async (t) => {
    const { browser, route } = await openApps(t, version);
    const page = await browser.newPage();
    await page.evaluate(performStep, ['Use pay 1', 'pay-1']);
    const isRunning = new Promise((resolve) => (route.state.onRun = () => new Promise(resolve)));
    await page.getByRole('button').click();
    await isRunning;
    await page.reload();
    const [, reply] = JSON.parse(await page.evaluate(performStep, [null, '']));
    assert.deepEqual([reply.parts.at(-1).state, reply.parts.at(-1).approval.approved], ['output-error', true]);
    await page.evaluate(performStep, ['Question 2', 'Reply 2:']);
    assert.deepEqual(route.state.runs, ['pay-1']);
  });
}
