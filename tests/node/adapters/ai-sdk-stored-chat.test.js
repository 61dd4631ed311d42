// `useStoredChat`, and the store behind it without React.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { openSessions } from 'chatfold';
import { aiSdkVersions, importWithAiSdk } from './ai-sdk-versions.js';
import {
  approveCall,
  createHistory,
  getToolStates,
  openStoreWithHistory,
  waitUntil,
  waitUntilIdle,
} from './use-chat.js';

const getTexts = (chat) => chat.messages.map(({ parts }) => parts.map((part) => part.text ?? '').join(''));

for (const version of Object.keys(aiSdkVersions)) {
  const sdk = await importWithAiSdk(
    version,
    `export { StoredChat } from './src/js/use-chat/stored-chat.ts';
    export { useStoredChat } from 'chatfold/use-chat';
    export { lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai';
    export { createElement } from 'react';
    export { renderToString } from 'react-dom/server.edge';`,
  );

  /** The client returns `respond(requestCount)`, and by default a numbered reply. */
  async function setUp(t, { respond = () => undefined, chatOptions = {}, messages, ...options } = {}) {
    const prompts = [];
    function client(request) {
      prompts.push(request.messages.flatMap(({ text }) => text.split('\n\n')));
      return respond(prompts.length) ?? `R${prompts.length}`;
    }
    const sessions = await (messages
      ? openStoreWithHistory(messages, { client })
      : openSessions({ storage: 'memory', client, ...options }));
    t.after(() => sessions.close());
    const store = new sdk.StoredChat(sessions, 'chat', chatOptions);
    const unsubscribe = store.subscribe(() => {});
    await waitUntil(() => !store.getState().isLoading);
    return { sessions, store, chat: store.chat, prompts, unsubscribe };
  }

  describe(`useStoredChat on AI SDK ${version}`, { timeout: 60_000 }, () => {
    test('renders as loading on a server, and rejects an invalid argument by name', async (t) => {
      const { sessions } = await setUp(t);
      const render = (options) =>
        sdk.renderToString(sdk.createElement(() => String(sdk.useStoredChat(options).isLoading)));
      assert.equal(render({ sessions, id: 'chat' }), 'true');
      assert.throws(() => render({ sessions }), { code: 'invalid-argument', message: /^`id`/ });
      assert.throws(() => render({ sessions: Promise.resolve(sessions), id: 'chat' }), { message: /^`sessions`/ });
    });

    test('stores a chat at its first message, and shows none after its deletion', async (t) => {
      const { sessions, store, chat, prompts } = await setUp(t);
      assert.deepEqual(
        [await store.compact(), store.getState().session, await sessions.get('chat')],
        [null, null, null],
      );
      await chat.sendMessage({ text: 'a' });
      await waitUntil(() => store.getState().session);
      assert.deepEqual(store.getState().context, store.getState().session.context);
      await sessions.delete('chat');
      await waitUntil(() => !store.getState().isLoading);
      assert.deepEqual([chat.messages, store.getState().session, await sessions.get('chat')], [[], null, null]);
      await chat.sendMessage({ text: 'b' });
      assert.deepEqual(prompts.at(-1), ['b']);
    });

    test('a chat that is deleted during a stream leaves no text in the list', async (t) => {
      async function* streamAndHang() {
        yield 'Partly';
        await new Promise(() => {});
      }
      const { sessions, chat } = await setUp(t, { respond: streamAndHang });
      const request = chat.sendMessage({ text: 'a' });
      await waitUntil(() => getTexts(chat)[1] === 'Partly');
      await Promise.all([sessions.delete('chat'), request]);
      assert.deepEqual(chat.messages, []);
    });

    test('shows turns and changes from elsewhere, and keeps the identity of other messages', async (t) => {
      const { sessions, chat } = await setUp(t);
      const session = await sessions.start({ id: 'chat' });
      await session.send('a');
      await waitUntil(() => getTexts(chat)[1] === 'R1');
      const [first] = chat.messages;
      await session.send('b');
      await session.regenerate();
      await session.updateMessage(chat.messages[1].id, { content: 'Corrected' });
      await session.deleteMessage(chat.messages[2].id);
      assert.deepEqual(getTexts(chat), ['a', 'Corrected', 'R3']);
      assert.equal(chat.messages[0], first);
    });

    test('a removed message stays out of the list and of the next request while other turns arrive', async (t) => {
      const { sessions, chat, prompts } = await setUp(t);
      await chat.sendMessage({ text: 'a' });
      const session = await sessions.get('chat');
      await session.send('secret');
      chat.messages = chat.messages.slice(0, 2);
      await session.append([{ role: 'assistant', content: 'Remote' }]);
      await chat.sendMessage({ text: 'b' });
      assert.deepEqual(prompts.at(-1), ['a', 'R1', 'Remote', 'b']);
      assert.deepEqual(getTexts(chat), ['a', 'R1', 'Remote', 'b', 'R3']);
    });

    test('pages, also during a stream, and sends the pages that it has not loaded', async (t) => {
      const { promise: reply, resolve: finishReply } = Promise.withResolvers();
      const messages = createHistory(130);
      const { store, chat, prompts } = await setUp(t, { messages, respond: () => reply });
      const loadedCount = chat.messages.length;
      assert.ok(store.getState().hasEarlier && loadedCount < 130);
      const request = chat.sendMessage({ text: 'a' });
      await waitUntil(() => prompts.length === 1);
      await store.loadEarlier();
      assert.ok(chat.messages.length > loadedCount + 2);
      finishReply('Done');
      await request;
      await chat.regenerate();
      await chat.sendMessage({ text: 'b' });
      while (store.getState().hasEarlier) await store.loadEarlier();
      const expected = [...messages.map(({ content }) => content), 'a', 'Done', 'b'];
      assert.deepEqual([prompts.at(-1), getTexts(chat)], [expected, [...expected, 'Done']]);
    });

    test('a removal keeps the pages that it has not loaded', async (t) => {
      const { chat, prompts } = await setUp(t, { messages: createHistory(130) });
      chat.messages = chat.messages.toSpliced(-3, 1);
      await chat.sendMessage({ text: 'a' });
      await chat.sendMessage({ text: 'b' });
      const expected = createHistory(130)
        .map(({ content }) => content)
        .toSpliced(-3, 1);
      assert.deepEqual(prompts.at(-1), [...expected, 'a', 'R1', 'b']);
    });

    test('a reply finishes without a subscriber, after which the messages are released', async (t) => {
      const { promise: reply, resolve: finishReply } = Promise.withResolvers();
      const { store, chat, prompts, unsubscribe } = await setUp(t, { respond: () => reply });
      const request = chat.sendMessage({ text: 'a' });
      await waitUntil(() => prompts.length === 1);
      unsubscribe();
      finishReply('Done');
      await request;
      await waitUntil(() => chat.messages.length === 0);
      store.subscribe(() => {});
      await waitUntil(() => !store.getState().isLoading);
      assert.deepEqual(getTexts(chat), ['a', 'Done']);
    });

    test('reports the clipped messages of the last turn', async (t) => {
      const { store, chat } = await setUp(t, { defaults: { contextWindow: 2000 } });
      await chat.sendMessage({ text: 'A long report. '.repeat(2000) });
      assert.deepEqual(store.getState().clippedMessageIds, [chat.messages[0].id]);
      await chat.sendMessage({ text: 'Short', messageId: chat.messages[0].id });
      assert.deepEqual(store.getState().clippedMessageIds, []);
    });

    test('keeps a rejected message and an unsent tool output in the list', async (t) => {
      const createTool = (fields) => ({ description: 'A tool', inputSchema: { type: 'object' }, ...fields });
      const calls = ['locate', 'pay'].map((name) => ({ type: 'toolCall', id: name, name, input: {} }));
      const { chat, prompts } = await setUp(t, {
        respond: (count) => (count === 1 ? calls : undefined),
        tools: { locate: createTool(), pay: createTool({ needsApproval: true, execute: () => 'Paid' }) },
        chatOptions: {
          onToolCall: () => void chat.addToolOutput({ tool: 'locate', toolCallId: 'locate', output: 'Oslo' }),
          sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
        },
      });
      await chat.sendMessage({ text: 'Invalid', metadata: { count: 1n } });
      await chat.sendMessage({ text: 'Go' });
      await waitUntilIdle(chat);
      assert.deepEqual(getToolStates(chat), ['output-available', 'approval-requested']);
      await approveCall(chat);
      assert.deepEqual([chat.error, getTexts(chat), prompts.length], [undefined, ['Invalid', 'Go', 'R2'], 2]);
    });
  });
}
