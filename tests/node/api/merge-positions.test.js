// Files of other apps, in which a message's id may be only its position.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createExportText, importText } from './devices.js';
import { exportText, openStore, getTexts } from './support.js';

/** Messages from index `firstDated` on have their own timestamp. */
function createChatFile(updatedAt, contents, firstDated = Infinity) {
  const createMessageLine = (parts, index) => ({
    type: 'message',
    parent: index === 0 ? null : index - 1,
    id: `m${index}`,
    role: index % 2 ? 'assistant' : 'user',
    parts,
    createdAt: index < firstDated ? undefined : 100 + index,
  });
  return createExportText([
    { type: 'session', id: 'a', createdAt: 1, updatedAt },
    ...contents.map(createMessageLine),
    { type: 'sessionEnd' },
  ]);
}

test('a deleted message stays deleted, and a different text at its position is imported', async () => {
  const { sessions } = await openStore();
  await importText(sessions, createChatFile(1000, ['Hi', 'Regretted']));
  const session = await sessions.get('a');
  await session.deleteMessage('m1');
  await importText(sessions, createChatFile(2000, ['Hi', 'Regretted', 'And?']));
  assert.deepEqual(await getTexts(session), ['Hi', 'And?']);
  await importText(sessions, createChatFile(Date.now() + 1000, ['Hi', 'Better', 'So?']));
  assert.deepEqual(await getTexts(session), ['Hi', 'Better', 'So?']);
  assert.doesNotMatch(await exportText(sessions), /Regretted/);
});

test('dated messages follow a changed undated one, except those that were deleted', async () => {
  const { sessions } = await openStore();
  await importText(sessions, createChatFile(1000, ['Hi', 'Helo', 'Regretted', 'Well'], 2));
  const session = await sessions.get('a');
  await session.deleteMessage('m2');
  await importText(sessions, createChatFile(Date.now() + 1000, ['Hi', 'Hello', 'Regretted', 'Well', 'More'], 2));
  assert.deepEqual(await getTexts(session), ['Hi', 'Hello', 'Well', 'More']);
});
