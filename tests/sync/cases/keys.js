import assert from 'node:assert/strict';
import { createDecipheriv, hkdfSync, pbkdf2Sync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { startSync } from 'chatfold/sync';
import { fromRoot } from '../../../scripts/lib/project.js';
import { listNotes } from '../../node/api/devices.js';
import { assertRejects } from '../../node/api/support.js';
import {
  TEST_OPTIONS,
  createDatabase,
  createDevice,
  PASSPHRASE,
  waitForState,
  appendMessage,
  syncDevices,
  createSyncedDevice,
  syncOnce,
  createFetchSpy,
  readTexts,
} from '../setup.js';

const SETUP_PATH = '/chatfold:setup';

test('a document is AES-GCM, bound to its id, under a key from 600,000 rounds of PBKDF2', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database);
  await laptop.sessions.memory.save({ path: 'food', content: 'No fish' });
  await laptop.sync.syncNow();
  const { salt } = await database.request('GET', SETUP_PATH);
  const key = Buffer.from(
    hkdfSync('sha256', pbkdf2Sync(PASSPHRASE, salt, 600_000, 32, 'sha256'), '', 'chatfold content', 32),
  );
  const decryptedChanges = (await database.listDocs()).map(({ _id, data }) => {
    const bytes = Buffer.from(data, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, 12))
      .setAAD(Buffer.from(_id))
      .setAuthTag(bytes.subarray(-16));
    return JSON.parse(Buffer.concat([decipher.update(bytes.subarray(12, -16)), decipher.final()])).change;
  });
  assert.deepEqual(new Set(decryptedChanges), new Set((await laptop.sessions.changes()).changes));
  assert.equal(laptop.sync.key.extractable, false);

  const other = await createDatabase();
  await syncOnce(laptop, { url: other.url, headers: other.headers, key: undefined });
  assert.notEqual((await other.request('GET', SETUP_PATH)).salt, salt);
  assert.notEqual((await other.listDocs())[0]._id, (await database.listDocs())[0]._id);
});

test('a database that the first version wrote still opens, and its ids still match', TEST_OPTIONS, async () => {
  const { passphrase, docs } = JSON.parse(readFileSync(fromRoot('tests/fixtures/sync-1/server.json'), 'utf8'));
  const database = await createDatabase();
  await database.writeDocs(docs, { new_edits: false });
  const { sessions, sync } = await createSyncedDevice(database, { passphrase });
  const { title, getMessages } = await sessions.get('trip');
  const [question, answer] = (await getMessages()).messages;
  assert.deepEqual(
    [title, question.text, await question.parts[1].blob.text(), answer.text],
    ['Lisbon', 'When to go?', 'map '.repeat(1500), 'May.'],
  );
  assert.deepEqual([await listNotes(sessions), sync.getSnapshot().error], [['food: No fish'], null]);

  await sessions.delete('trip');
  await sync.syncNow();
  assert.deepEqual(
    (await database.listDocs()).filter(({ _attachments }) => _attachments),
    [],
  );
});

test("a wrong passphrase or another database's key is refused before anything is written", TEST_OPTIONS, async () => {
  const [database, fetch] = [await createDatabase(), createFetchSpy()];
  await createSyncedDevice(database);
  const { key } = (await createSyncedDevice(await createDatabase())).sync;
  const phone = await createDevice(database);
  await appendMessage(phone, 'Hello');
  await assertRejects(phone.start({ passphrase: 'wrong', fetch }), 'wrong-passphrase');
  await assertRejects(phone.start({ key, fetch }), 'wrong-passphrase');
  assert.deepEqual(
    fetch.requests.map(({ method }) => method),
    ['GET', 'GET'],
  );
});

test('a wrong passphrase that was given offline fails once the server responds', TEST_OPTIONS, async () => {
  const [database, fetch] = [await createDatabase(), createFetchSpy(() => Promise.reject(new TypeError('Offline')))];
  await createSyncedDevice(database);
  const sync = await (await createDevice(database)).start({ passphrase: 'wrong', fetch });
  assert.deepEqual([sync.getSnapshot().state, sync.key], ['offline', null]);
  fetch.intercept = undefined;
  assert.equal((await waitForState(sync, 'failed')).error.code, 'wrong-passphrase');
  await assertRejects(sync.syncNow(), 'wrong-passphrase');
  assert.ok(fetch.requests.every(({ method }) => method === 'GET'));
});

