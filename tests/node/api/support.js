// These tests run twice: in Node on the memory store, and in Chromium on IndexedDB (tests/browser/api.test.js).
import assert from 'node:assert/strict';
import { afterEach } from 'node:test';
import { ChatfoldError, openSessions } from 'chatfold';
import { assertValidRequest, createScriptedModel, getRequestText } from './model.js';

export const hasDatabase = 'indexedDB' in globalThis;
const openStores = [];

/** Opens a new store with a scripted model. `reopen` returns the store as the app finds it after a reload. */
export async function openStore(options = {}, name = crypto.randomUUID()) {
  const model = createScriptedModel();
  const sessions = await openSessions({
    client: model,
    name,
    storage: hasDatabase ? 'indexeddb' : 'memory',
    ...options,
  });
  openStores.push({ sessions, model });
  const openTab = (changes) => openStore({ ...options, ...changes }, name);
  async function reopen(changes) {
    // The memory store does not outlive its instance, so its data is transferred by an export.
    const file = hasDatabase ? null : await sessions.export();
    await sessions.close();
    const next = await openTab(changes);
    if (file) await next.sessions.import(file);
    return next;
  }
  return { sessions, model, reopen, openTab };
}

/** Opens a new store with one session. `events` collects that session's events. */
export async function createChat(options, settings) {
  const store = await openStore(options);
  return attachSession(store, await store.sessions.start(settings));
}

function attachSession(store, session) {
  const events = [];
  session.onEvent((event) => events.push(event));
  async function reload(changes) {
    const next = await store.reopen(changes);
    return attachSession(next, await next.sessions.get(session.id));
  }
  return { ...store, session, events, reload, getEvents: (type) => events.filter((event) => event.type === type) };
}

/** After every test, asserts that its requests were valid and that each snapshot matches the store. */
afterEach(async () => {
  const stores = openStores.splice(0);
  try {
    for (const { sessions, model } of stores) {
      model.requests.forEach(assertValidRequest);
      const list = await sessions.list().catch((error) => assert.match(error.code, /closed|internal/));
      for (const { id } of list?.sessions ?? []) await assertSnapshotMatchesStore(await sessions.get(id));
    }
  } finally {
    await Promise.all(stores.map(({ sessions }) => sessions.close()));
  }
});

export async function assertSnapshotMatchesStore(session) {
  await waitUntilIdle(session);
  const [stored, { messages, hasEarlier, messageCount }] = [await getHistory(session), session.getSnapshot()];
  assert.deepEqual(messages, stored.slice(stored.length - messages.length));
  assert.deepEqual([hasEarlier, messageCount], [messages.length < stored.length, stored.length]);
}

/** Waits for every job in the session's queue, such as the compaction after a turn. */
export const waitUntilIdle = (session) => session.append([]);

export const getHistory = async (session) => (await session.getMessages({ limit: 100_000 })).messages;
export const getTexts = async (session) => (await getHistory(session)).map(({ text }) => text);
export const previewPrompt = async (session, draft = 'Next?') => getRequestText((await session.preview(draft)).request);
export const exportText = async (sessions, options) => (await sessions.export(options)).text();

/** Returns a word that only the seeded message with `number` contains. */
export const getMarker = (number) => `mark${number}x`;

/** Appends the messages `m<from>` to `m<to - 1>`. The even ones have the role `user`. */
export const seedMessages = (session, to, from = 0) =>
  session.append(
    createRange(from, to).map((number) => ({
      id: `m${number}`,
      role: number % 2 ? 'assistant' : 'user',
      content: `It is ${getMarker(number)}.`,
    })),
  );

export const createRange = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);

/** Returns the numbers of the seeded messages whose markers `text` contains, in order. */
export const findMarkers = (text) => Array.from(text.matchAll(/mark(\d+)x/g), ([, number]) => Number(number));

/** A lossless compactor, so that a summary shows which messages it covers. */
export const concatenatingCompactor = (previous, messages) =>
  [previous ?? 'Copied:', ...messages.map(({ text }) => text)].join(' ');

export const createTool = (execute, overrides) => ({
  description: 'A tool.',
  inputSchema: { type: 'object' },
  execute,
  ...overrides,
});

export const waitForEvent = (session, type) => new Promise((resolve) => session.on(type, resolve));

export const waitForSnapshot = (session, condition) =>
  new Promise((resolve) => session.subscribe((snapshot) => condition(snapshot) && resolve(snapshot)));

/**
 * Asserts that `promise` rejects with a `ChatfoldError` that has `code` and matches `pattern`, and returns the error.
 */
export async function assertRejects(promise, code, pattern = /./) {
  const error = await promise.then(
    () => assert.fail(`The promise did not reject with ${code}.`),
    (thrown) => thrown,
  );
  assert.ok(error instanceof ChatfoldError, `Not a ChatfoldError: ${error?.stack}`);
  assert.equal(error.code, code, `Expected ${code}, got ${error.code}: ${error.message}`);
  assert.match(error.message, pattern);
  return error;
}

/** Compares the fields that `expected` has. */
export const assertFields = (actual, expected) =>
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected);
