// A device in a page.
import { openSessions } from 'chatfold';
import { startSync } from 'chatfold/sync';
import { get, set } from 'idb-keyval';
import { exportText, getMarker, findMarkers, waitUntilIdle, getTexts, createTool } from '../node/api/support.js';
import { randomChanges } from '../node/merging/random-changes.js';
import { createRng } from '../node/merging/rng.js';
import { getMessagesOfAllBranches } from '../support/branches.js';

let sessions, sync, writeLog;
let requestCount = 0;

let queueTail = Promise.resolve();
/** Serializes changes and merges. A change reads what it replaces, and a merge in between would make `writeLog` wrong. */
function runExclusively(operation) {
  const result = queueTail.then(operation);
  queueTail = result.catch(() => undefined);
  return result;
}

function compactor(previous, messages) {
  if (compactor.shouldFail) throw new Error('The summarizer is down.');
  return ['Copied:', ...findMarkers([previous, ...messages.map(({ text }) => text)].join()).map(getMarker)].join(' ');
}

export async function open(clockSkewMs = 0) {
  const { now } = Date;
  Date.now = () => now() + clockSkewMs;
  const tools = { pay: createTool((_, { toolCallId }) => writeLog.paid.push(toolCallId), { needsApproval: true }) };
  const client = () => writeLog?.createText() ?? 'Reply';
  sessions = await openSessions({ client, compactor, tools, defaults: { compaction: { keepRecentMessages: 1 } } });
  const { apply } = sessions;
  sessions.apply = (...values) => runExclusively(() => apply(...values));
}

/** Starts the sync. Without a passphrase, it uses the key that an earlier call stored. */
export async function start(options) {
  const key = options.passphrase ? undefined : await get('key');
  const countingFetch = (...values) => (requestCount++, fetch(...values));
  sync = await startSync(sessions, { ...options, key, fetch: countingFetch });
  if (sync.key) await set('key', sync.key);
}

export const syncNow = () => sync.syncNow();
export const stop = () => sync.stop();
export const clear = () => sessions.clear();
export const getRequestCount = () => requestCount;
export const exportAll = () => exportText(sessions);
export const deleteChat = (id) => sessions.delete(id);
export const sendMessage = async (content, id = 'a') => (await (await sessions.start({ id })).send(content)).outcome;
export const readTexts = async (id = 'a') => sessions.get(id).then((session) => session && getTexts(session));
export const startChat = async (id) => void (await sessions.start({ id }));

export function getStatus() {
  const { error, ...rest } = sync.getSnapshot();
  return {
    ...rest,
    hasKey: sync.key !== null,
    error: error && { name: error.name, code: error.code, message: error.message },
  };
}

/** Returns the text of each note, and of each message on every branch. */
export async function readAllTexts() {
  const allTexts = (await sessions.memory.list()).map(({ content }) => content);
  for (const { id } of (await sessions.list()).sessions) {
    for (const { text, parts } of await getMessagesOfAllBranches(await sessions.get(id))) {
      for (const { blob } of parts.filter(({ type }) => type === 'file')) {
        if (!(await blob.text()).startsWith(text)) throw new Error(`The file of ${text} is wrong.`);
      }
      allTexts.push(text);
    }
  }
  return allTexts;
}

const CHANGES = {
  ...randomChanges,

  /** Creates a chat with one message, whose file has several chunks. Only `deleteChat` modifies it. */
  async startChat({ writeLog }) {
    const text = writeLog.createText();
    const session = await sessions.start({ id: `side-${text}`, title: `Title of ${text}` });
    const file = { type: 'file', mediaType: 'image/png', name: `${text}.png`, blob: new Blob([text.repeat(60_000)]) };
    await session.append([{ role: 'user', content: [{ type: 'text', text }, file] }]);
    return text;
  },

  async deleteChat({ rng, removed }) {
    const header = rng.pick((await sessions.list({ filter: ({ id }) => id.startsWith('side-') })).sessions);
    if (!header) return;
    await sessions.delete(header.id);
    removed.add(header.id.slice('side-'.length));
    return header.id;
  },
};

export const listChangeKinds = () => Object.keys(CHANGES);

/** Makes one change, if it applies. New texts are numbered from `written`. */
export const makeChange = ({ kind, chat, seed, written }) =>
  runExclusively(async () => {
    const session = await sessions.get(chat);
    const removed = new Set();
    const texts = Array(written);
    writeLog = {
      texts,
      paid: [],
      createText: () => getMarker(texts.push(null) - 1),
      createRevision: () => `mark${seed}r`,
    };
    const details = await CHANGES[kind]({ sessions, session, compactor, removed, writeLog, rng: createRng(seed) });
    await waitUntilIdle(session);
    return { details, written: texts.length, removed: [...removed], paid: writeLog.paid };
  });
