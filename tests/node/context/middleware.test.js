import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { compactionMiddleware } from 'chatfold/context/ai-sdk';
import { z } from 'zod';
import { createMockModel } from './mock-model.js';
import { createHistory, createText, getPromptText } from './support.js';

const WINDOW = 2000;

function createStateStore() {
  const states = new Map();
  const store = {
    states,
    readCount: 0,
    get: async (key) => (store.readCount++, states.get(key)),
    set: async (key, state) => states.set(key, structuredClone(state)),
  };
  return store;
}

for (const [packageName, specificationVersion] of [
  ['ai-6', 'v3'],
  ['ai', 'v4'],
]) {
  const { generateText, stepCountIs, streamText, tool, wrapLanguageModel } = await import(packageName);

  /** Creates the middleware for each request, as a route does. */
  function createRoute(options = {}, modelOptions = {}) {
    const model = createMockModel({ specificationVersion, window: WINDOW, ...modelOptions });
    const route = { model, contexts: [], errors: [], stateStore: createStateStore() };
    route.createMiddleware = () =>
      compactionMiddleware({
        contextWindow: WINDOW,
        stateStore: route.stateStore,
        onContext: (context) => route.contexts.push(context),
        onError: (error) => route.errors.push(error),
        ...options,
      });
    const createCall = (call) => ({
      model: wrapLanguageModel({ model, middleware: route.createMiddleware() }),
      maxRetries: 0,
      ...call,
    });
    route.generate = async (call) => (await generateText(createCall(call))).text;
    route.stream = (call) => streamText(createCall(call)).text;
    return route;
  }

  async function runTurns(send, messages, turnCount, getSystem = () => 'Be brief.') {
    for (let turn = 0; turn < turnCount; turn++) {
      messages.push({ role: 'user', content: createText(`Question ${messages.length}`) });
      messages.push({ role: 'assistant', content: await send({ system: getSystem(turn), messages: [...messages] }) });
    }
    return messages;
  }

  describe(packageName, () => {
    for (const method of ['generate', 'stream']) {
      test(`${method}: a long chat is never refused, and the meter shows the reported count`, async () => {
        const route = createRoute();
        await runTurns(route[method], [], 30);
        assert.deepEqual([route.model.rejectedCount, route.errors, route.contexts.length], [0, [], 60]);
        assert.ok(route.model.summaryPrompts.length >= 2 && route.model.summaryPrompts.length <= 8);
        assert.deepEqual(
          route.contexts.filter(({ isEstimate }) => !isEstimate).map(({ currentTokens }) => currentTokens),
          route.model.totalTokens,
        );
      });
    }

    for (const [method, refusesInStream] of [
      ['generate', false],
      ['stream', false],
      ['stream', true],
    ]) {
      test(`${method}: an overflow ${refusesInStream ? 'in the stream' : 'error'} is retried with the real window`, async () => {
        const route = createRoute({ contextWindow: 100_000 }, { refusesInStream });
        await runTurns(route[method], createHistory(40), 3);
        assert.deepEqual([route.model.rejectedCount, route.contexts.at(-1).maxTokens], [1, WINDOW]);
      });
    }

    test('another error of the provider reaches the app unchanged', async () => {
      const route = createRoute();
      const error = new Error('Invalid API key');
      route.model.doGenerate = () => Promise.reject(error);
      await assert.rejects(route.generate({ prompt: 'Hi' }), (thrown) => thrown === error);
    });

    test('concurrent requests for one prefix share one summary, in the default store', async () => {
      const route = createRoute({ stateStore: undefined });
      const history = createHistory(30, packageName);
      await Promise.all(
        ['A', 'A', 'B'].map((content) => route.stream({ messages: [...history, { role: 'user', content }] })),
      );
      const firstChunks = route.model.summaryPrompts.filter((prompt) =>
        getPromptText(prompt).includes(`${packageName} 0.`),
      );
      assert.equal(firstChunks.length, 1);
      assert.deepEqual(route.model.prompts.map((prompt) => prompt.at(-1).content[0].text).toSorted(), ['A', 'A', 'B']);
    });

    test('an edit keeps the earlier summary, after a logarithmic number of reads', async () => {
      const route = createRoute();
      const messages = await runTurns(route.generate, [], 40);
      const summaryCount = route.model.summaryPrompts.length;
      route.stateStore.readCount = 0;
      await runTurns(route.generate, messages.with(44, { role: 'user', content: 'Edited' }), 1);
      const newSummaries = route.model.summaryPrompts.slice(summaryCount).map(getPromptText);
      assert.match(newSummaries[0], /Summary [2-9]\.[^]*Edited/);
      assert.ok(route.stateStore.readCount <= 12);
      assert.ok([...route.stateStore.states.keys()].every((key) => /^[\da-f]{64}$/.test(key)));
    });

    test("a chat with the same first and last messages does not get another chat's summary", async () => {
      const route = createRoute();
      const history = createHistory(41);
      await route.generate({ messages: history });
      const summaryCount = route.model.summaryPrompts.length;
      await route.generate({ messages: history.with(1, { role: 'assistant', content: 'Other' }) });
      assert.ok(route.model.summaryPrompts.length > summaryCount);
      assert.ok(!getPromptText(route.model.prompts[1]).includes(`Summary ${summaryCount}.`));
    });

    test('a system prompt that changes with every request costs no extra summary', async () => {
      const route = createRoute();
      await runTurns(route.generate, [], 30, (turn) => `It is 12:${turn}.`);
      assert.ok(route.model.summaryPrompts.length <= 8);
    });

    test("a summary request repeats the start of the chat's prompt, and its summary stays with that system prompt", async () => {
      const route = createRoute({ contextWindow: 4000 }, { window: 4000 });
      const messages = await runTurns(route.stream, [], 30, () => 'The user is Ada.');
      const prefix = route.model.summaryPrompts[0].slice(0, -1);
      const lastWholePrompt = route.model.prompts.findLast((prompt) => !getPromptText(prompt).includes('Summary 1.'));
      assert.ok(prefix.length > 10 && route.model.summaryPrompts.length === 1);
      assert.deepEqual(prefix, lastWholePrompt.slice(0, prefix.length));

      await runTurns(route.stream, messages, 1, () => 'The user is Bob.');
      assert.doesNotMatch(getPromptText(route.model.prompts.at(-1)), /Summary 1\./);
    });

    test('each step of a tool loop fits', async () => {
      const route = createRoute({}, { toolStepCount: 8 });
      const lookup = tool({ inputSchema: z.object({}), execute: () => createText('Result', 60) });
      await route.stream({ prompt: 'Look it up.', tools: { lookup }, stopWhen: stepCountIs(20) });
      assert.deepEqual([route.model.prompts.length, route.model.rejectedCount, route.errors], [9, 0, []]);
    });

    test('`compact` writes a summary that the next request uses', async () => {
      const route = createRoute();
      const messages = await runTurns(route.generate, [], 9);
      const { compaction } = await route
        .createMiddleware()
        .compact({ model: route.model, messages, system: 'Be brief.' });
      assert.ok(compaction.tokensAfter < compaction.tokensBefore);
      await runTurns(route.generate, messages, 2);
      assert.equal(route.model.summaryPrompts.length, 1);
      assert.match(getPromptText(route.model.prompts.at(-1)), /Summary 1\./);
    });

    test('a failing state store is reported, and the request succeeds', async () => {
      const error = new Error('The cache is down.');
      const route = createRoute({ stateStore: { get: () => Promise.reject(error), set: () => Promise.reject(error) } });
      assert.match(await route.stream({ messages: createHistory(41) }), /^Reply/);
      assert.deepEqual(new Set(route.errors), new Set([error]));
    });
  });
}
