import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { listSessionIds } from '../../node/api/devices.js';
import { assertRejects, seedMessages } from '../../node/api/support.js';
import { startHttpServer } from '../../support/server.js';
import {
  couch,
  waitUntil,
  TEST_OPTIONS,
  createDatabase,
  createDevice,
  waitForState,
  appendMessage,
  createSyncedDevice,
  createFetchSpy,
  readTexts,
} from '../setup.js';

async function assertCanChat({ sessions }) {
  assert.equal((await (await sessions.start({ id: 'a' })).send('Hello')).outcome, 'completed');
}

test('a 401 is reported, chatting continues, and new credentials resume the sync', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  let headers = { authorization: `Basic ${btoa('someone:expired')}` };
  const laptop = await createDevice(database);
  const sync = await laptop.start({ headers: async () => headers });
  const { state, error } = sync.getSnapshot();
  assert.deepEqual([state, error.code, error.details], ['failed', 'sync-failed', { reason: 'refused', status: 401 }]);
  await assertCanChat(laptop);
  await assertRejects(sync.syncNow(), 'sync-failed', /401\. The credentials are missing, wrong or expired/);
  await waitUntil(() => assert.ok(sync.getSnapshot().pending >= 2));

  headers = database.headers;
  assert.equal((await waitForState(sync, 'idle')).error, null);
  assert.equal((await readTexts(await createSyncedDevice(database))).length, 2);
});

test("a token of the app's own sign-in opens the user's database until it expires", TEST_OPTIONS, async () => {
  const [database, secret] = [await createDatabase(), 'the secret of the sign-in'];
  await couch.requestAsAdmin('PUT', '/_node/_local/_config/jwt_keys/hmac:_default', btoa(secret));
  function createTokenHeaders(exp) {
    const signed = [
      { alg: 'HS256', typ: 'JWT' },
      { sub: database.user.name, exp },
    ]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return { authorization: `Bearer ${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}` };
  }
  let expiry = Math.floor(Date.now() / 1000) + 3600;
  const laptop = await createSyncedDevice(database, { headers: () => createTokenHeaders(expiry) });
  expiry -= 7200;
  await assertRejects(laptop.sync.syncNow(), 'sync-failed', /401/);
});

test('a password in the URL is sent as a header, and appears in no error', TEST_OPTIONS, async () => {
  const [database, fetch] = [await createDatabase(), createFetchSpy()];
  const user = { name: 'zoë', password: 'p@ss/wörd%' };
  await couch.requestAsAdmin('PUT', `/_users/org.couchdb.user:${user.name}`, { ...user, type: 'user', roles: [] });
  const url = `${database.url.replace('//', `//${[user.name, user.password].map(encodeURIComponent).join(':')}@`)}/`;
  const sync = await (await createDevice(database)).start({ url, headers: undefined, fetch });
  const { message } = await assertRejects(sync.syncNow(), 'sync-failed', /403/);
  assert.doesNotMatch([message, ...fetch.requests.map((request) => request.url)].join(), /@/);
  await database.request('PUT', '/_security', { members: { names: [user.name] } });
  await sync.syncNow();
});

test("a request that is over a proxy's limit is split", TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const fetch = createFetchSpy(({ body }) =>
    body.length > 30_000 ? new Response('<h1>Too large</h1>', { status: 413 }) : undefined,
  );
  const laptop = await createSyncedDevice(database, { fetch });
  await seedMessages(await laptop.sessions.start({ id: 'a' }), 400);
  await laptop.sync.syncNow();
  assert.ok(fetch.requests.some(({ body }) => body.length > 30_000));
  assert.equal((await readTexts(await createSyncedDevice(database))).length, 400);
});

test(
  'a document that is over the limit is reported as a 413, blocks no other, and is uploaded once it fits',
  TEST_OPTIONS,
  async (t) => {
    const database = await createDatabase();
    const limit = '/_node/_local/_config/chttpd/max_http_request_size';
    await couch.requestAsAdmin('PUT', limit, '60000');
    t.after(() => couch.requestAsAdmin('DELETE', limit, undefined, 404));
    const [laptop, phone] = [await createSyncedDevice(database), await createSyncedDevice(database)];
    await appendMessage(
      laptop,
      [{ type: 'file', mediaType: 'image/png', blob: new Blob([randomBytes(60_000)]) }],
      'photo',
    );
    const { details } = await assertRejects(laptop.sync.syncNow(), 'sync-failed', /413\. The request is too large/);
    assert.deepEqual([details.status, (await waitForState(laptop.sync, 'failed')).pending > 0], [413, true]);
    await assertCanChat(laptop);
    await waitUntil(async () => assert.equal((await readTexts(phone))?.length, 2));

    await laptop.sync.stop();
    await couch.requestAsAdmin('DELETE', limit);
    await laptop.start();
    await waitUntil(async () =>
      assert.equal((await (await phone.sessions.get('photo')).getMessages()).messages[0].parts[0].blob.size, 60_000),
    );
  },
);

