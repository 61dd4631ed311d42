import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { test } from 'node:test';
import { exportText, assertRejects, seedMessages } from '../../node/api/support.js';
import {
  couch,
  waitUntil,
  TEST_OPTIONS,
  createDatabase,
  createDevice,
  appendMessage,
  createSyncedDevice,
  syncOnce,
  readTexts,
} from '../setup.js';

const corruptCiphertext = (data) => data.slice(0, 20) + (data[20] === 'A' ? 'B' : 'A') + data.slice(21);

const CORRUPTIONS = {
  altered: (docs) => docs.map((doc) => ({ ...doc, data: corruptCiphertext(doc.data) })),
  emptied: (docs) => docs.map(({ _id, _rev }) => ({ _id, _rev })),
  'moved to another id': (docs) => docs.map((doc, index) => ({ ...doc, data: docs.at(index - 1).data })),
  deleted: (docs) => docs.map((doc) => ({ ...doc, _deleted: true })),
};

for (const [description, corrupt] of Object.entries(CORRUPTIONS)) {
  test(
    `documents that were ${description} are reported, destroy nothing, and are written again`,
    TEST_OPTIONS,
    async () => {
      const database = await createDatabase();
      const laptop = await createSyncedDevice(database);
      await seedMessages(await laptop.sessions.start({ id: 'a' }), 4);
      await laptop.sync.syncNow();
      const before = await exportText(laptop.sessions);
      await database.writeDocs(corrupt(await database.listDocs()));
      await laptop.sync.syncNow();
      const { error } = laptop.sync.getSnapshot();
      assert.deepEqual([error.code, error.details.reason], ['sync-failed', 'damaged']);
      assert.equal(await exportText(laptop.sessions), before);

      const phone = await createSyncedDevice(database, { key: laptop.sync.key });
      assert.deepEqual([await exportText(phone.sessions), phone.sync.getSnapshot().error], [before, null]);
    },
  );
}

test(
  'a foreign document is reported and not modified, and a design document is not reported',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    await database.writeDocs([{ _id: '_design/rules' }]);
    const laptop = await createSyncedDevice(database);
    assert.equal(laptop.sync.getSnapshot().error, null);
    await database.writeDocs([
      { _id: 'shopping', list: ['milk'] },
      { _id: 'a'.repeat(32), _attachments: { photo: { data: 'AAAA' } } },
    ]);
    await appendMessage(laptop, 'Hello');
    await laptop.sync.syncNow();
    assert.match(laptop.sync.getSnapshot().error.message, /damaged or foreign/);
    assert.deepEqual((await database.request('GET', '/shopping')).list, ['milk']);
    assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Hello']);
  },
);

test('replayed old documents undo nothing, and are replaced', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database);
  const session = await laptop.sessions.start({ id: 'a', title: 'Old' });
  await seedMessages(session, 2);
  await laptop.sessions.memory.save({ path: 'food', content: 'Fish' });
  await laptop.sync.syncNow();
  const old = await database.listDocs();
  await Promise.all([session.deleteMessage('m0'), session.setTitle('New'), laptop.sessions.memory.delete('food')]);
  await laptop.sync.syncNow();
  const expected = await exportText(laptop.sessions);

  const revisions = new Map((await database.listDocs()).map(({ _id, _rev }) => [_id, _rev]));
  await database.writeDocs(old.map((doc) => ({ ...doc, _rev: revisions.get(doc._id) })));
  await laptop.sync.syncNow();
  assert.equal(await exportText(laptop.sessions), expected);
  assert.equal(await exportText((await createSyncedDevice(database)).sessions), expected);
});

/** Makes a device upload `transform(data)` as the data of each change. */
function transformOutgoingChanges({ sessions }, transform) {
  const { changes } = sessions;
  sessions.changes = async (options) => {
    const page = await changes(options);
    return { ...page, changes: page.changes.map((change) => ({ ...change, data: transform(change.data) })) };
  };
}

test('a change from a newer version is reported, not overwritten, and read after an update', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [newer, older] = [await createDevice(database), await createDevice(database)];
  transformOutgoingChanges(newer, (data) => (data.name === 'notes' ? { ...data, version: 3 } : data));
  await appendMessage(newer, 'Hello');
  await newer.sessions.memory.save({ path: 'food', content: 'Fish' });
  await syncOnce(newer);
  await older.sessions.memory.save({ path: 'food', content: 'Bread' });
  const before = await database.listDocs();
  await assertRejects((await older.start()).syncNow(), 'sync-failed', /could not be applied/);
  assert.equal(older.sync.getSnapshot().state, 'failed');
  assert.deepEqual(
    [older.sync.getSnapshot().error.details.reason, await readTexts(older)],
    ['newer-version', ['Hello']],
  );
  const after = await database.listDocs();
  assert.deepEqual(
    after.filter(({ _id }) => before.some((doc) => doc._id === _id)),
    before,
  );

  await older.sync.stop();
  const { apply } = older.sessions;
  older.sessions.apply = (changes, options) =>
    apply(
      changes.map((change) => ({ ...change, data: { ...change.data, version: 2 } })),
      options,
    );
  await syncOnce(older);
  for (const { sessions } of [older, await createSyncedDevice(database)]) {
    assert.deepEqual((await sessions.memory.list()).map(({ content }) => content).sort(), ['Bread', 'Fish']);
  }
});

