// Times the built app on a chat of 20,000 messages, next to one of 50: node tests/browser/www/measure.js
// In milliseconds. `openCpu` is the main thread's own time, which other programs on the machine hardly change.
import { setTimeout as sleep } from 'node:timers/promises';
import { launchChromium } from '../../support/browser.js';
import {
  getButton,
  createExportFile,
  connectModel,
  waitUntilIdle,
  importChat,
  getMessage,
  openTab,
  sendMessage,
  serveApp,
} from './app.js';
import { startModelServer } from './model-server.js';

const reply =
  'A reply with **emphasis**, `code` and a list:\n\n- the first point, in a few words\n- and the second\n\n';
const createMessageText = (index) =>
  index % 2 ? reply.repeat(4) : `Question ${index === 10 ? 'zeppelin' : index}, in one line?`;
const getQuantile = (values, q) => Math.round(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * q)]);

async function* streamReply() {
  for (const word of reply.repeat(20).split(/(?<= )/)) yield await sleep(15, word);
}

/** The gaps between frames while scrolling by `pixels` a frame, as "median / 95th percentile". */
async function measureFrameIntervals(page, pixels) {
  const intervals = await page.getByRole('region', { name: 'Messages' }).evaluate(async (scroller, pixels) => {
    const times = [];
    while (times.length < 300) {
      times.push(await new Promise(requestAnimationFrame));
      if (pixels) scroller.scrollTop += pixels;
    }
    return times.slice(1).map((time, index) => time - times[index]);
  }, pixels);
  return `${getQuantile(intervals, 0.5)} / ${getQuantile(intervals, 0.95)}`;
}

async function measureChat(url, messageCount) {
  const { context, close } = await launchChromium({ persistent: true });
  const model = await startModelServer(null, [streamReply()]);
  context.setDefaultTimeout(300_000);
  await context.addInitScript(() => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector('article')?.checkVisibility({ visibilityProperty: true })) return;
      observer.disconnect();
      requestAnimationFrame(() => (window.shownAt = performance.now()));
    }).observe(document, { childList: true, subtree: true, attributes: true });
  });
  const page = await openTab(context, url);
  await importChat(
    page,
    createExportFile({ messages: Array.from({ length: messageCount }, (_, index) => createMessageText(index)) }),
  );
  await getButton(page, 'Compact').click();
  await page.locator('chatfold-compact-button[data-state=saved]').waitFor();
  await connectModel(page, model);

  const devtools = await context.newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const opens = [];
  const openCpus = [];
  while (opens.length < 5) {
    await page.reload();
    opens.push(await (await page.waitForFunction(() => window.shownAt)).jsonValue());
    const { metrics } = await devtools.send('Performance.getMetrics');
    openCpus.push(metrics.find(({ name }) => name === 'TaskDuration').value * 1000);
  }
  const scrollBack = await measureFrameIntervals(page, -40);

  await page.getByRole('searchbox').fill('zeppelin');
  const hit = page.getByRole('list', { name: 'Search results' }).getByRole('button').first();
  await hit.waitFor();
  const start = performance.now();
  await hit.click();
  await getMessage(page, 'zeppelin').and(page.locator('[aria-current=true]')).waitFor();
  const jump = Math.round(performance.now() - start);
  const scrollAfterJump = await measureFrameIntervals(page, 40);

  await sendMessage(page, 'Go on');
  await page.locator('[aria-busy=true] .markdown').waitFor();
  const streaming = await measureFrameIntervals(page, 0);
  await waitUntilIdle(page);
  await Promise.all([close(), model.close()]);
  const open = getQuantile(opens, 0.5);
  const openCpu = getQuantile(openCpus, 0.5);
  return { messages: messageCount, open, openCpu, scrollBack, jump, scrollAfterJump, streaming };
}

const server = await serveApp();
console.table([await measureChat(server.url, 50), await measureChat(server.url, 20_000)]);
await server.close();
