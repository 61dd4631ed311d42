/* global tab */
// Storage faults that only the browser can cause, injected through the DevTools protocol.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchChromium, startServer } from '../../support/browser.js';
import { callInPage, serveScript } from './setup.js';

const TEST_OPTIONS = { timeout: 180_000 };
const QUOTA_BYTES = 3_000_000;
let browser;

before(async () => (browser = await launchChromium({ persistent: true })));
after(() => browser?.close());

/** Opens a tab on a new origin. A quota applies only if it is set before the origin's first write. */
async function openTabOnNewOrigin(t, quotaSize) {
  const server = await serveScript(new URL('tab-page.js', import.meta.url));
  const [page, origin, errors] = [await browser.context.newPage(), server.url, []];
  t.after(() => Promise.all([page.close(), server.close()]).then(() => assert.deepEqual(errors, [])));
  page.on('pageerror', (error) => errors.push(error));
  const devTools = await browser.context.newCDPSession(page);
  await page.goto(origin);
  if (quotaSize) await devTools.send('Storage.overrideQuotaForOrigin', { origin, quotaSize });
  const reloadTab = async () => {
    await page.reload();
    await callInPage(page, 'openTab', { name: 'chatfold', hasLocks: true });
    await page.evaluate(() => {
      const getRandomBytes = () => crypto.getRandomValues(new Uint8Array(750));
      // The browser compresses what it stores.
      tab.createRandomText = (kilobytes) =>
        tab
          .createRange(0, kilobytes)
          .map(() => btoa(String.fromCharCode(...getRandomBytes())))
          .join('');
      tab.createFileContent = (kilobytes) => [
        { type: 'file', mediaType: 'image/png', url: tab.createRandomText(kilobytes) },
      ];
    });
  };
  await reloadTab();
  return { page, reloadTab, sendCommand: (method, values) => devTools.send(method, { origin, ...values }) };
}

/** Appends messages of decreasing size to a separate chat until none fits. Returns the error codes. */
async function fillDisk() {
  const [filler, codes] = [await tab.sessions.start({ id: 'filler' }), []];
  let count = 0;
  for (const kilobytes of [400, 40, 4, 0]) {
    try {
      for (; count < 5000; count++) await filler.append([{ role: 'user', content: tab.createFileContent(kilobytes) }]);
    } catch (error) {
      codes.push(error.code);
    }
  }
  tab.assertEqual((await tab.getAllMessages(filler)).length, count, 'The count of stored messages');
  return codes;
}

test(
  'a full disk causes storage-full, reads and exports still work, and delete frees space',
  TEST_OPTIONS,
  async (t) => {
    const { page, reloadTab } = await openTabOnNewOrigin(t, QUOTA_BYTES);
    await page.evaluate(() => tab.session.send('Hello item1x'));
    assert.deepEqual(await page.evaluate(fillDisk), Array(4).fill('storage-full'));
    await reloadTab();
    await page.evaluate(async () => {
      await tab.assertRejects(tab.session.send(tab.createFileContent(300)), 'storage-full');
      tab.assertEqual(tab.getTexts(await tab.readAndVerifyChat(tab.sessions, 'chat')), [
        'Hello item1x',
        'Re: Hello item1x',
      ]);
      tab.assertEqual((await tab.sessions.export()).size > 1_000_000, true, 'Whether the export contains the filler');
      await tab.sessions.delete('filler');
      await tab.session.append([{ role: 'user', content: tab.createFileContent(300) }]);
      tab.assertEqual((await tab.session.send('Again')).outcome, 'completed');
    });
  },
);

test(
  'a reply that exceeds the quota is returned in the error, and the session stays usable',
  TEST_OPTIONS,
  async (t) => {
    const { page } = await openTabOnNewOrigin(t, QUOTA_BYTES);
    await page.evaluate(async () => {
      const [turn, remainder] = [
        tab.assertRejects(tab.session.send('Hold', { id: 'asked' }), 'storage-full'),
        tab.createRandomText(6000),
      ];
      await tab.waitUntil(() => tab.getSnapshotTexts()[1]);
      tab.model.emit(remainder);
      await tab.waitUntil(() => tab.getSnapshotTexts()[1].length > remainder.length);
      tab.model.finish();
      const { reply, messageId } = await turn;
      tab.assertEqual([reply.text, messageId], [`Begun${remainder}`, 'asked']);
      await tab.session.send('Again');
      tab.assertEqual(tab.getSnapshotTexts(), ['Hold', 'Begun (interrupted)', 'Again', 'Re: Again']);
    });
  },
);

