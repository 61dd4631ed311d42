import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startHttpServer } from '../../support/server.js';
import {
  setUpAppTests,
  getButton,
  connectModel,
  getDialog,
  getField,
  getMessage,
  openPanel,
  openTab,
  sendMessage,
} from './app.js';
import { corsHeaders, createPausedReply, startModelServer } from './model-server.js';

const openApp = setUpAppTests();

async function startCorsServer(t, handleRequest) {
  const server = await startHttpServer((request, response) => {
    response.setHeaders(new Headers(corsHeaders));
    return request.method === 'OPTIONS' ? response.writeHead(204).end() : handleRequest(request, response);
  });
  t.after(server.close);
  return server.url;
}

async function submitServerUrl(page, address) {
  const panel = (await getDialog(page, 'Model').isVisible())
    ? getDialog(page, 'Model')
    : await openPanel(page, 'Model');
  await panel.getByRole('radio', { name: 'OpenAI API' }).check();
  await getField(panel, 'Server address').fill(address);
  await getButton(panel, 'Connect').click();
  return panel;
}

test('connecting adds a missing /v1, offers the models and fills in the window', async (t) => {
  const data = [
    { id: 'small', context_length: 4096 },
    { id: 'large', context_length: 131_072 },
  ];
  const url = await startCorsServer(t, ({ url }, response) =>
    url === '/v1/models' ? response.end(JSON.stringify({ data })) : response.writeHead(404).end('404 page not found'),
  );
  const page = await openApp(t);
  const panel = await submitServerUrl(page, url);
  await panel.getByText('Connected, with /v1 added to the address. The server offers 2 models.').waitFor();
  assert.equal(await getField(panel, 'Server address').inputValue(), `${url}/v1`);
  const size = getField(panel, 'Context window (tokens)');
  assert.equal(await size.inputValue(), '4096');
  await getField(panel, 'Available models').selectOption('large');
  assert.equal(await size.inputValue(), '131072');

  await size.fill('99999999999');
  await getButton(panel, 'Use this model').click();
  await panel.getByText('Context window takes a whole number from 512 to 20,000,000 tokens.').waitFor();
  await size.fill('8192');
  await getButton(panel, 'Use this model').click();
  await getButton(page, 'large').waitFor();
});

test('each kind of failed server check shows what to do', async (t) => {
  const html = '<!doctype html><html><body>nginx</body></html>';
  const cases = [
    [
      401,
      '{"error":{"message":"Incorrect key"}}',
      /did not accept the key. Check the API key. It said: “Incorrect key”/,
    ],
    [404, 'Not found', /No model answers at this address.*ends in \/v1/],
    [502, html, /a web page \(error 502\).*try again later/],
    [200, html, /a web page or other data.*ends in \/v1/],
    [null, '', /could not be reached.*CORS/],
  ];
  const url = await startCorsServer(t, (request, response) => {
    const [status, body] = cases[request.url.split('/')[1]];
    return status ? response.writeHead(status).end(body) : response.destroy();
  });
  const page = await openApp(t);
  for (const [index, [, , expected]] of cases.entries()) {
    const panel = await submitServerUrl(page, `${url}/${index}`);
    await panel.getByRole('alert').filter({ hasText: expected }).waitFor();
    assert.doesNotMatch(await panel.innerText(), /baseUrl|nginx/);
  }

  const panel = getDialog(page, 'Model');
  await getField(panel, 'API key').fill('“key”');
  await getButton(panel, 'Connect').click();
  await panel.getByText('The API key holds a character that no key has.').waitFor();
  await getField(panel, 'API key').clear();

  await submitServerUrl(page, 'localhost:11434');
  await panel.getByText('Server address starts with http:// or https://.').waitFor();

  await page.evaluate(() => {
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = (ms) => timeout(ms / 100);
  });
  await submitServerUrl(page, await startCorsServer(t, () => {}));
  await panel.getByText('The server did not answer in time. Check that it is running').waitFor();
});

