import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  changeSettings,
  createExportFile,
  connectModel,
  getField,
  importChat,
  waitUntilInView,
  getMessage,
  openSample,
  sendMessage,
  getSummary,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

test('the sample shows pressure, and its summary can be read, edited and undone with no model', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await changeSettings(page, { 'Warning at (%)': 50, 'Critical at (%)': 70 });
  await page.getByText('The window is almost full.').waitFor();
  await getButton(page, 'Fold now').click();
  await getSummary(page).waitFor();
  await getMessage(page, 'Take stems').getByText('Folded', { exact: true }).waitFor();
  await page.getByText('The window is almost full.').waitFor({ state: 'detached' });

  await getButton(page, 'Context details').click();
  await page.getByRole('img', { name: /with 1 compaction$/ }).waitFor();
  await getButton(page, 'Edit summary').click();
  await getField(page, 'Summary text').fill('No tomatoes.');
  await getButton(page, 'Save').click();
  await page.locator('.prompt .plain-text', { hasText: 'No tomatoes.' }).waitFor({ state: 'attached' });

  await getButton(page, 'Undo compaction').click();
  await getButton(page, 'Undo and discard').click();
  await page.getByText('The window is almost full.').waitFor();
  assert.equal(await getSummary(page).count(), 0);
});

test('a summary is shown between the compacted messages and the kept ones, and is scrolled to', async (t) => {
  const page = await openApp(t);
  const messages = Array.from(
    { length: 40 },
    (_, index) => `Line ${index}.${'\n\nMore words.'.repeat(index % 2 ? 6 : 0)}`,
  );
  await importChat(page, createExportFile({ messages }));
  await getButton(page, 'Compact').click();
  await waitUntilInView(getSummary(page));
  const rows = await page.getByRole('article').allInnerTexts();
  const summaryIndex = rows.findIndex((text) => text.startsWith('Summary'));
  assert.match(rows[summaryIndex - 1], /^Line 29\..*Folded/s);
  assert.match(rows[summaryIndex + 1], /^Line 30\.(?!.*Folded)/s);
});

test('a full context window is compacted automatically, and the model gets the summary instead of the old messages', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, ['Sow the rocket.'])]);
  await openSample(page);
  await connectModel(page, model);
  await sendMessage(page, 'What now?');
  await getMessage(page, 'Sow the rocket.').waitFor();
  await getSummary(page).getByText('Scripted words').waitFor();
  const sent = JSON.stringify(model.requests[0].messages);
  assert.match(sent, /Scripted words/);
  assert.doesNotMatch(sent, /powdery mildew/);
});

test('an overflowed context window is labelled full, with advice', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await changeSettings(page, { 'Instructions for the model': 'word '.repeat(4000) });
  await page.getByText('The window is full. If folding is not enough').waitFor();
  await page.locator('chatfold-meter').getByText('Full', { exact: true }).waitFor();
  await changeSettings(page, { 'Instructions for the model': '', 'Warning at (%)': 50, 'Critical at (%)': 70 });
  await page.locator('chatfold-meter').getByText('Almost full', { exact: true }).waitFor();
});
