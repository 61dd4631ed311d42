// Drives `Chat`, the class behind `useChat`.
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { openSessions } from 'chatfold';

export const toJson = (value) => JSON.parse(JSON.stringify(value));

export async function waitUntil(condition) {
  while (!condition()) await setImmediate();
}

/**
 * Opens an app that submits tool answers automatically. `load` creates a new `chat` from the store, as a reload does.
 */
export async function openApp(t, sdk, { via, usage, init, id = 'chat', sessions, history, ...options } = {}) {
  sessions ??= await (history
    ? openStoreWithHistory(history, options)
    : openSessions({ storage: 'memory', ...options }));
  t.after(() => sessions.close());
  const session = await sessions.start({ id });
  const loadStored = async () => (await session.getMessages({ limit: 500 })).messages;
  const sendAutomaticallyWhen = (chat) =>
    sdk.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
    sdk.lastAssistantMessageIsCompleteWithToolCalls(chat);
  const app = {
    sessions,
    session,
    loadStored,
    async load() {
      const transport = sdk.chatfoldTransport(sessions, { via, usage });
      return (app.chat = new sdk.Chat({
        id,
        transport,
        messages: sdk.toUIMessages(await loadStored()),
        sendAutomaticallyWhen,
        ...init,
      }));
    },
    async sendTexts(...texts) {
      for (const text of texts) await app.chat.sendMessage({ text: text });
      assert.ifError(app.chat.error);
    },
    assertStoreMatchesList: async () =>
      assert.deepEqual(toJson(sdk.toUIMessages(await loadStored())), toJson(app.chat.messages)),
  };
  await app.load();
  return app;
}

/** Returns a store whose chat "chat" has `messages`. Unlike after `append`, its snapshot has only the newest page. */
export async function openStoreWithHistory(messages, options) {
  const source = await openSessions({ storage: 'memory' });
  await (await source.start({ id: 'chat' })).append(messages);
  const sessions = await openSessions({ storage: 'memory', ...options });
  await sessions.import(await source.export());
  await source.close();
  return sessions;
}

export const createHistory = (count) =>
  Array.from({ length: count }, (_, index) => ({ role: index % 2 ? 'assistant' : 'user', content: `m${index}` }));

export const getToolStates = (chat, index = -1) =>
  chat.messages
    .at(index)
    .parts.filter((part) => part.toolCallId)
    .map(({ state }) => state);

/** Waits until all requests that an answer has triggered have finished. */
export async function waitUntilIdle(chat) {
  do await setImmediate();
  while (chat.status === 'submitted' || chat.status === 'streaming');
}

export async function approveCall(chat, answer = {}, message = chat.lastMessage) {
  const { approval } = message.parts.find(({ state }) => state === 'approval-requested');
  await chat.addToolApprovalResponse({ id: approval.id, approved: true, ...answer });
  await waitUntilIdle(chat);
}
