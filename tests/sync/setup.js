// Devices in Node, on the memory store, that sync through one real CouchDB.
import assert from 'node:assert/strict';
import { after, afterEach } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { openSessions } from 'chatfold';
import { startSync } from 'chatfold/sync';
import { createScriptedModel } from '../node/api/model.js';
import { assertSnapshotMatchesStore, concatenatingCompactor, getTexts } from '../node/api/support.js';
import { startCouchDb } from '../support/couchdb.js';

export const PASSPHRASE = 'correct horse battery staple';
export const TEST_OPTIONS = { timeout: 120_000 };

export const couch = await startCouchDb();
after(() => couch.stop());

const runningSyncs = [];
const openedSessions = [];

/** Checks that each session's snapshot matches its stored messages. */
afterEach(async () => {
  await Promise.all(runningSyncs.splice(0).map((sync) => sync.stop()));
  for (const sessions of openedSessions.splice(0)) {
    const list = await sessions.list().catch(({ code }) => assert.equal(code, 'closed'));
    for (const { id } of list?.sessions ?? []) await assertSnapshotMatchesStore(await sessions.get(id));
    await sessions.close();
  }
});

/** Creates a database, with functions that read and modify it as the administrator. */
export async function createDatabase() {
  const database = await couch.createDatabase();
  const request = (method, path, body) => couch.requestAsAdmin(method, database.path + path, body);
  const readAllDocs = async () =>
    (await request('GET', '/_all_docs?include_docs=true&attachments=true&conflicts=true')).rows.map(({ doc }) => doc);
  return {
    ...database,
    request,
    /** Lists the documents that contain changes. */
    listDocs: async () => (await readAllDocs()).filter(({ _id }) => /^[0-9a-f]{32}$/.test(_id)),
    writeDocs: (docs, overrides) => request('POST', '/_bulk_docs', { docs, ...overrides }),
    countWrites: async () => parseInt((await request('GET', '')).update_seq, 10),
  };
}

/** Creates a device. Its `start` starts a sync with the passphrase, unless the options have a key. */
export async function createDevice(database, options) {
  const model = createScriptedModel();
  const device = {
    model,
    sessions: await openSessions({ storage: 'memory', client: model, compactor: concatenatingCompactor, ...options }),
  };
  openedSessions.push(device.sessions);
  device.start = async (overrides) => {
    const secret = overrides?.key ? {} : { passphrase: PASSPHRASE };
    device.sync = await startSync(device.sessions, {
      url: database.url,
      headers: database.headers,
      ...secret,
      ...overrides,
    });
    runningSyncs.push(device.sync);
    return device.sync;
  };
  return device;
}

/** Creates a device, starts its sync and waits for the first round. */
export async function createSyncedDevice(database, syncOptions, options) {
  const device = await createDevice(database, options);
  await (await device.start(syncOptions)).syncNow();
  return device;
}

/** Syncs each device twice, so that the last device's merge reaches the first. */
export async function syncDevices(...devices) {
  for (const { sync } of [...devices, ...devices]) await sync.syncNow();
}

/** Starts a sync, runs one round and stops it. */
export async function syncOnce(device, options) {
  const sync = await device.start({ key: device.sync?.key ?? undefined, ...options });
  await sync.syncNow();
  await sync.stop();
}

export async function readTexts({ sessions }, id = 'a') {
  const session = await sessions.get(id);
  return session && getTexts(session);
}

export const appendMessage = async ({ sessions }, content, id = 'a') =>
  (await sessions.start({ id })).append([{ role: 'user', content }]);

/** Calls `check` until it does not throw, for at most a minute. */
export async function waitUntil(check) {
  for (const deadline = performance.now() + 60_000; ; await sleep(20)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
  }
}

export const waitForState = (sync, state) =>
  waitUntil(() => {
    assert.equal(sync.getSnapshot().state, state);
    return sync.getSnapshot();
  });

/** Returns a `fetch` that records each request. If `intercept` returns a response, the request is not sent. */
export function createFetchSpy(intercept) {
  const spy = async (url, init) => {
    const request = { ...init, url, body: init.body ?? '' };
    spy.requests.push(request);
    return (await spy.intercept?.(request)) ?? fetch(url, init);
  };
  const getWrittenDocs = () =>
    spy.requests.filter(({ url }) => url.includes('_bulk_docs')).flatMap(({ body }) => JSON.parse(body).docs);
  return Object.assign(spy, { intercept, requests: [], getWrittenDocs });
}
