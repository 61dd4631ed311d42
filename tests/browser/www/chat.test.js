import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  getComposer,
  connectModel,
  getDialog,
  getField,
  getHeading,
  getMessage,
  openPanel,
  openTab,
  sendMessage,
} from './app.js';
import { createPausedReply, startModelServer } from './model-server.js';

const openApp = setUpAppTests();

async function openAppWithModel(t, script) {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, script)]);
  await connectModel(page, model);
  return { page, model };
}

test('the first screen has the meter, the button and the download size, and keeps a message until there is a model', async (t) => {
  const page = await openApp(t);
  await page.locator('chatfold-meter').getByRole('button').waitFor();
  await getButton(page, 'Compact').waitFor();
  await getButton(page, 'Download the model (533 MB)').waitFor();
  assert.equal(await page.evaluate(() => crossOriginIsolated), true);

  await sendMessage(page, 'Hello');
  await getDialog(page, 'Model').waitFor();
  await page.keyboard.press('Escape');
  assert.equal(await getComposer(page).inputValue(), 'Hello');
});

test('a reply streams as Markdown, and can be stopped, regenerated, branched, pinned and reloaded', async (t) => {
  const { page } = await openAppWithModel(t, [createPausedReply('Use **this**:\n\n```js\nconst a = 1;'), 'Second try']);
  await sendMessage(page, 'Question');
  await page.locator('pre .hljs-keyword', { hasText: 'const' }).waitFor();
  await getButton(page, 'Stop').click();
  await getMessage(page, 'Stopped').waitFor();

  await getButton(page, 'Regenerate').click();
  await getMessage(page, 'Second try').getByText('2 / 2').waitFor();
  await getButton(page, 'Previous version').click();
  await getMessage(page, 'const a').getByText('1 / 2').waitFor();

  await getButton(page, 'Edit').click();
  await getField(page, 'Edit message').fill('Better question');
  await getButton(page.getByRole('article'), 'Send').click();
  await getMessage(page, 'Echo: Better question').getByRole('button', { name: 'Pin' }).click();
  await getMessage(page, 'Pinned').waitFor();
  await getHeading(page, 'Scripted words').waitFor();

  await page.reload();
  await getMessage(page, 'Pinned').waitFor();
  assert.deepEqual(await page.locator('.message-body').allInnerTexts(), ['Better question', 'Echo: Better question']);

  await getButton(getMessage(page, 'Pinned'), 'Delete message').click();
  await getButton(getDialog(page, 'Delete this message?'), 'Delete').click();
  await page.getByText('No reply yet.').waitFor();
  assert.deepEqual(await page.locator('.message-body').allInnerTexts(), ['Better question']);
});

test('a message sent during a reply is queued, and a failed one is retried once, also after a reload', async (t) => {
  const first = createPausedReply('One');
  const { page, model } = await openAppWithModel(t, [first, { status: 400 }]);
  await sendMessage(page, 'First');
  await getMessage(page, 'One').waitFor();
  await sendMessage(page, 'Second');
  await page.getByText('Queued Second').waitFor();
  first.finish(' moment');
  await page.getByRole('alert').getByText('Scripted failure').waitFor();
  await page.reload();
  await getButton(page, 'Retry').dblclick();
  await getMessage(page, 'Echo: Second').waitFor();
  assert.equal(await page.getByRole('article').count(), 4);
  assert.equal(await getButton(page, 'Retry').count(), 0);
  assert.equal(model.requests.length, 3);
});

test('questions are buttons, also after a reload', async (t) => {
  const questions = [
    { text: 'Which day?', options: ['Friday', 'Sunday'] },
    { text: 'How?', options: ['Train', 'Bus'] },
  ];
  const { page, model } = await openAppWithModel(t, [{ tool: 'ask_user', input: { questions } }, 'Booked']);
  await sendMessage(page, 'Plan a trip');
  await getButton(page, 'Sunday').waitFor();
  await page.reload();
  await getButton(page, 'Sunday').click();
  await getButton(page, 'Train').click();
  await getMessage(page, 'Booked').waitFor();
  await getMessage(page, 'Asked: Which day? How?').waitFor();
  assert.match(model.requests.at(-1).messages.at(-1).content, /Which day\? Sunday\nHow\? Train/);
});

test('notes written by the model and by the user reach the next request', async (t) => {
  const note = { command: 'create', path: 'diet.md', content: 'Eats no fish.' };
  const { page, model } = await openAppWithModel(t, [{ tool: 'memory', input: note }, 'Noted']);
  await sendMessage(page, 'Remember my diet');
  await getMessage(page, 'Noted').waitFor();

  const panel = await openPanel(page, 'Memory');
  await getButton(panel, 'Add a note').click();
  await getField(panel, 'Name').fill('diet.md');
  await getField(panel, 'Note').fill('Has a cat.');
  await getButton(panel, 'Save').click();
  await panel.getByText('There is already a note').waitFor();
  await getField(panel, 'Name').fill('pets.md');
  await getButton(panel, 'Save').click();
  await getButton(panel, 'Edit diet.md').click();
  await getField(panel, 'Note').fill('Eats no meat.');
  await getButton(panel, 'Save').click();
  await panel.getByRole('listitem').getByText('Eats no meat.').waitFor();
  await page.keyboard.press('Escape');

  await sendMessage(page, 'Dinner?');
  await getMessage(page, 'Echo: Dinner?').waitFor();
  const sent = JSON.stringify(model.requests.at(-1).messages);
  assert.match(sent, /Eats no meat/);
  assert.match(sent, /Has a cat/);
});

test('a second tab sees a reply stream, a rename and a deletion', async (t) => {
  const reply = createPausedReply('Half');
  const { page } = await openAppWithModel(t, [reply]);
  const other = await openTab(page.context(), page.url());
  await sendMessage(page, 'Hello');
  await getMessage(other, 'Half').waitFor();
  reply.finish(' and the rest');
  await getMessage(other, 'Half and the rest').waitFor();
  await getHeading(other, 'Scripted words').waitFor();

  await other.getByRole('link', { name: 'Scripted words' }).hover();
  await getButton(other, 'Rename chat').click();
  await other.keyboard.type('Renamed');
  await other.keyboard.press('Enter');
  await getHeading(page, 'Renamed').waitFor();

  await getButton(other, 'Delete chat').click();
  await getButton(getDialog(other, 'Delete this chat?'), 'Delete').click();
  await getHeading(page, 'New chat').waitFor();
  assert.equal(await page.getByRole('article').count(), 0);
});
