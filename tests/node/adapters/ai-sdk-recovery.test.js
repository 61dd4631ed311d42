// Streams that are cut off and requests that are refused, behind a route and through `aiSdkClient`.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { describe, test } from 'node:test';
import { openSessions } from 'chatfold';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { dataFile, text } from './support.js';
import { approveCall, openApp, toJson, getToolStates } from './use-chat.js';

const MASKED_ERROR = { type: 'error', errorText: 'An error occurred.' };
const CALL = { type: 'tool-input-available', toolCallId: 'c', toolName: 'book', input: {} };
const APPROVAL_REQUEST = { type: 'tool-approval-request', toolCallId: 'c', approvalId: 'a' };
const CALL_OUTPUT = { type: 'tool-output-available', toolCallId: 'c', output: 'Booked' };

const createPart = (type, delta, providerMetadata) => [
  { type: `${type}-start`, id: type },
  { type: `${type}-delta`, id: type, delta },
  { type: `${type}-end`, id: type, providerMetadata },
];
const createReply = (...chunks) => [
  { type: 'start' },
  { type: 'start-step' },
  ...chunks.flat(),
  { type: 'finish-step' },
  { type: 'finish' },
];
const createTextReply = (content = 'Fine.') => createReply(createPart('text', content));
const createLongText = (index) => `Entry ${index}. ${'The ferry left the harbour at dawn. '.repeat(30)}`;
const listParts = (messages) => messages.flatMap(({ parts }) => parts);
const hasPart = (messages, type) => listParts(messages).some((part) => part.type === type);
const countCharacters = (messages) => listParts(messages).reduce((sum, part) => sum + (part.text?.length ?? 0), 0);
const hashMessages = (messages) =>
  createHash('sha1')
    .update(JSON.stringify(messages.map(({ parts }) => parts.map((part) => part.text))))
    .digest('hex');

/** Returns a route that answers with the chunks of `respond(messages)`, and records each request's messages. */
function createRoute(respond) {
  const requests = [];
  async function sendMessages({ messages }) {
    requests.push(toJson(messages));
    return ReadableStream.from(structuredClone(respond(messages)));
  }
  return { requests, via: { sendMessages, reconnectToStream: async () => null } };
}

/** Returns an AI SDK model that streams the parts of `respond(prompt)`. */
function createModel(respond) {
  const doStream = async ({ prompt }) => ({ stream: ReadableStream.from(respond(prompt)) });
  return { specificationVersion: 'v3', provider: 'test', modelId: 'm', supportedUrls: {}, doStream };
}

const createModelFinish = (unified, inputTokens = 20) => ({
  type: 'finish',
  finishReason: { unified, raw: undefined },
  usage: { inputTokens: { total: inputTokens }, outputTokens: { total: 4 } },
});

