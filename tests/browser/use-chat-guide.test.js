// Runs the page and the two routes of docs/guides/own-route.md.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { aiSdkVersions, importWithAiSdk } from '../node/adapters/ai-sdk-versions.js';
import { bundleScript, startBrowser } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';
import { appPage, createHandler } from './use-chat-setup.js';

const [pageCode] = readGuideCodeBlocks('own-route', 'tsx');
const [chatRouteCode, summaryRouteCode] = readGuideCodeBlocks('own-route', 'ts');

async function startGuideApp(t, version, { window, code = pageCode } = {}) {
  const prelude = `
    import { createScriptedApp } from './tests/support/chat-route.js';
    export const { state, model, system, tools } = createScriptedApp({ window: ${window} });`;
  const chatRoute = await importWithAiSdk(version, prelude + chatRouteCode);
  const summaryRoute = await importWithAiSdk(version, prelude + summaryRouteCode);
  const source = `${code}
    import { StrictMode } from 'react';
    import { createRoot } from 'react-dom/client';
    createRoot(document.querySelector('main')).render(<StrictMode><App /></StrictMode>);`;
  const browser = await startBrowser({
    routes: {
      '/': appPage,
      '/app.js': await bundleScript({ source, alias: aiSdkVersions[version] }),
      '/api/chat': createHandler(chatRoute.POST),
      '/api/summary': createHandler(summaryRoute.POST),
    },
  });
  t.after(() => browser.close());
  return { browser, state: chatRoute.state, summaryState: summaryRoute.state };
}

async function sendMessage(page, text) {
  await page.locator('input:enabled').fill(text);
  await page.keyboard.press('Enter');
}

async function runTurn(page, number) {
  await sendMessage(page, `Question ${number}`);
  await page.locator('article', { hasText: `Reply ${number}:` }).waitFor();
  await page.locator('input:enabled').waitFor();
}

const readArticles = async (page) =>
  (await page.locator('article').allTextContents()).map((text) => text.split(':')[0]);
const getChatButtons = (page) => page.locator('nav [aria-current]');

test('the page has fewer than 30 lines', () => {
  assert.ok(pageCode.trim().split('\n').length < 30);
});

for (const version of Object.keys(aiSdkVersions)) {
  test(`on AI SDK ${version}, two chats switch during a stream, show in a second tab and compact`, async (t) => {
    const { browser, state, summaryState } = await startGuideApp(t, version);
    const page = await browser.newPage();
    await page.getByRole('button', { name: 'New chat' }).click();
    const { promise: streamGate, resolve: finishStream } = Promise.withResolvers();
    state.streamGate = streamGate;
    await sendMessage(page, 'Question 1');
    await page.locator('article', { hasText: 'Reply 1:' }).waitFor();
    state.streamGate = undefined;

    await page.getByRole('button', { name: 'New chat' }).click();
    await page.locator('article').first().waitFor({ state: 'detached' });
    assert.equal(await getChatButtons(page).count(), 1);
    await runTurn(page, 2);
    assert.deepEqual(await readArticles(page), ['Question 2', 'Reply 2']);
    await page.locator('nav [aria-current=false]').click();
    await page.locator('input:disabled').waitFor();
    assert.deepEqual(await page.locator('article').allTextContents(), ['Question 1', 'Reply 1: ']);

    const secondTab = await browser.newPage();
    await getChatButtons(secondTab).nth(1).click();
    await secondTab.locator('article', { hasText: 'Reply 1:' }).waitFor();
    await page.locator('nav [aria-current=false]').click();
    finishStream();
    await secondTab.locator('article', { hasText: 'the story goes on' }).waitFor();
    await page.locator('nav [aria-current=false]').click();
    await page.locator('article', { hasText: /Reply 1: and then/ }).waitFor();

    await runTurn(secondTab, 3);
    await page.locator('article', { hasText: /Reply 3: and then/ }).waitFor();
    for (let number = 4; number <= 9; number++) await runTurn(page, number);
    assert.match(JSON.stringify(state.prompts.at(-1)), /Question 1.*Question 3/);
    assert.doesNotMatch(JSON.stringify(state.prompts.at(-1)), /Question 2/);

    const meterValue = Number(await page.getByRole('meter').getAttribute('aria-valuenow'));
    assert.ok(Math.abs(meterValue - (100 * state.reported) / 12_000) <= 1, `The meter shows ${meterValue}%.`);
    await page.getByRole('button', { name: 'Compact' }).click();
    await page.getByText(/Saved about/).waitFor();
    await runTurn(secondTab, 10);
    assert.match(JSON.stringify(summaryState.prompts), /Question 1/);
    assert.match(JSON.stringify(state.prompts.at(-1)), /They shared a story/);
    await page.locator('article', { hasText: /Reply 10: and then/ }).waitFor();
    assert.deepEqual(await readArticles(page), await readArticles(secondTab));
    assert.deepEqual([await page.locator('article').count(), await getChatButtons(page).count()], [18, 2]);
    assert.deepEqual(browser.errors, []);
  });

  test(`on AI SDK ${version}, an approval survives a reload, and the chat recovers from a context overflow`, async (t) => {
    const approveButton = `<button onClick={() => addToolApprovalResponse({ id: part.approval.id, approved: true })}>Approve</button>`;
    const code = `import { lastAssistantMessageIsCompleteWithApprovalResponses as sendAutomaticallyWhen } from 'ai';
      ${pageCode}`
      .replace('} = useStoredChat({', ', addToolApprovalResponse } = useStoredChat({ sendAutomaticallyWhen,')
      .replace("part.text : ''", `part.text : part.state === 'approval-requested' && ${approveButton}`)
      .replace('<button onClick={() => addTool', '<button key="approve" onClick={() => addTool');
    const { browser, state } = await startGuideApp(t, version, { window: 7500, code });
    // The route's `streamText` logs each overflow.
    t.mock.method(console, 'error', () => {});
    const page = await browser.newPage();
    await sendMessage(page, 'Use pay 1');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    await page.locator('input:enabled').waitFor();
    await page.reload();
    await getChatButtons(page).click();
    await page.getByRole('button', { name: 'Approve' }).click();
    await page.locator('article', { hasText: 'Reply 1:' }).waitFor();
    for (let number = 2; number <= 12; number++) await runTurn(page, number);
    assert.ok(Number(await page.getByRole('meter').getAttribute('aria-valuenow')) > 80);
    assert.deepEqual(
      [state.runs, state.rejectedCount > 0, await page.locator('article').count()],
      [['pay-1'], true, 24],
    );
    assert.deepEqual(browser.errors, []);
  });
}
