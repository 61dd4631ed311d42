import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { bundleScript } from '../../support/server.js';
import {
  setUpAppTests,
  getButton,
  connectModel,
  getDialog,
  getHeading,
  getMessage,
  openSample,
  openTab,
  sendMessage,
  serveApp,
  getSummary,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

test('without the network and the server, the app reloads, searches and compacts', async (t) => {
  const server = await serveApp();
  t.after(server.close);
  const page = await openApp(t, { url: server.url, serviceWorkers: 'allow' });
  await openSample(page);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const devtools = await page.context().newCDPSession(page);
  const { installabilityErrors } = await devtools.send('Page.getInstallabilityErrors');
  const errorIds = installabilityErrors.map(({ errorId }) => errorId).filter((id) => id !== 'in-incognito');
  assert.deepEqual(errorIds, []);
  assert.equal(JSON.parse((await devtools.send('Page.getAppManifest')).data).display, 'standalone');

  await server.close();
  await page.context().setOffline(true);
  await page.reload();
  await getButton(page, 'Compact').click();
  await getSummary(page).waitFor();
  await page.getByRole('searchbox').fill('coriander');
  await page.getByRole('list', { name: 'Search results' }).getByRole('button').first().click();
  await getMessage(page, 'stand coriander').getByText('Folded', { exact: true }).waitFor();
  assert.equal(await page.evaluate(() => crossOriginIsolated), true);
});

test('a message that failed offline is answered once when the network returns, whichever chats are open', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, model);
  const other = await openTab(page.context(), page.url());
  await page.context().setOffline(true);
  await sendMessage(page, 'Anyone there?');
  await page.getByText('You are offline.').waitFor();
  await getButton(page, 'New chat').click();
  await getHeading(page, 'New chat').waitFor();

  await page.context().setOffline(false);
  await getMessage(other, 'Echo: Anyone there?').waitFor();
  await other.evaluate(() => navigator.locks.request('chatfold-app:outbox', () => {}));
  assert.equal(model.requests.length, 1);
});

test('while a remote model is unreachable, summarization is deferred, and a message is retried on the next visit', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, ['Back again'])]);
  const [context, url] = [page.context(), page.url()];
  await openSample(page);
  await connectModel(page, model);
  await context.setOffline(true);
  await getButton(page, 'Compact').click();
  await getMessage(page, 'Take stems').getByText('Awaiting summary').waitFor();
  await sendMessage(page, 'Anyone there?');
  await page.getByText('You are offline.').waitFor();
  await page.close();

  await context.setOffline(false);
  const later = await openTab(context, url.replace(/#.*/, ''));
  await getMessage(later, 'Back again').waitFor();
  await getButton(later, 'Compact').click();
  await getSummary(later).getByText('Scripted words').waitFor();
  assert.equal(model.requests.length, 1);
});

test('a message sent offline is retried automatically and answered once when the server comes back after the network', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, model);
  const context = page.context();
  const other = await openTab(context, page.url());
  await context.setOffline(true);
  await sendMessage(page, 'Anyone there?');
  await page.getByText('You are offline.').waitFor();

  await context.route('**/chat/completions', (route) => route.abort('connectionrefused'));
  await Promise.all([context.waitForEvent('requestfailed'), context.setOffline(false)]);
  await other.getByText('Waiting for the server.', { exact: true }).waitFor();
  await context.unrouteAll();
  await getMessage(page, 'Echo: Anyone there?').waitFor();
  await page.evaluate(() => navigator.locks.request('chatfold-app:outbox', () => {}));
  assert.equal(model.requests.length, 1);
});

test('an offline message reports a missing API key, and leaves the queue when it is deleted', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, { ...model, apiKey: 'forgotten-key' });
  await page.context().setOffline(true);
  await sendMessage(page, 'Anyone there?');
  await page.getByText('You are offline.').waitFor();
  const url = page.url();
  await page.close();
  await page.context().setOffline(false);

  const later = await openTab(page.context(), url);
  await later.getByText('once you enter the key').waitFor();
  await later.locator('.reply-status').waitFor();
  await getButton(later, 'Delete message').click();
  await getButton(getDialog(later, 'Delete this message?'), 'Delete').click();
  await later.locator('.reply-status').waitFor({ state: 'detached' });
});

test('only a message from this device is retried automatically, and the user is notified of the divergence', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, model);
  const otherDevice = await openSessions({ storage: 'memory' });
  const chat = await otherDevice.start({ title: 'Shared' });
  await page.evaluate(
    `(() => { ${await bundleScript({ source: "import { openSessions } from 'chatfold'; window.here = openSessions();" })} })()`,
  );
  async function applyRemoteMessages(messages) {
    await chat.append(messages);
    await page.evaluate(async ({ changes }) => (await window.here).apply(changes), await otherDevice.changes());
  }
  await applyRemoteMessages([
    { role: 'user', content: 'Hello' },
    { role: 'assistant', content: 'Hi' },
  ]);
  await page.getByRole('link', { name: 'Shared' }).click();
  await getHeading(page, 'Shared').waitFor();
  await page.context().setOffline(true);
  await sendMessage(page, 'From here');
  const waitingTag = page.getByRole('navigation').getByText('Waiting', { exact: true });
  await waitingTag.waitFor();
  await applyRemoteMessages([{ role: 'user', content: 'From elsewhere' }]);
  await page.getByText('This chat went on in two places.').waitFor();
  await getButton(page, 'Show').click();
  await getMessage(page, 'From elsewhere').and(page.locator('[aria-current=true]')).getByText('2 / 2').waitFor();

  await page.context().setOffline(false);
  await waitingTag.waitFor({ state: 'detached' });
  await page.getByText('No reply yet.').waitFor();
  assert.equal(model.requests.length, 0);
});