for (const version of Object.keys(aiSdkVersions)) {
  const sdk = await loadAiSdk(version);
  const openRouteApp = (t, { via }, options) => openApp(t, sdk, { via, ...options });
  const getLastMessage = async (app) => (await app.loadStored()).at(-1);
  const countCompacted = async (app) => (await app.loadStored()).filter(({ compacted }) => compacted).length;

  async function startSession(t, model, options) {
    const sessions = await openSessions({ storage: 'memory', client: sdk.aiSdkClient(model, options) });
    t.after(() => sessions.close());
    return sessions.start();
  }

  describe(`a stream that is cut off, on AI SDK ${version}`, () => {
    const wholeReply = [{ type: 'start', messageId: 'r' }, ...createTextReply('Turn left at 120 m.').slice(1)];
    const partialReply = [...wholeReply.slice(0, 3), { type: 'text-delta', id: 'text', delta: 'Turn left at 1' }];
    const closedText = createPart('text', 'Turn left');
    const toolInputStart = { type: 'tool-input-start', toolCallId: 'c', toolName: 'book' };

    for (const [name, status, chunks] of [
      ['ends inside text', 'interrupted', partialReply],
      ['ends inside reasoning', 'interrupted', createPart('reasoning', 'The map').slice(0, 2)],
      ['ends inside tool input', 'interrupted', [...closedText, toolInputStart]],
      ['ends inside a step', 'interrupted', wholeReply.slice(0, -2)],
      ['has an abort chunk', 'interrupted', [...closedText, { type: 'abort' }]],
      ['finishes as interrupted', 'interrupted', [...closedText, { type: 'finish', finishReason: 'interrupted' }]],
      ['finishes as other inside text', 'interrupted', [...partialReply, { type: 'finish', finishReason: 'other' }]],
      [
        'reaches the length limit',
        'complete',
        [...closedText, toolInputStart, { type: 'finish', finishReason: 'length' }],
      ],
      ['only omits the finish chunk', 'complete', wholeReply.slice(0, -1)],
    ]) {
      test(`a route's reply that ${name} is ${status}`, async (t) => {
        const app = await openRouteApp(
          t,
          createRoute(() => chunks),
        );
        await app.sendTexts('Which way?');
        assert.equal((await getLastMessage(app)).status, status);
      });
    }

    test('a resumed stream completes the reply, unless it is cut off too', async (t) => {
      const route = createRoute(() => partialReply);
      const app = await openRouteApp(t, route);
      await app.sendTexts('Which way?');
      for (const [chunks, expected] of [
        [partialReply.slice(0, 3), ['Turn left at 1', 'interrupted']],
        [wholeReply.slice(0, 4), ['Turn left at 120 m.', 'interrupted']],
        [wholeReply, ['Turn left at 120 m.', 'complete']],
      ]) {
        route.via.reconnectToStream = async () => ReadableStream.from(chunks);
        await (await app.load()).resumeStream();
        const reply = await getLastMessage(app);
        assert.deepEqual([reply.text, reply.status], expected);
      }
    });

    for (const [name, parts] of [
      ['finishes as interrupted', [...closedText, createModelFinish('interrupted')]],
      ['ends inside text', [...closedText.slice(0, 2), createModelFinish('other')]],
    ]) {
      test(`a model's stream that ${name} completes neither a reply nor a summary`, async (t) => {
        const session = await startSession(
          t,
          createModel(() => parts),
        );
        await assert.rejects(session.send('Which way?'), { code: 'client-failed' });
        assert.equal(session.getSnapshot().messages.at(-1).status, 'failed');
        for (let index = 0; index < 8; index++) {
          await session.append([
            { role: 'user', content: createLongText(index) },
            { role: 'assistant', content: 'Fine.' },
          ]);
        }
        const compaction = await session.compact().catch((error) => ({ summary: null, error }));
        assert.deepEqual([compaction.summary, compaction.error.code], [null, 'client-failed']);
      });
    }
  });

  describe(`aiSdkClient after an error for a file, on AI SDK ${version}`, () => {
    for (const error of [
      new sdk.UnsupportedFunctionalityError({ functionality: 'PDF file parts with URLs' }),
      new sdk.DownloadError({ url: 'http://127.0.0.1/a.pdf', statusCode: 403, statusText: 'Forbidden' }),
    ]) {
      test(`the turn after ${error.name} continues without the file`, async (t) => {
        const model = createModel((prompt) => {
          if (prompt.some(({ content }) => content.some(({ type }) => type === 'file'))) throw error;
          return [...createPart('text', 'Fine.'), createModelFinish('stop')];
        });
        const session = await startSession(t, model);
        await assert.rejects(session.send([text('Read it.'), dataFile('application/pdf', 'pdf')]));
        assert.equal((await session.send('Never mind.')).reply.text, 'Fine.');
      });
    }
  });

  describe(`the summed usage of a server-side tool, on AI SDK ${version}`, () => {
    const search = { toolCallId: 's', toolName: 'search', providerExecuted: true, dynamic: true };
    function assertBilledOnly({ usage, context }) {
      assert.equal(usage.inputTokens, 90_000);
      assert.ok(context.currentTokens < 1000, `The meter shows ${context.currentTokens} tokens.`);
    }

    test('is billed and not metered with aiSdkClient', async (t) => {
      const model = createModel(() => [
        { type: 'tool-call', ...search, input: '{}' },
        { type: 'tool-result', ...search, result: 'Rain' },
        ...createPart('text', 'It rains.'),
        createModelFinish('stop', 90_000),
      ]);
      const session = await startSession(t, model);
      await session.send('How is the weather?');
      assertBilledOnly(session);
    });

    test('is billed and not metered behind a route', async (t) => {
      const chunks = createReply(
        { type: 'tool-input-available', ...search, input: {} },
        { type: 'tool-output-available', ...search, output: 'Rain' },
        { type: 'message-metadata', messageMetadata: { usage: { inputTokens: 90_000, outputTokens: 4 } } },
      );
      const app = await openRouteApp(
        t,
        createRoute(() => chunks),
      );
      await app.sendTexts('How is the weather?');
      assertBilledOnly(app.session);
    });
  });

  describe(`recovery behind a route, on AI SDK ${version}`, () => {
    test('reasoning is sent only after the messages that it was signed with, also after a reload', async (t) => {
      const route = createRoute((messages) => {
        const isStale = ({ parts }, index) =>
          parts.some(
            (part) =>
              part.type === 'reasoning' && part.providerMetadata.p.signature !== hashMessages(messages.slice(0, index)),
          );
        if (messages.some(isStale)) return [MASKED_ERROR];
        const reasoning = createPart('reasoning', 'A log.', { p: { signature: hashMessages(messages) } });
        return createReply(reasoning, createPart('text', 'Fine.'));
      });
      const app = await openRouteApp(t, route, { defaults: { contextWindow: 3000 } });
      for (let index = 0; index < 14; index++) await app.sendTexts(createLongText(index));
      await app.session.compact();
      await app.sendTexts('One.');
      await app.load();
      await app.sendTexts('Two.');
      assert.equal(route.requests.length, 16);
      assert.ok(hasPart(route.requests.at(-1), 'reasoning'));
      await app.session.updateMessage(route.requests.at(-1).at(-3).id, { content: 'Corrected.' });
      await app.load();
      await app.sendTexts('Three.');
      assert.equal(route.requests.length, 17);
      await app.assertStoreMatchesList();
    });

    for (const errorText of [
      MASKED_ERROR.errorText,
      "404 Item with id 'rs_1' not found.",
      'Corrupted thought signature.',
    ]) {
      test(`provider data is left out after "${errorText}", and stays stored`, async (t) => {
        let generation = 1;
        const route = createRoute((messages) => {
          const isExpired = (part) => (part.providerMetadata?.p.itemId ?? generation) !== generation;
          if (listParts(messages).some(isExpired))
            return [
              { type: 'data-status', data: 1 },
              { type: 'error', errorText },
            ];
          return createReply(
            { type: 'data-status', data: 1 },
            createPart('text', 'Fine.', { p: { itemId: generation } }),
          );
        });
        const app = await openRouteApp(t, route);
        await app.sendTexts('One.');
        generation++;
        await app.sendTexts('Two.', 'Three.');
        const itemIds = listParts(route.requests.at(-1)).flatMap((part) => part.providerMetadata?.p.itemId ?? []);
        assert.deepEqual([route.requests.length, itemIds], [4, [2]]);
        assert.equal(sdk.toUIMessages(await app.loadStored())[1].parts.at(-1).providerMetadata.p.itemId, 1);
      });
    }

    test('a signature that is refused after an approved tool has run does not run the tool again', async (t) => {
      let runCount = 0;
      const route = createRoute((messages) => {
        const call = messages.at(-1).parts.find(({ toolCallId }) => toolCallId);
        if (!call)
          return createReply(createPart('reasoning', 'Ask.', { p: { signature: 'old' } }), CALL, APPROVAL_REQUEST);
        const chunks = call.state === 'approval-responded' ? [CALL_OUTPUT] : [];
        runCount += chunks.length;
        return [...chunks, ...(hasPart(messages, 'reasoning') ? [MASKED_ERROR] : createTextReply('Done.'))];
      });
      const app = await openRouteApp(t, route);
      await app.sendTexts('Book it.');
      await approveCall(app.chat);
      assert.deepEqual([app.chat.error, runCount, (await getLastMessage(app)).text], [undefined, 1, 'Done.']);
    });

    test('a masked error after text or after a call with no output is not retried', async (t) => {
      for (const chunks of [createPart('text', 'Partly'), [CALL]]) {
        const signedReply = createReply(createPart('text', 'Fine.', { p: { signature: 's' } }));
        const route = createRoute((messages) => (messages.length === 1 ? signedReply : [...chunks, MASKED_ERROR]));
        const app = await openRouteApp(t, route);
        await app.sendTexts(createLongText(1).repeat(6));
        await app.chat.sendMessage({ text: 'Book it.' });
        assert.deepEqual([app.chat.error.message, route.requests.length], [MASKED_ERROR.errorText, 2]);
      }
    });

    test('a file that is refused with a masked error fails only its own turn', async (t) => {
      const route = createRoute((messages) => (hasPart(messages, 'file') ? [MASKED_ERROR] : createTextReply()));
      const app = await openRouteApp(t, route);
      await app.chat.sendMessage({ text: 'Look.', files: [dataFile('image/png', 'png')] });
      assert.equal(app.chat.error.message, MASKED_ERROR.errorText);
      await app.sendTexts('One.', 'Two.');
      const requestCount = route.requests.length;
      await app.sendTexts('Three.');
      assert.equal(route.requests.length, requestCount + 1);
    });

    for (const contextWindow of [6000, null]) {
      test(`a masked overflow fails no turn with contextWindow ${contextWindow}, and the window is learned`, async (t) => {
        const route = createRoute((messages) =>
          countCharacters(messages) > 10_000 ? [MASKED_ERROR] : createTextReply(),
        );
        const app = await openRouteApp(t, route, { defaults: { contextWindow } });
        for (let index = 0; index < 24; index++) await app.sendTexts(createLongText(index));
        assert.ok(route.requests.length <= 24 + 4, `The route got ${route.requests.length} requests.`);
        assert.ok(app.session.context.maxTokens < 3000);
      });
    }

    test('a masked outage of any length neither trims the chat nor changes the window', async (t) => {
      let remainingFailures = 0;
      const route = createRoute(() => (remainingFailures-- > 0 ? [MASKED_ERROR] : createTextReply()));
      const app = await openRouteApp(t, route, { defaults: { contextWindow: 8000 } });
      await app.chat.sendMessage({ text: 'Look.', files: [dataFile('image/png', 'png')] });
      for (let index = 0; index < 10; index++) await app.sendTexts(createLongText(index));
      for (const failureCount of [1, 2, 3, 4, 12]) {
        remainingFailures = failureCount;
        while (remainingFailures > 0) await app.chat.sendMessage({ text: 'Hello?' });
        await app.sendTexts('Back?');
        assert.deepEqual(route.requests.at(-1), toJson(app.chat.messages.slice(0, -1)));
        assert.deepEqual([app.session.context.maxTokens, await countCompacted(app)], [8000, 0]);
      }
    });

    for (const [name, error] of [
      ['a refused connection', new TypeError('fetch failed', { cause: { code: 'ECONNREFUSED' } })],
      ['status 401', new sdk.APICallError({ message: 'Sign in', statusCode: 401, url: '/', requestBodyValues: {} })],
      ['a request made offline', new TypeError('Failed to fetch')],
    ]) {
      test(`an approval can be given again after ${name}`, async (t) => {
        let isReachable = true;
        let runCount = 0;
        const route = createRoute((messages) => {
          if (!isReachable) throw error;
          if (messages.length === 1) return createReply(CALL, APPROVAL_REQUEST);
          runCount += messages[1].parts.filter(({ state }) => state === 'approval-responded').length;
          return [CALL_OUTPUT, ...createTextReply()];
        });
        const app = await openRouteApp(t, route);
        await app.sendTexts('Book it.');
        isReachable = false;
        navigator.onLine = name !== 'a request made offline';
        t.after(() => delete navigator.onLine);
        await approveCall(app.chat);
        assert.equal(app.chat.error, error);
        assert.deepEqual(getToolStates(await app.load()), ['approval-requested']);
        await approveCall(app.chat);
        isReachable = true;
        await app.chat.sendMessage();
        assert.deepEqual([app.chat.error, runCount, getToolStates(app.chat)], [undefined, 1, ['output-available']]);
        await app.assertStoreMatchesList();
      });
    }

    test("a steering-message part is restored unchanged, and is summarized and quoted as the user's", async (t) => {
      const parts = [text('Never book a night train.'), text(''), dataFile('image/png', 'png'), text('Pay in euros.')];
      const inlineMessage = { type: 'steering-message', id: 's', parts };
      const messages = [
        { id: 'u', role: 'user', parts: [text('Plan a trip.')] },
        { id: 'r', role: 'assistant', parts: [text('Planning.'), inlineMessage, text('Done.')] },
      ];
      const summaryInputs = [];
      const summaryClient = (request) => (summaryInputs.push(request.messages[0].text), 'A trip.');
      const route = createRoute(() => createTextReply());
      const app = await openRouteApp(t, route, { summaryClient, init: { messages } });
      for (let index = 0; index < 8; index++) await app.sendTexts(createLongText(index));
      assert.deepEqual(route.requests[0][1], toJson(messages[1]));
      await app.assertStoreMatchesList();
      await app.session.compact();
      await app.sendTexts('Next.');
      assert.match(summaryInputs[0], /user\W+Never book a night train/i);
      assert.match(route.requests.at(-1)[0].parts[0].text, /\nUser: Never book a night train\./);
    });
  });
}
