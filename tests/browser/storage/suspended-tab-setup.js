// Tabs that can be frozen, cached and paused. Playwright keeps each tab focused and turns the back/forward cache off.
import assert from 'node:assert/strict';
import { after, afterEach, before } from 'node:test';
import puppeteer from 'puppeteer-core';
import { findChromium } from '../../../scripts/lib/chromium.js';
import { chromiumFlags } from '../../support/browser.js';
import { callInPage, serveScript } from './setup.js';

export const TEST_OPTIONS = { timeout: 120_000 };

/** Starts a browser for the file's tests, and returns a function that opens a tab in it. */
export function setUpTabs() {
  let server, browser;
  const [pages, errors] = [[], []];
  before(async () => {
    server = await serveScript(new URL('tab-page.js', import.meta.url));
    browser = await puppeteer.launch({
      executablePath: findChromium(),
      args: [...chromiumFlags, '--no-sandbox'],
      timeout: 120_000,
    });
  });
  afterEach(async () => {
    await Promise.all(pages.splice(0).map((page) => page.close()));
    assert.deepEqual(errors.splice(0), []);
  });
  after(() => Promise.all([browser?.close(), server?.close()]));

  return async (t, options) => {
    const page = await browser.newPage();
    pages.push(page);
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(server.url);
    await callInPage(page, 'openTab', { name: t.fullName, hasLocks: true, ...options });
    return page;
  };
}

// Each function below suspends a tab, and returns a function that resumes it.

export async function freezeTab(page) {
  const devtools = await page.createCDPSession();
  await devtools.send('Runtime.enable');
  await devtools.send('Runtime.addBinding', { name: 'reportFrozen' });
  await page.evaluate(() => document.addEventListener('freeze', () => globalThis.reportFrozen(''), { once: true }));
  // The browser responds to the command before the page has received the event.
  const frozen = new Promise((resolve) => devtools.once('Runtime.bindingCalled', resolve));
  await devtools.send('Page.setWebLifecycleState', { state: 'frozen' });
  await frozen;
  return () => devtools.send('Page.setWebLifecycleState', { state: 'active' });
}

export async function navigateAway(page) {
  await page.goto(`${page.url()}?other`);
  return async () => {
    await page.goBack();
    assert.ok(await page.evaluate(() => 'tab' in globalThis), 'The page came from the back/forward cache');
  };
}

/** Unlike the other two, this dispatches no event in the page. */
export async function pauseInDebugger(page) {
  const devtools = await page.createCDPSession();
  await devtools.send('Debugger.enable');
  const paused = new Promise((resolve) => devtools.once('Debugger.paused', resolve));
  await devtools.send('Runtime.evaluate', { expression: 'setTimeout(() => { debugger; })' });
  await paused;
  return () => devtools.send('Debugger.resume');
}
