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
  hasFocus,
  waitUntilIdle,
  importChat,
  waitUntilInView,
  getMessage,
  openTab,
  sendMessage,
} from './app.js';
import { createPausedReply, startModelServer } from './model-server.js';

const openApp = setUpAppTests();

async function openAppWithModel(t, script) {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, script)]);
  await connectModel(page, { ...model, contextWindow: 100_000 });
  return { page, model };
}

async function sendAndAwaitReply(page, text, answer) {
  await sendMessage(page, text);
  await getMessage(page, answer).waitFor();
}

const getMessageTexts = (page) => page.locator('.message-body').allInnerTexts();
const getUserMessage = (page, text) => getMessage(page, text).and(page.getByRole('article', { name: 'You' }));

test('during a reply, cancelled and disabled actions never run later, and an edit is kept', async (t) => {
  const reply = createPausedReply('Half');
  const { page, model } = await openAppWithModel(t, ['Old answer', 'New answer', reply]);
  await sendAndAwaitReply(page, 'First', 'Old answer');
  await getButton(page, 'Regenerate').click();
  await getMessage(page, 'New answer').getByText('2 / 2').waitFor();
  await sendAndAwaitReply(page, 'Second', 'Half');

  await getButton(getUserMessage(page, 'First'), 'Delete message').click();
  const confirmation = getDialog(page, 'Delete this message?');
  await getButton(confirmation, 'Delete').click();
  await getButton(confirmation, 'Waiting…').waitFor();
  await getButton(confirmation, 'Cancel').click();

  await getButton(getUserMessage(page, 'First'), 'Edit').click();
  await getField(page, 'Edit message').fill('First, edited');
  const answer = getMessage(page, 'New answer');
  const disabledButtons = [
    getButton(page.locator('.editor'), 'Send'),
    ...['Previous version', 'Regenerate', 'Pin'].map((name) => answer.getByRole('button', { name })),
  ];
  for (const control of disabledButtons) {
    assert.equal(await control.getAttribute('aria-disabled'), 'true');
    await control.dispatchEvent('click');
  }

  await sendMessage(page, 'Never mind');
  await getButton(page, 'Cancel this message').click();
  await page.locator('.composer').getByText('Never mind').waitFor();
  assert.ok(await hasFocus(getComposer(page)));

  reply.finish(' and the rest');
  await sendAndAwaitReply(page, 'Third', 'Echo: Third');
  assert.equal(await getField(page, 'Edit message').inputValue(), 'First, edited');
  await getButton(page, 'Cancel').click();
  assert.deepEqual(await getMessageTexts(page), [
    'First',
    'New answer',
    'Second',
    'Half and the rest',
    'Third',
    'Echo: Third',
  ]);
  assert.equal(await getMessage(page, 'Pinned').count(), 0);
  assert.equal(model.requests.length, 4);
});

test('an editor stays with its message when an earlier branch is switched', async (t) => {
  const { page } = await openAppWithModel(t, ['Answer A', 'First leaf', 'Answer B', 'Second leaf']);
  await sendAndAwaitReply(page, 'Start', 'Answer A');
  await sendAndAwaitReply(page, 'Question a', 'First leaf');
  await getButton(getMessage(page, 'Answer A'), 'Regenerate').click();
  await getMessage(page, 'Answer B').waitFor();
  await sendAndAwaitReply(page, 'Question b', 'Second leaf');

  await getButton(getUserMessage(page, 'Question b'), 'Edit').click();
  await getField(page, 'Edit message').fill('Better b');
  await getButton(page, 'Previous version').click();
  await getUserMessage(page, 'Question a').waitFor();
  assert.equal(await getField(page, 'Edit message').count(), 0);

  await getButton(page, 'Next version').click();
  await getField(page, 'Edit message').waitFor();
  assert.ok(await hasFocus(getButton(page, 'Next version')));
  await getButton(page.locator('.editor'), 'Send').click();
  await getMessage(page, 'Echo: Better b').waitFor();
  assert.deepEqual(await getMessageTexts(page), ['Start', 'Answer B', 'Better b', 'Echo: Better b']);
});

