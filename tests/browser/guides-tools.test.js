import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { openAi } from '../node/adapters/streams.js';
import { eventStream } from '../node/adapters/support.js';
import { startBrowser } from '../support/browser.js';
import { readGuideCodeBlocks } from '../support/guides.js';
import { createAppRoutes, MOUNT_REACT_CODE } from './guides-setup.js';

/** Responds with the tool calls that the last message lists as JSON, or else echoes that message. */
async function handleChatCompletions(request, response) {
  const { role, content } = (await json(request)).messages.at(-1);
  if (role === 'user' && typeof content === 'string' && content.startsWith('[[')) {
    const calls = JSON.parse(content).map(([name, input], index) =>
      openAi.call(index, `call_${index}`, name, JSON.stringify(input)),
    );
    return eventStream(openAi.stream(...calls, openAi.delta({}, 'tool_calls')))(response);
  }
  eventStream(
    openAi.textReply(`Got ${typeof content === 'string' ? content : content.map(({ type }) => type).join(' and ')}`),
  )(response);
}

async function startExampleApp(t, code, routes) {
  const browser = await startBrowser({
    routes: {
      ...(await createAppRoutes(code, MOUNT_REACT_CODE)),
      '/api/v1/chat/completions': handleChatCompletions,
      ...routes,
    },
  });
  t.after(() => browser.close());
  return browser;
}

async function submitText(page, label, text) {
  await page.getByLabel(label).fill(typeof text === 'string' ? text : JSON.stringify(text));
  await page.getByLabel(label).press('Enter');
}

const getButton = (page, name) => page.getByRole('button', { name, exact: true });

test("the agents guide's calls stay pending across a reload, show in a second tab, and run once", async (t) => {
  const posted = [];
  async function handleShopRequest(request, response) {
    posted.push([request.url, await json(request)]);
    response.end('"done"');
  }
  const browser = await startExampleApp(t, readGuideCodeBlocks('agents', 'tsx')[0], {
    '/api/order': handleShopRequest,
    '/api/refund': handleShopRequest,
  });
  const [page, second] = [await browser.newPage(), await browser.newPage()];

  await submitText(page, 'Message', [
    ['get_order', { id: 'a' }],
    ['refund', { id: 'a', euros: 30 }],
    ['ask_address', {}],
  ]);
  await getButton(second, 'Approve').waitFor();
  await page.reload();
  await getButton(page, 'Approve').click();
  await getButton(second, 'Approve').waitFor({ state: 'detached' });
  await submitText(second, 'Address', 'Elm Street');
  await page.getByText(/^Got /).waitFor();

  await submitText(page, 'Message', [['refund', { id: 'b', euros: 50 }]]);
  await getButton(page, 'Deny').click();
  await page.getByText(/^Got Error.*Not this one/).waitFor();
  await submitText(page, 'Message', [['refund', { id: 'c', euros: 5 }]]);
  await page.getByRole('listitem').nth(5).getByText('Got done').waitFor();
  assert.deepEqual(posted, [
    ['/api/order', { id: 'a' }],
    ['/api/refund', { id: 'a', euros: 30 }],
    ['/api/refund', { id: 'c', euros: 5 }],
  ]);
  assert.deepEqual(browser.errors, []);
});

test("the assistant-ui guide's app keeps threads, an approval and an attachment across a reload", async (t) => {
  const browser = await startExampleApp(t, readGuideCodeBlocks('assistant-ui', 'tsx')[1]);
  const page = await browser.newPage();
  const rows = page.getByRole('article');
  const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';

  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), getButton(page, 'Attach').click()]);
  await chooser.setFiles({ name: 'dot.png', mimeType: 'image/png', buffer: Buffer.from(png, 'base64') });
  await page.getByText('dot.png').waitFor();
  await submitText(page, 'Message', 'Look');
  await getButton(page, 'Got image_url and text').waitFor();

  await getButton(page, 'New chat').click();
  await rows.first().waitFor({ state: 'detached' });
  await submitText(page, 'Message', [['set_title', { title: 'Renamed' }]]);
  await getButton(page, 'Approve').waitFor();
  await page.reload();
  await getButton(page, 'Approve').click();
  await rows.getByText('Got Renamed').waitFor();
  assert.equal(await page.title(), 'Renamed');

  await getButton(page, 'Edit').click();
  await submitText(page, 'New text', 'Hello');
  await getButton(page, 'Got Hello').waitFor();
  await getButton(page, 'Got image_url and text').click();
  assert.equal(await rows.locator('img').getAttribute('src'), `data:image/png;base64,${png}`);
  await getButton(page, 'Delete').last().click();
  await rows.getByText('Got Hello').waitFor();
  assert.deepEqual(
    [await rows.count(), await getButton(page, 'Delete').count(), await page.getByRole('alert').textContent()],
    [2, 1, ''],
  );
  assert.deepEqual(browser.errors, []);
});
