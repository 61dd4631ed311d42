import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { z } from 'zod';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { chatRequest, collectReply, fullRequest, message, screenshotRequest, weatherTool } from './support.js';

globalThis.AI_SDK_LOG_WARNINGS = false;

const nestedUsage = {
  inputTokens: { total: 100, noCache: 36, cacheRead: 64 },
  outputTokens: { total: 10, text: 6, reasoning: 4 },
};
const createFinishPart = (unified, raw = unified) => ({
  type: 'finish',
  finishReason: { unified, raw },
  usage: nestedUsage,
});
const createBlockParts = (type, delta, providerMetadata) => [
  { type: `${type}-start`, id: '0' },
  { type: `${type}-delta`, id: '0', delta, providerMetadata },
  { type: `${type}-end`, id: '0' },
];
const createToolCallPart = (toolCallId, toolName, input, providerMetadata) => ({
  type: 'tool-call',
  toolCallId,
  toolName,
  input,
  providerMetadata,
});

function createScriptedModel(parts, specificationVersion = 'v3') {
  const calls = [];
  const doStream = async (options) => {
    calls.push(options);
    if (parts instanceof Error) throw parts;
    return { stream: ReadableStream.from(parts.flat()) };
  };
  return { specificationVersion, provider: 'test', modelId: 'm', supportedUrls: { '*/*': [/./] }, doStream, calls };
}

