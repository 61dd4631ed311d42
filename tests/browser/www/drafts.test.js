import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { fromRoot } from '../../../scripts/lib/project.js';
import {
  setUpAppTests,
  getButton,
  getComposer,
  connectModel,
  getDialog,
  getField,
  getHeading,
  getMessage,
  openSample,
  openTab,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

const getAttachments = (page) => page.getByRole('list', { name: 'Attachments' }).getByRole('listitem');
const getTextboxWithText = (page, text) => page.getByRole('textbox').filter({ hasText: text });

/** Dispatches a paste or drop event with `file`, and with text in each of `textTypes`. */
const dispatchFileEvent = (page, type, file, textTypes = []) =>
  getComposer(page).evaluate(
    (target, [type, { name, content, mimeType, size }, textTypes]) => {
      const data = new DataTransfer();
      data.items.add(new File([content ?? new Uint8Array(size)], name, { type: mimeType }));
      for (const textType of textTypes) data.setData(textType, 'Copied');
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      target.dispatchEvent(type === 'paste' ? new ClipboardEvent(type, init) : new DragEvent(type, init));
    },
    [type, file, textTypes],
  );

test('a draft and open editors survive a chat switch and a reload, show in other tabs, and are deleted with their chat', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await getButton(page, 'Compact').click();
  await getButton(page, 'Edit summary').click();
  await getField(page, 'Summary text').fill('Half a summary');
  await getButton(getMessage(page, 'I will buy the troughs'), 'Edit').click();
  await getField(page, 'Edit message').fill('Half an edit');
  const waitForAllDrafts = (tab) =>
    Promise.all(['a summary', 'an edit', 'a draft'].map((what) => getTextboxWithText(tab, `Half ${what}`).waitFor()));

  await getComposer(page).fill('Half a draft');
  await page.reload();
  await waitForAllDrafts(page);
  await getButton(page, 'New chat').click();
  await getHeading(page, 'New chat').waitFor();
  assert.equal(await getComposer(page).inputValue(), '');
  const link = page.getByRole('link', { name: 'Sample: a balcony garden' });
  await getComposer(page).fill('A first question');
  await link.click();
  await waitForAllDrafts(page);
  await page.getByRole('link', { name: 'New chat' }).click();
  await getTextboxWithText(page, 'A first question').waitFor();
  await link.click();
  await waitForAllDrafts(page);

  const other = await openTab(page.context(), page.url());
  await waitForAllDrafts(other);
  await getComposer(other).fill('Half a draft, and more');
  await getTextboxWithText(page, 'and more').waitFor();
  await other.close();

  await link.hover();
  await getButton(page.getByRole('listitem').filter({ has: link }), 'Delete chat').click();
  await getButton(getDialog(page, 'Delete this chat?'), 'Delete').click();
  await getHeading(page, 'New chat').waitFor();
  await page.reload();
  await openSample(page);
  assert.equal(await getComposer(page).inputValue(), '');
});

test('files are chosen, pasted or dropped, stay in the draft, and reach the model', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, ['Seen'])]);
  await connectModel(page, model);
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), getButton(page, 'Attach files').click()]);
  await chooser.setFiles({
    name: 'icon.png',
    mimeType: 'image/png',
    buffer: await readFile(fromRoot('www/public/icon-192.png')),
  });
  await getAttachments(page).getByText('icon.png').waitFor();
  await dispatchFileEvent(page, 'paste', { name: 'cells.png', content: 'x', mimeType: 'image/png' }, [
    'text/plain',
    'text/html',
  ]);
  await dispatchFileEvent(page, 'paste', { name: 'main.ts', content: 'const zebra = 1;', mimeType: 'video/mp2t' });
  await getAttachments(page).getByText('main.ts').waitFor();
  await dispatchFileEvent(page, 'drop', {
    name: 'page.svg',
    content: '<svg onload="top.ran = true"/>',
    mimeType: 'image/svg+xml',
  });
  await getAttachments(page).getByText('page.svg').waitFor();
  await dispatchFileEvent(page, 'drop', { name: 'film.mp4', size: 33e6, mimeType: 'video/mp4' });
  await page.getByText('film.mp4 does not fit').waitFor();
  assert.equal(await page.getByRole('dialog').count(), 0);
  assert.equal(await getAttachments(page).locator('img').count(), 1);

  await page.reload();
  await getButton(page, 'Remove page.svg').click();
  assert.deepEqual(await getAttachments(page).allInnerTexts(), ['icon.png', 'main.ts']);
  await getButton(page, 'Send').click();
  await getMessage(page, 'Seen').waitFor();
  const image = page.getByRole('article').getByRole('img', { name: 'icon.png' });
  assert.equal(await image.evaluate((element) => element.decode().then(() => element.naturalWidth)), 192);
  const sent = JSON.stringify(model.requests[0].messages);
  assert.match(sent, /data:image\/png;base64,iVBOR/);
  assert.match(sent, /const zebra = 1;/);
  assert.equal(await getAttachments(page).count(), 0);
});