test('a branch arrow keeps its visibility, position and focus, whatever the length of the other branch', async (t) => {
  const { page } = await openAppWithModel(t, ['Short answer']);
  const messages = Array.from(
    { length: 160 },
    (_, index) => `Line ${index}.${'\n\nMore words.'.repeat(index % 2 ? 30 : 0)}`,
  );
  await importChat(page, createExportFile({ messages }));
  await page.getByRole('searchbox').fill('41');
  await page.getByRole('list', { name: 'Search results' }).getByRole('button').first().click();
  await waitUntilInView(getMessage(page, 'Line 41.'));
  await getButton(getMessage(page, 'Line 41.'), 'Regenerate').press('Enter');
  await getMessage(page, 'Short answer').getByText('2 / 2').waitFor();
  await waitUntilIdle(page);
  await waitUntilInView(getButton(page, 'Previous version'));

  const { y } = await getButton(page, 'Previous version').boundingBox();
  for (const [name, version] of [
    ['Previous version', '1 / 2'],
    ['Next version', '2 / 2'],
  ]) {
    await getButton(page, name).press('Enter');
    await page.getByText(version).waitFor();
    await page.waitForFunction((y) => Math.abs(document.activeElement.getBoundingClientRect().y - y) < 3, y);
    assert.ok(await hasFocus(getButton(page, name)));
  }
});

test('Escape stops a reply from anywhere, but in a dialog it only closes the dialog', async (t) => {
  const { page } = await openAppWithModel(t, ['Done', createPausedReply('Half')]);
  await sendAndAwaitReply(page, 'Question', 'Done');
  await getButton(page, 'Regenerate').click();
  await getMessage(page, 'Half').waitFor();
  await getButton(page, 'Settings').click();
  await page.keyboard.press('Escape');
  await getDialog(page, 'Settings').waitFor({ state: 'detached' });
  await getButton(page, 'Edit').click();
  await page.getByText('Writing…').waitFor();
  await page.keyboard.press('Escape');
  await getMessage(page, 'Stopped').waitFor();
  assert.equal(await getField(page, 'Edit message').inputValue(), 'Question');
});

test('another tab sees that the chat is busy, cancels a queued message and stops the reply', async (t) => {
  const { page, model } = await openAppWithModel(t, [createPausedReply('Half')]);
  const other = await openTab(page.context(), page.url());
  await sendAndAwaitReply(page, 'Question', 'Half');
  await sendMessage(page, 'Never mind');
  await getButton(other, 'Cancel this message').click();
  await other.locator('.composer').getByText('Never mind').waitFor();
  assert.equal(await other.getByRole('button', { name: 'Pin' }).getAttribute('aria-disabled'), 'true');
  await other.keyboard.press('Escape');
  await getMessage(page, 'Stopped').waitFor();
  assert.equal(model.requests.length, 1);
});

test('a double click is one action, and an option keeps the typed answer', async (t) => {
  const day = { text: 'Which day?', options: ['Friday', 'Sunday'] };
  const createAskUserCall = (...questions) => ({ tool: 'ask_user', input: { questions } });
  const { page, model } = await openAppWithModel(t, [
    createAskUserCall(day),
    createAskUserCall(day, { text: 'Where to?' }),
    'Booked',
  ]);
  await sendMessage(page, 'Plan a trip');
  await getButton(page, 'Friday').dblclick({ delay: 60 });
  await page.getByRole('group', { name: 'Where to?' }).waitFor();

  await getComposer(page).fill('To Porto');
  await getButton(page, 'Friday').click();
  await getButton(page, 'Sunday').dblclick();
  assert.equal(await getComposer(page).inputValue(), 'Which day? Sunday\nTo Porto');
  await getButton(page, 'Send').dblclick({ delay: 60 });
  await getMessage(page, 'Booked').waitFor();
  assert.equal(model.requests.length, 3);

  await getButton(getMessage(page, 'Booked'), 'Delete message').dblclick({ delay: 60 });
  await getButton(getDialog(page, 'Delete this message?'), 'Delete').dblclick({ delay: 60 });
  await page.getByText('No reply yet.').waitFor();
  assert.equal(await page.getByRole('article').count(), 5);
  assert.equal(await hasFocus(page.locator('body')), false);
});
