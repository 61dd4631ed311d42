import assert from 'node:assert/strict';
import { createReadStream, statSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import {
  getButton,
  changeSettings,
  connectModel,
  getDialog,
  getField,
  waitUntilIdle,
  getMessage,
  openPanel,
  openTab,
  sendMessage,
  serveApp,
  mockModelHub,
} from '../browser/www/app.js';
import { launchChromium } from '../support/browser.js';
import { ensureModel, startLlamaServer } from '../support/llama.js';

const timeout = 1_200_000;
const shortReplies = { 'Longest reply (tokens)': 24, 'Recent messages kept': 2, 'Summary (words)': 40 };
const topics = [
  'rivers',
  'bread',
  'trains',
  'bees',
  'clouds',
  'bridges',
  'tea',
  'owls',
  'maps',
  'snow',
  'salt',
  'kites',
];

async function openAppInNewProfile(t) {
  const [server, { context, close }] = await Promise.all([serveApp(), launchChromium({ persistent: true })]);
  t.after(() => Promise.all([close(), server.close()]));
  context.setDefaultTimeout(300_000);
  return { server, context, page: await openTab(context, server.url) };
}

/** Sends a message and waits for the model's whole reply. A failed turn fails the test. */
async function sendAndAwaitReply(page, text) {
  await sendMessage(page, text);
  await page.getByRole('article', { name: 'You' }).filter({ hasText: text }).waitFor();
  const newest = page.getByRole('article').last();
  const answered = newest.and(page.locator('.assistant[aria-busy=false]'));
  await answered.or(getButton(page, 'Retry')).first().waitFor();
  await waitUntilIdle(page);
  assert.deepEqual(await page.locator('.banner', { has: getButton(page, 'Retry') }).allInnerTexts(), []);
  assert.notEqual((await newest.locator('.message-body').innerText()).trim(), '');
}

/** The test model often cannot summarize, so a hard trim counts too. */
async function compactChat(t, page) {
  await getButton(page, 'Compact').click();
  const done = page.locator('chatfold-compact-button[data-state]:not([data-state=busy])');
  // A compaction is several long requests, which can exceed the default timeout on a busy machine.
  assert.match(await done.getAttribute('data-state', { timeout }), /^(saved|trimmed)$/);
  t.diagnostic(`Compact: ${await done.getByRole('status').innerText()}`);
}

/** Returns every message's text. The viewport is made tall enough to render all rows. */
async function readTranscript(page, count) {
  await page.setViewportSize({ width: 1280, height: 8000 });
  await page
    .locator('.message-body')
    .nth(count - 1)
    .waitFor();
  return page.locator('.message-body').allInnerTexts();
}

test(
  'with llama-server, the app chats past the warning, compacts, and keeps every message after a reload',
  { timeout },
  async (t) => {
    const llama = await startLlamaServer({ model: 'SmolLM2-135M-Instruct', contextWindow: 2048 });
    t.after(llama.stop);
    const { page } = await openAppInNewProfile(t);
    await connectModel(page, { baseUrl: llama.baseUrl, contextWindow: 2048 });
    await changeSettings(page, shortReplies);

    const warning = page.locator('chatfold-meter:is([data-pressure=warning], [data-pressure=critical])');
    const sent = [];
    while (!(await warning.count())) {
      const topic = topics[sent.length];
      assert.ok(topic, 'the meter never reached the warning level');
      sent.push(
        `${`I have been reading about ${topic} all week, and I would like to know more. `.repeat(8)}Tell me a fact.`,
      );
      await sendAndAwaitReply(page, sent.at(-1));
    }
    await getButton(page, 'Fold now').waitFor();
    t.diagnostic(`The warning came after ${sent.length} turns.`);
    const before = await readTranscript(page, sent.length * 2);

    await compactChat(t, page);
    await warning.waitFor({ state: 'detached' });
    await page.reload();
    assert.deepEqual(await readTranscript(page, sent.length * 2), before);
    assert.deepEqual(
      before.filter((_, index) => index % 2 === 0),
      sent,
    );
    assert.ok((await page.locator('.message[data-folded]').count()) >= sent.length * 2 - 2);
    await sendAndAwaitReply(page, 'Thank you.');
  },
);

test(
  'one click downloads the in-browser model, which then chats and compacts with the network off',
  { timeout },
  async (t) => {
    const path = await ensureModel();
    const { server, context, page } = await openAppInNewProfile(t);
    const hub = await mockModelHub(t, context, (response) =>
      createReadStream(path).pipe(response.writeHead(200, { 'content-length': statSync(path).size })),
    );

    // A person takes longer to click than the service worker takes to start, so the download passes through it.
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    await page.getByRole('button', { name: 'Download the model' }).click();
    await page.getByRole('progressbar').waitFor();
    await getButton(page, 'Qwen3.5 0.8B').waitFor();
    await changeSettings(page, shortReplies);
    await sendAndAwaitReply(page, 'Name a colour.');

    await Promise.all([server.close(), hub.close(), context.setOffline(true)]);
    await page.reload();
    await sendAndAwaitReply(page, 'Name an animal.');
    await compactChat(t, page);
    await page.locator('.message[data-folded]').first().waitFor();
    await sendAndAwaitReply(page, 'Name a fruit.');
  },
);

test(
  'a GGUF file from disk survives a reload and can be stopped, and a corrupt one is rejected',
  { timeout },
  async (t) => {
    const { context, page } = await openAppInNewProfile(t);
    // wllama takes half of the cores, and its threads are workers that the page's policy must allow.
    await context.addInitScript(() => Object.defineProperty(navigator, 'hardwareConcurrency', { value: 4 }));
    const panel = await openPanel(page, 'Model');
    const buffer = Buffer.from('GGUF'.padEnd(4096, 'x'));
    await getField(panel, 'Choose a file').setInputFiles({
      name: 'damaged.gguf',
      mimeType: 'application/octet-stream',
      buffer,
    });
    await panel.getByText('The model could not be loaded.').waitFor();

    await getField(panel, 'Choose a file').setInputFiles(await ensureModel());
    await getDialog(page, 'Model').waitFor({ state: 'detached' });
    await openPanel(page, 'Model');
    await getField(panel, 'Choose a file').setInputFiles({
      name: basename(await ensureModel()),
      mimeType: 'text/plain',
      buffer,
    });
    await panel.getByText('The model could not be loaded.').waitFor();
    await page.reload();

    await sendMessage(page, 'Write a very long story about a lighthouse.');
    await page.locator('[aria-busy=true] .markdown').waitFor();
    await getButton(page, 'Stop').click();
    await getMessage(page, 'Stopped').waitFor();
    await changeSettings(page, shortReplies);
    await sendAndAwaitReply(page, 'Name a colour.');
  },
);
