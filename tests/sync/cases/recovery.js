// Faults that a proxy injects between a device and the real server.
import assert from 'node:assert/strict';
import { createCipheriv, createDecipheriv, hkdfSync, pbkdf2Sync, randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { ChatfoldError } from 'chatfold';
import { assertRejects } from '../../node/api/support.js';
import { startProxy } from '../proxy.js';
import {
  appendMessage,
  couch,
  createDatabase,
  createDevice,
  createSyncedDevice,
  PASSPHRASE,
  readTexts,
  syncOnce,
  TEST_OPTIONS,
  waitForState,
  waitUntil,
} from '../setup.js';

/** Its ciphertext is stored as an attachment, which only `_bulk_get` returns. */
const LONG_TEXT = 'A long itinerary. '.repeat(600);

/** Creates a database and a proxy. A device that is created with `proxied` sends its requests through the proxy. */
async function createProxiedDatabase(t) {
  const database = await createDatabase();
  const proxy = await startProxy(couch.url);
  t.after(proxy.close);
  const countRequests = (text) => proxy.requests.filter((request) => request.includes(text)).length;
  return { database, proxy, countRequests, proxied: { ...database, url: proxy.url + database.path } };
}

/** Uploads the chat 'a' with a long message, and the chat 'b' with a short one. Returns the stopped device. */
async function uploadChats(database) {
  const device = await createDevice(database);
  await appendMessage(device, LONG_TEXT, 'a');
  await appendMessage(device, 'Short', 'b');
  await syncOnce(device);
  return device;
}

/** Returns an interceptor that responds to `_bulk_get` with status 200 and `createRows(reference)` for each revision. */
const failBulkGet =
  (createRows) =>
  ({ url, body }) => {
    if (!url.includes('_bulk_get')) return undefined;
    return {
      status: 200,
      json: { results: JSON.parse(body).docs.map((reference) => ({ docs: createRows(reference) })) },
    };
  };

const ROW_FAULTS = {
  'a maintenance error': (reference) => [{ error: { ...reference, error: 'nodedown', reason: 'maintenance_mode' } }],
  not_found: (reference) => [{ error: { ...reference, error: 'not_found', reason: 'missing' } }],
  'no row': () => [],
};

for (const [description, createRows] of Object.entries(ROW_FAULTS)) {
  test(`a revision with ${description} blocks no other, and is read after a restart`, TEST_OPTIONS, async (t) => {
    const { database, proxy, proxied } = await createProxiedDatabase(t);
    const { key } = (await uploadChats(database)).sync;
    proxy.intercept = failBulkGet(createRows);
    const phone = await createDevice(proxied);
    await appendMessage(phone, 'From the phone', 'c');
    await assertRejects((await phone.start({ key })).syncNow(), 'sync-failed', /could not be read/);
    assert.equal(phone.sync.getSnapshot().state, 'offline');
    assert.deepEqual(await readTexts(phone, 'b'), ['Short']);
    assert.deepEqual(await readTexts(await createSyncedDevice(database, { key }), 'c'), ['From the phone']);

    await phone.sync.stop();
    proxy.intercept = undefined;
    await syncOnce(phone);
    assert.deepEqual(await readTexts(phone, 'a'), [LONG_TEXT]);
  });
}

test('a revision that could not be read is not overwritten', TEST_OPTIONS, async (t) => {
  const { database, proxy, proxied } = await createProxiedDatabase(t);
  const laptop = await createDevice(database);
  await laptop.sessions.memory.save({ path: 'trip', content: randomBytes(1500).toString('hex') });
  await laptop.sessions.memory.save({ path: 'hotel', content: randomBytes(1500).toString('hex') });
  await syncOnce(laptop);
  const docs = await database.listDocs();
  assert.ok(docs.some(({ _attachments }) => _attachments));

  proxy.intercept = failBulkGet(ROW_FAULTS['a maintenance error']);
  const phone = await createDevice(proxied);
  await phone.sessions.memory.save({ path: 'food', content: 'No fish' });
  await assertRejects((await phone.start()).syncNow(), 'sync-failed');
  assert.deepEqual(await database.listDocs(), docs);
  proxy.intercept = undefined;
  await waitForState(phone.sync, 'idle');
  assert.equal((await (await createSyncedDevice(database)).sessions.memory.list()).length, 3);
});

/** Rewrites the checkpoints in `database` without `version`, as 0.2.0 wrote them. */
async function removeCheckpointVersions(database) {
  const { salt } = await database.request('GET', '/chatfold:setup');
  const masterKey = pbkdf2Sync(PASSPHRASE, salt, 600_000, 32, 'sha256');
  const key = Buffer.from(hkdfSync('sha256', masterKey, '', 'chatfold content', 32));
  for (const { doc } of (await database.request('GET', '/_local_docs?include_docs=true')).rows) {
    const bytes = Buffer.from(doc.data, 'base64');
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, 12));
    const record = JSON.parse(decipher.update(bytes.subarray(12, -16)));
    const nonce = randomBytes(12);
    const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(doc._id));
    const parts = [
      nonce,
      cipher.update(JSON.stringify({ ...record, version: undefined })),
      cipher.final(),
      cipher.getAuthTag(),
    ];
    await database.request('PUT', `/${doc._id}`, { ...doc, data: Buffer.concat(parts).toString('base64') });
  }
}

