import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { bundleScript, startHttpServer } from '../../support/server.js';
import { setUpAppTests } from './app.js';

const openApp = setUpAppTests();

/** The composer creates few kinds of part, so this renders `MessageParts` directly, under the app's security policy. */
const harness = `
  import { createElement, StrictMode } from 'react';
  import { createRoot } from 'react-dom/client';
  import { MessageParts } from './www/src/chat/MessageParts.tsx';

  const root = createRoot(document.body.appendChild(Object.assign(document.createElement('div'), { id: 'parts' })));
  window.show = (parts) =>
    root.render(createElement(StrictMode, null, createElement(MessageParts, { message: { role: 'assistant', parts } })));
`;

async function openHarness(t) {
  const page = await openApp(t);
  await page.evaluate(`(() => { ${await bundleScript({ source: harness, loader: { '.css': 'empty' } })} })()`);
  return { page, shown: page.locator('#parts') };
}

test('a Blob is an image or a download, whose URL is revoked on unmount', async (t) => {
  const { page, shown } = await openHarness(t);
  await page.evaluate(async () => {
    const png = await (await fetch('icon-192.png')).arrayBuffer();
    window.show([
      { type: 'file', mediaType: 'image/png', blob: new Blob([png], { type: 'text/html' }), name: 'icon.png' },
      {
        type: 'file',
        mediaType: 'image/svg+xml',
        blob: new Blob(['<svg/>'], { type: 'image/svg+xml' }),
        name: 'a.svg',
      },
    ]);
  });
  const [image, link] = [shown.getByRole('img', { name: 'icon.png' }), shown.getByRole('link', { name: 'a.svg' })];
  assert.equal(await image.evaluate((element) => element.decode().then(() => element.naturalWidth)), 192);

  const [download] = await Promise.all([page.waitForEvent('download'), link.dispatchEvent('click')]);
  assert.deepEqual([download.suggestedFilename(), await readFile(await download.path(), 'utf8')], ['a.svg', '<svg/>']);

  const urls = [await image.getAttribute('src'), await link.getAttribute('href')];
  const fetchContentType = (url) =>
    fetch(url).then(
      ({ headers }) => headers.get('content-type'),
      () => 'revoked',
    );
  const getContentTypes = () => Promise.all(urls.map((url) => page.evaluate(fetchContentType, url)));
  assert.deepEqual(await getContentTypes(), ['image/png', 'application/octet-stream']);
  await page.evaluate(() => window.show([]));
  await image.waitFor({ state: 'detached' });
  assert.deepEqual(await getContentTypes(), ['revoked', 'revoked']);
});

test('sources and data stay text, and only a web address is a link', async (t) => {
  const externalServer = await startHttpServer((request, response) => response.end());
  t.after(externalServer.close);
  const { page, shown } = await openHarness(t);
  const html = `<img src="${externalServer.url}/image">`;
  await page.evaluate(
    (parts) => window.show(parts),
    [
      { type: 'source', url: `${externalServer.url}/page`, title: html },
      { type: 'source', url: 'javascript:window.ran=true', title: 'Script' },
      { type: 'data', name: 'card', data: html },
      { type: 'data', name: 'ai-sdk:part', data: {} },
    ],
  );
  await shown.getByText('Source: Script').waitFor();
  await shown.getByText('Data: card').waitFor();
  assert.equal(await shown.getByText('Data:').count(), 1);
  const links = await shown.locator('a').evaluateAll((all) => all.map(({ href, textContent }) => [href, textContent]));
  assert.deepEqual(links, [[`${externalServer.url}/page`, html]]);
  assert.equal(await shown.locator('img').count(), 0);
});

test('an image that cannot be decoded is a download, and a malformed question leaves no empty label', async (t) => {
  const { page, shown } = await openHarness(t);
  await page.evaluate(() =>
    window.show([
      { type: 'file', mediaType: 'image/heic', blob: new Blob(['no pixels']), name: 'photo.heic' },
      { type: 'toolCall', id: 'call', name: 'ask_user', input: { question: 'Which?' } },
    ]),
  );
  await shown.getByRole('link', { name: 'photo.heic' }).waitFor();
  assert.match(await shown.innerText(), /^\s*photo\.heic\s+Tried to ask a question$/);
});
