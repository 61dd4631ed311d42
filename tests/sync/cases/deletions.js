import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { listSessionIds, listNotes } from '../../node/api/devices.js';
import { assertRejects, seedMessages } from '../../node/api/support.js';
import {
  waitUntil,
  TEST_OPTIONS,
  createDatabase,
  createDevice,
  waitForState,
  appendMessage,
  syncDevices,
  createSyncedDevice,
  syncOnce,
  createFetchSpy,
  readTexts,
} from '../setup.js';

const createRandomText = (bytes) => randomBytes(bytes / 2).toString('hex');
const getLargestDocumentSize = async (database) =>
  Math.max(...(await database.listDocs()).map((doc) => JSON.stringify(doc).length));
const isNotLocal = ({ metadata }) => !metadata?.local;

test("a deletion erases the server's content, and an offline device does not restore it", TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, offline] = [await createSyncedDevice(database), await createDevice(database)];
  await appendMessage(
    laptop,
    [{ type: 'file', mediaType: 'image/png', blob: new Blob([createRandomText(900_000)]) }],
    'gone',
  );
  await appendMessage(laptop, 'Stays');
  await (await laptop.sessions.get('a')).append([{ id: 'long', role: 'user', content: createRandomText(5000) }]);
  await laptop.sessions.memory.save({ path: 'food', content: createRandomText(5000) });
  await laptop.sync.syncNow();
  await syncOnce(offline);

  await laptop.sessions.delete('gone');
  await (await laptop.sessions.get('a')).deleteMessage('long');
  await laptop.sessions.memory.delete('food');
  await laptop.sync.syncNow();
  assert.ok((await getLargestDocumentSize(database)) < 3000);

  await (await offline.sessions.get('gone')).setTitle(createRandomText(200));
  await offline.start();
  await syncDevices(offline, laptop);
  for (const device of [laptop, offline, await createSyncedDevice(database)]) {
    assert.deepEqual(
      [await listSessionIds(device.sessions), await readTexts(device), await listNotes(device.sessions)],
      [['a'], ['Stays'], []],
    );
  }
  assert.ok((await getLargestDocumentSize(database)) < 3000);
});

test('a message that the deleting device never received survives on every device', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, offline] = [await createSyncedDevice(database, { filter: isNotLocal }), await createDevice(database)];
  await appendMessage(laptop, createRandomText(5000));
  await laptop.sync.syncNow();
  await syncOnce(offline);
  await laptop.sessions.delete('a');
  await laptop.sync.syncNow();

  await appendMessage(offline, 'Written offline');
  await offline.start();
  await syncDevices(offline, laptop);
  for (const device of [laptop, offline, await createSyncedDevice(database)]) {
    assert.deepEqual(await readTexts(device), ['Written offline']);
  }
  assert.ok((await getLargestDocumentSize(database)) < 3000);
});

test(
  'a deletion persists when a device that has not received it repopulates an emptied server',
  TEST_OPTIONS,
  async () => {
    for (const filter of [undefined, isNotLocal]) {
      const database = await createDatabase();
      const [laptop, offline] = [await createDevice(database), await createDevice(database)];
      await appendMessage(laptop, createRandomText(5000));
      await syncOnce(laptop, { filter });
      await syncOnce(offline, { key: laptop.sync.key });
      await laptop.sessions.delete('a');
      await database.recreate();
      for (const device of [laptop, offline, laptop, offline]) await syncOnce(device, { filter });
      assert.deepEqual([await listSessionIds(laptop.sessions), await listSessionIds(offline.sessions)], [[], []]);
      assert.ok((await getLargestDocumentSize(database)) < 3000);
    }
  },
);

test('nothing of a chat that the filter rejects is uploaded, not even its deletion', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database, { filter: isNotLocal });
  const session = await laptop.sessions.start({ id: 'a', metadata: { local: true }, private: true });
  await seedMessages(session, 4);
  await session.deleteMessage('m1');
  await laptop.sync.syncNow();
  await laptop.sessions.delete('a');
  await laptop.sync.syncNow();
  assert.deepEqual(await database.listDocs(), []);
});

test(
  'the filter excludes no deletion and no change of private, for a chat that was uploaded',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const [laptop, phone] = [
      await createSyncedDevice(database, { filter: isNotLocal }),
      await createSyncedDevice(database),
    ];
    const session = await laptop.sessions.start({ id: 'a' });
    await seedMessages(session, 2);
    await syncDevices(laptop, phone);
    await session.updateSettings({ metadata: { local: true }, private: true });
    await session.deleteMessage('m0');
    await appendMessage(laptop, 'Stays here');
    await syncDevices(laptop, phone);
    assert.deepEqual(
      [await readTexts(phone), (await phone.sessions.get('a')).settings.private],
      [['It is mark1x.'], true],
    );

    await laptop.sessions.delete('a');
    await syncDevices(laptop, phone);
    assert.deepEqual(await listSessionIds(phone.sessions), []);
  },
);

