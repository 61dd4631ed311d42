// Copies of a chat on several devices, whose clocks may differ.
import { createChat, concatenatingCompactor, exportText, openStore, seedMessages } from './support.js';

export const MINUTE = 60_000;
export const YEAR = 365 * 24 * 60 * MINUTE;

/** Runs `callback` while the clock is `offset` milliseconds ahead. */
export async function withClock(offset, callback) {
  const { now } = Date;
  Date.now = () => now() + offset;
  try {
    return await callback();
  } finally {
    Date.now = now;
  }
}

export const importText = (sessions, text, options) => sessions.import(new Blob([text]), options);
export const transferExport = async (from, to) => to.sessions.import(await from.sessions.export());
export const exportChat = ({ sessions }) => exportText(sessions, { sessionIds: ['a'] });

export async function exchangeExports(one, two) {
  await transferExport(one, two);
  await transferExport(two, one);
}

/** Returns two devices that both have the chat `a`, with four seeded messages. */
export async function createTwoDevices(options) {
  const one = await createChat(
    { compactor: concatenatingCompactor, ...options },
    { id: 'a', compaction: { keepRecentMessages: 2 } },
  );
  await seedMessages(one.session, 4);
  const two = await openStore({ compactor: concatenatingCompactor, ...options });
  await transferExport(one, two);
  return { one, two: { ...two, session: await two.sessions.get('a') } };
}

export const listSessionIds = async (sessions) => (await sessions.list()).sessions.map(({ id }) => id).sort();
export const listNotes = async (sessions, filter) =>
  (await sessions.memory.list(filter)).map(({ path, content }) => `${path}: ${content}`).sort();

/** Returns an export in format 1 that contains `lines`. */
export const createExportText = (lines) =>
  [{ type: 'chatfold', version: 1 }, ...lines, { type: 'end' }].map((line) => JSON.stringify(line)).join('\n');

/** Returns the changes of all pages from `options.cursor` on, after a JSON round trip. */
export async function readAllChanges({ sessions }, options = {}) {
  const changes = [];
  for (let page = { cursor: options.cursor, hasMore: true }; ;) {
    if (!page.hasMore) return { changes, cursor: page.cursor };
    page = await sessions.changes({ ...options, cursor: page.cursor });
    changes.push(...JSON.parse(JSON.stringify(page.changes)));
  }
}

export const sendChanges = async (from, to) => to.sessions.apply((await readAllChanges(from)).changes);

/** Returns the newest change of each key, as a server with one record per key stores them. */
export const keepNewestPerKey = (changes) => [...new Map(changes.map((change) => [change.key, change])).values()];

/** A backend that keeps the newest change of each key. A device downloads `pageSize` at a time, and then uploads. */
export function createBackend({ pageSize = Infinity } = {}) {
  const [records, positions] = [new Map(), new Map()];
  let sequence = 0;
  async function sync(device) {
    const position = positions.get(device) ?? { seen: 0 };
    const unseenChanges = [...records.values()]
      .filter(({ number }) => number > position.seen)
      .map(({ change }) => change);
    while (unseenChanges.length > 0) await device.sessions.apply(unseenChanges.splice(0, pageSize));
    const { changes, cursor } = await readAllChanges(device, { cursor: position.cursor });
    for (const change of changes) {
      records.delete(change.key);
      records.set(change.key, { change, number: ++sequence });
    }
    positions.set(device, { seen: sequence, cursor });
    return changes.length;
  }
  /** Syncs the devices until none has a new change. */
  async function syncUntilIdle(...all) {
    for (let isIdle = false; !isIdle;) {
      isIdle = true;
      for (const device of all) if (await sync(device)) isIdle = false;
    }
  }
  return { sync, syncUntilIdle };
}
