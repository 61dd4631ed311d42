// The model receives the list that the user sees.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { openSessions } from 'chatfold';
import { aiSdkVersions, loadAiSdk } from './ai-sdk-versions.js';
import { text } from './support.js';
import { approveCall, createHistory, openApp, toJson } from './use-chat.js';

const getText = ({ parts }) => parts.map((part) => part.text ?? '').join('');
const createMessage = (id, role, content) => ({ id, role, parts: [text(content)] });
const createLongText = (index) => `Entry ${index}. ${'The tram climbs the hill behind the market. '.repeat(25)}`;
const countTokens = (messages) => Math.ceil(messages.map(getText).join('').length / 4);

/** Returns a route that numbers its replies. `getUsage(messages, reply)` returns the input count to report. */
function createRoute(getUsage = () => undefined) {
  const requests = [];
  async function sendMessages({ messages }) {
    const reply = createMessage(crypto.randomUUID(), 'assistant', `R${requests.push(toJson(messages))}`);
    const inputTokens = getUsage(messages, reply);
    return ReadableStream.from([
      { type: 'start', messageId: reply.id },
      { type: 'text-start', id: 't' },
      { type: 'text-delta', id: 't', delta: getText(reply) },
      { type: 'text-end', id: 't' },
      { type: 'finish', ...(inputTokens && { messageMetadata: { usage: { inputTokens, outputTokens: 2 } } }) },
    ]);
  }
  return { requests, via: { sendMessages, reconnectToStream: async () => null } };
}