test(
  'the filter excludes no deletion and no change of private, for a chat that another device uploads later',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const [laptop, phone] = [await createSyncedDevice(database, { filter: () => false }), await createDevice(database)];
    const session = await laptop.sessions.start({ id: 'a' });
    await seedMessages(session, 2);
    await phone.sessions.import(await laptop.sessions.export());
    await session.deleteMessage('m0');
    await session.updateSettings({ private: true });
    await laptop.sync.syncNow();
    await phone.start();
    await syncDevices(phone, laptop);
    assert.deepEqual(
      [await readTexts(phone), (await phone.sessions.get('a')).settings.private],
      [['It is mark1x.'], true],
    );
  },
);

test('all of a chat is uploaded once the filter accepts it, or is removed', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, phone] = [
    await createSyncedDevice(database, { filter: isNotLocal }),
    await createSyncedDevice(database),
  ];
  for (const id of ['a', 'b']) await seedMessages(await laptop.sessions.start({ id, metadata: { local: true } }), 3);
  await laptop.sync.syncNow();
  await (await laptop.sessions.get('a')).updateSettings({ metadata: null });
  await waitUntil(async () => assert.equal((await readTexts(phone, 'a'))?.length, 3));
  assert.equal(await readTexts(phone, 'b'), null);

  await laptop.sync.stop();
  await laptop.start();
  await waitUntil(async () => assert.equal((await readTexts(phone, 'b'))?.length, 3));
});

test('a filter that throws excludes only that chat, and is reported', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database, {
    filter: ({ id }) => id === 'a' || assert.fail('No such folder'),
  });
  await Promise.all([appendMessage(laptop, 'One', 'a'), appendMessage(laptop, 'Two', 'b')]);
  for (let attempt = 0; attempt < 2; attempt++)
    await assertRejects(laptop.sync.syncNow(), 'callback-failed', /filter failed.*No such folder/);
  assert.equal(laptop.sync.getSnapshot().error.code, 'callback-failed');
  assert.deepEqual(await listSessionIds((await createSyncedDevice(database)).sessions), ['a']);
  await laptop.sessions.delete('b');
  await laptop.sync.syncNow();
});

test("a filter's promise is awaited, and not treated as true", TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database, { filter: async ({ id }) => id === 'a' });
  await Promise.all([appendMessage(laptop, 'One', 'a'), appendMessage(laptop, 'Two', 'b')]);
  await laptop.sync.syncNow();
  assert.deepEqual(await listSessionIds((await createSyncedDevice(database)).sessions), ['a']);
});

test(
  "two devices that both filter out a chat become idle, and its notes' deletions are still synced",
  TEST_OPTIONS,
  async () => {
    const [database, filter] = [await createDatabase(), (header) => !header.private];
    const [laptop, phone] = [
      await createSyncedDevice(database, { filter }),
      await createSyncedDevice(database, { filter }),
    ];
    await Promise.all([laptop.sessions.start({ id: 'a', private: true }), phone.sessions.start({ id: 'a' })]);
    const uploaded = await laptop.sessions.start({ id: 'b' });
    await laptop.sessions.memory.save({ path: 'old', content: 'Outdated', sessionId: 'b' });
    await syncDevices(laptop, phone);
    await uploaded.updateSettings({ private: true });
    await laptop.sessions.memory.delete('old', 'b');
    await syncDevices(laptop, phone, laptop, phone);
    assert.deepEqual([await listNotes(phone.sessions), (await phone.sessions.get('a')).settings.private], [[], true]);
    const before = await database.listDocs();
    await syncDevices(laptop, phone);
    assert.deepEqual(await database.listDocs(), before);
  },
);

test('clear stops the sync, deletes nothing elsewhere, and leaks nothing to the next user', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [shared, phone] = [await createSyncedDevice(database), await createSyncedDevice(database)];
  await Promise.all([appendMessage(shared, 'Mine', 'a'), appendMessage(shared, 'Deleted', 'b')]);
  await shared.sessions.delete('b');
  await shared.sync.syncNow();
  await shared.sessions.clear();
  assert.equal(shared.sync.key, null);
  assert.equal((await waitForState(shared.sync, 'stopped')).error, null);
  await assertRejects(shared.sync.syncNow(), 'closed');
  await phone.sync.syncNow();
  assert.deepEqual([await listSessionIds(shared.sessions), await readTexts(phone)], [[], ['Mine']]);

  const next = await createDatabase();
  await syncOnce(shared, { url: next.url, headers: next.headers });
  assert.deepEqual(await next.listDocs(), []);
  await syncOnce(shared, { key: undefined });
  assert.deepEqual(await readTexts(shared), ['Mine']);
});

test('a download that is in progress during a clear is discarded', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, shared] = [await createSyncedDevice(database), await createDevice(database)];
  await appendMessage(laptop, 'Mine');
  await laptop.sync.syncNow();
  const clearBeforeResponse = async ({ url, ...init }) => {
    if (!url.includes('_changes')) return undefined;
    const page = await (await fetch(url, init)).text();
    void shared.sessions.clear();
    return new Response(page);
  };
  await waitForState(await shared.start({ fetch: createFetchSpy(clearBeforeResponse) }), 'stopped');
  await shared.sync.stop();
  assert.deepEqual([await listSessionIds(shared.sessions), (await shared.sessions.changes()).changes], [[], []]);
});
