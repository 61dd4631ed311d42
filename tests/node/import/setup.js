import assert from 'node:assert/strict';
import { ChatfoldError, openSessions } from 'chatfold';
import { importChats } from 'chatfold/import';
import { createJsonFile } from './fixtures.js';

let storeCount = 0;

export async function openEmptyStore(t) {
  const sessions = await openSessions({ storage: 'memory', name: `import-${storeCount++}` });
  t.after(() => sessions.close());
  return sessions;
}

export async function getMessages(sessions, id) {
  const session = await sessions.get(id);
  return (await session.getMessages({ limit: 1000 })).messages;
}

/** Imports a Blob, or a value as JSON, into a new store. `session` and `messages` are the first chat's. */
export async function importIntoNewStore(t, value) {
  const sessions = await openEmptyStore(t);
  const report = await importChats(sessions, [value].flat()[0] instanceof Blob ? value : createJsonFile(value));
  const [id] = report.sessionIds;
  return { sessions, report, session: await sessions.get(id), messages: await getMessages(sessions, id) };
}

/** Returns the lines that `importChats` passes to `sessions.import` for `value`. */
export async function recordExportLines(value) {
  const lines = [];
  const recorder = {
    list: async () => ({ sessions: [] }),
    async import(stream) {
      for await (const chunk of stream) lines.push(...chunk);
      return { sessionIds: [], messages: 0, notes: 0, skipped: [] };
    },
  };
  await importChats(recorder, createJsonFile(value));
  return JSON.parse(JSON.stringify(lines));
}

/** The text of a file part. */
export const readFileText = async ({ blob, url }) => (blob ?? (await fetch(url))).text();

export const exportText = async (sessions) => (await sessions.export()).text();
export const listSessionIds = async (sessions) =>
  (await sessions.list({ limit: 1000 })).sessions.map(({ id }) => id).sort();
export const getTexts = (messages) => messages.map(({ text }) => text);
export const getSkippedNames = (report) => report.skipped.map(({ what }) => what);

export const assertRejects = (promise, code, messagePattern = /./) =>
  assert.rejects(promise, (error) => {
    assert.ok(error instanceof ChatfoldError, error.stack);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, messagePattern);
    return true;
  });

/** The name and the text of each of a message's files. */
export const readFiles = ({ parts }) =>
  Promise.all(parts.filter(({ type }) => type === 'file').map(async (file) => [file.name, await readFileText(file)]));

/** Switches to another alternative of the message, and gives the last message of that branch. */
export async function switchToAlternative(session, message, index) {
  await session.switchBranch(message.id, index);
  return (await session.getMessages()).messages.at(-1);
}