test('a chat that a crash interrupted opens and exports on a full disk', TEST_OPTIONS, async (t) => {
  const { page, reloadTab } = await openTabOnNewOrigin(t, QUOTA_BYTES);
  await page.evaluate(() => (void tab.session.send('Hold'), tab.waitUntil(() => tab.getSnapshotTexts()[1])));
  await page.evaluate(fillDisk);
  await reloadTab();
  await page.evaluate(async () => {
    tab.assertEqual([tab.getSnapshotTexts(), tab.session.state], [['Hold', 'Begun (interrupted)'], 'idle']);
    tab.assertEqual((await (await tab.sessions.export({ sessionIds: ['chat'] })).text()).includes('Begun'), true);
    await tab.sessions.delete('filler');
    await tab.session.send('Again');
    tab.assertEqual(tab.getSnapshotTexts(), ['Hold', 'Begun (interrupted)', 'Again', 'Re: Again']);
  });
});

async function clearDuringWrites(t) {
  const { page, sendCommand } = await openTabOnNewOrigin(t);
  await page.evaluate(() => {
    const appendRepeatedly = () =>
      tab.session.append([{ role: 'user', content: 'More' }]).then(appendRepeatedly, ({ code }) => code);
    tab.writing = appendRepeatedly();
    return tab.waitUntil(() => tab.session.messageCount > 5);
  });
  await sendCommand('Storage.clearDataForOrigin', { storageTypes: 'indexeddb' });
  assert.match(await page.evaluate(() => tab.writing), /^(storage-failed|storage-unavailable|not-found)$/);
  await page.evaluate(async () => {
    await tab.assertRejects(tab.session.send('Hello'), 'not-found');
    tab.assertEqual((await tab.sessions.list()).sessions, []);
    tab.assertEqual((await (await tab.sessions.start()).send('Hello')).reply.text, 'Re: Hello');
  });
}

test('clearing site data during writes rejects them, and the store restarts empty', TEST_OPTIONS, async (t) => {
  // The events that the open transaction receives depend on timing.
  for (let round = 0; round < 12; round++) await clearDuringWrites(t);
});

test('a page that may not use IndexedDB gets storage-unavailable, and can choose memory', TEST_OPTIONS, async (t) => {
  const headers = { 'content-security-policy': 'sandbox allow-scripts', 'access-control-allow-origin': '*' };
  const [server, page] = [await startServer({ headers }), await browser.context.newPage()];
  t.after(() => Promise.all([page.close(), server.close()]));
  await page.goto(server.url);
  const tryOpenStorage = async (storage) => {
    const { openSessions } = await import('chatfold');
    return openSessions({ storage }).then(
      (sessions) => sessions.start().then(() => 'started'),
      ({ code }) => code,
    );
  };
  assert.equal(await page.evaluate(tryOpenStorage, 'indexeddb'), 'storage-unavailable');
  assert.equal(await page.evaluate(tryOpenStorage, 'memory'), 'started');
});

test("requestPersistence returns the browser's decision", TEST_OPTIONS, async (t) => {
  const { page } = await openTabOnNewOrigin(t);
  const requestPersistence = () =>
    page.evaluate(async () => [
      await tab.sessions.requestPersistence(),
      (await tab.sessions.storageStatus()).persisted,
    ]);
  assert.deepEqual(await requestPersistence(), [false, false]);
  const devTools = await browser.context.browser().newBrowserCDPSession();
  await devTools.send('Browser.grantPermissions', {
    origin: new URL(page.url()).origin,
    permissions: ['durableStorage'],
  });
  assert.deepEqual(await requestPersistence(), [true, true]);
});