for (const version of Object.keys(aiSdkVersions)) {
  const sdk = await loadAiSdk(version);

  for (const hasRoute of [true, false]) {
    /** `getPrompt` returns the texts of the last request. A client receives adjacent messages of one role merged. */
    async function setUp(t, options) {
      const { requests, via } = createRoute();
      const client = ({ messages }) => `R${requests.push(messages)}`;
      const app = await openApp(t, sdk, { client, ...(hasRoute && { via }), ...options });
      return Object.assign(app, {
        createTransport: () => sdk.chatfoldTransport(app.sessions, hasRoute ? { via } : {}),
        getPrompt: () => requests.at(-1).flatMap((message) => getText(message).split('\n\n')),
        loadTexts: async () => (await app.loadStored()).map((message) => message.text),
        remove(...texts) {
          app.chat.messages = app.chat.messages.filter((message) => !texts.includes(getText(message)));
        },
      });
    }

    describe(`the list ${hasRoute ? 'with' : 'without'} a route, on AI SDK ${version}`, { timeout: 120_000 }, () => {
      test('a removed message leaves the request and the active branch, and stays stored', async (t) => {
        const texts = ['a', 'R1', 'b', 'R2', 'c', 'R3'];
        for (const removed of [...texts.map((content) => [content]), ['a', 'R1'], ['b', 'R3'], texts]) {
          const app = await setUp(t);
          await app.sendTexts('a', 'b', 'c');
          app.remove(...removed);
          await app.sendTexts('d', 'e');
          const expected = [...texts.filter((content) => !removed.includes(content)), 'd', 'R4', 'e'];
          assert.deepEqual(
            [await app.loadTexts(), app.getPrompt().slice(-3)],
            [
              [...expected, 'R5'],
              ['d', 'R4', 'e'],
            ],
          );
          assert.ok(removed.every((content) => !app.getPrompt().includes(content)));
          const forks = (await app.loadStored()).filter(({ branch }) => branch.count > 1);
          assert.equal(forks.length, 1);
          await app.session.switchBranch(forks[0].id, 0);
          assert.deepEqual(await app.loadTexts(), texts);
        }
      });

      test('a removed message leaves the summary and the quotes, and later messages keep their fields', async (t) => {
        const app = await setUp(t, { compactor: 'extractive', defaults: { compaction: { keepRecentMessages: 2 } } });
        const file = { type: 'file', mediaType: 'image/png', blob: new Blob(['png']) };
        await app.session.append([
          { role: 'user', content: 'My door code is 8812.' },
          { id: 'photo', role: 'user', content: [file], createdAt: 1_700_000_000_000, metadata: { stars: 1 } },
        ]);
        await app.session.pin('photo');
        await app.load();
        await app.sendTexts('a', 'b');
        await app.session.compact();
        await app.sendTexts('c');
        assert.match(app.getPrompt().join(), /8812/);
        app.remove('My door code is 8812.');
        await app.sendTexts('d');
        assert.doesNotMatch(app.getPrompt().join(), /8812/);
        const { parts, createdAt, metadata, pinned } = await app.session.getMessage('photo');
        assert.deepEqual(
          [await parts[0].blob.text(), createdAt, metadata, pinned],
          ['png', 1_700_000_000_000, { stars: 1 }, true],
        );
      });

      test('a changed text or tool output is sent as the list has it', async (t) => {
        const call = { type: 'tool-lookup', toolCallId: 'c', state: 'output-available', input: {}, output: 'token-77' };
        const messages = [createMessage('u', 'user', 'a'), { id: 'r', role: 'assistant', parts: [call, text('Ok')] }];
        const app = await setUp(t, { init: { messages } });
        await app.sendTexts('b');
        app.chat.messages = app.chat.messages.with(1, { ...messages[1], parts: [{ ...call, output: '' }, text('Ok')] });
        await app.sendTexts('c');
        assert.doesNotMatch(JSON.stringify(await app.loadStored()), /token-77/);
        app.chat.messages = app.chat.messages.with(0, createMessage('u', 'user', 'A'));
        await app.chat.regenerate();
        assert.deepEqual(await app.loadTexts(), ['A', 'Ok', 'b', 'R1', 'c', 'R3']);
        assert.equal(app.getPrompt()[0], 'A');
      });

      test('a change of metadata, or one made through the session, creates no branch', async (t) => {
        const app = await setUp(t);
        await app.sendTexts('a', 'b');
        app.chat.messages = app.chat.messages.map((message) => ({ ...message, metadata: { liked: true } }));
        await app.session.updateMessage(app.chat.messages[1].id, { content: 'Corrected' });
        await app.sendTexts('c');
        assert.deepEqual(app.getPrompt(), ['a', 'Corrected', 'b', 'R2', 'c']);
        assert.ok((await app.loadStored()).every(({ branch }) => branch.count === 1));
      });

      test('a list that lacks older pages continues the chat, and starts a branch when it is emptied', async (t) => {
        const app = await setUp(t, { history: createHistory(300) });
        assert.ok(app.session.getSnapshot().hasEarlier);
        await app.sendTexts('a');
        const page = sdk.toUIMessages((await app.session.getMessages({ limit: 4 })).messages);
        const greeting = createMessage('greeting', 'assistant', 'Welcome');
        app.chat.messages = [greeting, ...page];
        await app.sendTexts('b', 'c');
        assert.equal(app.getPrompt().length, 305);
        app.chat.messages = [];
        await app.sendTexts('d');
        assert.deepEqual([app.getPrompt(), await app.loadTexts()], [['d'], ['d', 'R4']]);
      });

      test('a removal from the oldest page of a long list is found', async (t) => {
        const app = await setUp(t, { history: createHistory(300) });
        app.remove('m0', 'm1');
        await app.sendTexts('a');
        assert.deepEqual([app.getPrompt()[0], app.getPrompt().length], ['m2', 299]);
      });

      test('a deleted message is not restored from its copy on an inactive branch', async (t) => {
        const app = await setUp(t);
        await app.sendTexts('a', 'b', 'c');
        app.remove('R1');
        await app.sendTexts('d');
        for (const { id } of app.chat.messages.slice(1, 5)) await app.session.deleteMessage(id);
        await app.sendTexts('e');
        assert.deepEqual(app.getPrompt(), ['a', 'd', 'R4', 'e']);
      });

      test('a list that never loaded the history continues the chat', async (t) => {
        const app = await setUp(t);
        await app.session.send('a');
        await app.sendTexts('b');
        assert.deepEqual(app.getPrompt(), ['a', 'R1', 'b']);
      });

      test('a removal reaches another device as the same branches', async (t) => {
        const app = await setUp(t);
        const remote = await openSessions({ storage: 'memory' });
        t.after(() => remote.close());
        await app.sendTexts('a', 'b');
        const { changes, cursor } = await app.sessions.changes();
        await remote.apply(changes);
        app.remove('R1');
        await app.sendTexts('c');
        await remote.apply((await app.sessions.changes({ cursor })).changes);
        const { messages } = await (await remote.get('chat')).getMessages();
        assert.deepEqual(messages.map(getText), ['a', 'b', 'R2', 'c', 'R3']);
        assert.deepEqual(messages[1].branch, { index: 1, count: 2 });
      });

      test("each of a chat's lists has its own removals, and keeps the other's turns", async (t) => {
        const app = await setUp(t);
        await app.sendTexts('a');
        const first = app.chat;
        await app.load();
        await app.sendTexts('b');
        app.chat = first;
        await app.sendTexts('c');
        assert.deepEqual(app.getPrompt(), ['a', 'R1', 'b', 'R2', 'c']);
        app.remove('R1');
        await app.sendTexts('d');
        assert.deepEqual(app.getPrompt(), ['a', 'b', 'R2', 'c', 'R3', 'd']);
      });

      test('a send is answered from the branch of its list after another list has left that', async (t) => {
        const app = await setUp(t);
        await app.sendTexts('a', 'b', 'c');
        const first = app.chat;
        const second = await app.load();
        app.remove('b');
        await app.sendTexts('d');
        await app.load();
        const third = app.chat;
        await second.sendMessage({ text: 'A', messageId: second.messages[0].id });
        for (const [chat, expected] of [
          [first, ['a', 'R1', 'b', 'R2', 'c', 'R3', 'e']],
          [third, ['a', 'R1', 'R2', 'c', 'R3', 'd', 'R4', 'e']],
          [second, ['A', 'R5', 'e']],
        ]) {
          await chat.sendMessage({ text: 'e' });
          assert.deepEqual(app.getPrompt(), expected);
        }
      });

      test('a copied list on a new transport has its removals, and restores no deleted message', async (t) => {
        const app = await setUp(t);
        await app.sendTexts('a', 'b', 'c');
        const messages = toJson(app.chat.messages).filter((message) => getText(message) !== 'R3');
        await app.session.deleteMessage(messages[2].id);
        await new sdk.Chat({ id: 'chat', transport: app.createTransport(), messages }).sendMessage({ text: 'd' });
        assert.deepEqual(app.getPrompt(), ['a', 'R1', 'R2', 'c', 'd']);
      });

      test('a copy that the app saved before a reload has its gaps, and restores no deleted message', async (t) => {
        const messages = [...'abcde'].map((id, index) => createMessage(id, index % 2 ? 'assistant' : 'user', id));
        const app = await setUp(t, { id: crypto.randomUUID(), init: { messages: messages.toSpliced(1, 1) } });
        await app.session.append(messages.map(({ id, role }) => ({ id, role, content: id })));
        await app.session.deleteMessage('e');
        await app.sendTexts('f');
        assert.deepEqual(app.getPrompt(), ['a', 'c', 'd', 'f']);
      });

      test('the store follows any sequence of removals, changes, insertions and returns to a list', async (t) => {
        let seed = 3;
        const randomBelow = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
        for (let run = 0; run < 6; run++) {
          const app = await setUp(t, {
            compactor: () => 'Summary',
            defaults: { compaction: { keepRecentMessages: 2 } },
          });
          const { chat } = app;
          await app.sendTexts('First');
          const lists = [];
          for (let step = 0; step < 20; step++) {
            const list = chat.messages;
            lists.push(list);
            const index = randomBelow(list.length);
            const nextLists = [
              list,
              list.toSpliced(index, 1),
              list.slice(0, index),
              list.with(index, { ...list[index], parts: [text(`Changed ${step}`)] }),
              list.toSpliced(index + 1, 0, createMessage(`inserted-${step}`, 'user', `Inserted ${step}`)),
              lists[randomBelow(lists.length)],
            ];
            if (randomBelow(5) === 0) await app.session.compact();
            chat.messages = nextLists[randomBelow(nextLists.length)];
            await app.sendTexts(`Message ${step}`);
            const stored = (await app.loadStored()).filter(({ role }) => role !== 'summary');
            assert.deepEqual(stored.map(getText), chat.messages.map(getText), `run ${run}, step ${step}`);
          }
        }
      });
    });
  }

  test(`an approval does not send a message that was removed meanwhile, on AI SDK ${version}`, async (t) => {
    let requestCount = 0;
    const client = () => (++requestCount === 2 ? [{ type: 'toolCall', id: 'c', name: 'pay', input: {} }] : 'Ok');
    const pay = { description: 'Pays', inputSchema: { type: 'object' }, needsApproval: true, execute: () => 'Paid' };
    const { chat, session, sendTexts } = await openApp(t, sdk, { client, tools: { pay } });
    await sendTexts('secret', 'Pay');
    chat.messages = chat.messages.slice(1);
    await approveCall(chat);
    assert.deepEqual([chat.error.code, requestCount, session.pendingToolCalls.length], ['conflict', 2, 1]);
    await sendTexts('Never mind');
    assert.doesNotMatch(JSON.stringify(session.getSnapshot().messages), /secret/);
    assert.deepEqual(session.pendingToolCalls, []);
  });

  describe(`a route that owns the history, on AI SDK ${version}`, { timeout: 120_000 }, () => {
    async function setUp(t, route) {
      const errors = [];
      const onData = ({ type, data }) => type === 'data-error' && errors.push(data.message);
      const app = await openApp(t, sdk, { via: route.via, defaults: { contextWindow: 4000 }, init: { onData } });
      app.session.on('error', ({ error }) => errors.push(error.message));
      return { app, errors };
    }

    test('a list with the background message turns compaction off, and restores the whole history', async (t) => {
      const route = createRoute();
      const { app, errors } = await setUp(t, route);
      await app.sendTexts(createLongText(0), createLongText(1));
      await app.session.pin(app.chat.messages[0].id);
      for (let index = 2; index < 20; index++) await app.sendTexts(createLongText(index));
      const history = app.chat.messages.map(getText);
      app.chat.messages = [...route.requests.at(-1), toJson(app.chat.lastMessage)];
      assert.ok(app.chat.messages.length < history.length);
      await app.sendTexts('a', 'b');
      assert.deepEqual(route.requests.at(-1).map(getText), [...history, 'a', 'R21', 'b']);
      assert.equal(app.session.settings.compaction.autoCompactThreshold, null);
      assert.deepEqual(
        errors.map((message) => /saves the list.*compactionMiddleware/.test(message)),
        [true, true],
      );
    });

    test('usage that does not shrink with the list turns compaction off', async (t) => {
      const saved = [];
      const route = createRoute((messages, reply) => {
        saved.push(messages.at(-1), reply);
        return countTokens(saved) + 200;
      });
      const { app, errors } = await setUp(t, route);
      for (let index = 0; index < 22; index++) await app.sendTexts(createLongText(index));
      assert.deepEqual(route.requests.at(-1).map(getText), saved.slice(0, -1).map(getText));
      assert.match(errors.at(-1), /ignores the list.*compactionMiddleware/);
      assert.equal(app.session.context.currentTokens, countTokens(saved) + 202);
    });

    const cachedCount = (messages) => countTokens(messages.slice(messages[0].id.startsWith('chatfold') ? 0 : -2));
    for (const [name, getUsage] of [
      ['a hidden prompt', (messages) => countTokens(messages) + 1500],
      [
        'retrieved text of any size',
        (messages, { parts }) => countTokens(messages) + ((parts[0].text.slice(1) * 761) % 1500),
      ],
      ['a constant count', () => 100],
      ['a count without cached tokens', cachedCount],
    ]) {
      test(`${name} leaves compaction on`, async (t) => {
        const route = createRoute(getUsage);
        const { app, errors } = await setUp(t, route);
        for (let index = 0; index < 40; index++) {
          if (index % 10 === 9) await app.session.compact();
          await app.sendTexts(createLongText(index));
        }
        assert.deepEqual([errors, app.session.settings.compaction.autoCompactThreshold], [[], 0.95]);
        assert.ok(route.requests.at(-1).length < 20);
      });
    }
  });
}
