// Opens a session in a test tab, and exposes it and the helpers as the global `tab`.
import { openSessions } from 'chatfold';
import { getMessagesOfAllBranches } from '../../support/branches.js';
import * as suspension from './suspended-tab-page.js';
import * as assertions from './assertions.js';
import { createScriptedModel } from './model.js';
import { dumpDatabase } from './raw-database.js';

export async function openTab({ name, hasLocks, settings, timeoutMs }) {
  // As on a page served over plain HTTP.
  if (!hasLocks) delete Navigator.prototype.locks;
  const model = createScriptedModel();
  // Simulates a tool that waits forever for user input.
  const ask = { description: 'Asks.', inputSchema: {}, timeoutMs: Infinity, execute: () => new Promise(() => {}) };
  const sessions = await openSessions({
    name,
    client: model,
    tools: { ask },
    timeoutMs: timeoutMs && Number(timeoutMs),
  });
  const session = await sessions.start({ id: 'chat', ...settings });
  const events = [];
  session.onEvent((event) => events.push(event));
  const getSnapshotTexts = () =>
    globalThis.tab.session
      .getSnapshot()
      .messages.map(({ text, status }) => (status === 'complete' ? text : `${text} (${status})`));
  globalThis.tab = {
    ...assertions,
    ...suspension,
    getMessagesOfAllBranches,
    openSessions,
    name,
    model,
    sessions,
    session,
    events,
    getSnapshotTexts,
    dumpDatabase: () => dumpDatabase(name),
  };
}
