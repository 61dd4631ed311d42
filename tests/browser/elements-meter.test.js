/* global app */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertAccessible, defineElements, start, getStyle, useElementsPage } from './elements-setup.js';

const openPage = useElementsPage();
const getPart = (page, name) => page.locator(`chatfold-meter [part~="${name}"]`);
const reportUsage = (page, tokens) => page.evaluate((tokens) => app.report(tokens), tokens);

async function openBreakdown(page) {
  await getPart(page, 'base').click();
  await getPart(page, 'row').first().waitFor();
}

test('with no session the meter is disabled and claims no value', async (t) => {
  const page = await openPage(t);
  assert.equal(await getPart(page, 'button').isDisabled(), true);
  assert.equal(await page.getByRole('meter').count(), 0);
  await assertAccessible(page);
  await assert.rejects(
    page.evaluate(() => void (app.meter.session = Promise.resolve())),
    /must be a session or null, got/,
  );
});

test('the meter marks an estimate, then shows and announces each reported level', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 1, contextWindow: 1000, compaction: { autoCompactThreshold: null } });
  assert.match(await getPart(page, 'value').textContent(), /^≈\d+%$/);
  assert.equal(await page.locator('chatfold-meter[data-estimate]').count(), 1);

  const meter = page.getByRole('meter', { name: 'Context used' });
  const levels = [
    [420, 'normal', ''],
    [750, 'warning', 'Getting full'],
    [900, 'critical', 'Almost full'],
  ];
  for (const [tokens, pressure, level] of levels) {
    await reportUsage(page, tokens);
    await page
      .locator(`[data-pressure=${pressure}]`)
      .getByText(`${tokens / 10}%`, { exact: true })
      .waitFor();
    assert.equal(await meter.getAttribute('aria-valuenow'), String(tokens / 10));
    assert.equal(await meter.getAttribute('aria-valuetext'), `${tokens} of 1,000 tokens${level && `, ${level}`}`);
    const announced = await page.locator('chatfold-meter [role=status]').textContent();
    assert.equal(announced, level && `Context used: ${level}`);
    await assertAccessible(page);
  }
  assert.equal(await page.locator('chatfold-meter[data-estimate]').count(), 0);
});

test('past the window the percentage keeps growing and the bar stays full', async (t) => {
  const page = await openPage(t);
  await start(page, { contextWindow: 1000, compaction: { autoCompactThreshold: null } });
  await reportUsage(page, 1200);
  await page.getByText('120%').waitFor();
  assert.equal(await page.getByRole('meter').getAttribute('aria-valuenow'), '100');
});

test('with an unknown window the meter gives a count and no bar, until one is set', async (t) => {
  const page = await openPage(t);
  await start(page, { contextWindow: null });
  await reportUsage(page, 1250);
  await getPart(page, 'value').getByText('1,250 tokens').waitFor();
  assert.equal(await page.getByRole('meter').count(), 0);
  await openBreakdown(page);
  assert.equal(await getPart(page, 'note').textContent(), 'The model’s limit is not known.');
  await assertAccessible(page);
  await page.evaluate(() => app.session.updateSettings({ contextWindow: 5000 }));
  await page.getByText('25%').waitFor();
});

test('the breakdown opens by keyboard, matches the preview, stays current and closes on Escape', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 8, system: 'Be brief.' });
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.getByRole('button', { expanded: true }).waitFor();
  await getPart(page, 'messages').waitFor();
  assert.deepEqual(await page.getByRole('term').allTextContents(), ['Instructions', 'Messages']);

  const { tokens } = await page.evaluate(() => app.session.compact().then(() => app.session.preview()));
  const figures = [tokens.system, tokens.summary, tokens.messages].map((count) => count.toLocaleString('en'));
  await getPart(page, 'summary').waitFor();
  assert.deepEqual(await page.getByRole('definition').allTextContents(), figures);
  await assertAccessible(page);

  await page.keyboard.press('Escape');
  assert.equal(await getPart(page, 'panel').isVisible(), false);
  assert.equal(await page.getByRole('button', { expanded: false }).and(page.locator(':focus')).count(), 1);
});

test('the breakdown says when it cannot be read, and closes when the session is unset', async (t) => {
  const page = await openPage(t);
  await start(page);
  await page.evaluate(() => app.sessions.close());
  await getPart(page, 'base').click();
  await page.getByText(/^Could not load the breakdown\. \w/).waitFor();
  await page.evaluate(() => (app.meter.session = null));
  assert.equal(await getPart(page, 'panel').isVisible(), false);
});

test('the breakdown stays on a small screen and off the meter, from any corner', async (t) => {
  const page = await openPage(t);
  await page.setViewportSize({ width: 280, height: 480 });
  await start(page, { turns: 1 });
  for (const inset of ['0 auto auto 0', 'auto 0 0 auto']) {
    await page.evaluate((inset) => void Object.assign(app.meter.style, { position: 'fixed', inset }), inset);
    await openBreakdown(page);
    const [panel, meter] = [await getPart(page, 'panel').boundingBox(), await getPart(page, 'base').boundingBox()];
    assert.ok(panel.x >= 0 && panel.y >= 0 && panel.x + panel.width <= 280 && panel.y + panel.height <= 480);
    assert.ok(panel.y >= meter.y + meter.height || panel.y + panel.height <= meter.y);
    await page.keyboard.press('Escape');
  }
});

