import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  createExportFile,
  getComposer,
  connectModel,
  getDialog,
  getField,
  getHeading,
  importChat,
  getMessage,
  openPanel,
  openSample,
  openTab,
  sendMessage,
  getSummary,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

test('a failure says what to do, shows in the list, and is cleared on a branch without it', async (t) => {
  const [page, model] = await Promise.all([
    openApp(t),
    startModelServer(t, ['Fine', { status: 401 }, { status: 404 }]),
  ]);
  await connectModel(page, model);
  await sendMessage(page, 'Hello');
  await getButton(page, 'Regenerate').click();
  await page.getByRole('alert').getByText('The server did not accept the key.').waitFor();
  await getButton(page, 'Check the model').click();
  await getButton(getDialog(page, 'Model'), 'Close').click();
  await getButton(page, 'Previous version').click();
  await getMessage(page, 'Fine').waitFor();
  assert.equal(await page.getByText(/failed/i).count(), 0);

  const { promise: released, resolve: release } = Promise.withResolvers();
  await page.route('**/chat/completions', (route) => released.then(() => route.continue()));
  await sendMessage(page, 'Again');
  await getButton(page, 'New chat').click();
  await getHeading(page, 'New chat').waitFor();
  release();
  const item = page.getByRole('navigation').getByRole('listitem').filter({ hasText: 'Failed' });
  await item.getByRole('link').click();
  await page.getByRole('alert').getByText('usually ends in /v1').waitFor();
  await getButton(page, 'Retry').click();
  await getMessage(page, 'Echo: Again').waitFor();
  assert.equal(await item.count(), 0);
});

test('an HTML error page is described without its markup', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, model);
  await page.route('**/chat/completions', (route) =>
    route.fulfill({ status: 403, contentType: 'text/html', body: '<h1>Forbidden</h1>' }),
  );
  await sendMessage(page, 'Hello');
  await getButton(page, 'Check the model').waitFor();
  assert.match(
    await page.locator('.banner').innerText(),
    /^The reply failed\. The server answered with a web page[^<]*$/,
  );
});

test('the notice about unsummarized messages is dismissed once they are summarized', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await openSample(page);
  await connectModel(page, model);
  await page.context().setOffline(true);
  await getButton(page, 'Compact').click();
  await page.getByText('only trimmed').waitFor();
  await getButton(page, 'Compact').click();
  await page.locator('.toast').getByText('still await their summary').waitFor();
  await page.context().setOffline(false);
  await getButton(page, 'Compact').click();
  await getSummary(page).getByText('Scripted words').waitFor();
  assert.equal(await page.locator('.toast').count(), 0);
});

test('the request preview updates with the notes, and says when it will compact first', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, model);
  await importChat(page, createExportFile({ messages: ['Hello', 'word '.repeat(4000), 'More', 'Yes'] }));
  await getButton(page, 'Context details').click();
  const panel = await openPanel(page, 'Memory');
  await getButton(panel, 'Add a note').click();
  await getField(panel, 'Name').fill('pets.md');
  await getField(panel, 'Note').fill('Has a cat.');
  await getButton(panel, 'Save').click();
  await page.locator('.prompt .plain-text', { hasText: 'Has a cat.' }).waitFor({ state: 'attached' });
  await getButton(panel, 'Close').click();

  const warning = page.getByText('The next message will compact the chat first');
  assert.equal(await warning.count(), 0);
  await getComposer(page).fill('word '.repeat(3000));
  await warning.waitFor();
  assert.equal(await getMessage(page, 'Yes').locator('time').getAttribute('datetime'), '2026-01-01T00:00:03.000Z');
});

test('a concurrent change of a note is shown in its form, and a second Save replaces it', async (t) => {
  const page = await openApp(t);
  const firstPanel = await openPanel(page, 'Memory');
  await getButton(firstPanel, 'Add a note').click();
  await getField(firstPanel, 'Name').fill('pets');
  await getField(firstPanel, 'Note').fill('A cat');
  await getButton(firstPanel, 'Save').click();
  await getButton(firstPanel, 'Edit pets').click();
  await getField(firstPanel, 'Note').fill('Two cats');

  const secondPanel = await openPanel(await openTab(page.context(), page.url()), 'Memory');
  await getButton(secondPanel, 'Edit pets').click();
  await getField(secondPanel, 'Note').fill('A dog');
  await getButton(secondPanel, 'Save').click();
  await secondPanel.getByRole('listitem').getByText('A dog').waitFor();

  await getButton(firstPanel, 'Save').click();
  await firstPanel.getByRole('alert').getByText('Save again to replace that').waitFor();
  await firstPanel.getByText('A dog').waitFor();
  await getButton(firstPanel, 'Save').click();
  await secondPanel.getByRole('listitem').getByText('Two cats').waitFor();
});

test('an empty reply says so', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, [''])]);
  await connectModel(page, model);
  await sendMessage(page, 'Hello');
  await getMessage(page, 'The reply was empty.').waitFor();
});
