import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { openSessions } from 'chatfold';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { dataFile, text } from './support.js';
import { approveCall, openApp, toJson, waitUntilIdle, getToolStates, waitUntil } from './use-chat.js';

const createTextChunks = (id, ...deltas) => [
  { type: 'text-start', id },
  ...deltas.map((delta) => ({ type: 'text-delta', id, delta })),
  { type: 'text-end', id },
];
const createReply = (content) => [
  { type: 'start' },
  { type: 'start-step' },
  ...createTextChunks('t', content),
  { type: 'finish-step' },
  { type: 'finish' },
];
const createCallChunk = (toolCallId, fields) => ({
  type: 'tool-input-available',
  toolCallId,
  toolName: 'look',
  input: { at: 1 },
  ...fields,
});
const overflowChunk = { type: 'error', errorText: 'The request exceeds the available context size' };
const imageErrorChunk = { type: 'error', errorText: '400 This model does not support image input' };
const createLongTexts = (letters) => [...letters].map((letter) => `${letter} `.repeat(400));

/** Returns a route that responds with `getChunks(requestCount)`. A promise in that array is awaited. */
function createScriptedRoute(getChunks) {
  const requests = [];
  async function sendMessages(request) {
    requests.push(request);
    return ReadableStream.from(getChunks(requests.length));
  }
  return { requests, via: { sendMessages, reconnectToStream: async () => null } };
}

