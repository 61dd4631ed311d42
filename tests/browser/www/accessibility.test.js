import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible } from './assert-accessible.js';
import {
  setUpAppTests,
  getButton,
  getComposer,
  getDialog,
  getField,
  hasFocus,
  getMessage,
  openPanel,
  openSample,
  getSummary,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

for (const [colorScheme, width] of [
  ['light', 1280],
  ['dark', 390],
]) {
  test(`axe finds no serious violation in the ${colorScheme} theme at ${width} pixels`, async (t) => {
    const page = await openApp(t, { colorScheme, viewport: { width, height: 800 } });
    await assertAccessible(page, 'first screen');
    await openSample(page);
    await assertAccessible(page, 'warning');
    await getButton(page, 'Compact').click();
    await getSummary(page).waitFor();
    await assertAccessible(page, 'summary');
    await getButton(page, 'Context details').click();
    await page.locator('.prompt').waitFor();
    await assertAccessible(page, 'context');
    await getButton(page, 'Close').click();

    for (const name of ['Model', 'Memory', 'Import and export', 'Sync', 'Settings']) {
      await (await openPanel(page, name)).waitFor();
      await assertAccessible(page, name);
      await getButton(getDialog(page, name), 'Close').click();
    }
    if (width < 500) await getButton(page, 'Chats').click();
    await page.getByRole('searchbox').fill('sensor');
    await page.locator('mark').first().waitFor();
    await assertAccessible(page, 'search');
  });
}

test('model selection, chat, branching, compaction and search work with only the keyboard', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, ['First answer', 'Second answer'])]);
  const { keyboard } = page;
  async function tabTo(target, key = 'Tab') {
    for (let presses = 0; !(await hasFocus(target)); presses++) {
      assert.ok(presses < 150, `${key} does not reach ${target}`);
      await keyboard.press(key);
    }
  }
  async function activate(target, key) {
    await tabTo(target, key);
    await target.and(page.locator(':not([aria-disabled=true])')).waitFor();
    await keyboard.press('Enter');
  }

  await activate(getButton(page, 'Choose a model'));
  await tabTo(page.getByRole('radio', { name: 'This browser' }));
  await keyboard.press('ArrowRight');
  await tabTo(getField(page, 'Server address'));
  await keyboard.type(`${model.baseUrl}\n`);
  await activate(getButton(page, 'Use this model'));
  await getDialog(page, 'Model').waitFor({ state: 'detached' });
  assert.ok(await hasFocus(getButton(page, 'test-model')));

  await tabTo(getComposer(page), 'Shift+Tab');
  await keyboard.type('Hello\n');
  await activate(getButton(page, 'Regenerate'), 'Shift+Tab');
  await getMessage(page, 'Second answer').waitFor();
  await activate(getButton(page, 'Previous version'));
  await getMessage(page, 'First answer').waitFor();
  assert.ok(await hasFocus(getButton(page, 'Previous version')));

  await activate(getButton(page, 'New chat'), 'Shift+Tab');
  await activate(getButton(page, 'Open the sample chat'), 'Shift+Tab');
  await activate(getButton(page, 'Fold now'), 'Shift+Tab');
  await activate(getButton(page, 'Undo compaction'), 'Shift+Tab');
  await getSummary(page).waitFor({ state: 'detached' });

  await tabTo(page.getByRole('searchbox'));
  await keyboard.insertText('coriander');
  await activate(page.getByRole('list', { name: 'Search results' }).getByRole('button').first());
  await getMessage(page, 'stand coriander').and(page.locator('[aria-current=true]')).waitFor();
});