test('properties that were set before the elements were defined take effect', async (t) => {
  const page = await openPage(t, { define: false });
  await start(page, { contextWindow: 1000 });
  await page.evaluate(() => void Object.assign(app.button, { labels: { compact: 'Fold' }, disabled: true }));
  await defineElements(page);
  await reportUsage(page, 300);
  await page.getByText('30%').waitFor();
  assert.equal(await page.getByRole('button', { name: 'Fold' }).isDisabled(), true);
  await page.evaluate(() => (app.button.disabled = false));
  assert.equal(await page.getByRole('button', { name: 'Fold' }).isDisabled(), false);
});

test('the meter unsubscribes when it is removed, and updates when it is reattached', async (t) => {
  const page = await openPage(t);
  await start(page, { contextWindow: 1000 });
  await reportUsage(page, 200);
  await page.getByText('20%').waitFor();
  await page.evaluate(() => app.meter.remove());
  await reportUsage(page, 300);
  assert.equal(await page.evaluate(() => app.meter.shadowRoot.querySelector('[part=value]').textContent), '20%');
  await page.evaluate(() => app.button.before(app.meter));
  assert.equal(await getPart(page, 'value').textContent(), '30%');
});

test('labels come from the app as text, with numbers in the language of the page', async (t) => {
  const page = await openPage(t);
  await start(page);
  await reportUsage(page, 1200);
  await page.evaluate(() => {
    document.documentElement.lang = 'de';
    app.meter.labels = { name: '<b>Kontext</b>', messages: undefined, tokensOf: (used, max) => `${used} von ${max}` };
  });
  await openBreakdown(page);
  assert.equal(await getPart(page, 'total').textContent(), '1.200 von 4.000');
  assert.equal(await getPart(page, 'heading').first().textContent(), '<b>Kontext</b>');
  assert.deepEqual(await page.getByRole('term').allTextContents(), ['Instructions', 'Messages']);

  await page.evaluate(() => {
    document.documentElement.lang = 'en_US';
    app.meter.labels = null;
  });
  assert.match(await getPart(page, 'total').textContent(), /^1\D?200 of 4\D?000 tokens$/);
});

test('the styles follow the page, its properties and parts, and the preferences of the user', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 4 });
  const fill = getPart(page, 'fill');
  assert.notEqual(await getStyle(fill, 'transitionDuration'), '0s');
  await page.emulateMedia({ reducedMotion: 'reduce' });
  assert.equal(await getStyle(fill, 'transitionDuration'), '0s');

  const light = await getStyle(fill, 'backgroundColor');
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.equal(await getStyle(fill, 'backgroundColor'), light, 'a light-only page stays light');
  await page.evaluate(() => (document.documentElement.style.colorScheme = 'light dark'));
  assert.notEqual(await getStyle(fill, 'backgroundColor'), light);

  await page.evaluate(() => (document.body.className = 'themed'));
  assert.equal(await getStyle(fill, 'backgroundColor'), 'rgb(1, 2, 3)');
  assert.equal(await getStyle(getPart(page, 'button'), 'letterSpacing'), '3px');

  await page.emulateMedia({ forcedColors: 'active' });
  assert.equal(await getStyle(getPart(page, 'track'), 'borderTopWidth'), '1px');
  assert.notEqual(await getStyle(fill, 'backgroundColor'), await getStyle(page.locator('html'), 'backgroundColor'));
});

test('the bar has a mark where the session compacts by itself, and none where it never does', async (t) => {
  const page = await openPage(t);
  await start(page, { turns: 1, contextWindow: 8192 });
  const compactAt = await page.evaluate(() => app.session.context.compactAt);
  const [track, mark] = [await getPart(page, 'track').boundingBox(), await getPart(page, 'mark').boundingBox()];
  assert.ok(Math.abs(mark.x + mark.width / 2 - track.x - (track.width * compactAt) / 8192) < 1);
  await openBreakdown(page);
  assert.match(
    await getPart(page, 'note').textContent(),
    new RegExp(`from about ${compactAt.toLocaleString('en')} tokens`),
  );

  await page.evaluate(() => app.session.updateSettings({ compaction: { autoCompactThreshold: null } }));
  await getPart(page, 'mark').waitFor({ state: 'hidden' });
});

test('without a session the meter shows `context`, and a session takes precedence', async (t) => {
  const page = await openPage(t, { define: false });
  const context = {
    currentTokens: 800,
    maxTokens: 1000,
    percentUsed: 0.8,
    pressure: 'warning',
    isEstimate: false,
    compactAt: 950,
  };
  const setContext = (value) => page.evaluate((value) => void (app.meter.context = value), value);
  const readPercent = () => page.getByRole('meter').getAttribute('aria-valuenow');
  await setContext(context);
  await defineElements(page);
  assert.equal(await readPercent(), '80');
  await page.getByRole('button', { name: '80% Getting full' }).click();
  await setContext({ ...context, currentTokens: 850, percentUsed: 0.85 });
  assert.equal(await page.locator('[part=total]').textContent(), '850 of 1,000 tokens');
  assert.equal(await page.locator('[part=breakdown]').isVisible(), false);
  await assertAccessible(page);

  await start(page);
  assert.equal(await readPercent(), '0');
  await page.evaluate(() => void (app.meter.session = null));
  assert.equal(await readPercent(), '85');
  await assert.rejects(setContext(0.8), /context must be a ContextSnapshot/);
  await setContext(null);
  assert.deepEqual([await page.getByRole('meter').count(), await page.locator('[part=panel]').isVisible()], [0, false]);
});
