import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startBrowser } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';

/** Runs in the page. A token is three characters, and a full session drops its oldest turns, like the real API. */
function installFakeLanguageModel() {
  const countTokens = (messages) => messages.reduce((sum, { content }) => sum + 3 + Math.ceil(content.length / 3), 0);
  const modelStats = (globalThis.modelStats = {
    openCount: 0,
    droppedCount: 0,
    rejectedCount: 0,
    enforcedWindow: 2000,
    prompts: [],
  });
  class FakeLanguageModel {
    contextWindow = 2000;
    constructor(history) {
      this.history = history;
      modelStats.openCount++;
    }
    get contextUsage() {
      return countTokens(this.history);
    }
    measureContextUsage = async (prompt) => countTokens(prompt);
    destroy = () => void modelStats.openCount--;
    promptStreaming(prompt) {
      const kept = this.history.filter(({ role }) => role === 'system');
      if (countTokens([...kept, ...prompt]) > modelStats.enforcedWindow) {
        modelStats.rejectedCount++;
        return new ReadableStream({
          start: (stream) => stream.error(new DOMException('The input is too large.', 'QuotaExceededError')),
        });
      }
      if (countTokens([...this.history, ...prompt]) > modelStats.enforcedWindow) modelStats.droppedCount++;
      const question = /^Question \d+/.exec(prompt.at(-1).content);
      const chunks = question
        ? ['An answer. ', 'There is more to say. '.repeat(10)]
        : ['The user asked numbered questions.'];
      this.history = [...this.history, ...prompt, { role: 'assistant', content: chunks.join('') }];
      if (question) modelStats.prompts.push({ prompt, tokens: this.contextUsage });
      return new ReadableStream({
        pull: (stream) => (chunks.length > 0 ? stream.enqueue(chunks.shift()) : stream.close()),
      });
    }
  }
  globalThis.LanguageModel = {
    availability: async () => 'available',
    create: async ({ initialPrompts = [] } = {}) => new FakeLanguageModel(initialPrompts),
  };
}

test("the Prompt API guide's chat survives a full window, a rejected request and a reload", async (t) => {
  const browser = await startBrowser({ routes: { '/chat.js': readGuideCodeBlocks('prompt-api', 'js')[0] } });
  t.after(() => browser.close());
  await browser.context.addInitScript(installFakeLanguageModel);
  const page = await browser.newPage();
  const sendQuestions = (first, last, enforcedWindow = 2000) =>
    page.evaluate(
      async ([first, last, enforcedWindow]) => {
        const { modelStats } = globalThis;
        modelStats.enforcedWindow = enforcedWindow;
        const session = await (await import('/chat.js')).openChat();
        const maxTokens = session.context.maxTokens;
        let reply;
        for (let turn = first; turn <= last; turn++) ({ reply } = await session.send(`Question ${turn}`));
        const { messages } = await session.getMessages({ limit: 500 });
        return {
          ...modelStats,
          maxTokens,
          meteredTokens: reply.contextTokens,
          messageCount: messages.filter(({ role }) => role !== 'summary').length,
        };
      },
      [first, last, enforcedWindow],
    );

  const before = await sendQuestions(1, 40);
  assert.deepEqual(
    [before.messageCount, before.maxTokens, before.rejectedCount, before.droppedCount],
    [80, 2000, 0, 0],
  );
  assert.equal(before.meteredTokens, before.prompts.at(-1).tokens);
  assert.match(before.prompts.at(-1).prompt[0].content, /numbered questions/);

  await page.reload();
  const after = await sendQuestions(41, 55, 1400);
  assert.equal(after.messageCount, 110);
  assert.ok(after.rejectedCount > 0);
  await page.waitForFunction(() => globalThis.modelStats.openCount === 0);
  assert.deepEqual(browser.errors, []);
});
