// A device of the sync benchmark.
import { openSessions } from 'chatfold';
import { startSync } from 'chatfold/sync';
import PouchDB from 'pouchdb-browser';
import { measureLongestStall } from './store-probes.js';
import { assertCount, generateMessages, generateText, SUMMARY, measureMs } from './utilities.js';

const PASSPHRASE = 'correct horse battery staple';
/** The wall clock time, which is the same in two browsers on one machine. */
const getWallClockMs = () => performance.timeOrigin + performance.now();
const openRemotePouch = ({ url, headers }) => new PouchDB(url, { skip_setup: true, headers });
const toDocument = (index, message) => ({
  _id: `chat:${String(index).padStart(6, '0')}`,
  createdAt: Date.now(),
  ...message,
});

async function measureTimeAndStall(operation) {
  let ms;
  const stall = await measureLongestStall(async () => (ms = await measureMs(operation)));
  return { ms, stall };
}

async function populateStore(sessions, chatCount, length) {
  for (let chat = 0; chat < chatCount; chat++) {
    const session = await sessions.start({ id: `chat-${chat}` });
    for (let stored = 0; stored < length; stored += 2000) {
      await session.append(generateMessages(Math.min(length, 2000)));
      if (length > 2000) await session.compact();
    }
  }
}

async function startAndSync(sessions, database, options) {
  const sync = await startSync(sessions, { ...database, passphrase: PASSPHRASE, ...options });
  await sync.syncNow();
  return sync;
}

const openNewDatabase = (name = crypto.randomUUID()) => openSessions({ name, compactor: () => SUMMARY });

export async function uploadChats(database, chatCount, length) {
  const sessions = await openNewDatabase();
  await populateStore(sessions, chatCount, length);
  const result = await measureTimeAndStall(async () => (await startAndSync(sessions, database)).stop());
  await sessions.close();
  return result;
}

export async function uploadDocuments(database, count) {
  const rows = generateMessages(count).map((message, index) => toDocument(index, message));
  for (let offset = 0; offset < rows.length; offset += 1000)
    await openRemotePouch(database).bulkDocs(rows.slice(offset, offset + 1000));
}

/** Measures from the passphrase to the end of a first search, so that deferred indexing is included. */
export async function downloadChats(database, count) {
  const sessions = await openNewDatabase();
  const result = await measureTimeAndStall(async () => {
    await (await startAndSync(sessions, database)).stop();
    assertCount((await sessions.search(generateText(30))).length, 20, 'hits');
  });
  const headers = (await sessions.list({ limit: 1000 })).sessions;
  const summaries = headers.some(({ summary }) => summary) ? count / 2000 : 0;
  assertCount(headers.reduce((sum, { messageCount }) => sum + messageCount, 0) - summaries, count, 'messages');
  await sessions.close();
  return result;
}

export async function downloadDocuments(database, count, options) {
  const local = new PouchDB(crypto.randomUUID());
  const result = await measureTimeAndStall(() => local.replicate.from(openRemotePouch(database), options));
  assertCount((await local.info()).doc_count, count, 'documents');
  await local.close();
  return result;
}

/** The continuously synced chats, by name. */
const liveChats = {};

export async function startLiveSync(name, database, length) {
  const sessions = await openNewDatabase();
  if (length) await populateStore(sessions, 1, length);
  const traffic = { requests: 0, bytes: 0 };
  async function fetchAndCount(url, init) {
    const response = await fetch(url, init);
    const body = await response.arrayBuffer();
    Object.assign(traffic, {
      requests: traffic.requests + 1,
      bytes: traffic.bytes + (init.body?.length ?? 0) + body.byteLength,
    });
    return new Response(body, response);
  }
  await startAndSync(sessions, database, { fetch: fetchAndCount });
  const session = await sessions.get('chat-0');
  liveChats[name] = {
    traffic,
    write: (message) => session.append([message]),
    listen: (onText) => session.subscribe(({ messages }) => onText(messages.at(-1).text)),
  };
}

export async function startLivePouchSync(name, database) {
  const local = new PouchDB(crypto.randomUUID());
  await local.replicate.from(openRemotePouch(database));
  local.sync(openRemotePouch(database), { live: true });
  liveChats[name] = {
    write: (message) => local.put(toDocument(Date.now(), message)),
    listen: (onText) =>
      local.changes({ since: 'now', live: true, include_docs: true }).on('change', ({ doc }) => onText(doc.content)),
  };
}

const receiveTimes = new Map();
export const recordReceiveTimes = (name) =>
  void liveChats[name].listen((text) => receiveTimes.has(text) || receiveTimes.set(text, getWallClockMs()));
export const getReceiveTime = (text) => receiveTimes.get(text);
export const getTraffic = (name, field) => liveChats[name].traffic?.[field];

export async function writeMessage(name) {
  const [content, sentAt] = [generateText(500), getWallClockMs()];
  await liveChats[name].write({ role: 'user', content });
  return { content, sentAt };
}
