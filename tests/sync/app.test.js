// Tests the app's sync panel against a real CouchDB. Each browser context is a separate device.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { assertAccessible } from '../browser/www/assert-accessible.js';
import * as app from '../browser/www/app.js';
import { startModelServer } from '../browser/www/model-server.js';
import { startCouchDb } from '../support/couchdb.js';

const {
  getButton,
  createExportFile,
  getComposer,
  connectModel,
  getDialog,
  getField,
  importChat,
  getMessage,
  openPanel,
  openTab,
  sendMessage,
} = app;
const openApp = app.setUpAppTests();
const passphrase = 'owls on a night ferry';

let couch;
before(async () => (couch = await startCouchDb()));
after(() => couch.stop());

const getChatLink = (page, name) => page.getByRole('navigation').getByRole('link', { name, exact: true });
const getSyncStatusTag = (page, text) => page.locator('.sync-status').filter(app.hasExactCaseText(text));

async function signIn(page, { url, user }, change = {}) {
  const panel = (await getDialog(page, 'Sync').isVisible()) ? getDialog(page, 'Sync') : await openPanel(page, 'Sync');
  const secrets = { Password: user.password, Passphrase: passphrase, 'Passphrase again': passphrase };
  const values = { 'Database address': url, 'User name': user.name, ...secrets, ...change };
  for (const [label, value] of Object.entries(values)) await getField(panel, label).fill(value);
  await getButton(panel, 'Start syncing').click();
  return panel;
}

async function startSyncing(page, database) {
  const panel = await signIn(page, database);
  await panel.getByText('Up to date').waitFor();
  await getButton(panel, 'Close').click();
}

/** Returns the contents of the origin's `localStorage` and IndexedDB as text. */
const dumpStorage = (page) =>
  page.evaluate(async () => {
    const awaitRequest = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const all = [{ ...localStorage }];
    for (const { name } of await indexedDB.databases()) {
      const database = await awaitRequest(indexedDB.open(name));
      for (const store of database.objectStoreNames)
        all.push(await awaitRequest(database.transaction(store).objectStore(store).getAll()));
      database.close();
    }
    return JSON.stringify(all, (_, value) => (ArrayBuffer.isView(value) ? new TextDecoder().decode(value) : value));
  });

test('chats reach another device through a reload, a change of model and a second tab, and private ones on request', async (t) => {
  const [laptop, phone, model, database] = await Promise.all([
    openApp(t),
    openApp(t),
    startModelServer(t),
    couch.createDatabase(),
  ]);
  const secondTab = await openTab(laptop.context(), laptop.url());
  await app.openSample(laptop);
  await importChat(laptop, createExportFile({ title: 'Ferries', messages: ['Question', 'Answer'] }));
  await startSyncing(laptop, database);
  await getSyncStatusTag(secondTab, 'On').waitFor();
  assert.doesNotMatch(await dumpStorage(laptop), /night ferry/);

  await startSyncing(phone, database);
  await getChatLink(phone, 'Ferries').click();
  assert.equal(await getChatLink(phone, 'Sample: a balcony garden').count(), 0);

  await laptop.reload();
  await connectModel(laptop, model);
  await secondTab.close();
  await sendMessage(laptop, 'After the reload');
  await getMessage(phone, 'Echo: After the reload').waitFor();

  const panel = await openPanel(laptop, 'Sync');
  await getField(panel, 'Upload private chats too').check();
  await getChatLink(phone, 'Sample: a balcony garden').waitFor();
  await assertAccessible(laptop, 'syncing');

  await laptop.route(`${database.url}/**`, (route) => route.abort());
  await laptop.reload();
  await (await openPanel(laptop, 'Sync')).getByText('Not connected').waitFor();
  await assertAccessible(laptop, 'cut off');
  assert.doesNotMatch(await panel.innerText(), /to go/);

  await getButton(panel, 'Stop syncing').click();
  await getButton(panel, 'Start syncing').waitFor();
  assert.equal((await dumpStorage(laptop)).includes(database.user.password), false);
  await getChatLink(laptop, 'Ferries').waitFor({ state: 'attached' });
});

test('closing the form aborts a sign-in, and a failed sign-in, lost connection or revoked access shows its cause', async (t) => {
  const [first, page, database] = await Promise.all([openApp(t), openApp(t), couch.createDatabase()]);
  await startSyncing(first, database);
  for (const [change, expectedError] of [
    [{ 'Passphrase again': 'something else' }, 'The two are not the same.'],
    [{ Password: 'wrong' }, 'The server did not accept the user name and password.'],
    [{ 'Database address': couch.url }, 'It must end in the database’s name.'],
    [
      { Passphrase: 'another one', 'Passphrase again': 'another one' },
      'This database was set up with another passphrase.',
    ],
  ]) {
    await (await signIn(page, database, change)).getByText(expectedError).waitFor();
  }

  await page.route(`${database.url}/**`, () => {});
  // Disable long timers, so that the sync does not time out.
  await page.evaluate(() => {
    const start = setTimeout;
    window.setTimeout = (run, ms) => (ms >= 5000 ? 0 : start(run, ms));
  });
  const [request] = await Promise.all([
    page.waitForRequest(`${database.url}/**`),
    signIn(page, { ...database, url: ` ${database.url} ` }),
  ]);
  await page.keyboard.press('Escape');
  const requestAborted = page.waitForEvent('requestfailed', (failed) => failed === request);
  await getButton(page, 'Discard').click();
  await requestAborted;

  const panel = await openPanel(first, 'Sync');
  await first.context().setOffline(true);
  await getButton(panel, 'Sync now').click();
  await panel.getByText('Not connected').waitFor();
  await panel.getByText('this device is offline').waitFor();
  await first.context().setOffline(false);
  await panel.getByText('Up to date').waitFor();

  await couch.requestAsAdmin('PUT', `${database.path}/_security`, { members: { names: ['nobody'] } });
  await getButton(panel, 'Sync now').click();
  await panel.getByText('This user may not use that database.').waitFor();
  await getButton(panel, 'Sign in again').click();
  assert.equal(await getField(panel, 'User name').inputValue(), database.user.name);
  await couch.requestAsAdmin('PUT', `${database.path}/_security`, { members: { names: [database.user.name] } });
  await signIn(first, database);
  await panel.getByText('Up to date').waitFor();
});

