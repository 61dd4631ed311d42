/* global app */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, defineElements, start, getStyle, useElementsPage } from './elements-setup.js';

const openPage = useElementsPage();
const getButton = (page, name) => page.getByRole('button', { name, exact: true });
const getStatus = (page) => page.locator('chatfold-compact-button [role=status]');
const configureModel = (page, change) => page.evaluate((change) => void Object.assign(app.model, change), change);
const release = (page) => page.evaluate(() => app.release());
const waitForModelCall = (page) =>
  page.evaluate(async () => {
    while (app.model.waiting.length === 0) await new Promise((resolve) => setTimeout(resolve, 5));
  });

const waitForStatus = (page, state, text) =>
  page.locator(`chatfold-compact-button[data-state=${state}]`).getByRole('status').getByText(text).waitFor();

test('without a session the button calls `compact`, shows its outcome and aborts its signal', async (t) => {
  const page = await openPage(t, { define: false });
  await page.evaluate(() => {
    app.button.compact = ({ signal }) => {
      app.request = Promise.withResolvers();
      signal.addEventListener('abort', () => app.request.reject(signal.reason));
      return app.request.promise;
    };
  });
  await defineElements(page);
  const compaction = { wasHardTrim: false, error: null, tokensBefore: 900, tokensAfter: 200 };
  for (const [method, value, state, text] of [
    ['resolve', compaction, 'saved', 'Saved about 700 tokens.'],
    ['resolve', { ...compaction, wasHardTrim: true }, 'trimmed', 'only trimmed'],
    ['resolve', null, 'nothing', 'Nothing to compact'],
    ['reject', 'Status 503', 'failed', 'Could not compact. Status 503'],
  ]) {
    await getButton(page, 'Compact').press('Enter');
    await waitForStatus(page, 'busy', 'Summarizing…');
    await page.evaluate(([method, value]) => app.request[method](value), [method, value]);
    await waitForStatus(page, state, text);
  }
  await getButton(page, 'Compact').press('Enter');
  await page.evaluate(() => void (app.button.compact = app.button.compact.bind()));
  await getButton(page, 'Stop').press('Enter');
  await waitForStatus(page, 'stopped', 'Stopped.');

  await assert.rejects(
    page.evaluate(() => void (app.button.compact = '/api')),
    /compact must be a function/,
  );
  await page.evaluate(() => void (app.button.compact = null));
  assert.deepEqual([await getButton(page, 'Compact').isDisabled(), await getStatus(page).textContent()], [true, '']);
});

test('by keyboard the button compacts, shows progress, keeps focus and says what it saved', async (t) => {
  const page = await openPage(t);
  assert.equal(await getButton(page, 'Compact').isDisabled(), true);
  await start(page, { turns: 8 });
  await configureModel(page, { blockedPurpose: 'summary' });
  const before = await getButton(page, 'Compact').boundingBox();
  await getButton(page, 'Compact').press('Enter');
  await waitForStatus(page, 'busy', 'Summarizing…');
  assert.equal((await getButton(page, 'Stop').boundingBox()).width, before.width);
  await assertAccessible(page);

  const icon = page.locator('[part=icon]');
  assert.notEqual(await getStyle(icon, 'animationName'), 'none');
  await page.emulateMedia({ reducedMotion: 'reduce' });
  assert.equal(await getStyle(icon, 'animationName'), 'none');

  await release(page);
  await waitForStatus(page, 'saved', 'Saved');
  const saved = await page.evaluate(() => app.compaction.tokensBefore - app.compaction.tokensAfter);
  assert.equal(await getStatus(page).textContent(), `Saved about ${saved} tokens.`);
  assert.equal(await getButton(page, 'Compact').and(page.locator(':focus')).count(), 1);
  await assertAccessible(page);

  await page.evaluate(() => app.report(null));
  assert.equal(await getStatus(page).textContent(), '');
});

