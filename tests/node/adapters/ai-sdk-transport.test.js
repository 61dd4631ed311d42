import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { ChatfoldError, openSessions } from 'chatfold';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { dataFile, text, weatherTool } from './support.js';
import { toJson, waitUntil } from './use-chat.js';

const echo = ({ messages }) => `Re: ${messages.at(-1).text}`;
const getTexts = (chat) => chat.messages.map(({ parts }) => parts.map((part) => part.text ?? '').join(''));
const never = new Promise(() => {});

for (const version of Object.keys(aiSdkVersions)) {
  const { Chat, chatfoldTransport, toUIMessages } = await loadAiSdk(version);

  async function setUp(t, { client = echo, init, ...options } = {}) {
    const prompts = [];
    const data = [];
    const sessionsPromise = openSessions({
      storage: 'memory',
      client(request) {
        prompts.push(request);
        return client(request, prompts.length);
      },
      ...options,
    });
    const chat = new Chat({
      transport: chatfoldTransport(sessionsPromise),
      onData: (part) => data.push(part),
      ...init,
    });
    const sessions = await sessionsPromise;
    t.after(() => sessions.close());
    const session = await sessions.start({ id: chat.id });
    const loadStored = async () => (await session.getMessages({ limit: 500 })).messages;
    return {
      chat,
      sessions,
      session,
      prompts,
      loadStored,
      getLastPrompt: () => prompts.at(-1).messages.map((message) => message.text),
      getData: (type) => data.filter((part) => part.type === `data-${type}`).map((part) => part.data),
      async sendTexts(...inputs) {
        for (const input of inputs) await chat.sendMessage({ text: input });
        assert.ifError(chat.error);
      },
      assertStoreMatchesList: async () =>
        assert.deepEqual(toJson(toUIMessages(await loadStored())), toJson(chat.messages)),
    };
  }

  describe(`chatfoldTransport on AI SDK ${version}`, { timeout: 120_000 }, () => {
    test('stores what the UI shows, under the same ids, with files and metadata', async (t) => {
      const { chat, prompts, assertStoreMatchesList } = await setUp(t);
      const { mediaType, url } = dataFile('image/png', 'png');
      const files = [{ type: 'file', mediaType, url, filename: 'a.png' }];
      await chat.sendMessage({ text: 'Look', files, metadata: { from: 'camera' } });
      assert.deepEqual(getTexts(chat), ['Look', 'Re: Look']);
      assert.deepEqual(prompts[0].messages[0].parts, [{ type: 'file', mediaType, url, name: 'a.png' }, text('Look')]);
      await assertStoreMatchesList();
    });

    test('shows reasoning and tools, which the session runs', async (t) => {
      const createCall = (city) => ({ type: 'toolCall', id: city, name: 'weather', input: { city } });
      const createReasoning = (content) => ({ type: 'reasoning', text: content, providerData: { signed: true } });
      const steps = [
        [createReasoning('Hm'), createReasoning('m.'), 'Checking.', createCall('Oslo'), createCall('Mu')],
        [createCall('Oslo')],
        [createReasoning('So.'), 'Cold.'],
      ];
      const execute = ({ city }) => (city === 'Oslo' ? { degrees: 3 } : Promise.reject(new Error('No such city')));
      const { chat, sendTexts, assertStoreMatchesList } = await setUp(t, {
        client: (_, count) => steps[count - 1],
        tools: { weather: { description: weatherTool.description, inputSchema: weatherTool.inputSchema, execute } },
        init: { onToolCall: () => assert.fail('The UI was asked to run a tool') },
      });
      await sendTexts('Weather?');
      assert.deepEqual(
        chat.lastMessage.parts.map(({ type, state }) => (type === 'tool-weather' ? state : type)),
        [
          'step-start',
          'reasoning',
          'text',
          'output-available',
          'output-error',
          'step-start',
          'output-available',
          'step-start',
          'reasoning',
          'text',
        ],
      );
      await assertStoreMatchesList();
    });

    test('an edit keeps its id, and what it replaced as a branch', async (t) => {
      const { chat, sendTexts, loadStored, getLastPrompt, assertStoreMatchesList } = await setUp(t);
      await sendTexts(...'abcdefg');
      await chat.sendMessage({ text: 'B', messageId: chat.messages[2].id });
      assert.deepEqual(getLastPrompt(), ['a', 'Re: a', 'B']);
      assert.deepEqual((await loadStored())[2].branch, { index: 1, count: 2 });
      await assertStoreMatchesList();
    });

    test('regenerates the last reply, or the one that is named', async (t) => {
      const { chat, sendTexts, loadStored, assertStoreMatchesList } = await setUp(t, {
        client: (_, count) => `Reply ${count}`,
      });
      await sendTexts('a', 'b');
      await chat.regenerate();
      assert.deepEqual(getTexts(chat), ['a', 'Reply 1', 'b', 'Reply 3']);
      await assertStoreMatchesList();
      await chat.regenerate({ messageId: chat.messages[1].id });
      assert.deepEqual(getTexts(chat), ['a', 'Reply 4']);
      assert.deepEqual(
        (await loadStored()).map(({ branch }) => branch.count),
        [1, 2],
      );
      await assertStoreMatchesList();
    });

    test('truncating the list and sending creates a branch', async (t) => {
      const { chat, sendTexts, getLastPrompt, assertStoreMatchesList } = await setUp(t);
      await sendTexts('a', 'b', 'c');
      chat.messages = chat.messages.slice(0, 2);
      await sendTexts('B');
      assert.deepEqual(getLastPrompt(), ['a', 'Re: a', 'B']);
      await assertStoreMatchesList();
    });

    test('keeps messages that the UI never had', async (t) => {
      const { session, sendTexts, getLastPrompt } = await setUp(t);
      await sendTexts('a');
      await session.send('elsewhere');
      await sendTexts('b');
      assert.deepEqual(getLastPrompt(), ['a', 'Re: a', 'elsewhere', 'Re: elsewhere', 'b']);
      await sendTexts('c');
      assert.equal(getLastPrompt().length, 7);
    });

    test('follows any mix of sends, edits, regenerates, truncations, compactions and returns to an earlier list', async (t) => {
      let seed = 1;
      const randomBelow = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
      for (let run = 0; run < 12; run++) {
        const { chat, session, sendTexts, assertStoreMatchesList } = await setUp(t, {
          client: (_, count) => `Reply ${count}`,
          compactor: () => 'They counted.',
          defaults: { compaction: { keepRecentMessages: 2 } },
        });
        await sendTexts('First');
        const lists = [];
        for (let step = 0; step < 25; step++) {
          lists.push([...chat.messages]);
          const [text, index] = [`Message ${step}`, 2 * randomBelow(chat.messages.length / 2)];
          const sendAfter = (list) => ((chat.messages = list), sendTexts(text));
          const actions = [
            () => sendTexts(text),
            () => session.compact(),
            () => chat.sendMessage({ text, messageId: chat.messages[index].id }),
            () => chat.regenerate({ messageId: chat.messages[index + 1].id }),
            () => sendAfter(chat.messages.slice(0, index + 2)),
            () => sendAfter(lists[randomBelow(lists.length)]),
          ];
          await actions[randomBelow(actions.length)]();
          await assertStoreMatchesList();
        }
      }
    });

    test('a stale list restores no deleted message, and is answered from its own branch', async (t) => {
      const { chat, session, sendTexts, getLastPrompt } = await setUp(t, { client: (_, count) => `Reply ${count}` });
      await sendTexts('a', 'secret');
      for (const { id } of chat.messages.slice(2)) await session.deleteMessage(id);
      await sendTexts('b');
      assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'b']);
      await session.regenerate();
      await sendTexts('c');
      assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'b', 'Reply 3', 'c']);
    });

    const numberedReplies = { client: (_, count) => `Reply ${count}` };
    const deleteAll = (session, messages) => Promise.all(messages.map(({ id }) => session.deleteMessage(id)));

    test('deleted messages stay deleted when the list shares no other with the session', async (t) => {
      const { chat, sessions, session, sendTexts, getLastPrompt } = await setUp(t, numberedReplies);
      await sendTexts('secret');
      await deleteAll(session, chat.messages);
      await sendTexts('a');
      assert.deepEqual(getLastPrompt(), ['a']);
      await sessions.delete(session.id);
      await sendTexts('b');
      assert.deepEqual(getLastPrompt(), ['b']);
    });

    test('deleted messages stay deleted when the list is truncated after them', async (t) => {
      const { chat, session, sendTexts, getLastPrompt } = await setUp(t, numberedReplies);
      await sendTexts('a', 'secret', 'b');
      await deleteAll(session, chat.messages.slice(2, 4));
      chat.messages = chat.messages.slice(0, 4);
      await sendTexts('B');
      assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'B']);
    });

    test('deleted messages stay deleted when the app goes back to their branch', async (t) => {
      const { chat, session, sendTexts, getLastPrompt } = await setUp(t, numberedReplies);
      await sendTexts('a', 'secret', 'b');
      const list = chat.messages;
      await deleteAll(session, list.slice(2, 4));
      chat.messages = list.slice(0, 2);
      await sendTexts('B');
      chat.messages = list;
      await sendTexts('c');
      assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'b', 'Reply 3', 'c']);
    });

    test('deleted messages stay deleted however they reached the list', async (t) => {
      const content = [text('secret')];
      const createOwnList = () => [{ id: 'u', role: 'user', parts: content }];
      for (const isLoaded of [true, false]) {
        const { chat, session, sendTexts, loadStored, getLastPrompt } = await setUp(t, numberedReplies);
        await session.append([{ id: 'u', role: 'user', content }]);
        chat.messages = isLoaded ? toUIMessages(await loadStored()) : createOwnList();
        if (!isLoaded) await sendTexts('a');
        await deleteAll(session, chat.messages);
        await sendTexts('b');
        assert.deepEqual(getLastPrompt(), ['b']);
      }
    });

    test('a message that is deleted while it is answered stays deleted', async (t) => {
      let deletion;
      const { chat, session, sendTexts, getLastPrompt } = await setUp(t, numberedReplies);
      await sendTexts('a');
      session.on('textDelta', () => (deletion ??= deleteAll(session, session.getSnapshot().messages.slice(2))));
      await chat.sendMessage({ text: 'secret' });
      await deletion;
      await sendTexts('b');
      assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'b']);
    });

    test('a deleted message is not answered again, but may be rewritten', async (t) => {
      for (const isEdit of [false, true]) {
        const { chat, sessions, session, sendTexts, getLastPrompt } = await setUp(t, numberedReplies);
        await sendTexts('a', isEdit ? 'b' : 'secret');
        const messageId = chat.messages[2].id;
        // An edit keeps its id, which the message before it has again once the edit is deleted.
        if (isEdit) await chat.sendMessage({ text: 'secret', messageId });
        await deleteAll(session, chat.messages.slice(2));
        await chat.regenerate();
        assert.equal(chat.error?.code, 'not-found');
        assert.doesNotMatch(await (await sessions.export()).text(), /secret/);
        await chat.sendMessage({ text: 'c', messageId });
        assert.deepEqual(getLastPrompt(), ['a', 'Reply 1', 'c']);
      }
    });

    test('going back to a replaced message and regenerating answers it on its own branch', async (t) => {
      for (const keepsId of [true, false]) {
        const { chat, sendTexts, loadStored, assertStoreMatchesList } = await setUp(t, numberedReplies);
        await sendTexts('a', 'b');
        const list = chat.messages;
        if (!keepsId) chat.messages = list.slice(0, 2);
        await chat.sendMessage({ text: 'B', ...(keepsId && { messageId: list[2].id }) });
        chat.messages = list;
        await chat.regenerate();
        assert.deepEqual((await loadStored())[2].branch, { index: 0, count: 2 });
        await assertStoreMatchesList();
      }
    });

    test("another store's chat of the same id imports the messages", async (t) => {
      const first = await setUp(t, { init: { id: 'same' } });
      await first.sendTexts('a', 'b');
      const { messages } = first.chat;
      const second = await setUp(t, { init: { id: 'same', messages } });
      await second.session.append([{ id: messages[0].id, role: 'user', content: 'a' }]);
      await second.sendTexts('c');
      assert.deepEqual(second.getLastPrompt(), ['a', 'Re: a', 'b', 'Re: b', 'c']);
    });

    const rejectedMessages = [
      ['a text over the limit', 'too-large', { text: 'x'.repeat(32 * 1024 ** 2 + 1) }],
      [
        'metadata that is too deep',
        'too-large',
        { text: 'x', metadata: JSON.parse('['.repeat(101) + ']'.repeat(101)) },
      ],
      ['metadata that is no JSON', 'invalid-argument', { text: 'x', metadata: { count: 1n } }],
    ];
    for (const [name, code, rejected] of rejectedMessages) {
      test(`${name} is rejected, and does not block later messages`, async (t) => {
        const { chat, sendTexts, loadStored } = await setUp(t, numberedReplies);
        const loadStoredTexts = async () => (await loadStored()).map((message) => message.text);
        await sendTexts('a');
        await chat.sendMessage(rejected);
        assert.equal(chat.error.code, code);
        await sendTexts('b');
        assert.deepEqual(await loadStoredTexts(), ['a', 'Reply 1', 'b', 'Reply 2']);

        chat.messages = chat.messages.slice(0, 3);
        await sendTexts('B');
        assert.deepEqual(await loadStoredTexts(), ['a', 'Reply 1', 'B', 'Reply 3']);

        await chat.sendMessage({ ...rejected, messageId: chat.messages[3].id });
        assert.equal(chat.error.code, code);
        await sendTexts('c');
        assert.deepEqual((await loadStoredTexts()).slice(-2), ['c', 'Reply 4']);
      });
    }

    test("the app's other messages are imported around one that the session rejects", async (t) => {
      const createMessage = (id, role, content) => ({ id, role, parts: [text(content)] });
      const messages = [
        createMessage('a', 'user', 'a'),
        createMessage('b', 'user', rejectedMessages[0][2].text),
        createMessage('c', 'assistant', 'c'),
      ];
      const { sendTexts, getLastPrompt } = await setUp(t, { ...numberedReplies, init: { messages } });
      await sendTexts('d');
      assert.deepEqual(getLastPrompt(), ['a', 'c', 'd']);
    });

    test('a message that was stopped before it was stored is imported with the next', async (t) => {
      const { chat, sendTexts, assertStoreMatchesList } = await setUp(t);
      await sendTexts('a');
      const request = chat.sendMessage({ text: 'b' });
      while (chat.status !== 'submitted') await null;
      await Promise.all([chat.stop(), request]);
      await sendTexts('c');
      assert.deepEqual(getTexts(chat), ['a', 'Re: a', 'b', 'c', 'Re: b\n\nc']);
      await assertStoreMatchesList();
    });

    test('text before a context overflow is discarded, or on version 6 kept in its own part', async (t) => {
      function* streamOverflow() {
        yield 'Lost';
        throw new Error('The request exceeds the available context size');
      }
      const client = (request, count) => (count === 8 ? streamOverflow() : echo(request));
      const { chat, sendTexts, loadStored } = await setUp(t, { client, compactor: () => 'They counted.' });
      await sendTexts(...[...'abcdefg'].map((letter) => `${letter} `.repeat(400)), 'h');
      const uiTexts = chat.lastMessage.parts.flatMap((part) => part.text ?? []);
      assert.deepEqual(uiTexts, version === '6' ? ['Lost', 'Re: h'] : ['Re: h']);
      assert.equal((await loadStored()).at(-1).text, 'Re: h');
    });

    test('imports the messages that the app already has, once', async (t) => {
      const tool = { type: 'tool-weather', toolCallId: 'a', input: { city: 'Oslo' } };
      const messages = [
        { id: 's', role: 'system', parts: [text('Be brief.')] },
        { id: 'u', role: 'user', parts: [text('Weather?')] },
        { id: 'empty', role: 'assistant', parts: [] },
        {
          id: 'a',
          role: 'assistant',
          parts: [{ ...tool, state: 'output-available', output: 3 }, { type: 'data-x', data: 1 }, text('Cold.')],
        },
      ];
      const { chat, sendTexts, prompts, loadStored } = await setUp(t, { init: { messages } });
      await sendTexts('b', 'c');
      const history = await loadStored();
      assert.deepEqual(
        history.map(({ id }) => id),
        ['u', ...chat.messages.slice(3).map(({ id }) => id)],
      );
      assert.deepEqual(
        history[1].parts.map(({ type }) => type),
        ['toolCall', 'toolResult', 'data', 'text'],
      );
      assert.equal(prompts[0].system, 'Be brief.');
    });

    test('a stop keeps the partial reply, and the next message may follow at once', async (t) => {
      async function* streamAndHang() {
        yield 'Partly';
        await never;
      }
      const client = (request, count) => (count === 1 ? streamAndHang() : echo(request));
      const { chat, sendTexts, loadStored, prompts } = await setUp(t, { client });
      const request = sendTexts('a');
      await waitUntil(() => getTexts(chat)[1] === 'Partly');
      await Promise.all([chat.stop(), request]);
      await sendTexts('b');
      assert.equal(prompts[0].signal.aborted, true);
      assert.deepEqual(
        (await loadStored()).map(({ id, status }) => [id, status]),
        chat.messages.map(({ id }, index) => [id, index === 1 ? 'interrupted' : 'complete']),
      );
    });

    test("the session's own stop ends the stream without an error", async (t) => {
      const { chat, session, sendTexts, prompts, assertStoreMatchesList } = await setUp(t, { client: () => never });
      const request = sendTexts('a');
      await waitUntil(() => prompts.length === 1);
      session.stop();
      await request;
      assert.equal(chat.status, 'ready');
      await assertStoreMatchesList();
    });

    test('an error keeps its cause and the partial reply, and regenerate retries', async (t) => {
      const cause = new Error('The line went dead');
      function* streamAndFail(...chunks) {
        yield* chunks;
        throw cause;
      }
      const replies = [streamAndFail(), streamAndFail(...'Partly'), 'Whole'];
      const { chat, assertStoreMatchesList } = await setUp(t, { client: (_, count) => replies[count - 1] });
      await chat.sendMessage({ text: 'a' });
      assert.ok(chat.error instanceof ChatfoldError);
      assert.deepEqual([chat.status, chat.error.code, chat.error.cause], ['error', 'client-failed', cause]);
      for (const uiTexts of [['a'], ['a', 'Partly'], ['a', 'Whole']]) {
        assert.deepEqual(getTexts(chat), uiTexts);
        await assertStoreMatchesList();
        if (uiTexts[1] !== 'Whole') await chat.regenerate();
      }
    });

    test("a list that does not end with the user's message is refused", async (t) => {
      const { chat, sendTexts, prompts } = await setUp(t);
      await sendTexts('a');
      await chat.sendMessage();
      assert.deepEqual([chat.error.code, prompts.length], ['invalid-argument', 1]);
    });

    test('the meter and each compaction arrive as data parts, once', async (t) => {
      const compactions = [];
      const { session, sendTexts, getData, assertStoreMatchesList } = await setUp(t, {
        compactor: () => setImmediate('They counted.'),
        defaults: { contextWindow: 4000, compaction: { maxMessages: 6, keepRecentMessages: 2 } },
      });
      session.on('contextCompacted', ({ compactedCount }) => compactions.push(['They counted.', compactedCount]));
      await sendTexts(...'abcdefgh');
      await session.updateSettings({ compaction: { maxMessages: null } });
      await session.compact();
      await sendTexts('i');
      assert.ok(compactions.length >= 2);
      assert.deepEqual(
        getData('compaction').map(({ summary, compactedCount }) => [summary, compactedCount]),
        compactions,
      );
      assert.deepEqual(getData('context').at(-1), session.context);
      await assertStoreMatchesList();
    });

    test("the model's questions arrive as a data part, and the next message answers them", async (t) => {
      const askCall = { type: 'toolCall', id: 'q', name: 'ask_user', input: { questions: [{ text: 'Which city?' }] } };
      const client = (request, count) => (count === 1 ? [askCall] : 'Cold.');
      const { session, sendTexts, getData, assertStoreMatchesList } = await setUp(t, { client, questions: true });
      await sendTexts('Weather?');
      assert.deepEqual(getData('questions'), [session.pendingQuestions]);
      await sendTexts('Oslo');
      assert.deepEqual(session.pendingQuestions, []);
      await assertStoreMatchesList();
    });
  });
}