for (const version of Object.keys(aiSdkVersions)) {
  const { aiSdkClient, APICallError } = await loadAiSdk(version);
  const requestReply = (model, request, options) => collectReply(aiSdkClient(model, options)(chatRequest(request)));

  describe(`aiSdkClient on AI SDK ${version}`, () => {
    test('reads text and usage from every model specification', async () => {
      const usage = { inputTokens: 100, outputTokens: 10, cachedInputTokens: 64, reasoningTokens: 4 };
      const finishParts = { v2: { type: 'finish', finishReason: 'length', usage }, v3: createFinishPart('length') };
      if (version === '7') finishParts.v4 = createFinishPart('length');
      for (const [specification, finishPart] of Object.entries(finishParts)) {
        const reply = await requestReply(
          createScriptedModel([createBlockParts('text', 'Hi'), finishPart], specification),
        );
        assert.deepEqual([reply.text, reply.usage, reply.finish], ['Hi', usage, 'length'], specification);
      }
    });

    test('forwards the prompt, the tools and the settings', async () => {
      const model = createScriptedModel([createFinishPart('stop')]);
      await requestReply(model, fullRequest, { temperature: 0.5, maxOutputTokens: 9000 });
      const [{ prompt, tools, temperature, maxOutputTokens }] = model.calls;
      assert.deepEqual([temperature, maxOutputTokens, tools[0].inputSchema], [0.5, 2000, weatherTool.inputSchema]);
      assert.deepEqual(
        prompt.map(({ role }) => role),
        ['system', 'user', 'assistant', 'tool'],
      );
      const mediaTypes = prompt[1].content.map(({ mediaType }) => mediaType);
      assert.deepEqual(mediaTypes, [undefined, 'image/png', 'image/jpeg', 'application/pdf', 'audio/wav']);
      assert.deepEqual(
        prompt[3].content.map(({ output }) => output),
        [
          { type: 'json', value: { degrees: 3 } },
          { type: 'error-text', value: 'No city' },
        ],
      );
    });

    test('returns tool calls after one step, including invalid and unknown ones', async () => {
      const calls = [
        createToolCallPart('a', 'weather', '{"city":"Oslo"}'),
        createToolCallPart('b', 'weather', '{"ci'),
        createToolCallPart('c', 'other', '{}'),
      ];
      const model = createScriptedModel([calls, createFinishPart('tool-calls')]);
      const reply = await requestReply(model, { tools: [weatherTool] });
      assert.deepEqual(reply.calls[0], { id: 'a', name: 'weather', input: { city: 'Oslo' } });
      assert.match(reply.calls[1].inputError, /JSON/);
      assert.deepEqual(reply.calls[2], { id: 'c', name: 'other', input: {} });
      assert.deepEqual([reply.finish, model.calls.length], ['toolCalls', 1]);
    });

    test('provider metadata is resent, and an item id only with its reasoning', async () => {
      const signature = { anthropic: { signature: 's' } };
      const callMetadata = { openai: { itemId: 'fc_1' }, google: { thoughtSignature: 'g' } };
      const model = createScriptedModel([
        createBlockParts('reasoning', 'Hm.', signature),
        createToolCallPart('a', 'weather', '{}', callMetadata),
        createFinishPart('tool-calls'),
      ]);
      const { reasoning, signedData, calls } = await requestReply(model, { tools: [weatherTool] });
      const getResentOptions = async (...parts) => {
        const result = message('tool', { type: 'toolResult', id: 'a', name: 'weather', output: 'Cold' });
        await requestReply(model, { messages: [message('user', 'Hi'), message('assistant', ...parts), result] });
        return model.calls.at(-1).prompt[1].content.map(({ providerOptions }) => providerOptions);
      };
      const call = { type: 'toolCall', ...calls[0] };
      assert.deepEqual(
        await getResentOptions({ type: 'reasoning', text: reasoning, providerData: signedData[0] }, call),
        [signature, callMetadata],
      );
      assert.deepEqual(await getResentOptions(call), [{ ...callMetadata, openai: {} }]);
    });

    test("throws the provider's own error, also after retries or inside the stream", async () => {
      const fields = {
        message: 'Busy',
        url: '/api',
        requestBodyValues: {},
        responseHeaders: { 'retry-after-ms': '1' },
      };
      const busy = new APICallError({ ...fields, statusCode: 503 });
      await assert.rejects(requestReply(createScriptedModel(busy)), (error) => error === busy);
      const inStream = createScriptedModel([
        createBlockParts('text', 'Hi'),
        { type: 'error', error: new Error('Overloaded') },
      ]);
      await assert.rejects(requestReply(inStream), /Overloaded/);
    });

    test('a stream without a finish part, or a full context window, is an error', async () => {
      await assert.rejects(requestReply(createScriptedModel([createBlockParts('text', 'Hi')])), /cut off/);
      await assert.rejects(
        requestReply(createScriptedModel([createFinishPart('length', 'model_context_window_exceeded')])),
        /context window/,
      );
    });

    test('a blank reply fails without an ordinary finish, and any reply with a reason that means failure', async () => {
      await assert.rejects(
        requestReply(createScriptedModel([createBlockParts('reasoning', 'Hm.'), createFinishPart('other', 'OTHER')])),
        /OTHER/,
      );
      await assert.rejects(
        requestReply(createScriptedModel([createBlockParts('text', 'Hi'), createFinishPart('other', 'network_error')])),
        /network_error/,
      );
      assert.equal(
        (await requestReply(createScriptedModel([createBlockParts('text', 'Hi'), createFinishPart('other', 'eos')])))
          .text,
        'Hi',
      );
      assert.equal(
        (await requestReply(createScriptedModel([createFinishPart('content-filter')]))).finish,
        'contentFilter',
      );
    });

    test("the SDK's own timeout is a failure", async () => {
      const doStream = async ({ abortSignal }) => ({
        stream: new ReadableStream({
          start(controller) {
            // The SDK's timer alone would not keep Node running.
            const timer = setTimeout(() => controller.close(), 5000);
            abortSignal.addEventListener('abort', () => {
              clearTimeout(timer);
              controller.error(abortSignal.reason);
            });
          },
        }),
      });
      await assert.rejects(requestReply({ ...createScriptedModel([]), doStream }, {}, { timeout: 200 }), /cut off/);
    });

    test('metadata does not go to another provider or model', async () => {
      const parts = [
        createToolCallPart('a', 'weather', '{}', { google: { thoughtSignature: 'g' } }),
        createFinishPart('tool-calls'),
      ];
      const { calls } = await requestReply(createScriptedModel(parts), { tools: [weatherTool] });
      const result = message('tool', { type: 'toolResult', id: 'a', name: 'weather', output: 'Cold' });
      const messages = [message('user', 'Hi'), message('assistant', { type: 'toolCall', ...calls[0] }), result];
      for (const change of [{ provider: 'other' }, { modelId: 'other' }]) {
        const other = { ...createScriptedModel([createFinishPart('stop')]), ...change };
        await requestReply(other, { messages });
        assert.equal(other.calls[0].prompt[1].content[0].providerOptions, undefined);
      }
    });

    test('the unsupported `toolApproval` setting is rejected', () => {
      const options = { toolApproval: { weather: 'user-approval' } };
      assert.throws(() => aiSdkClient(createScriptedModel([]), options), {
        code: 'invalid-argument',
        message: /toolApproval/,
      });
    });

    test("merges a turn's options into its settings per provider", async () => {
      const model = createScriptedModel([createFinishPart('stop')]);
      const options = { temperature: 0, providerOptions: { a: { effort: 'high' } } };
      await requestReply(
        model,
        { options },
        { temperature: 1, topK: 3, providerOptions: { a: { store: false }, b: { x: 1 } } },
      );
      const [{ temperature, topK, providerOptions }] = model.calls;
      assert.deepEqual(
        [temperature, topK, providerOptions],
        [0, 3, { a: { store: false, effort: 'high' }, b: { x: 1 } }],
      );
    });

    test('sends an image in a result as a file after the results', async () => {
      const model = createScriptedModel([createFinishPart('stop')]);
      await requestReply(model, screenshotRequest);
      const [results, files] = model.calls[0].prompt.slice(2);
      assert.doesNotMatch(JSON.stringify(results), /cG5n/);
      assert.deepEqual([files.role, files.content[1].type, files.content[1].mediaType], ['user', 'file', 'image/png']);
    });

    test("reads files, sources, streamed input and the provider's own calls", async () => {
      const model = createScriptedModel([
        { ...createToolCallPart('s', 'search', '{"query":"q"}'), providerExecuted: true },
        { type: 'tool-result', toolCallId: 's', toolName: 'search', result: [{ title: 'A', encryptedContent: 'x' }] },
        { type: 'source', sourceType: 'url', id: 'u', url: 'https://a.example/' },
        { type: 'file', mediaType: 'image/png', data: 'cG5n' },
        { type: 'tool-input-start', id: 'a', toolName: 'weather' },
        ...['{', '}'].map((delta) => ({ type: 'tool-input-delta', id: 'a', delta })),
        createToolCallPart('a', 'weather', '{}'),
        createFinishPart('tool-calls'),
      ]);
      const tools = {
        search: { type: 'provider', id: 'test.search', args: {}, inputSchema: z.object({ query: z.string() }) },
      };
      const { calls, others, inputs } = await requestReply(model, { tools: [weatherTool] }, { tools });
      assert.deepEqual(
        model.calls[0].tools.map(({ name }) => name),
        ['weather', 'search'],
      );
      assert.deepEqual([calls.map(({ input }) => input), inputs], [[{ query: 'q' }, {}], { a: '{}' }]);
      assert.deepEqual(others.slice(0, 2), [
        { type: 'toolResult', id: 's', name: 'search', output: [{ title: 'A' }] },
        { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,cG5n' },
      ]);
      assert.deepEqual([others[2].type, others[2].url], ['source', 'https://a.example/']);
      assert.throws(() => aiSdkClient(model, { tools: { own: { execute() {} } } }), {
        code: 'invalid-argument',
        message: /`tools`/,
      });
    });

    test("offers the provider's tools to a summary only if it shares the chat's prefix", async () => {
      const model = createScriptedModel([createFinishPart('stop')]);
      const tools = { search: { type: 'provider', id: 'test.search', args: {}, inputSchema: z.object({}) } };
      for (const sharesPrefix of [true, false])
        await requestReply(model, { purpose: 'summary', sharesPrefix }, { tools });
      assert.deepEqual(
        model.calls.map((call) => call.tools?.map(({ name }) => name)),
        [['search'], undefined],
      );
    });

    test("a function selects the model by the session's setting", async () => {
      const selectModel = (name) =>
        createScriptedModel([createBlockParts('text', name ?? 'default'), createFinishPart('stop')]);
      assert.equal((await requestReply(selectModel, { model: 'large' })).text, 'large');
      assert.equal((await requestReply(selectModel)).text, 'default');
    });
  });
}