test('a checkpoint from 0.2.0 that lies past unread documents is discarded', TEST_OPTIONS, async (t) => {
  const { database, proxy, proxied } = await createProxiedDatabase(t);
  await uploadChats(database);
  const { last_seq } = await database.request('GET', '/_changes');
  proxy.intercept = ({ url }) => url.includes('since=0&') && { status: 200, json: { results: [], last_seq } };
  const phone = await createDevice(proxied);
  await syncOnce(phone);
  proxy.intercept = undefined;
  await syncOnce(phone);
  assert.equal(await readTexts(phone, 'a'), null);

  await removeCheckpointVersions(database);
  await syncOnce(phone);
  assert.deepEqual(await readTexts(phone, 'a'), [LONG_TEXT]);
});

test('the status is not idle from a local commit until its upload', TEST_OPTIONS, async (t) => {
  const { database, proxy, proxied } = await createProxiedDatabase(t);
  const laptop = await createSyncedDevice(proxied);
  await waitForState(laptop.sync, 'idle');
  const firstRequest = Promise.withResolvers();
  const unblock = Promise.withResolvers();
  proxy.intercept = ({ method }) => {
    if (method !== 'GET') return undefined;
    firstRequest.resolve();
    return unblock.promise;
  };
  await appendMessage(laptop, 'First');
  assert.equal(laptop.sync.getSnapshot().state, 'syncing');
  await firstRequest.promise;
  assert.equal(laptop.sync.getSnapshot().state, 'syncing');

  // This message is committed after the push, while the round saves its checkpoint.
  proxy.intercept = async ({ method }) => {
    if (method !== 'PUT') return;
    proxy.intercept = undefined;
    await appendMessage(laptop, 'Second');
  };
  const stopped = Promise.withResolvers();
  laptop.sync.subscribe(({ state }) => state === 'idle' && stopped.resolve(laptop.sync.stop()));
  unblock.resolve();
  await stopped.promise;
  assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['First', 'Second']);
});

test('a 429 repeats only that request, after its Retry-After', TEST_OPTIONS, async (t) => {
  const { database, proxy, proxied, countRequests } = await createProxiedDatabase(t);
  await uploadChats(database);
  let retryAt;
  proxy.intercept = ({ url }) => {
    if (!url.includes('_bulk_get') || Date.now() >= retryAt) return undefined;
    retryAt ??= Date.now() + 1900;
    return { status: 429, headers: { 'retry-after': '2' } };
  };
  const phone = await createSyncedDevice(proxied);
  assert.deepEqual(await readTexts(phone, 'a'), [LONG_TEXT]);
  assert.deepEqual([countRequests('_bulk_get'), countRequests('since=0&')], [2, 1]);
});

