import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  createExportFile,
  connectModel,
  getField,
  getHeading,
  importChat,
  waitUntilInView,
  getMessage,
  openPanel,
  openSample,
  sendMessage,
} from './app.js';
import { createPausedReply, startModelServer } from './model-server.js';

const openApp = setUpAppTests();

const getScroller = (page) => page.getByRole('region', { name: 'Messages' });
const waitForFrames = (page) =>
  page.evaluate(async () => {
    for (let i = 0; i < 10; i++) await new Promise(requestAnimationFrame);
  });

test(
  'a long chat opens at its end, keeps its scroll position when older pages load, and jumps to a search hit',
  { timeout: 180_000 },
  async (t) => {
    const page = await openApp(t);
    const messages = Array.from(
      { length: 5000 },
      (_, index) => `Line ${index}. ${index === 41 ? 'zeppelin' : 'filler'}`,
    );
    await importChat(page, createExportFile({ messages }));
    await waitUntilInView(getMessage(page, 'Line 4999.'));

    await waitForFrames(page);
    await getScroller(page).evaluate((element) => (element.scrollTop = 0));
    await getMessage(page, 'Line 4949.').waitFor();
    await waitForFrames(page);
    const [row, view] = [await getMessage(page, 'Line 4950.').boundingBox(), await getScroller(page).boundingBox()];
    assert.ok(Math.abs(row.y - view.y) < 20, `the first row moved by ${row.y - view.y} pixels`);

    await page.getByRole('searchbox').fill('zeppelin');
    await page.getByRole('list', { name: 'Search results' }).getByRole('button').first().click();
    await waitUntilInView(getMessage(page, 'Line 41.').and(page.locator('[aria-current=true]')));
    assert.ok((await page.getByRole('article').count()) < 100);

    await getButton(page, 'Go to the newest message').click();
    await waitUntilInView(getMessage(page, 'Line 4999.'));
  },
);

test('a search with many hits says so, and shows the rest on request', async (t) => {
  const page = await openApp(t);
  await importChat(page, createExportFile({ messages: Array.from({ length: 30 }, (_, index) => `Ferry ${index}`) }));
  await page.getByRole('searchbox').fill('ferry');
  await page.getByText('The best 20 results').waitFor();
  await getButton(page, 'Show more results').click();
  await page.getByText('30 results', { exact: true }).waitFor();
  assert.equal(await page.getByRole('list', { name: 'Search results' }).getByRole('button').count(), 30);
  assert.equal(await getButton(page, 'Show more results').count(), 0);
});

test('the view follows a streaming reply until the user scrolls up', { timeout: 180_000 }, async (t) => {
  const reply = createPausedReply(`${'Paragraph\n\n'.repeat(60)}Middle`);
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, [reply])]);
  await connectModel(page, model);
  await sendMessage(page, 'Go on');
  await waitUntilInView(page.getByText('Middle'));

  await waitForFrames(page);
  await getScroller(page).evaluate((element) => (element.scrollTop = 300));
  await getButton(page, 'Go to the newest message').waitFor();
  reply.finish(`${'\n\nParagraph'.repeat(20)}\n\nFinish`);
  await page.getByText('Finish').waitFor();
  await waitForFrames(page);
  assert.equal(await getScroller(page).evaluate((element) => element.scrollTop), 300);
});

test('an export dropped on another browser restores the chat, and an invalid file is reported by name', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  const panel = await openPanel(page, 'Import and export');
  await panel.getByText(/is in use, models included/).waitFor();
  const [download] = await Promise.all([page.waitForEvent('download'), getButton(panel, 'Export this chat').click()]);
  const exported = await readFile(await download.path(), 'utf8');

  const other = await openApp(t);
  const dataTransfer = await other.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(['not an export'], 'notes.txt'));
    transfer.items.add(new File([text], 'export.jsonl'));
    return transfer;
  }, exported);
  await other.dispatchEvent('main', 'drop', { dataTransfer });
  await other.getByRole('listitem').filter({ hasText: 'notes.txt' }).getByRole('alert').waitFor();
  await other.getByText('Imported 26 messages in 1 chat').waitFor();
  await getButton(other, 'Open').click();
  await getHeading(other, 'Sample: a balcony garden').waitFor();
});

test('a browser without IndexedDB shows why there are no chats', async (t) => {
  const page = await openApp(t);
  await page.addInitScript(() => delete window.indexedDB);
  await page.reload();
  await getHeading(page, 'Your chats could not be opened').waitFor();
  assert.match(await page.getByRole('alert').innerText(), /IndexedDB/);
});

test('an unfinished edit of a summary or a message survives scrolling far away', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await getButton(page, 'Compact').click();
  await getButton(page, 'Edit summary').click();
  await getField(page, 'Summary text').fill('Half a summary');
  await getButton(getMessage(page, 'I will buy the troughs'), 'Edit').click();
  await getField(page, 'Edit message').fill('Half a message');

  await waitForFrames(page);
  await getScroller(page).evaluate((element) => (element.scrollTop = 0));
  await waitUntilInView(page.getByRole('article', { name: 'You' }).filter({ hasText: 'I want to grow' }));
  await waitForFrames(page);
  await getScroller(page).evaluate((element) => (element.scrollTop = element.scrollHeight));
  await waitUntilInView(getMessage(page, 'Only one thing'));
  const drafts = await getScroller(page)
    .getByRole('textbox')
    .evaluateAll((editors) => editors.map(({ value }) => value));
  assert.deepEqual(drafts, ['Half a summary', 'Half a message']);
});