test('a diverged chat shows a notice on both devices', async (t) => {
  const [laptop, phone, model, database] = await Promise.all([
    openApp(t),
    openApp(t),
    startModelServer(t),
    couch.createDatabase(),
  ]);
  await importChat(laptop, createExportFile({ title: 'Ferries', messages: ['Question', 'Answer'] }));
  for (const page of [laptop, phone]) {
    await connectModel(page, model);
    await startSyncing(page, database);
  }
  await getChatLink(phone, 'Ferries').click();
  await getMessage(phone, 'Answer').waitFor();
  await getButton(await openPanel(phone, 'Sync'), 'Stop syncing').click();
  await getButton(getDialog(phone, 'Sync'), 'Close').click();
  for (const [page, text] of [
    [laptop, 'North'],
    [phone, 'South'],
  ]) {
    await sendMessage(page, text);
    await getMessage(page, `Echo: ${text}`).waitFor();
  }
  await startSyncing(phone, database);
  for (const page of [laptop, phone]) await page.getByText('This chat went on in two places.').waitFor();
});

test('signing out leaves nothing in any tab, and deletes nothing elsewhere', async (t) => {
  const [page, model, database] = await Promise.all([openApp(t), startModelServer(t), couch.createDatabase()]);
  await connectModel(page, { ...model, apiKey: 'secret-key', rememberKey: true });
  const settings = await openPanel(page, 'Settings');
  await getField(settings, 'Instructions for the model').fill('Call me Ada.');
  await settings.getByLabel('for new chats').check();
  await getButton(settings, 'Save').click();
  await settings.waitFor({ state: 'detached' });
  await importChat(page, createExportFile({ title: 'Ferries', messages: ['Question', 'Answer'] }));
  await startSyncing(page, database);
  const secondTab = await openTab(page.context(), page.url());
  await page.context().route(`${model.baseUrl}/**`, (route) => route.abort());
  await page.evaluate(() => Object.defineProperty(navigator, 'onLine', { value: false }));
  await sendMessage(page, 'Unanswered');
  await page.waitForFunction(() => JSON.stringify(localStorage).includes('waiting'));
  await getComposer(page).fill('Half a thought');
  assert.match(await dumpStorage(page), /Half a thought/);

  await getButton(await openPanel(page, 'Sync'), 'Sign out and erase').click();
  await getButton(getDialog(page, 'Erase this device?'), 'Erase').click();
  for (const tab of [page, secondTab]) await tab.getByText('A chat that never gets too long').waitFor();
  assert.doesNotMatch(
    await dumpStorage(page),
    new RegExp(`Ferries|Call me Ada|Unanswered|Half a thought|waiting|secret-key|${database.user.password}`),
  );

  await startSyncing(page, database);
  await getChatLink(page, 'Ferries').waitFor();
});

test('synced text stays text, and loads nothing', async (t) => {
  const [laptop, phone, database] = await Promise.all([
    openApp(t),
    openApp(t, { bypassCSP: true }),
    couch.createDatabase(),
  ]);
  const trackingUrl = `${couch.url}/bait`;
  const markup = `<img src="${trackingUrl}" onerror="window.ran = 1"><script>window.ran = 1</script> ![x](${trackingUrl}) [y](javascript:window.ran=1) zeppelin`;
  const picture = { type: 'file', mediaType: 'image/png', name: markup, url: trackingUrl };
  const messages = [[{ type: 'text', text: markup }, picture], markup];
  await importChat(laptop, createExportFile({ title: markup, messages, notes: [{ path: 'note', content: markup }] }));
  await startSyncing(laptop, database);

  const fetched = [];
  phone.on('request', (request) => request.url() === trackingUrl && fetched.push(request));
  await startSyncing(phone, database);
  await getChatLink(phone, markup).click();
  await phone.getByRole('article', { name: 'Assistant' }).getByText('zeppelin').waitFor();
  await phone.getByRole('searchbox').fill('zeppelin');
  await phone.locator('mark').first().waitFor();
  await (await openPanel(phone, 'Memory')).getByText('zeppelin').waitFor();
  assert.equal(await phone.locator('#root :is(script, img[onerror], img[src*=bait], a[href^=javascript])').count(), 0);
  assert.deepEqual([fetched, await phone.evaluate(() => window.ran)], [[], undefined]);
});
