import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, test } from 'node:test';
import { launchChromium } from '../../support/browser.js';
import { openDevice, startDeviceServer } from '../browser.js';
import { startProxy } from '../proxy.js';
import {
  couch,
  waitUntil,
  TEST_OPTIONS,
  createDatabase,
  PASSPHRASE,
  appendMessage,
  createSyncedDevice,
  readTexts,
} from '../setup.js';

const { context, close } = await launchChromium({ persistent: true });
after(close);

/** Creates an origin and a remote database. `openTab` opens a tab that syncs them. */
async function createBrowserDevice(t) {
  const database = await createDatabase();
  const server = await startDeviceServer();
  const proxy = await startProxy(couch.url);
  const errors = [];
  t.after(async () => {
    await Promise.all(
      context
        .pages()
        .slice(1)
        .map((page) => page.close()),
    );
    await Promise.all([server.close(), proxy.close()]);
    assert.deepEqual(errors, []);
  });
  async function openTab(secret = { passphrase: PASSPHRASE }, prepare = undefined) {
    const page = await context.newPage();
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(server.url);
    await prepare?.(page);
    const tab = await openDevice(page);
    await tab('start', { url: proxy.url + database.path, headers: database.headers, ...secret });
    return tab;
  }
  return { database, proxy, openTab, origin: server.url };
}

const waitForState = (tab, state) =>
  waitUntil(async () => {
    const status = await tab('getStatus');
    assert.equal(status.state, state);
    return status;
  });

test(
  'one tab leads, the others mirror its status and forward syncNow, and one takes over when it closes',
  TEST_OPTIONS,
  async (t) => {
    const { database, proxy, openTab } = await createBrowserDevice(t);
    const [first, second, third] = [await openTab(), await openTab({}), await openTab({})];
    const phone = await createSyncedDevice(database);
    const requestsAtStart = await second('getRequestCount');
    await second('sendMessage', 'Hello');
    await second('syncNow');
    await phone.sync.syncNow();
    assert.deepEqual(await readTexts(phone), ['Hello', 'Reply']);
    await waitUntil(async () => assert.deepEqual(await second('getStatus'), await waitForState(first, 'idle')));

    proxy.setFault('disconnect');
    await assert.rejects(second('syncNow'), /sync-failed: Could not reach/);
    assert.equal((await waitForState(second, 'offline')).error.name, 'ChatfoldError');
    assert.equal(await second('getRequestCount'), requestsAtStart);
    proxy.setFault(null);

    await first.page.close();
    await appendMessage(phone, 'After a tab was closed');
    await waitUntil(async () => assert.equal((await second('readTexts')).length, 3));
    await second('stop');
    await appendMessage(phone, 'After a tab has stopped');
    await waitUntil(async () => assert.equal((await third('readTexts')).length, 4));
  },
);

test('a frozen tab releases the leadership', TEST_OPTIONS, async (t) => {
  const { openTab } = await createBrowserDevice(t);
  const [first, second] = [await openTab(), await openTab({})];
  await first.page.evaluate(() => document.dispatchEvent(new Event('freeze')));
  const [before, requestsAtStart] = [await first('getRequestCount'), await second('getRequestCount')];
  await second('sendMessage', 'Hello');
  await second('syncNow');
  await first.page.evaluate(() => document.dispatchEvent(new Event('resume')));
  await first('syncNow');
  assert.deepEqual(
    [await first('getRequestCount'), (await second('getRequestCount')) > requestsAtStart],
    [before, true],
  );
});

test('tabs that started offline each verify their own passphrase', TEST_OPTIONS, async (t) => {
  const { database, proxy, openTab } = await createBrowserDevice(t);
  await createSyncedDevice(database);
  proxy.setFault('disconnect');
  const wrong = { passphrase: 'wrong' };
  const tabs = [await openTab(wrong), await openTab(), await openTab(), await openTab(wrong)];
  proxy.setFault(null);
  await tabs[0].page.evaluate(() => dispatchEvent(new Event('online')));
  for (const tab of [tabs[0], tabs[3]]) {
    await waitUntil(async () => assert.equal((await tab('getStatus')).error?.code, 'wrong-passphrase'));
  }
  for (const tab of [tabs[1], tabs[2]])
    await waitUntil(async () => assert.ok((await waitForState(tab, 'idle')).hasKey));
});

test('a key that was stored in IndexedDB refills an emptied server after a reload', TEST_OPTIONS, async (t) => {
  const { database, openTab } = await createBrowserDevice(t);
  const before = await openTab();
  await before('sendMessage', 'Hello');
  await before('syncNow');
  await before.page.close();
  await database.recreate();
  await (
    await openTab({})
  )('syncNow');
  assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Hello', 'Reply']);
});

test('clear stops the sync in every tab', TEST_OPTIONS, async (t) => {
  const { database, openTab } = await createBrowserDevice(t);
  const tabs = [await openTab(), await openTab({}), await openTab({})];
  await tabs[0]('sendMessage', 'Mine');
  await tabs[0]('syncNow');
  await tabs[1]('clear');
  for (const tab of tabs) await waitForState(tab, 'stopped');
  await waitUntil(async () => assert.equal(await tabs[0].page.evaluate(() => localStorage.length), 0));
  await tabs[0]('sendMessage', "The next person's");
  await waitUntil(async () =>
    assert.deepEqual(await tabs[0].page.evaluate(() => navigator.locks.query()), { held: [], pending: [] }),
  );
  assert.deepEqual(await readTexts(await createSyncedDevice(database)), ['Mine', 'Reply']);
});

test(
  'a full disk is reported, local changes are still uploaded, and the download resumes once there is space',
  TEST_OPTIONS,
  async (t) => {
    const { database, proxy, openTab, origin } = await createBrowserDevice(t);
    let setQuota;
    const tab = await openTab(undefined, async (page) => {
      const devTools = await context.newCDPSession(page);
      setQuota = (quotaSize) => devTools.send('Storage.overrideQuotaForOrigin', { origin, quotaSize });
      await setQuota(1_000_000);
    });
    const phone = await createSyncedDevice(database);
    await appendMessage(
      phone,
      [{ type: 'file', mediaType: 'image/png', blob: new Blob([randomBytes(4_000_000)]) }],
      'photo',
    );
    await phone.sync.syncNow();
    await waitUntil(async () => assert.equal((await waitForState(tab, 'failed')).error.code, 'storage-full'));
    const countDownloads = () => proxy.requests.filter((request) => request.includes('/_bulk_get')).length;
    const downloadCount = countDownloads();
    for (let retry = 0; retry < 3; retry++) await assert.rejects(tab('syncNow'), /storage-full/);
    assert.equal(countDownloads(), downloadCount);

    assert.equal(await tab('sendMessage', 'Hello'), 'completed');
    await assert.rejects(tab('syncNow'), /storage-full/);
    await waitUntil(async () => assert.deepEqual(await readTexts(phone), ['Hello', 'Reply']));
    await setQuota(100_000_000);
    await waitUntil(() => tab('syncNow'));
    assert.equal((await tab('readTexts', 'photo')).length, 1);
  },
);