test(
  'two devices that set up concurrently agree on one salt, however their keyboards compose a letter',
  TEST_OPTIONS,
  async () => {
    const [database, blockedWriters] = [await createDatabase(), []];
    const waitForBothWriters = ({ method, url }) =>
      method === 'PUT' && url.endsWith(SETUP_PATH)
        ? new Promise((resolve) => blockedWriters.push(resolve) === 2 && blockedWriters.forEach((release) => release()))
        : undefined;
    const [laptop, phone] = [await createDevice(database), await createDevice(database)];
    await Promise.all([appendMessage(laptop, 'From the laptop', 'a'), appendMessage(phone, 'From the phone', 'b')]);
    await Promise.all([
      laptop.start({ passphrase: 'caf\u00e9', fetch: createFetchSpy(waitForBothWriters) }),
      phone.start({ passphrase: 'cafe\u0301', fetch: createFetchSpy(waitForBothWriters) }),
    ]);
    await syncDevices(laptop, phone);
    assert.deepEqual(
      [await readTexts(phone, 'a'), await readTexts(laptop, 'b')],
      [['From the laptop'], ['From the phone']],
    );
    assert.match((await database.request('GET', SETUP_PATH))._rev, /^1-/);
  },
);

test(
  'a device that has only the key sets an emptied server up again, for the same passphrase',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const laptop = await createDevice(database);
    await appendMessage(laptop, 'Hello');
    await syncOnce(laptop);
    await database.recreate();
    await syncOnce(laptop, { key: structuredClone(laptop.sync.key) });
    assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Hello']);
  },
);

test(
  'when a new device has set an emptied server up, one with the passphrase adopts the salt and one with the key fails',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const fetch = createFetchSpy();
    const laptop = await createSyncedDevice(database, { fetch });
    const { key } = laptop.sync;
    await appendMessage(laptop, 'Hello');
    await laptop.sync.syncNow();
    fetch.intercept = () => Promise.reject(new TypeError('Offline'));
    await database.recreate();
    const phone = await createSyncedDevice(database);
    await assertRejects(laptop.sync.syncNow(), 'sync-failed');
    fetch.intercept = undefined;

    await syncDevices(laptop, phone);
    assert.deepEqual(await readTexts(phone), ['Hello']);
    assert.notEqual(laptop.sync.key, key);
    await assertRejects((await createDevice(database)).start({ key }), 'wrong-passphrase', /Pass `passphrase`/);
  },
);

test(
  'a device that has the key repairs the setup document, and does not modify one of a newer version',
  TEST_OPTIONS,
  async () => {
    const database = await createDatabase();
    const laptop = await createDevice(database);
    await syncOnce(laptop);
    const { salt } = await database.request('GET', SETUP_PATH);
    const modifySetupDoc = async (change) =>
      database.writeDocs([{ ...(await database.request('GET', SETUP_PATH)), ...change }]);
    for (const change of [
      { salt: 'f'.repeat(32) },
      { check: 'AAAA' },
      { salt: null, check: null },
      { _deleted: true },
    ]) {
      await modifySetupDoc(change);
      await syncOnce(laptop);
      assert.equal((await database.request('GET', SETUP_PATH)).salt, salt);
    }
    await syncOnce(await createDevice(database));

    await modifySetupDoc({ format: 2 });
    const writes = await database.countWrites();
    await assertRejects(syncOnce(laptop), 'sync-failed', /newer version/);
    assert.equal(await database.countWrites(), writes);
  },
);

test('an invalid option is named in the error, and no request is made', async () => {
  const [{ sessions }, fetch] = [await createDevice(), createFetchSpy()];
  const validOptions = { url: 'http://127.0.0.1/chats', passphrase: 'words', fetch };
  const invalidCases = [
    [{ url: undefined }, /`url`/],
    [{ url: 'couch.example/chats' }, /`url`/],
    [{ url: 'http://127.0.0.1:5984/' }, /database's name/],
    [{ url: 'http://127.0.0.1:5984/_utils/#database/chats/_all_docs' }, /database's name/],
    [{ passphrase: undefined }, /exactly one/],
    [{ key: {} }, /exactly one/],
    [{ passphrase: ' ' }, /`passphrase`/],
    [{ passphrase: undefined, key: 'words' }, /`key`/],
    [{ filter: true }, /`filter`/],
    [{ password: 'words' }, /`password` is unknown/],
  ];
  for (const [change, pattern] of invalidCases)
    await assertRejects(startSync(sessions, { ...validOptions, ...change }), 'invalid-argument', pattern);
  await assertRejects(startSync(Promise.resolve(sessions), validOptions), 'invalid-argument', /`sessions`/);
  assert.deepEqual(fetch.requests, []);
});

test("a URL with a path after the database's name writes nothing", TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const sync = await (await createDevice(database)).start({ url: `${database.url}/alice` });
  assert.deepEqual([sync.getSnapshot().state, await database.listDocs()], ['failed', []]);
});
