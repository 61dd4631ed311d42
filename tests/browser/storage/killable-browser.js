import { launchChromium } from '../../support/browser.js';

/** Launches Chromium on the persistent `profile`, with a page at `url`. */
export async function launchKillableBrowser(profile, url) {
  const { context, close } = await launchChromium({ persistent: profile });
  const devTools = await context.browser().newBrowserCDPSession();
  const { processInfo } = await devTools.send('SystemInfo.getProcessInfo');
  const [page] = context.pages();
  await page.goto(url);
  async function kill() {
    const closed = context.waitForEvent('close');
    // The browser leads a process group that includes its storage service and its renderers.
    process.kill(-processInfo.find(({ type }) => type === 'browser').id, 'SIGKILL');
    await closed;
  }
  return { page, kill, close };
}
