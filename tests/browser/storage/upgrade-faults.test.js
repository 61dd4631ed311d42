// Interrupts an upgrade in ways that need a real browser: a killed process, or a full disk.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { readFixture } from '../../fixtures/files.js';
import { launchChromium } from '../../support/browser.js';
import { launchKillableBrowser } from './killable-browser.js';
import { callInPage, serveScript } from './setup.js';

const TEST_OPTIONS = { timeout: 180_000 };
const QUOTA_BYTES = 2_000_000;
const fixture = readFixture('format-1-branched');
const serveUpgradePage = () => serveScript(new URL('upgrade-page.js', import.meta.url));

test('killing the browser repeatedly during the upgrade loses nothing', TEST_OPTIONS, async (t) => {
  const [server, profile] = [await serveUpgradePage(), mkdtempSync(join(tmpdir(), 'chatfold-upgrade-'))];
  let browser = await launchKillableBrowser(profile, server.url);
  t.after(async () => {
    await Promise.all([browser.close(), server.close()]);
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  });
  await callInPage(browser.page, 'restoreFixture', fixture);

  // Each run allows one more write than the previous one, so the upgrade finishes even if it repeats writes.
  let killCount = 0;
  for (; ; killCount++) {
    const halted = new Promise((resolve) =>
      browser.page.on('console', (line) => line.text() === 'Halted' && resolve(true)),
    );
    if (
      !(await Promise.race([halted, callInPage(browser.page, 'upgradeUntilWrite', killCount + 1, killCount % 2 === 1)]))
    )
      break;
    await browser.kill();
    browser = await launchKillableBrowser(profile, server.url);
  }
  await callInPage(browser.page, 'assertFixtureIntact', fixture);
  assert.ok(killCount > 1, `The browser was killed ${killCount} times.`);
});

for (const [when, firstFailure] of Object.entries({ 'before the upgrade': null, 'half-way through the upgrade': 3 })) {
  test(`a disk that is full ${when} causes storage-full, and loses nothing`, TEST_OPTIONS, async (t) => {
    const [server, { context, close }] = [await serveUpgradePage(), await launchChromium({ persistent: true })];
    t.after(() => Promise.all([close(), server.close()]));
    const page = await context.newPage();
    const devTools = await context.newCDPSession(page);
    const setQuota = (quotaSize) => devTools.send('Storage.overrideQuotaForOrigin', { origin: server.url, quotaSize });
    await page.goto(server.url);
    await setQuota(QUOTA_BYTES);
    await callInPage(page, 'restoreFixture', fixture);
    if (firstFailure) assert.equal(await callInPage(page, 'abortUpgradeAtWrite', firstFailure), true);

    await callInPage(page, 'fillDisk');
    // The browser may compact its files at any time, which must not free any quota.
    await setQuota(1);
    assert.equal(await callInPage(page, 'tryOpenDatabase'), 'storage-full');
    await setQuota(100 * QUOTA_BYTES);
    await callInPage(page, 'assertFixtureIntact', fixture);
  });
}
