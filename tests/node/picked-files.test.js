// A File from a file picker is read from disk, where the user may change it at any time.
import assert from 'node:assert/strict';
import { mkdtempSync, openAsBlob, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { createChat, assertRejects } from './api/support.js';

async function createDiskFile(t) {
  const directory = mkdtempSync(join(tmpdir(), 'chatfold-'));
  t.after(() => rmSync(directory, { recursive: true }));
  const path = join(directory, 'photo.png');
  writeFileSync(path, 'pixels');
  const part = { type: 'file', mediaType: 'image/png', blob: new File([await openAsBlob(path)], 'photo.png') };
  return { part, overwrite: () => writeFileSync(path, 'other pixels') };
}

test('a file that changes on disk after it was sent keeps its original content', async (t) => {
  const [{ session }, { part, overwrite }] = [await createChat(), await createDiskFile(t)];
  await Promise.all([session.send([part], { id: 'photo' }), session.send('Queued', { id: 'queued' })]);
  overwrite();
  await session.send('Again', { id: 'again' });
  const userMessages = session.getSnapshot().messages.filter(({ role }) => role === 'user');
  assert.deepEqual(
    userMessages.map(({ id }) => id),
    ['photo', 'queued', 'again'],
  );
  const { blob } = userMessages[0].parts[0];
  assert.deepEqual([blob.name, await blob.text()], ['photo.png', 'pixels']);
});

test('a file that changed before it was sent is rejected, and nothing is stored', async (t) => {
  const [{ session }, { part, overwrite }] = [await createChat(), await createDiskFile(t)];
  overwrite();
  await assertRejects(session.send([part]), 'invalid-argument', /could not be read/);
  assert.equal(session.messageCount, 0);
});
