// Three chat stores with one interface. `connect(name)` returns `{ create, open, close }`. A chat has `messages` (the
// newest page), `append`, `getPage` and `compact`.
import { openSessions } from 'chatfold';
import Dexie from 'dexie';

const PAGE_SIZE = 50;

async function connectChatfold(name) {
  let summarize;
  const sessions = await openSessions({ name, compactor: (_, messages) => summarize(messages) });
  const createChatAdapter = (session) => ({
    messages: session.getSnapshot().messages,
    append: (messages) => session.append(messages),
    getPage: async (before) => (await session.getMessages({ before, limit: PAGE_SIZE })).messages,
    async compact(last, summarizer) {
      summarize = summarizer;
      return (await session.compact({ throughMessageId: last.id })).compactedCount;
    },
  });
  return {
    create: async (id) => createChatAdapter(await sessions.start({ id })),
    open: async (id) => createChatAdapter(await sessions.get(id)),
    close: () => sessions.close(),
  };
}

const toRow = (sessionId, sequence, { id = crypto.randomUUID(), role, content }) => ({
  sessionId,
  sequence,
  id,
  role,
  parts: [{ type: 'text', text: content }],
  createdAt: Date.now(),
  compactedInto: null,
});

/**
 * The conventional schema at its fastest: a header with a recency index, and one row per message under a compound key,
 * with no other index. Every write is one transaction under a Web Lock. There is no search index.
 */
function createRowStore({ transaction, close }) {
  const getKeyRange = (id, from, to) => [
    [id, from],
    [id, to],
  ];
  const withLock = (id, callback) => navigator.locks.request(`chat:${id}`, callback);
  const updateChat = (id, change) =>
    transaction('readwrite', async (tables) => {
      const header = await tables.getHeader(id);
      const rows = change(header);
      await Promise.all([tables.putRows(rows), tables.putHeader({ ...header, updatedAt: Date.now() })]);
    });
  const readRows = (id, from, to) => transaction('readonly', (tables) => tables.getRows(...getKeyRange(id, from, to)));
  const createChatAdapter = (id, messages) => ({
    messages,
    append: (added) =>
      withLock(id, () => updateChat(id, (header) => added.map((message) => toRow(id, header.nextSequence++, message)))),
    getPage: (before) => readRows(id, before - PAGE_SIZE, before),
    compact: (last, summarize) =>
      withLock(id, async () => {
        const { firstKeptIndex } = await transaction('readonly', (tables) => tables.getHeader(id));
        const compactedRows = (await readRows(id, firstKeptIndex, last.sequence + 1)).filter(
          ({ role }) => role !== 'summary',
        );
        const content = summarize(compactedRows);
        await updateChat(id, (header) => {
          const summary = toRow(id, header.nextSequence++, { role: 'summary', content });
          Object.assign(header, { summary: content, firstKeptIndex: last.sequence + 1 });
          return [...compactedRows.map((row) => ({ ...row, compactedInto: summary.id })), summary];
        });
        return compactedRows.length;
      }),
  });
  return {
    async create(id) {
      const header = { id, title: null, summary: null, nextSequence: 0, firstKeptIndex: 0, updatedAt: Date.now() };
      await transaction('readwrite', (tables) => tables.putHeader(header));
      return createChatAdapter(id, []);
    },
    open: (id) =>
      transaction('readonly', async (tables) => {
        const { nextSequence } = await tables.getHeader(id);
        return createChatAdapter(id, await tables.getRows(...getKeyRange(id, nextSequence - PAGE_SIZE, nextSequence)));
      }),
    putHeader: (header) => transaction('readwrite', (tables) => tables.putHeader(header)),
    // Reversing the array is much faster than a reverse cursor.
    list: async () => (await transaction('readonly', (tables) => tables.getHeaders())).reverse(),
    close,
  };
}

async function connectDexie(name) {
  const db = new Dexie(name, { cache: 'disabled' });
  db.version(1).stores({ headers: 'id, updatedAt', messages: '[sessionId+sequence]' });
  await db.open();
  const tables = {
    getHeader: (id) => db.headers.get(id),
    getHeaders: () => db.headers.orderBy('updatedAt').toArray(),
    putHeader: (header) => db.headers.put(header),
    getRows: (from, to) => db.messages.where('[sessionId+sequence]').between(from, to).toArray(),
    putRows: (rows) => db.messages.bulkPut(rows),
  };
  return createRowStore({
    transaction: (mode, callback) => db.transaction(mode, db.headers, db.messages, async () => callback(tables)),
    close: () => db.close(),
  });
}

const awaitRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

async function connectRaw(name) {
  const openRequest = indexedDB.open(name, 1);
  openRequest.onupgradeneeded = () => {
    openRequest.result.createObjectStore('headers', { keyPath: 'id' }).createIndex('updatedAt', 'updatedAt');
    openRequest.result.createObjectStore('messages', { keyPath: ['sessionId', 'sequence'] });
  };
  const db = await awaitRequest(openRequest);
  return createRowStore({
    async transaction(mode, callback) {
      const transaction = db.transaction(['headers', 'messages'], mode);
      const [headers, messages] = [transaction.objectStore('headers'), transaction.objectStore('messages')];
      const result = await callback({
        getHeader: (id) => awaitRequest(headers.get(id)),
        getHeaders: () => awaitRequest(headers.index('updatedAt').getAll()),
        putHeader: (header) => headers.put(header),
        getRows: (from, to) => awaitRequest(messages.getAll(IDBKeyRange.bound(from, to, false, true))),
        putRows: (rows) => rows.forEach((row) => messages.put(row)),
      });
      if (mode === 'readwrite') await awaitRequest(transaction);
      return result;
    },
    close: () => db.close(),
  });
}

export const storeAdapters = { chatfold: connectChatfold, dexie: connectDexie, raw: connectRaw };
