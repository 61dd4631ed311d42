import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startHttpServer } from '../../support/server.js';
import {
  setUpAppTests,
  getButton,
  connectModel,
  getField,
  waitUntilIdle,
  getMessage,
  openPanel,
  sendMessage,
  mockModelHub,
} from './app.js';
import { corsHeaders, startModelServer } from './model-server.js';

const openApp = setUpAppTests();

test('a download shows its progress, and a rejected, interrupted or cancelled one leaves no file', async (t) => {
  const page = await openApp(t);
  let respond = (response) => response.writeHead(503).end();
  await mockModelHub(t, page.context(), (response) => respond(response));
  const download = getButton(page, 'Download the model (533 MB)');
  await download.click();
  await page.getByText('The download from huggingface.co failed: HTTP 503').waitFor();

  let sending;
  respond = (response) => {
    sending = response.writeHead(200, { 'content-length': 532_517_120 });
    response.write(Buffer.alloc(100_000));
  };
  async function startDownload() {
    await download.click();
    await page.getByText(/^[1-9]\d* kB of 533 MB$/).waitFor();
  }
  await startDownload();
  sending.destroy();
  await page.getByText('The download from huggingface.co failed. Check the network').waitFor();

  await startDownload();
  await getButton(page, 'Cancel').click();
  await download.waitFor();
  assert.equal(await page.getByRole('alert').count(), 0);
  const storedFiles = await page.evaluate(async () => {
    const cache = await (await navigator.storage.getDirectory()).getDirectoryHandle('cache');
    return Array.fromAsync(cache.keys());
  });
  assert.deepEqual(storedFiles, []);
});

test('a file that is not a model is reported by name', async (t) => {
  const panel = await openPanel(await openApp(t), 'Model');
  const file = { name: 'a.gguf', mimeType: 'text/plain', buffer: Buffer.from('text') };
  await getField(panel, 'Choose a file').setInputFiles(file);
  await panel.getByText('a.gguf is not a GGUF model file.').waitFor();
});

test('a corrupt file is discarded, and does not overwrite a stored model of the same name', async (t) => {
  const page = await openApp(t);
  const buffer = Buffer.from('GGUF'.padEnd(4096, 'x'));
  const chooseFile = (panel, buffer) =>
    getField(panel, 'Choose a file').setInputFiles({ name: 'a.gguf', mimeType: 'text/plain', buffer });
  // While the engine's download hangs, the first file is stored but never validated.
  const engineRequested = page.waitForRequest(/wllama.*\.wasm/);
  await page.context().route(/wllama.*\.wasm/, () => {});
  await chooseFile(await openPanel(page, 'Model'), buffer);
  await engineRequested;
  await page.reload();
  await page.context().unrouteAll({ behavior: 'ignoreErrors' });

  const panel = await openPanel(page, 'Model');
  await chooseFile(panel, buffer.subarray(0, 2048));
  await panel.getByText('The model could not be loaded.').waitFor();
  await page.reload();
  await (await openPanel(page, 'Model')).getByText('4 kB, stored in this browser').waitFor();
  assert.equal(await panel.getByText('stored in this browser').count(), 1);
});

test('a key is sent, and is stored only on request', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, { ...model, apiKey: 'secret-key' });
  const readStorage = async () => JSON.stringify(await page.context().storageState({ indexedDB: true }));
  await sendMessage(page, 'Hello');
  await getMessage(page, 'Echo: Hello').waitFor();
  await waitUntilIdle(page);
  assert.equal(model.requests[0].authorization, 'Bearer secret-key');
  assert.doesNotMatch(await readStorage(), /secret-key/);

  await page.reload();
  await page.getByText('Key needed').waitFor();
  await connectModel(page, { ...model, apiKey: 'secret-key', rememberKey: true });
  await page.reload();
  await sendMessage(page, 'Again');
  await getMessage(page, 'Echo: Again').waitFor();
  assert.equal(model.requests[1].authorization, 'Bearer secret-key');

  const panel = await openPanel(page, 'Model');
  await getField(panel, 'Server address').fill('http://127.0.0.1/other');
  assert.equal(await getField(panel, 'API key').inputValue(), '');
});

test('Anthropic requests use the configured URL and API key', async (t) => {
  const events = [
    { type: 'message_start', message: { usage: { input_tokens: 49_000, output_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Good day' } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1000 } },
    { type: 'message_stop' },
  ];
  const calls = new Set();
  const server = await startHttpServer((request, response) => {
    response.writeHead(200, { ...corsHeaders, 'content-type': 'text/event-stream' });
    if (request.method === 'GET') return response.end('{"data":[{"id":"claude","max_input_tokens":200000}]}');
    if (request.method === 'POST') calls.add(`${request.url} ${request.headers['x-api-key']}`);
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
  });
  t.after(server.close);

  const page = await openApp(t);
  const panel = await openPanel(page, 'Model');
  await panel.getByRole('radio', { name: 'Anthropic' }).check();
  await getField(panel, 'Server address').fill(server.url);
  await getField(panel, 'API key').fill('secret-key');
  await getButton(panel, 'Connect').click();
  await getButton(panel, 'Use this model').click();
  await sendMessage(page, 'Hello');
  await getMessage(page, 'Good day').waitFor();
  await getButton(page, '25%, context details').waitFor();
  assert.deepEqual([...calls], ['/v1/messages secret-key']);
});