for (const version of Object.keys(aiSdkVersions)) {
  const sdk = await loadAiSdk(version);
  const { Chat, DefaultChatTransport, createChatRoute, chatfoldTransport, toUIMessages } = sdk;

  function createStreamTextRoute(options) {
    const route = createChatRoute({ systemTokens: 300, ...options });
    return {
      ...route,
      via: new DefaultChatTransport({
        api: 'http://127.0.0.1/',
        fetch: (url, init) => route.POST(new Request(url, init)),
      }),
    };
  }

  const setUp = (t, { via }, options) => openApp(t, sdk, { via, ...options });

  describe(`chatfoldTransport with via on AI SDK ${version}`, { timeout: 120_000 }, () => {
    test("the route gets the list as useChat made it, with the call's body, headers and metadata", async (t) => {
      const route = createScriptedRoute(() => createReply('Hi'));
      const system = { id: 's', role: 'system', parts: [text('Be brief.')] };
      const { chat, sendTexts, loadStored } = await setUp(t, route, { init: { messages: [system] } });
      const { mediaType, url } = dataFile('image/png', 'png');
      const parts = [
        text(''),
        { type: 'file', mediaType, url, providerMetadata: { a: { detail: 'low' } } },
        { type: 'odd', x: 1 },
        text('A'),
        text('B'),
      ];
      const options = { body: { model: 1 }, headers: { 'x-a': 'b' }, metadata: { c: 2 } };
      await chat.sendMessage({ parts, metadata: { from: 'camera' } }, options);
      await sendTexts('More');
      const [{ body, headers, metadata, chatId, trigger }, { messages }] = route.requests;
      assert.deepEqual(
        { body, headers, metadata, chatId, trigger },
        { ...options, chatId: 'chat', trigger: 'submit-message' },
      );
      assert.deepEqual(toJson(messages), toJson(chat.messages.slice(0, -1)));
      assert.deepEqual(toJson(toUIMessages(await loadStored())), toJson(chat.messages.slice(1)));
    });

    test('its chunks arrive unchanged, and every part is restored', async (t) => {
      const chunks = [
        { type: 'start', messageId: 'r', messageMetadata: { a: { b: 1 } } },
        { type: 'start-step' },
        { type: 'reasoning-start', id: 'x', providerMetadata: { p: { itemId: 'i' } } },
        { type: 'reasoning-end', id: 'x' },
        { type: 'text-start', id: 'a' },
        { type: 'text-start', id: 'b' },
        { type: 'text-delta', id: 'a', delta: 'One ' },
        { type: 'text-delta', id: 'b', delta: 'Two ' },
        { type: 'data-plan', id: 'p', data: 1 },
        { type: 'text-delta', id: 'a', delta: 'three' },
        { type: 'data-plan', id: 'p', data: 2 },
        { type: 'data-note', data: null, transient: false },
        { type: 'data-toast', data: 'Gone', transient: true },
        { type: 'text-end', id: 'a', providerMetadata: { p: { signature: 's' } } },
        { type: 'text-end', id: 'b' },
        { type: 'source-document', sourceId: 'd', mediaType: 'application/pdf', title: '' },
        { type: 'file', mediaType: 'image/png', url: dataFile('image/png', 'png'.repeat(9000)).url },
        { type: 'custom', kind: 'p.thing', providerMetadata: { p: { x: 1 } } },
        { type: 'reasoning-file', mediaType: 'image/png', url: 'https://example.com/a.png' },
        createCallChunk('a', { dynamic: true, title: 'Look' }),
        { type: 'tool-output-available', toolCallId: 'a', output: 'Half', preliminary: true },
        { type: 'tool-input-error', toolCallId: 'b', toolName: 'look', input: '{"a', errorText: 'Bad JSON' },
        { type: 'tool-output-available', toolCallId: 'a', output: null },
        { type: 'finish-step' },
        { type: 'start-step' },
        createCallChunk('a', { providerExecuted: true }),
        { type: 'tool-output-error', toolCallId: 'a', errorText: 'Down', providerExecuted: true },
        createCallChunk('later', { providerExecuted: true }),
        { type: 'finish', finishReason: 'length', messageMetadata: { a: { c: 2 } } },
      ];
      const route = createScriptedRoute(() => structuredClone(chunks));
      const { chat, sessions, session, sendTexts, loadStored, assertStoreMatchesList } = await setUp(t, route);
      await sendTexts('Go');
      await assertStoreMatchesList();
      const plainChat = new Chat({ transport: route.via });
      await plainChat.sendMessage({ text: 'Go' });
      assert.deepEqual(toJson(chat.lastMessage), toJson(plainChat.lastMessage));
      assert.deepEqual([(await loadStored())[1].finishReason, session.pendingToolCalls], ['length', []]);

      const messages = [{ id: 'u', role: 'user', parts: [text('Go')] }];
      const stream = await chatfoldTransport(sessions, { via: route.via }).sendMessages({ chatId: 'other', messages });
      const receivedChunks = [];
      for await (const chunk of stream) if (chunk.type !== 'data-context') receivedChunks.push(chunk);
      assert.deepEqual(receivedChunks, chunks);

      const copy = await openSessions({ storage: 'memory' });
      await copy.import(await sessions.export());
      const imported = await setUp(t, route, { sessions: copy });
      assert.deepEqual(toJson(imported.chat.messages), toJson(chat.messages));
    });

    test('any order of chunks is stored as useChat has it', async (t) => {
      let seed = 7;
      const randomBelow = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
      function createRandomReply() {
        const chunks = randomBelow(3) ? [{ type: 'start' }] : [];
        const open = [];
        for (let index = 0; index < 30; index++) {
          const type = randomBelow(2) ? 'text' : 'reasoning';
          const id = `p${index}`;
          const chunkSequences = [
            [
              { type: `${type}-start`, id },
              { type: `${type}-delta`, id, delta: ' ' },
              { type: `${type}-delta`, id, delta: id },
              { type: `${type}-end`, id },
            ],
            [
              { type: 'tool-input-start', toolCallId: id, toolName: 'look' },
              createCallChunk(id),
              { type: 'tool-output-available', toolCallId: id, output: index },
            ],
            [{ type: 'data-x', id: `d${randomBelow(3)}`, data: index }],
            [{ type: 'source-url', sourceId: id, url: 'https://example.com/' }],
            [{ type: 'message-metadata', messageMetadata: { [randomBelow(3)]: index } }],
          ];
          if (open.length === 0 && randomBelow(3) === 0) chunks.push({ type: 'start-step' });
          if (open.length === 0 || randomBelow(3) === 0) open.push(chunkSequences[randomBelow(chunkSequences.length)]);
          const openIndex = randomBelow(open.length);
          chunks.push(open[openIndex].shift());
          if (open[openIndex].length === 0) open.splice(openIndex, 1);
        }
        return [...chunks, ...open.flat()];
      }
      const { sendTexts, assertStoreMatchesList } = await setUp(t, createScriptedRoute(createRandomReply), {
        init: { sendAutomaticallyWhen: undefined },
      });
      for (let turn = 0; turn < 25; turn++) await sendTexts(`Turn ${turn}`);
      await assertStoreMatchesList();
    });

    test('an approval and an output continue the same message, across reloads, and each tool runs once', async (t) => {
      const route = createStreamTextRoute();
      const app = await setUp(t, route);
      await app.sendTexts('Use weather and pay and locate 1');
      assert.deepEqual(
        app.session.pendingToolCalls.map(({ name, needs }) => [name, needs]),
        [
          ['pay', 'approval'],
          ['locate', 'result'],
        ],
      );
      await app.assertStoreMatchesList();
      const stale = await app.load();
      const chat = await app.load();
      for (const target of [chat, stale])
        await target.addToolOutput({ tool: 'locate', toolCallId: 'locate-1', output: { city: 'Oslo' } });
      await approveCall(chat);
      assert.deepEqual([chat.messages.length, getToolStates(chat)], [2, Array(3).fill('output-available')]);
      await app.assertStoreMatchesList();

      await approveCall(stale);
      assert.equal(stale.error.code, 'conflict');
      await app.load();
      await app.sendTexts('Thanks');
      assert.deepEqual([route.state.runs, route.requests.length], [['weather-1', 'pay-1'], 3]);
    });

    test("an output from onToolCall is sent as it is, images included, and so is the route's own for another step", async (t) => {
      const output = {
        content: [{ type: 'image', mimeType: 'image/png', data: 'cG5n' }],
        also: { type: 'file', mediaType: 'a/b', data: 'AA==' },
      };
      const createStep = (...chunks) => [
        { type: 'start', messageId: crypto.randomUUID() },
        { type: 'start-step' },
        ...chunks,
      ];
      const replies = [
        createStep(createCallChunk('a')),
        createStep(createCallChunk('b'), { type: 'tool-output-available', toolCallId: 'b', output: 1 }),
        createReply('Seen'),
      ];
      const route = createScriptedRoute((count) => replies[count - 1]);
      const onToolCall = ({ toolCall }) =>
        void (toolCall.toolCallId === 'a' && app.chat.addToolOutput({ tool: 'look', toolCallId: 'a', output }));
      const app = await setUp(t, route, { init: { onToolCall } });
      await app.sendTexts('Look');
      await waitUntilIdle(app.chat);
      assert.deepEqual([route.requests.length, app.chat.messages.length], [3, 2]);
      assert.deepEqual(route.requests[2].messages[1].parts[1].output, output);
      await app.assertStoreMatchesList();
    });

    test('the history that an app already has is imported unchanged, and can be edited', async (t) => {
      const route = createStreamTextRoute();
      const plainChat = new Chat({ transport: route.via });
      await plainChat.sendMessage({ text: 'Use weather 1' });
      const { chat, sendTexts, assertStoreMatchesList } = await setUp(t, route, {
        init: { messages: plainChat.messages },
      });
      await sendTexts('Question 2');
      assert.deepEqual(route.requests[1].messages, toJson(chat.messages.slice(0, -1)));
      await assertStoreMatchesList();
      await chat.sendMessage({ text: 'Use weather 3', messageId: chat.messages[0].id });
      await chat.regenerate();
      assert.deepEqual([chat.error, chat.messages.length], [undefined, 2]);
      await assertStoreMatchesList();
    });

    test('a denial is stored, and a new message declines what is pending but keeps an output', async (t) => {
      const route = createStreamTextRoute();
      const app = await setUp(t, route);
      await app.sendTexts('Use pay 1');
      await approveCall(app.chat, { approved: false, reason: 'Too dear' });
      assert.deepEqual(getToolStates(app.chat), ['output-denied']);
      await app.assertStoreMatchesList();

      await app.sendTexts('Use pay and locate 2');
      await app.chat.addToolOutput({ tool: 'locate', toolCallId: 'locate-2', output: 'Oslo' });
      await app.sendTexts('Never mind');
      await approveCall(app.chat, {}, app.chat.messages[3]);
      await app.chat.sendMessage();
      assert.equal(app.chat.error.code, 'not-found');
      assert.deepEqual(getToolStates(await app.load(), 3), ['output-denied', 'output-available']);
      assert.deepEqual(route.state.runs, []);
    });

    test('an approval that is followed by a new message stays approved, and its call does not run', async (t) => {
      const createApprovalChunks = (id) => [
        createCallChunk(id),
        { type: 'tool-approval-request', toolCallId: id, approvalId: `for-${id}` },
      ];
      const route = createScriptedRoute((count) =>
        count === 1 ? [...createApprovalChunks('a'), ...createApprovalChunks('b')] : createReply('Hi'),
      );
      const { chat, sendTexts } = await setUp(t, route);
      await sendTexts('Pay both');
      await approveCall(chat);
      await sendTexts('Never mind');
      const calls = route.requests[1].messages[1].parts;
      assert.deepEqual(
        calls.map(({ state, approval }) => [state, approval.approved]),
        [
          ['output-error', true],
          ['output-denied', false],
        ],
      );
      assert.match(calls[0].errorText, /did not run/);
    });

    test("the app's own client cannot continue the route's calls, which stay pending", async (t) => {
      const route = createStreamTextRoute();
      const { chat, session, sendTexts } = await setUp(t, route, { client: () => 'Local' });
      const expectedError = { code: 'no-client', message: /`runsTools`/ };
      await sendTexts('Use pay 1');
      const [call] = session.pendingToolCalls;
      await assert.rejects(session.resolveToolCall(call.id, { approved: true }), expectedError);
      await assert.rejects(
        session.resolveToolCall(call.id, { approved: false }, { client: () => 'Other' }),
        expectedError,
      );
      assert.deepEqual(session.pendingToolCalls, [call]);
      await session.resolveToolCall(call.id, { approved: true }, { resume: false });
      await assert.rejects(session.continueReply(), expectedError);
      await approveCall(chat);
      assert.deepEqual([chat.error, route.state.runs], [undefined, ['pay-1']]);
    });

    test("usage is the sum of the steps, with or without a total after them, and the meter has the last step's", async (t) => {
      const createUsageChunk = (usage) => ({ type: 'message-metadata', messageMetadata: { usage } });
      const steps = [
        { type: 'start-step' },
        createCallChunk('a'),
        { type: 'tool-output-available', toolCallId: 'a', output: 1 },
        { type: 'finish-step' },
        createUsageChunk({ inputTokens: 6000, outputTokens: 10, cachedInputTokens: 500 }),
        ...createReply('Seen').slice(1, -1),
        createUsageChunk({ inputTokens: 6100, outputTokens: 20, cachedInputTokens: 0 }),
      ];
      const total = { inputTokens: 12_100, outputTokens: 30, cachedInputTokens: 500, reasoningTokens: 0 };
      for (const finalChunks of [[], [createUsageChunk(total)]]) {
        const { session, sendTexts, loadStored } = await setUp(
          t,
          createScriptedRoute(() => structuredClone([...steps, ...finalChunks])),
        );
        await sendTexts('Look');
        assert.deepEqual(
          [(await loadStored())[1].usage, session.usage, session.context.currentTokens],
          [total, { ...total, requests: 1 }, 6120],
        );
      }
    });

    test("an imported copy or a fork cannot answer the original's approval", async (t) => {
      const route = createStreamTextRoute();
      const original = await setUp(t, route);
      await original.sendTexts('Use pay 1');
      const sessions = await openSessions({ storage: 'memory' });
      await sessions.import(await original.sessions.export());
      const fork = await original.sessions.fork('chat');
      for (const copy of [{ sessions }, { sessions: original.sessions, id: fork.id }]) {
        const { chat, sendTexts } = await setUp(t, route, copy);
        await approveCall(chat);
        assert.equal(chat.error.code, 'not-found');
        await sendTexts('Go on');
      }
      assert.deepEqual(route.state.runs, []);
    });

    test('after a request with an approval has failed, the reply continues without running the tool again', async (t) => {
      const route = createStreamTextRoute();
      const { sendMessages } = route.via;
      const offline = new TypeError('Failed to fetch');
      const app = await setUp(t, route);
      await app.sendTexts('Use pay 1');
      route.via.sendMessages = async (request) => {
        await (await sendMessages.call(route.via, request)).pipeTo(new WritableStream());
        throw offline;
      };
      await approveCall(app.chat);
      assert.equal(app.chat.error, offline);
      route.via.sendMessages = sendMessages;
      await app.chat.sendMessage();
      assert.deepEqual(
        [app.chat.error, getToolStates(app.chat), route.state.runs],
        [undefined, ['output-error'], ['pay-1']],
      );
      await app.assertStoreMatchesList();
    });

    test('the meter learns the hidden prompt, and the summary is never requested from the route', async (t) => {
      for (const options of [
        {},
        { summaryClient: () => 'They counted.' },
        { client: () => 'They counted.', titles: true },
      ]) {
        const route = createStreamTextRoute({ systemTokens: 6000, window: 9000 });
        const app = await setUp(t, route, { defaults: { contextWindow: 9000 }, ...options });
        await app.sendTexts('My name is Ada 1', 'Use weather 2');
        assert.ok(Math.abs(app.session.context.currentTokens / route.state.reported - 1) < 0.05);
        for (let turn = 3; turn <= 25; turn++) await app.sendTexts(`Question ${turn}`);
        assert.deepEqual([route.requests.length, route.state.rejectedCount], [25, 0]);
        const [background, ...live] = route.requests.at(-1).messages;
        assert.deepEqual([background.role, background.parts.length], ['user', 1]);
        assert.match(background.parts[0].text, Object.keys(options).length > 0 ? /They counted/ : /Ada/);
        assert.deepEqual(live, toJson(app.chat.messages.slice(-1 - live.length, -1)));
        await app.assertStoreMatchesList();
      }
    });

    test('`usage` finds counts elsewhere, and those of an earlier request are not counted again', async (t) => {
      const counts = {
        type: 'data-counts',
        data: { inputTokens: 900, outputTokens: 9, inputTokenDetails: { cacheReadTokens: 5 } },
      };
      const route = createScriptedRoute((count) =>
        count === 1 ? [createCallChunk('a'), counts] : createReply('Seen'),
      );
      const app = await setUp(t, route, {
        usage: ({ parts }) => parts.find(({ type }) => type === 'data-counts').data,
      });
      await app.sendTexts('Look');
      await app.chat.addToolOutput({ tool: 'look', toolCallId: 'a', output: 1 });
      await waitUntil(() => route.requests.length === 2 && app.chat.status === 'ready');
      assert.deepEqual((await app.loadStored())[1].usage, {
        inputTokens: 900,
        outputTokens: 9,
        cachedInputTokens: 5,
        reasoningTokens: 0,
      });
    });

    test('a context overflow compacts and retries, and useChat sees one reply', async (t) => {
      const route = createStreamTextRoute({ window: 3000 });
      const app = await setUp(t, route);
      for (let turn = 1; turn <= 20; turn++) await app.sendTexts(`Question ${turn}`);
      assert.ok(route.state.rejectedCount > 0);
      assert.deepEqual([app.chat.messages.length, app.session.context.maxTokens], [40, 3000]);
      await app.assertStoreMatchesList();
    });

    test('chunks before a context overflow are not shown twice', async (t) => {
      const preamble = [{ type: 'start' }, { type: 'data-note', data: 1 }, { type: 'start-step' }];
      const route = createScriptedRoute((count) => [
        ...structuredClone(preamble),
        ...(count === 8 ? [...createTextChunks('t', 'Lost'), overflowChunk] : createTextChunks('t', 'Hi')),
      ]);
      const { chat, sendTexts, loadStored, assertStoreMatchesList } = await setUp(t, route);
      await sendTexts(...createLongTexts('abcdefgh'));
      const uiTexts = chat.lastMessage.parts.map((part) => part.text ?? part.type);
      assert.deepEqual(uiTexts, ['data-note', 'step-start', ...(version === '6' ? ['Lost'] : []), 'Hi']);
      assert.equal((await loadStored()).at(-1).text, 'Hi');
      if (version === '7') await assertStoreMatchesList();
    });

    for (const name of ['weather', 'pay']) {
      test(`a context overflow after ${name} has run continues from its output`, async (t) => {
        const route = createStreamTextRoute();
        const app = await setUp(t, route);
        await app.sendTexts(...createLongTexts('abcdefgh'));
        route.state.onRun = () => (route.state.window = 2500);
        await app.sendTexts(`Use ${name} 1`);
        if (name === 'pay') await approveCall(app.chat);
        assert.deepEqual([app.chat.error, app.chat.messages.length, route.state.runs], [undefined, 18, [`${name}-1`]]);
        assert.ok(route.state.rejectedCount > 0);
        assert.match((await app.loadStored()).findLast(({ role }) => role === 'assistant').text, /^Reply 1/);
        await app.assertStoreMatchesList();
      });
    }

    const toolChunksByName = {
      'a call': [createCallChunk('a')],
      "a provider's call": [createCallChunk('a', { providerExecuted: true })],
      'the start of a call': [{ type: 'tool-input-start', toolCallId: 'a', toolName: 'look' }],
    };
    for (const [name, chunks] of Object.entries(toolChunksByName)) {
      test(`a context overflow after ${name} with no output fails, without a retry`, async (t) => {
        const route = createScriptedRoute((count) => (count === 8 ? [...chunks, overflowChunk] : createReply('Hi')));
        const { chat, sendTexts } = await setUp(t, route);
        await sendTexts(...createLongTexts('abcdefg'));
        await chat.sendMessage({ text: 'Look' });
        assert.deepEqual([chat.error.code, route.requests.length], ['context-overflow', 8]);
      });
    }

    test('an earlier file that the route refuses is left out of the next request, and stays in the chat', async (t) => {
      const hasFile = ({ messages }) => messages.some(({ parts }) => parts.some(({ type }) => type === 'file'));
      const route = createScriptedRoute((count) => (count === 2 ? [imageErrorChunk] : createReply('Hi')));
      const { chat, sendTexts, assertStoreMatchesList } = await setUp(t, route);
      await chat.sendMessage({ text: 'Look', files: [dataFile('image/png', 'png')] });
      await sendTexts('And?');
      assert.deepEqual(route.requests.map(hasFile), [true, true, false]);
      await assertStoreMatchesList();
    });

    test('a request with a fresh approval is not sent again, shorter or without files', async (t) => {
      for (const failure of [overflowChunk, imageErrorChunk]) {
        const approvalChunks = [
          createCallChunk('a'),
          { type: 'tool-approval-request', toolCallId: 'a', approvalId: 'x' },
        ];
        const route = createScriptedRoute((count) => [createReply('Hi'), approvalChunks][count - 1] ?? [failure]);
        const { chat, sendTexts } = await setUp(t, route);
        await chat.sendMessage({ text: 'Look', files: [dataFile('image/png', 'png')] });
        await sendTexts('Pay');
        await approveCall(chat);
        assert.deepEqual([chat.status, route.requests.length], ['error', 3]);
      }
    });

    test("a truncated output does not fail the tool's schema, and a screenshot is not counted as text", async (t) => {
      const route = createStreamTextRoute({ window: 4000 });
      const app = await setUp(t, route, { defaults: { contextWindow: 4000 } });
      await app.sendTexts('Use screenshot 1', 'And 2');
      assert.match(JSON.stringify(route.state.prompts.at(-1)), /An image of 200000 characters/);
      route.state.notes = 'It is cold. '.repeat(3000);
      await app.sendTexts('Use weather 3', 'And 4');
      assert.deepEqual(route.state.runs, ['screenshot-1', 'weather-3']);
      await app.assertStoreMatchesList();
    });

    test("the route's errors reach useChat as they would without chatfold, and regenerate retries", async (t) => {
      const failure = { type: 'error', errorText: 'Out of credit' };
      const replies = [
        [{ type: 'start', messageId: 'r' }, failure],
        [...createReply('Part').slice(0, 4), failure],
        createReply('Whole'),
      ];
      const route = createScriptedRoute((count) => replies[count - 1]);
      const { chat, assertStoreMatchesList } = await setUp(t, route);
      for (const action of [() => chat.sendMessage({ text: 'a' }), chat.regenerate]) {
        await action();
        assert.equal(chat.error.message, 'Out of credit');
        await assertStoreMatchesList();
      }
      await chat.regenerate();
      assert.deepEqual(
        [chat.error, route.requests[2].trigger, route.requests[2].messages.length],
        [undefined, 'regenerate-message', 1],
      );
      await assertStoreMatchesList();
    });

    test('a stop ends the request and keeps the partial reply', async (t) => {
      const route = createScriptedRoute((count) =>
        count === 1 ? [...createReply('Partly').slice(0, 4), new Promise(() => {})] : createReply('Hi'),
      );
      const { chat, session, sendTexts, assertStoreMatchesList } = await setUp(t, route);
      const request = sendTexts('a');
      await waitUntil(() => session.getSnapshot().messages[1]?.text === 'Partly');
      await setImmediate();
      await Promise.all([chat.stop(), request]);
      await sendTexts('b');
      assert.ok(route.requests[0].abortSignal.aborted);
      await assertStoreMatchesList();
    });

    test('a reply that the route replays replaces the partial reply', async (t) => {
      const fullReply = [{ type: 'start', messageId: 'r' }, ...createReply('Whole').slice(1)];
      const route = createScriptedRoute(() => [...fullReply.slice(0, 3), { type: 'error', errorText: 'Gone' }]);
      route.via.reconnectToStream = async () => ReadableStream.from(fullReply);
      const app = await setUp(t, route);
      await app.chat.sendMessage({ text: 'a' });
      await (await app.load()).resumeStream();
      assert.equal((await app.loadStored())[1].text, 'Whole');
      await app.assertStoreMatchesList();
    });

    test('a chat from before `via` continues through the route, with its Blobs and its calls', async (t) => {
      const route = createStreamTextRoute();
      const app = await setUp(t, route);
      const call = { id: 'c', name: 'locate' };
      await app.session.append([
        { role: 'user', content: [{ type: 'file', mediaType: 'image/png', blob: new Blob(['png']) }] },
        {
          role: 'assistant',
          content: [
            { type: 'toolCall', ...call, input: { number: 1 } },
            { type: 'toolResult', ...call, output: 1 },
            text('So.'),
          ],
        },
      ]);
      await app.load();
      await app.sendTexts('And?');
      assert.equal(route.requests[0].messages[0].parts[0].url, 'data:image/png;base64,cG5n');
      assert.deepEqual(
        route.state.prompts[0].map(({ role }) => role),
        ['system', 'user', 'assistant', 'tool', 'assistant', 'user'],
      );
    });

    test("stale metadata in the list is not an edit, with or without a route, and the list's own change is one", async (t) => {
      for (const route of [createScriptedRoute(() => createReply('Hi')), {}]) {
        const app = await setUp(t, route, { client: () => 'Hi' });
        const assertFirst = async (metadata, count) => {
          const [first] = await app.loadStored();
          assert.deepEqual([app.chat.error, first.metadata, first.branch.count], [undefined, metadata, count]);
        };
        await app.sendTexts('Go');
        const { id } = app.chat.messages[0];
        for (const stars of [1, 2]) {
          await app.session.updateMessage(id, { metadata: { stars } });
          toUIMessages(await app.loadStored());
          await app.chat.regenerate();
          await assertFirst({ stars }, 1);
          await app.load();
        }
        await app.chat.sendMessage({ text: 'Go', messageId: id, metadata: { stars: 3 } });
        await assertFirst({ stars: 3 }, 2);
        await app.chat.sendMessage({ text: 'Go', messageId: id, metadata: { stars: 2 } });
        await assertFirst({ stars: 2 }, 3);
      }
    });

    test('an invalid option is rejected with its name', () => {
      for (const options of [{ via: '/api/chat' }, { usage: {} }, { api: '/api/chat' }]) {
        assert.throws(() => chatfoldTransport({}, options), {
          code: 'invalid-argument',
          message: new RegExp(`^\`${Object.keys(options)}\``),
        });
      }
    });
  });
}
