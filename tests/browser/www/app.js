import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, before } from 'node:test';
import { preview } from 'vite';
import { fromRoot } from '../../../scripts/lib/project.js';
import { launchChromium, startHttpServer } from '../../support/browser.js';

const timeoutMs = 60_000;

/** Serves the built app as `npm start` does. */
export async function serveApp() {
  const server = await preview({
    configFile: fromRoot('www/vite.config.ts'),
    logLevel: 'silent',
    preview: { host: '127.0.0.1', port: 0 },
  });
  return { url: server.resolvedUrls.local[0], close: () => server.close() };
}

/**
 * Opens a separate window. A background tab gets one frame per second, and Playwright waits for two frames before each
 * click.
 */
async function openWindow(context) {
  const [first] = context.pages();
  if (!first) return context.newPage();
  const [page] = await Promise.all([
    context.waitForEvent('page'),
    first.evaluate(() => open('about:blank', '', 'popup,noopener')),
  ]);
  return page;
}

export async function openTab(context, url) {
  const page = await openWindow(context);
  await page.goto(url);
  await getComposer(page).waitFor();
  return page;
}

/**
 * Starts one server and browser for the test file. The returned function opens the app in a new context, and fails the
 * test on an uncaught error.
 */
export function setUpAppTests() {
  let server, chromium;
  before(async () => ([server, chromium] = await Promise.all([serveApp(), launchChromium()])));
  after(() => Promise.all([chromium.close(), server.close()]));

  return async (t, { url = server.url, ...options } = {}) => {
    const context = await chromium.context.browser().newContext({ serviceWorkers: 'block', ...options });
    const errors = [];
    context.setDefaultTimeout(timeoutMs);
    context.on('weberror', (event) => errors.push(event.error()));
    t.after(async () => {
      await context.close();
      assert.deepEqual(errors, []);
    });
    return openTab(context, url);
  };
}

/** Redirects the default model's download to a loopback server, as the real hub redirects to its CDN. */
export async function mockModelHub(t, context, sendFile) {
  const cors = { 'access-control-allow-origin': '*' };
  const hub = await startHttpServer((request, response) => {
    response.setHeaders(new Headers(cors));
    // wllama also requests the file's checksum, and tolerates a 404.
    return request.url.includes('/resolve/') ? sendFile(response) : response.writeHead(404).end();
  });
  t.after(hub.close);
  await context.route('https://huggingface.co/**', (route, request) =>
    route.fulfill({ status: 302, headers: { location: hub.url + new URL(request.url()).pathname, ...cors } }),
  );
  return hub;
}

export const getButton = (scope, name) => scope.getByRole('button', { name, exact: true });
export const getField = (scope, label) => scope.getByLabel(label, { exact: true });
export const getDialog = (page, name) => page.getByRole('dialog', { name, exact: true });
export const getComposer = (page) => page.getByRole('textbox', { name: 'Message', exact: true });
/** A case-sensitive text filter. Playwright ignores a string's case, so "One" would also match "None is lost". */
export const hasExactCaseText = (text) => ({ hasText: new RegExp(text.replace(/[^\w\s]/g, '\\$&')) });
export const getMessage = (page, text) => page.getByRole('article').filter(hasExactCaseText(text));
export const getSummary = (page) => page.getByRole('article', { name: 'Summary' });
export const getHeading = (page, name) => page.getByRole('heading', { level: 1, name, exact: true });
export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
export const waitUntilIdle = (page) => page.locator('.composer [role=status]:empty').waitFor({ state: 'attached' });

/** Waits until the element is in the viewport. Rows are virtualized, so it is located again on each attempt. */
export async function waitUntilInView(locator) {
  const isInView = (element) =>
    new Promise((resolve) => new IntersectionObserver(([entry]) => resolve(entry.isIntersecting)).observe(element));
  const deadline = Date.now() + timeoutMs;
  while (!(await locator.evaluate(isInView))) assert.ok(Date.now() < deadline, `${locator} stays out of view`);
}

export async function openPanel(page, name) {
  await page.locator('main').waitFor();
  if (!(await page.getByRole('navigation').isVisible())) await getButton(page, 'Chats').click();
  await getButton(page.getByRole('navigation'), name).click();
  return getDialog(page, name);
}

/** The form checks a saved server automatically, and then has no Connect button. */
async function checkServer(panel) {
  await panel.getByText('Asking the server').waitFor({ state: 'detached' });
  if (await getButton(panel, 'Connect').isVisible()) await getButton(panel, 'Connect').click();
}

export async function connectModel(page, { baseUrl, contextWindow = 8192, apiKey = '', rememberKey = false }) {
  const panel = await openPanel(page, 'Model');
  await panel.getByRole('radio', { name: 'OpenAI API' }).check();
  await getField(panel, 'Server address').fill(baseUrl);
  await getField(panel, 'API key').fill(apiKey);
  await panel.getByLabel('Remember the key').setChecked(rememberKey);
  await checkServer(panel);
  await getField(panel, 'Context window (tokens)').fill(`${contextWindow}`);
  await getButton(panel, 'Use this model').click();
  await panel.waitFor({ state: 'detached' });
}

export async function changeSettings(page, values) {
  const panel = await openPanel(page, 'Settings');
  for (const [label, value] of Object.entries(values)) await getField(panel, label).fill(`${value}`);
  await getButton(panel, 'Save').click();
  await panel.waitFor({ state: 'detached' });
}

export async function sendMessage(page, text) {
  await getComposer(page).fill(text);
  await getComposer(page).press('Enter');
}

export async function openSample(page) {
  await getButton(page, 'Open the sample chat').click();
  await page.getByText('This chat is getting long.').waitFor();
}

/** Returns an export file with one chat. Each message is a string or its parts, and the roles alternate. */
export function createExportFile({ id = 'imported', title = 'Imported', messages, notes = [] }) {
  const lines = [
    { type: 'chatfold', version: 1 },
    { type: 'session', id, title },
    ...messages.map((content, index) => ({
      type: 'message',
      parent: index === 0 ? null : index - 1,
      id: `m${index}`,
      role: index % 2 === 0 ? 'user' : 'assistant',
      parts: typeof content === 'string' ? [{ type: 'text', text: content }] : content,
      createdAt: Date.UTC(2026, 0, 1) + index * 1000,
    })),
    { type: 'sessionEnd' },
    ...notes.map((note) => ({ type: 'note', ...note })),
    { type: 'end' },
  ];
  const buffer = Buffer.from(lines.map((line) => JSON.stringify(line)).join('\n'));
  return { name: 'chat.jsonl', mimeType: 'application/jsonl', buffer };
}

export async function importChat(page, file) {
  const panel = await openPanel(page, 'Import and export');
  await getField(panel, 'Choose files').setInputFiles(file);
  await getButton(panel, 'Open').click();
  await page.getByRole('article').first().waitFor();
}

export async function exportMarkdown(page) {
  const panel = await openPanel(page, 'Import and export');
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    getButton(panel, 'This chat as Markdown').click(),
  ]);
  return { name: download.suggestedFilename(), markdown: await readFile(await download.path(), 'utf8') };
}
