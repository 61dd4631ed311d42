/* global app, axe */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before } from 'node:test';
import axeCore from 'axe-core';
import { startBrowser } from '../support/browser.js';

const routes = {
  '/': `<!doctype html>
    <html lang="en">
    <title>Elements</title>
    <link rel="stylesheet" href="/page.css">
    <main>
      <h1>Chat</h1>
      <chatfold-meter></chatfold-meter>
      <chatfold-compact-button></chatfold-compact-button>
    </main>
    <script type="module" src="/page.js"></script>`,
  '/page.css': `
    html { font-family: system-ui, sans-serif; background: Canvas; }
    .themed { --chatfold-accent: rgb(1, 2, 3); }
    .themed ::part(button) { letter-spacing: 3px; }`,
  '/page.js': readFileSync(new URL('elements-page.js', import.meta.url), 'utf8'),
};

const headers = {
  'content-security-policy':
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; require-trusted-types-for 'script'",
};

/** Returns a function that opens the elements' page under a strict CSP. A violation or an error fails the test. */
export function useElementsPage() {
  let browser;
  before(async () => (browser = await startBrowser({ routes, headers })));
  after(() => browser.close());

  return async (t, { define = true } = {}) => {
    const page = await browser.newPage();
    t.after(async () => {
      const violations = await page.evaluate(() => app.violations);
      await page.close();
      assert.deepEqual([...violations, ...browser.errors.splice(0)], []);
    });
    if (define) await defineElements(page);
    return page;
  };
}

export const defineElements = (page) => page.evaluate(() => import('/dist/elements.js').then(() => {}));

export const start = (page, settings) => page.evaluate((settings) => app.start(settings), settings);

export const getStyle = (locator, property) =>
  locator.evaluate((element, property) => getComputedStyle(element)[property], property);

/** Runs axe in the light and the dark scheme. */
export async function assertAccessible(page) {
  await page.evaluate(axeCore.source);
  for (const scheme of ['dark', 'light']) {
    const found = await page.evaluate(async (scheme) => {
      document.documentElement.style.colorScheme = scheme;
      const { violations } = await axe.run({ preload: false, rules: { 'target-size': { enabled: true } } });
      return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    }, scheme);
    assert.deepEqual(found, [], `axe in the ${scheme} scheme: ${found.join('\n')}`);
  }
}
