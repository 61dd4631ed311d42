// How deleting, editing or undoing a summary affects other branches and other devices.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MINUTE, transferExport, exportChat, createTwoDevices, exchangeExports, withClock } from './devices.js';
import { previewPrompt, seedMessages } from './support.js';

test('a summary that another device built on a deleted one loses its text too', async () => {
  const { one, two } = await createTwoDevices();
  const { summary } = await one.session.compact();
  await one.session.editSummary('A secret.');
  await transferExport(one, two);
  await one.session.deleteMessage(summary.id);
  await seedMessages(two.session, 8, 4);
  await withClock(MINUTE, () => two.session.compact());
  await exchangeExports(one, two);
  for (const device of [one, two]) assert.doesNotMatch(await exportChat(device), /secret/);

  await one.session.compact();
  await exchangeExports(one, two);
  assert.match(two.session.summary, /mark5x/);
});

test('deleting a summary leaves an older one of another branch', async () => {
  const { session } = (await createTwoDevices()).one;
  await seedMessages(session, 8, 4);
  await session.compact();
  await session.editSummary('By hand.');
  await session.edit('m2', 'Another way', { id: 'other' });
  await session.deleteMessage((await session.compact()).summary.id);
  assert.equal(session.summary, null);
  await session.switchBranch('other', 0);
  assert.equal(session.summary, 'By hand.');
});

test('of two summaries of the same messages, the one that was edited last is active', async () => {
  const { one, two } = await createTwoDevices();
  await two.session.compact();
  await withClock(MINUTE, () => one.session.compact());
  await withClock(2 * MINUTE, () => two.session.editSummary('By hand.'));
  await exchangeExports(one, two);
  assert.deepEqual([one.session.summary, two.session.summary], ['By hand.', 'By hand.']);
});

test('an undo removes the summary that was made after its last message was deleted', async () => {
  const { session } = (await createTwoDevices()).one;
  await session.compact();
  await session.deleteMessage('m1');
  const before = await previewPrompt(session);
  await session.compact();
  assert.match(session.summary, /mark0x/);
  await session.undoCompaction();
  assert.deepEqual([session.summary, await previewPrompt(session)], [null, before]);
});
