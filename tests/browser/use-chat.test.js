import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { aiSdkVersions } from '../node/adapters/ai-sdk-versions.js';
import { openAi } from '../node/adapters/streams.js';
import { eventStream, errorResponse } from '../node/adapters/support.js';
import { bundleScript, createHtmlPage, startBrowser } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';

const contextWindow = 4000;
const filler = 'and then the story goes on for a while '.repeat(12);

/** A provider that refuses any prompt above the window, and numbers its replies. */
function createStrictProvider() {
  const counts = { replies: 0, summaries: 0, rejectedCount: 0 };
  const prompts = [];
  async function route(request, response) {
    const { messages } = await json(request);
    const prompt_tokens = Math.ceil(JSON.stringify(messages).length / 4);
    if (prompt_tokens > contextWindow) {
      counts.rejectedCount++;
      return errorResponse(400, { error: { code: 'context_length_exceeded', message: 'Too long' } })(response);
    }
    const isReply = /^(Question|Edited) \d+$/.test(messages.at(-1).content);
    if (isReply) prompts.push(messages.map(({ content }) => content));
    const fragments = isReply ? [`Reply ${++counts.replies}: `, filler] : [`Summary ${++counts.summaries} of a story.`];
    const usage = openAi.usage({ prompt_tokens, completion_tokens: Math.ceil(fragments.join('').length / 4) });
    const deltas = fragments.map((content) => openAi.delta({ content }));
    return eventStream(openAi.stream(...deltas, openAi.delta({}, 'stop'), usage))(response);
  }
  return { route, counts, prompts };
}

const source = `${readGuideCodeBlocks('ai-sdk', 'tsx')[0]}
  import { StrictMode } from 'react';
  import { createRoot } from 'react-dom/client';
  createRoot(document.querySelector('main')).render(<StrictMode><Chat /></StrictMode>);`;

for (const [version, alias] of Object.entries(aiSdkVersions)) {
  test(`the guide's app on AI SDK ${version} runs 60 turns, an edit and a regenerate, and reloads`, async (t) => {
    const { route, counts, prompts } = createStrictProvider();
    const browser = await startBrowser({
      routes: {
        '/': createHtmlPage('<main></main><script type="module" src="/app.js"></script>'),
        '/app.js': await bundleScript({ source, alias }),
        '/api/llm/chat/completions': route,
      },
    });
    t.after(() => browser.close());
    const page = await browser.newPage();
    const input = page.locator('input:enabled');
    const readArticles = () =>
      page.$$eval('article', (all) => all.map(({ id, firstChild }) => [id, firstChild.textContent]));

    async function waitForReply(action) {
      const expected = `Reply ${counts.replies + 1}: `;
      await action();
      await page.waitForFunction((start) => {
        const alert = document.querySelector('[role=alert]');
        if (alert) throw new Error(alert.textContent);
        const last = document.querySelector('article:last-of-type');
        return last?.textContent.startsWith(start) && document.querySelector('input:enabled');
      }, expected);
    }
    async function sendQuestions(first, last) {
      for (let turn = first; turn <= last; turn++) {
        await input.fill(`Question ${turn}`);
        await waitForReply(() => page.keyboard.press('Enter'));
      }
    }

    await sendQuestions(1, 40);
    page.once('dialog', (dialog) => dialog.accept('Edited 39'));
    await waitForReply(() => page.getByRole('button', { name: 'Edit' }).nth(38).click());
    await sendQuestions(40, 60);
    await waitForReply(() => page.getByRole('button', { name: 'Regenerate' }).last().click());

    const history = await readArticles();
    assert.equal(history.length, 120);
    assert.deepEqual([history[0][1], history[76][1]], ['Question 1', 'Edited 39']);
    assert.match(history[119][1], /^Reply 63: /);
    assert.ok(counts.summaries >= 2, `${counts.summaries} summaries`);
    assert.equal(counts.rejectedCount, 0);
    const meterValue = await page.locator('meter').evaluate(({ value }) => value);
    assert.ok(meterValue > 0 && meterValue < 1, `the meter shows ${meterValue}`);

    await page.reload();
    await input.waitFor();
    const earlierButton = page.getByRole('button', { name: 'Earlier messages' });
    assert.ok((await readArticles()).length < history.length);
    while (await earlierButton.isVisible()) {
      const articleCount = (await readArticles()).length;
      await earlierButton.click();
      await page.locator('article').nth(articleCount).waitFor();
    }
    assert.deepEqual(await readArticles(), history);
    await sendQuestions(61, 61);
    assert.match(JSON.stringify(prompts.at(-1)[0]), /Summary \d+ of a story/);
    assert.equal(prompts.at(-1).at(-2), history[119][1]);
    assert.deepEqual(browser.errors, []);
  });
}
