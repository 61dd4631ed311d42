import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { findChromium } from '../../scripts/lib/chromium.js';
import { startServer } from './server.js';

export { bundleScript, createHtmlPage, startHttpServer, startServer } from './server.js';

export const chromiumFlags = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
  // No test can reach another host, whatever a page asks for.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
];

const disabledFeatures = [
  // Each new window would load the address bar's popups, for a second of processor time.
  ...['WebUIOmniboxPopup', 'WebUIOmniboxAimPopup', 'WebUIOmniboxFullPopup', 'PreloadTopChromeWebUI', 'InitialWebUI'],
  // These would start a spare process for each profile, and build a new frame for each reload.
  ...['SpareRendererForSitePerProcess', 'RenderDocument'],
  // This switch overrides Playwright's own --disable-features, which lists these.
  ...[
    'AimEnabled',
    'AvoidCorsURLLoaderRestartOnRedirect',
    'AvoidUnnecessaryBeforeUnloadCheckSync',
    'DestroyProfileOnBrowserClose',
  ],
  ...['HttpsFirstBalancedModeAutoEnable', 'HttpsUpgrades', 'LensOverlay', 'MediaRouter', 'NetworkTimeServiceQuerying'],
  ...[
    'OptimizationHints',
    'PaintHolding',
    'PreconnectToSearch',
    'SuppressFullscreenFromUnfocusedView',
    'ThirdPartyStoragePartitioning',
  ],
];

/**
 * Starts headless Chromium and returns `{ context, close }`. IndexedDB is on disk only with `persistent`: true for a
 * temporary profile, or a directory that outlives the browser. Other options are those of a Playwright context.
 */
export async function launchChromium({ persistent = false, args = [], ...contextOptions } = {}) {
  const launchOptions = {
    executablePath: findChromium(),
    args: [...chromiumFlags, `--disable-features=${disabledFeatures}`, ...args],
  };
  if (!persistent) {
    const browser = await chromium.launch(launchOptions);
    return { context: await browser.newContext(contextOptions), close: () => browser.close() };
  }
  const profile = persistent === true ? mkdtempSync(join(tmpdir(), 'chatfold-profile-')) : persistent;
  const context = await chromium.launchPersistentContext(profile, { ...launchOptions, ...contextOptions });
  return {
    context,
    async close() {
      await context.close();
      if (persistent === true) rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/**
 * Starts a server and a browser. Takes the options of `startServer` and of `launchChromium`.
 * Pages from `newPage` are tabs of one profile, and `errors` collects their uncaught errors.
 */
export async function startBrowser({ routes, headers, directory, ...browserOptions } = {}) {
  const { context, close } = await launchChromium(browserOptions);
  const server = await startServer({ routes, headers, directory });
  const errors = [];
  context.setDefaultTimeout(60_000);
  context.on('weberror', (event) => errors.push(event.error()));
  return {
    url: server.url,
    context,
    errors,
    async newPage(path = '/') {
      const page = await context.newPage();
      await page.goto(server.url + path);
      return page;
    },
    close: () => Promise.all([close(), server.close()]),
  };
}