test(
  'a file that its device could not read is reported as damaged, and its message arrives',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const [laptop, phone] = [await createDevice(database), await createDevice(database)];
    transformOutgoingChanges(laptop, (data) => (typeof data.value === 'string' ? { ...data, value: '' } : data));
    const photo = { type: 'file', mediaType: 'image/png', blob: new Blob(['photo']) };
    await (
      await laptop.sessions.start({ id: 'a' })
    ).append([{ role: 'user', content: [{ type: 'text', text: 'Look.' }, photo] }]);
    await syncOnce(laptop);
    await (await phone.start()).syncNow();
    assert.equal(phone.sync.getSnapshot().error.details.reason, 'damaged');
    assert.match((await readTexts(phone))[0], /^Look\./);
  },
);

test('conflicting revisions, as the nodes of a cluster make them, are merged and removed', TEST_OPTIONS, async () => {
  const [one, two] = [await createDatabase(), await createDatabase()];
  async function replicate(from, to) {
    const docs = (await from.request('GET', '/_all_docs')).rows.map(({ id }) => ({ id }));
    const { results } = await from.request('POST', '/_bulk_get?revs=true&attachments=true', { docs });
    await to.writeDocs(
      results.flatMap((result) => result.docs.map(({ ok }) => ok)),
      { new_edits: false },
    );
  }
  const [laptop, phone] = [await createDevice(one), await createDevice(two)];
  await seedMessages(await laptop.sessions.start({ id: 'a' }), 2);
  await syncOnce(laptop);
  await replicate(one, two);
  await syncOnce(phone);
  const [laptopSession, phoneSession] = await Promise.all([laptop, phone].map(({ sessions }) => sessions.get('a')));
  await Promise.all([
    laptopSession.setTitle('Lisbon'),
    laptopSession.deleteMessage('m0'),
    phoneSession.updateSettings({ system: 'Be brief.' }),
    phoneSession.pin('m0'),
  ]);
  await Promise.all([syncOnce(laptop), syncOnce(phone)]);
  await replicate(two, one);
  assert.ok((await one.listDocs()).some(({ _conflicts }) => _conflicts));

  await syncOnce(laptop);
  assert.ok(!(await one.listDocs()).some(({ _conflicts }) => _conflicts));
  const session = await (await createSyncedDevice(one)).sessions.get('a');
  assert.deepEqual([session.title, session.settings.system, session.messageCount], ['Lisbon', 'Be brief.', 1]);
});

test('a local database that was restored from an older copy downloads what it lacks', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, older] = [await createSyncedDevice(database), await createDevice(database)];
  await appendMessage(laptop, 'Hello');
  await laptop.sync.syncNow();
  await laptop.sync.stop();
  // An older copy has the same id, and so finds the same checkpoint.
  const { changes, apply } = older.sessions;
  Object.defineProperties(older.sessions, {
    databaseId: { value: laptop.sessions.databaseId },
    changes: { value: (page) => changes({ ...page, databaseId: undefined }) },
    apply: { value: (incoming) => apply(incoming) },
  });
  await syncOnce(older);
  assert.deepEqual(await readTexts(older), ['Hello']);
});

test('a server that is emptied while devices run is refilled', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database);
  await appendMessage(laptop, 'Hello');
  await laptop.sync.syncNow();
  const { length } = await database.listDocs();
  await database.recreate();
  await waitUntil(async () => assert.equal((await database.listDocs()).length, length));
  assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Hello']);
});

test(
  'a server that is restored from a backup receives the later changes again, including deletions',
  TEST_OPTIONS,
  async (t) => {
    const [database, backup] = [await createDatabase(), `${couch.dataDirectory}-backup`];
    t.after(() => rmSync(backup, { recursive: true, force: true }));
    const [laptop, lostDevice] = [await createSyncedDevice(database), await createDevice(database)];
    const session = await laptop.sessions.start({ id: 'a' });
    await seedMessages(session, 2);
    await laptop.sync.syncNow();
    cpSync(couch.dataDirectory, backup, { recursive: true });

    await session.deleteMessage('m0');
    await appendMessage(laptop, 'Later');
    await laptop.sync.syncNow();
    await appendMessage(lostDevice, 'From a device that is then lost', 'b');
    await syncOnce(lostDevice);
    await laptop.sync.syncNow();
    await couch.restart(() => {
      rmSync(couch.dataDirectory, { recursive: true });
      cpSync(backup, couch.dataDirectory, { recursive: true });
    });
    await waitUntil(() => laptop.sync.syncNow());
    const phone = await createSyncedDevice(database);
    assert.deepEqual(
      [await readTexts(phone), await readTexts(phone, 'b')],
      [['It is mark1x.', 'Later'], ['From a device that is then lost']],
    );
  },
);
