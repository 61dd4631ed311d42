import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  setUpAppTests,
  getButton,
  changeSettings,
  createExportFile,
  connectModel,
  exportMarkdown,
  getField,
  hasFocus,
  getHeading,
  waitUntilIdle,
  importChat,
  waitUntilInView,
  getMessage,
  openSample,
  sendMessage,
  getSummary,
} from './app.js';
import { startModelServer } from './model-server.js';

const openApp = setUpAppTests();

const getQuote = (page, hasText) => getSummary(page).getByRole('listitem').filter({ hasText });
const getTargetMessage = (page, text) => getMessage(page, text).and(page.locator('[aria-current=true]'));

test('the sample’s summary is labelled as quotes and contains the decisions, and a quote links to its message or can be dropped', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await getButton(page, 'Compact').click();
  await waitUntilInView(getSummary(page).getByText('It is made of quotes'));
  const text = await getSummary(page).innerText();
  for (const fact of ['150 euros', 'no drilling', 'No tomatoes', '8 to 19 August', '0.58'])
    assert.ok(text.includes(fact), fact);
  assert.doesNotMatch(text, /overrule/);

  await getButton(getQuote(page, 'coriander'), 'Drop this quote').dblclick({ delay: 60 });
  await getQuote(page, 'coriander').waitFor({ state: 'detached' });
  assert.equal(await hasFocus(page.locator('body')), false);
  await getQuote(page, 'No tomatoes').getByText('No tomatoes').click();
  await waitUntilInView(getTargetMessage(page, 'No tomatoes'));
  await getButton(page, 'Context details').click();
  const prompt = await page.locator('.prompt .plain-text').first().textContent();
  assert.match(prompt, /No tomatoes/);
  assert.doesNotMatch(prompt, /coriander/);
});

test('a new chat starts from the summary, and its quotes link to the old chat', async (t) => {
  const page = await openApp(t);
  await openSample(page);
  await getButton(page, 'New chat from summary').dblclick();
  await getHeading(page, 'Sample: a balcony garden, continued').waitFor();
  assert.equal(await page.getByRole('article').count(), 1);
  assert.deepEqual(await getSummary(page).locator('.buttons button').allInnerTexts(), ['Edit summary']);
  await getQuote(page, 'no drilling').getByText('no drilling').click();
  await getHeading(page, 'Sample: a balcony garden').waitFor();
  await waitUntilInView(getTargetMessage(page, 'no drilling'));
  assert.equal(await page.getByRole('link', { name: 'continued' }).count(), 1);
});

test('an edit never overwrites a newer summary, and Undo acts once and asks before it discards an edit', async (t) => {
  const [page, model] = await Promise.all([
    openApp(t, { viewport: { width: 1280, height: 1600 } }),
    startModelServer(t),
  ]);
  await connectModel(page, model);
  await importChat(
    page,
    createExportFile({
      messages: Array.from({ length: 12 }, (_, index) => `I own ${index} boats. ${'They are blue. '.repeat(20)}`),
    }),
  );
  const [activeSummary, status] = [
    getSummary(page).and(page.locator(':not([data-folded])')),
    page.locator('chatfold-compact-button').getByRole('status'),
  ];
  async function compactAgain(text) {
    await sendMessage(page, text);
    await getMessage(page, `Echo: ${text}`).waitFor();
    await waitUntilIdle(page);
    await getButton(page, 'Compact').click();
    await page.getByText('Earlier summary').waitFor();
  }

  await getButton(page, 'Compact').click();
  await getButton(page, 'Edit summary').click();
  await getField(page, 'Summary text').fill('My own words');
  await compactAgain('More');
  await getButton(page, 'Save').click();
  await page.getByRole('alert').getByText('a newer summary has replaced this one').waitFor();
  await activeSummary.getByText('Scripted words').waitFor();

  assert.match(await status.innerText(), /^S/);
  await getButton(page, 'Undo compaction').dblclick({ delay: 60 });
  await page.getByText('Earlier summary').waitFor({ state: 'detached' });
  assert.equal(await status.innerText(), '');
  await getButton(page, 'Save').click();
  await activeSummary.locator('.markdown').getByText('My own words').waitFor();

  await page.reload();
  await getButton(page, 'Undo compaction').click();
  await getButton(page.getByRole('dialog'), 'Cancel').click();
  await getButton(page, 'Undo compaction').click();
  await getButton(page, 'Undo and discard').click();
  await getSummary(page).waitFor({ state: 'detached' });
  assert.equal(await hasFocus(page.locator('body')), false);
});

test('quotes have a user-facing heading, in the editor, an earlier summary and an export', async (t) => {
  const page = await openApp(t, { viewport: { width: 1280, height: 2400 } });
  await openSample(page);
  await getButton(page, 'Compact').click();
  await getButton(page, 'Edit summary').click();
  assert.match(await getField(page, 'Summary text').inputValue(), /^Quotes from the chat, oldest first:\n.*150 euros/s);
  await page.keyboard.type('Mine');
  await page.keyboard.press('Escape');
  await getButton(page, 'Discard').click();

  await changeSettings(page, { 'Recent messages kept': 0 });
  await getButton(page, 'Compact').click();
  const earlier = getSummary(page).filter({ hasText: 'Earlier summary' });
  assert.match(await earlier.locator('.markdown').textContent(), /^Quotes from the chat, oldest first:.*150 euros/s);

  const { markdown } = await exportMarkdown(page);
  assert.match(markdown, /## Summary of earlier messages\n\nQuotes from the chat, oldest first: {2}\n/);
  assert.doesNotMatch(markdown, /overrule/);
});