test('a server with no list of models can be used', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await page.route('**/v1/models', (route) => route.fulfill({ status: 404, headers: corsHeaders }));
  const panel = await submitServerUrl(page, model.baseUrl);
  await getButton(panel, 'Go on without the check').click();
  await getField(panel, 'Model name').fill('unlisted');
  await getButton(panel, 'Use this model').click();
  await sendMessage(page, 'Hello');
  await getMessage(page, 'Echo: Hello').waitFor();
  assert.equal(model.requests[0].model, 'unlisted');
});

test('a stalled server shows a warning that links to the model dialog, and a slow reply still arrives', async (t) => {
  const reply = createPausedReply('');
  const [page, model] = await Promise.all([openApp(t), startModelServer(t, [reply])]);
  await connectModel(page, model);
  await page.clock.install();
  await sendMessage(page, 'Hello');
  while (!(await page.getByText('The server is not answering.').isVisible())) {
    await page.clock.fastForward(model.requests.length > 0 ? 16_000 : 1);
  }
  assert.equal(await page.getByText('Thinking…').count(), 0);
  await getButton(page, 'Check the model').click();
  await getButton(getDialog(page, 'Model'), 'Close').click();

  await page.clock.fastForward('04:00');
  reply.finish('At last');
  await getMessage(page, 'At last').waitFor();
  await page.getByText('The server is not answering.').waitFor({ state: 'detached' });
});

test('switching the model kind keeps the URL and the API key', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, { ...model, apiKey: 'first-key' });
  const panel = await openPanel(page, 'Model');
  const selectModelKind = (name) => panel.getByRole('radio', { name }).check();
  const readConnectionFields = async () => [
    await getField(panel, 'Server address').inputValue(),
    await getField(panel, 'API key').inputValue(),
  ];

  await selectModelKind('Anthropic');
  await getField(panel, 'Server address').fill(`${model.baseUrl}/other`);
  await getField(panel, 'API key').fill('second-key');
  await selectModelKind('This browser');
  await selectModelKind('Anthropic');
  assert.deepEqual(await readConnectionFields(), [`${model.baseUrl}/other`, 'second-key']);
  await getButton(panel, 'Connect').click();
  await getButton(panel, 'Use this model').click();

  await openPanel(page, 'Model');
  await selectModelKind('OpenAI API');
  assert.deepEqual(await readConnectionFields(), [model.baseUrl, 'first-key']);
});

test('saving a model in one tab leaves “Remember the key” as another tab set it', async (t) => {
  const [page, model] = await Promise.all([openApp(t), startModelServer(t)]);
  await connectModel(page, { ...model, apiKey: 'secret-key', rememberKey: true });
  const other = await openTab(page.context(), page.url());

  for (const rememberKey of [false, true]) {
    const panel = await openPanel(other, 'Model');
    await getField(panel, 'Context window (tokens)').fill('4096');
    await connectModel(page, { ...model, apiKey: 'secret-key', rememberKey });
    await panel.getByRole('checkbox', { checked: rememberKey }).waitFor();
    await getButton(panel, 'Use this model').click();
    await panel.waitFor({ state: 'detached' });
    assert.equal(await other.evaluate(() => JSON.stringify(localStorage).includes('secret-key')), rememberKey);
  }
});

test('the model and the key that 0.1.0 saved are still in use', async (t) => {
  const [page, { baseUrl, requests }] = await Promise.all([openApp(t), startModelServer(t)]);
  await page.evaluate((baseUrl) => {
    const model = { kind: 'openai', baseUrl, name: 'old', contextWindow: 8192, needsKey: true };
    const writeStore = (name, state) =>
      localStorage.setItem(`chatfold-app:${name}`, JSON.stringify({ state, version: 0 }));
    writeStore('model', { model, apiKey: 'old-key', rememberKey: true });
    writeStore('preferences', { features: { tools: true }, newChatSettings: { private: true } });
  }, baseUrl);
  await page.reload();
  await sendMessage(page, 'Hello');
  await getMessage(page, 'Echo: Hello').waitFor();
  assert.equal(requests[0].authorization, 'Bearer old-key');

  await getButton(page, 'New chat').click();
  await page.getByText('What is on your mind?').waitFor();
  assert.equal(await getField(await openPanel(page, 'Settings'), 'Private').isChecked(), false);
});