test('a distant Retry-After date is reported, and no request is sent before it', TEST_OPTIONS, async (t) => {
  const { proxy, proxied } = await createProxiedDatabase(t);
  proxy.intercept = () => ({ status: 429, headers: { 'retry-after': new Date(Date.now() + 600_000).toUTCString() } });
  const sync = await (await createDevice(proxied)).start();
  const { details } = await assertRejects(sync.syncNow(), 'sync-failed', /429/);
  assert.deepEqual([details, sync.getSnapshot().state], [{ reason: 'busy', status: 429 }, 'offline']);
  assert.equal(proxy.requests.length, 1);
});

test('a wrong password is sent once, and again only by syncNow', TEST_OPTIONS, async (t) => {
  const { proxy, proxied } = await createProxiedDatabase(t);
  const user = { name: `late-${proxied.user.name}`, password: 'not registered yet' };
  let attemptCount = 0;
  const headers = () => {
    attemptCount++;
    return { Authorization: `Basic ${btoa(`${user.name}:${user.password}`)}` };
  };
  const sync = await (await createDevice(proxied)).start({ headers });
  await waitUntil(() => assert.ok(attemptCount >= 3));
  assert.deepEqual([proxy.requests.length, sync.getSnapshot().error.details.status], [1, 401]);

  await couch.requestAsAdmin('PUT', `/_users/org.couchdb.user:${user.name}`, { ...user, type: 'user', roles: [] });
  await proxied.request('PUT', '/_security', { members: { names: [user.name] } });
  await waitUntil(() => sync.syncNow());
});

test(
  'an upload that fails without a status is split, and an oversized document blocks no other',
  TEST_OPTIONS,
  async (t) => {
    const { database, proxy, proxied } = await createProxiedDatabase(t);
    proxy.intercept = ({ body }) => body.length > 70_000 && 'reset';
    const laptop = await createDevice(proxied);
    await appendMessage(
      laptop,
      [{ type: 'file', mediaType: 'image/png', blob: new Blob([randomBytes(90_000)]) }],
      'photo',
    );
    for (let index = 0; index < 12; index++) await appendMessage(laptop, LONG_TEXT);
    await assertRejects((await laptop.start()).syncNow(), 'sync-failed', /Could not reach/);
    assert.equal((await readTexts(await createSyncedDevice(database))).length, 12);
    proxy.intercept = undefined;
    await laptop.sync.syncNow();
    assert.equal(laptop.sync.getSnapshot().state, 'idle');
  },
);

test('an upload that fails in an outage is not split', TEST_OPTIONS, async (t) => {
  const { proxy, proxied, countRequests } = await createProxiedDatabase(t);
  proxy.intercept = () => countRequests('_bulk_docs') > 0 && 'reset';
  const laptop = await createDevice(proxied);
  for (let index = 0; index < 12; index++) await appendMessage(laptop, LONG_TEXT);
  await waitForState(await laptop.start(), 'offline');
  assert.equal(countRequests('_bulk_docs'), 1);
});

test('a retry on a full disk downloads nothing again', TEST_OPTIONS, async (t) => {
  const { database, proxied, countRequests } = await createProxiedDatabase(t);
  await uploadChats(database);
  const phone = await createDevice(proxied);
  const { apply } = phone.sessions;
  phone.sessions.apply = () => Promise.reject(new ChatfoldError('storage-full', 'The disk is full.'));
  await phone.start();
  for (let retry = 0; retry < 3; retry++) await assertRejects(phone.sync.syncNow(), 'storage-full');
  phone.sessions.apply = apply;
  await phone.sync.syncNow();
  assert.deepEqual(await readTexts(phone, 'a'), [LONG_TEXT]);
  assert.deepEqual([countRequests('_bulk_get'), countRequests('since=0&')], [1, 1]);
});