test('documents that the server forbids are reported, and retried automatically', TEST_OPTIONS, async () => {
  const [database, fetch] = [await createDatabase(), createFetchSpy()];
  const laptop = await createSyncedDevice(database, { fetch });
  const toForbiddenResult = ({ _id }) => ({ id: _id, error: 'forbidden', reason: 'Over the quota' });
  fetch.intercept = ({ url, body }) =>
    url.includes('_bulk_docs') ? Response.json(JSON.parse(body).docs.map(toForbiddenResult)) : undefined;
  await appendMessage(laptop, 'Hello');
  assert.match((await waitForState(laptop.sync, 'failed')).error.message, /forbidden: Over the quota/);
  fetch.intercept = undefined;
  await waitForState(laptop.sync, 'idle');
  assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Hello']);
});

test('a server that hangs is reported as a timeout, and chatting continues', TEST_OPTIONS, async (t) => {
  const silent = await startHttpServer(() => undefined);
  const stalling = await startHttpServer((_, response) => response.writeHead(200).write('{"_id":'));
  t.after(() => Promise.all([silent.close(), stalling.close()]));
  async function assertTimeout(server) {
    const laptop = await createDevice({ url: `${server.url}/chats` });
    const starting = laptop.start();
    await assertCanChat(laptop);
    const { state, error } = (await starting).getSnapshot();
    assert.deepEqual([state, error.details.reason], ['offline', 'timeout']);
    assert.match(error.message, /timed out/);
  }
  await Promise.all([silent, stalling].map(assertTimeout));
});

test(
  'an offline sync backs off, counts the pending changes, and uploads them when it is online',
  TEST_OPTIONS,
  async () => {
    const [database, fetch, attemptTimes] = [await createDatabase(), createFetchSpy(), []];
    const laptop = await createSyncedDevice(database, { fetch });
    fetch.intercept = () => Promise.reject(new TypeError(`Failure ${attemptTimes.push(performance.now())}`));
    await seedMessages(await laptop.sessions.start({ id: 'a' }), 20);
    assert.match((await waitForState(laptop.sync, 'offline')).error.message, /Could not reach .*CORS/);
    await waitUntil(() => assert.ok(laptop.sync.getSnapshot().pending > 0));
    const { pending } = laptop.sync.getSnapshot();
    await appendMessage(laptop, 'One more', 'b');
    await waitUntil(() => assert.ok(attemptTimes.length >= 3 && laptop.sync.getSnapshot().pending > pending));
    assert.ok(
      attemptTimes[1] - attemptTimes[0] > 450 && attemptTimes[2] - attemptTimes[1] > 950,
      `The attempts were at ${attemptTimes}.`,
    );
    fetch.intercept = undefined;
    assert.equal((await waitForState(laptop.sync, 'idle')).pending, 0);
    assert.equal((await readTexts(await createSyncedDevice(database))).length, 20);
  },
);

test('a proxy that refuses the long poll leaves the sync live', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const fetch = createFetchSpy(({ url }) => (url.includes('longpoll') ? new Response('', { status: 504 }) : undefined));
  const [laptop, phone] = [await createSyncedDevice(database), await createSyncedDevice(database, { fetch })];
  await appendMessage(laptop, 'Hello');
  await waitUntil(async () => assert.deepEqual(await readTexts(phone), ['Hello']));
  assert.equal(phone.sync.getSnapshot().error, null);
});

test('a database that does not exist is reported, or created if the user is allowed to', TEST_OPTIONS, async () => {
  const [{ headers }, url] = [await createDatabase(), `${couch.url}/not-made-yet`];
  const laptop = await createDevice({ url, headers });
  await appendMessage(laptop, 'Hello');
  await assertRejects(
    (await laptop.start()).syncNow(),
    'sync-failed',
    /does not exist, and the user is not allowed to create it/,
  );
  await laptop.sync.stop();
  await (await laptop.start({ headers: couch.adminHeaders })).syncNow();
  assert.deepEqual(await listSessionIds((await createSyncedDevice({ url, headers: couch.adminHeaders })).sessions), [
    'a',
  ]);
});

test('a URL that is not a CouchDB database is reported, and receives no write', TEST_OPTIONS, async () => {
  for (const page of ['<!doctype html><h1>Sign in to the Wi-Fi</h1>', '{"hello":"world"}']) {
    const fetch = createFetchSpy(() => new Response(page));
    const sync = await (await createDevice({ url: 'http://127.0.0.1/chats' })).start({ fetch });
    await assertRejects(sync.syncNow(), 'sync-failed', /is not a CouchDB database/);
    assert.ok(fetch.requests.every(({ method }) => method === 'GET'));
  }
});
