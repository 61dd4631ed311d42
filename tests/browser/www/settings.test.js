import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  changeSettings,
  connectModel,
  getDialog,
  getField,
  getMessage,
  openPanel,
  openSample,
  openTab,
  sendMessage,
} from './app.js';
import { createPausedReply, startModelServer } from './model-server.js';

const openApp = setUpAppTests();
const instructions = 'Instructions for the model';

async function saveSettings(panel) {
  await getButton(panel, 'Save').click();
  await panel.waitFor({ state: 'detached' });
}

async function readSettings(page, ...labels) {
  const panel = await openPanel(page, 'Settings');
  const values = await Promise.all(
    labels.map((label) => getField(panel, label)[label === 'Private' ? 'isChecked' : 'inputValue']()),
  );
  await getButton(panel, 'Close').click();
  return values;
}

async function startNewChat(page) {
  const before = page.url();
  await getButton(page, 'New chat').click();
  await page.locator(`.chat-item [aria-current]:not([href="${new URL(before).hash}"])`).waitFor();
}

test('two tabs each write only the fields that they changed, to the chat and to the defaults', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  const other = await openTab(page.context(), page.url());
  const [first, second] = [await openPanel(page, 'Settings'), await openPanel(other, 'Settings')];
  await getField(second, 'Longest reply (tokens)').fill('300');
  await getField(first, instructions).fill('Be brief.');
  await getField(first, 'Private').uncheck();
  for (const panel of [first, second]) {
    await panel.getByLabel('for new chats').check();
    await saveSettings(panel);
  }
  await page.reload();
  const labels = [instructions, 'Longest reply (tokens)', 'Private'];
  assert.deepEqual(await readSettings(page, ...labels), ['Be brief.', '300', false]);
  await startNewChat(page);
  assert.deepEqual(await readSettings(page, ...labels), ['Be brief.', '300', false]);
});

test('a theme and a feature that are changed in two tabs both persist, and abort no reply', async (t) => {
  const reply = createPausedReply('Half');
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, [reply])]);
  await connectModel(page, model);
  const other = await openTab(page.context(), page.url().split('#')[0]);
  await sendMessage(page, 'Hello');
  await getMessage(page, 'Half').waitFor();

  const [first, second] = [await openPanel(page, 'Settings'), await openPanel(other, 'Settings')];
  for (const panel of [first, second]) await panel.getByRole('radio', { name: 'The app' }).check();
  await getField(second, 'Give the model tools').uncheck();
  await first.getByRole('checkbox', { name: 'Give the model tools', checked: false }).waitFor();
  await first.getByRole('radio', { name: 'Dark' }).check();
  await other.locator('html[data-theme=dark]').waitFor();
  assert.equal(await getField(second, 'Give the model tools').isChecked(), false);
  await getButton(first, 'Close').click();

  reply.finish(' and whole');
  await getMessage(page, 'Half and whole').and(page.locator('[aria-busy=false]')).waitFor();
  await sendMessage(page, 'Again');
  // The server's answer to a request without tools.
  await getMessage(page, 'Scripted words').waitFor();
});

test('New chat leaves an empty chat private, and two tabs get two chats', async (t) => {
  const page = await openApp(t);
  const panel = await openPanel(page, 'Settings');
  await getField(panel, 'Private').check();
  await saveSettings(panel);
  const privateChatUrl = page.url();
  await openSample(page);
  await startNewChat(page);
  assert.equal(page.url(), privateChatUrl);
  assert.deepEqual(await readSettings(page, 'Private'), [true]);

  const other = await openTab(page.context(), privateChatUrl);
  await startNewChat(other);
  assert.deepEqual(await readSettings(other, 'Private'), [false]);
  const third = await openTab(page.context(), privateChatUrl.split('#')[0]);
  assert.equal(new Set([page, other, third].map((tab) => tab.url())).size, 3);
});

test('the defaults never include Private, and can be reset', async (t) => {
  const page = await openApp(t);
  await changeSettings(page, { [instructions]: 'Be brief.' });
  const panel = await openPanel(page, 'Settings');
  await getField(panel, 'Private').check();
  await getField(panel, 'Use for new chats too').check();
  await saveSettings(panel);
  await startNewChat(page);
  assert.deepEqual(await readSettings(page, instructions, 'Private'), ['Be brief.', false]);

  await getButton(await openPanel(page, 'Settings'), 'Reset').click();
  await getButton(panel, 'Close').click();
  await startNewChat(page);
  // An empty summary length is 'auto'.
  assert.deepEqual(await readSettings(page, instructions, 'Summary (words)'), ['', '']);
});

test('an invalid setting is explained at its field, in that field’s name and unit', async (t) => {
  const panel = await openPanel(await openApp(t), 'Settings');
  await getField(panel, 'Size (tokens)').fill('4096');
  for (const [label, value, expectedError] of [
    ['Size (tokens)', '8', 'Size takes a whole number from 512 to 20,000,000 tokens.'],
    ['Size (tokens)', '99999999999', 'Size takes a whole number from 512 to 20,000,000 tokens.'],
    ['Critical at (%)', '120', 'Critical at takes a whole number from 1 to 100%.'],
    ['Warning at (%)', '95', 'Warning at must not be above Critical at, 90%.'],
    ['Longest reply (tokens)', '5000', 'Longest reply must be below the window’s 4,096 tokens.'],
  ]) {
    const input = getField(panel, label);
    const before = await input.inputValue();
    await input.fill(value);
    await getButton(panel, 'Save').click();
    assert.equal(await input.and(panel.locator(':focus')).locator('+ [role=alert]').innerText(), expectedError);
    await input.fill(before);
    assert.equal(await panel.getByRole('alert').count(), 0);
  }
});

test('unsaved input in a dialog is only discarded after confirmation', async (t) => {
  const page = await openApp(t);
  const confirmation = getDialog(page, 'Discard your changes?');
  const pressEscape = () => page.keyboard.press('Escape');
  const clickOutside = () => page.mouse.click(5, 5);
  const panel = await openPanel(page, 'Settings');
  await getField(panel, instructions).fill('Taken back');
  await getField(panel, instructions).clear();
  await clickOutside();
  await panel.waitFor({ state: 'detached' });

  await openPanel(page, 'Settings');
  await getField(panel, instructions).fill('Be brief.');
  await panel.getByRole('radio', { name: 'The app' }).check();
  await getButton(panel, 'Save').waitFor({ state: 'hidden' });
  // A page cannot cancel a second consecutive Escape.
  for (const requestClose of [
    clickOutside,
    () => getButton(panel, 'Close').click(),
    pressEscape,
    pressEscape,
    pressEscape,
  ]) {
    await requestClose();
    await confirmation.waitFor();
    await pressEscape();
    await confirmation.waitFor({ state: 'detached' });
  }
  const warning = page.waitForEvent('dialog');
  await page.evaluate(() => void setTimeout(() => location.reload()));
  await (await warning).dismiss();
  await panel.getByRole('radio', { name: 'This chat' }).check();
  await saveSettings(panel);
  assert.deepEqual(await readSettings(page, instructions), ['Be brief.']);

  for (const [name, opener, label] of [
    ['Memory', 'Add a note', 'Note'],
    ['Model', 'OpenAI API', 'API key'],
    ['Sync', null, 'User name'],
  ]) {
    const form = await openPanel(page, name);
    if (opener) await form.getByText(opener).click();
    await getField(form, label).fill('Half');
    await pressEscape();
    await getButton(confirmation, 'Discard').click();
    await form.waitFor({ state: 'detached' });
  }
});