test('the button names the saving of notes, and counts the parts of a long backlog', async (t) => {
  const page = await openPage(t);
  const compaction = { autoCompactThreshold: null };
  await start(page, { turns: 40, contextWindow: 2000, compaction, options: { memory: true } });
  await configureModel(page, { blockedPurpose: 'memoryFlush' });
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'busy', 'Saving notes…');
  await page.evaluate(() => {
    app.release();
    app.model.blockedPurpose = 'summary';
  });
  await waitForStatus(page, 'busy', /^Summarizing part 1 of \d+…$/);
});

test('Stop ends a compaction and changes nothing, but a double click does not stop it', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { blockedPurpose: 'summary' });
  await getButton(page, 'Compact').dblclick();
  await waitForModelCall(page);
  await getButton(page, 'Stop').press('Space');
  await waitForStatus(page, 'stopped', 'Stopped.');
  assert.equal(await page.evaluate(() => app.session.getSnapshot().messages.some((m) => m.compacted)), false);
});

test('stopping a compaction that waits behind a reply leaves the reply running', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { blockedPurpose: 'reply' });
  await page.evaluate(() => void (app.turn = app.session.send('Go on.')));
  await waitForModelCall(page);
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'busy', 'Waiting for the reply…');
  await getButton(page, 'Stop').click();
  await waitForStatus(page, 'stopped', 'Stopped.');
  await release(page);
  assert.equal(await page.evaluate(async () => (await app.turn).outcome), 'completed');
  assert.equal(await page.evaluate(() => app.session.summary), null);
});

test('the button shows an automatic compaction, and can stop it', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { blockedPurpose: 'summary' });
  await page.evaluate(() => app.report(3900));
  await waitForModelCall(page);
  await getButton(page, 'Stop').click();
  await waitForStatus(page, 'stopped', 'Stopped.');
  await release(page);
  await page.evaluate(() => app.session.compact().then(() => {}));
  await waitForStatus(page, 'saved', 'Saved about');
});

test('the button says when there was nothing to compact, and clears that when the session changes', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 1 });
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'nothing', 'Nothing to compact yet.');
  await start(page);
  assert.equal(await getStatus(page).textContent(), '');
});

test('the button says when it only trimmed', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { summary: null });
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'trimmed', 'only trimmed');
  await assertAccessible(page);

  await page.evaluate(() => (app.button.style.width = '160px'));
  const [above, below] = [await getButton(page, 'Compact').boundingBox(), await getStatus(page).boundingBox()];
  assert.ok(below.y >= above.y + above.height, 'with little room, the status goes under the button');
});

test('the button says that a repair failed, and then that it worked', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { summary: null });
  await page.evaluate(() => app.session.compact().then(() => {}));
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'failed', /^Could not compact\. .*The summarizer is down/);
  await configureModel(page, { summary: 'They talked.' });
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'saved', /^S/);
});

test('the button claims no saving for a summary that is longer than what it replaced', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 6 });
  await configureModel(page, { summary: 'They talked at length. '.repeat(80) });
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'saved', 'Summarized, but saved no tokens.');
});

test('the button shows the cause of a failure with a custom label', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await page.evaluate(() => app.sessions.close());
  await getButton(page, 'Compact').click();
  await waitForStatus(page, 'failed', /^Could not compact\. \w/);
  await assertAccessible(page);
  await page.evaluate(() => void (app.button.labels = { failed: (error) => `Fehler: ${error.code}` }));
  assert.equal(await getStatus(page).textContent(), 'Fehler: closed');
});

test('a compaction of the previous session neither stops nor shows', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8 });
  await configureModel(page, { blockedPurpose: 'summary' });
  await getButton(page, 'Compact').click();
  await waitForModelCall(page);
  const summary = await page.evaluate(async () => {
    const previous = app.session;
    await app.start();
    app.release();
    await previous.compact();
    return previous.summary;
  });
  assert.equal(summary, 'They talked about the harbour.');
  assert.equal(await getStatus(page).textContent(), '');
  assert.equal(await getButton(page, 'Compact').isEnabled(), true);
});
