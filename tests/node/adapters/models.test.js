import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { listModels as listAnthropic } from 'chatfold/anthropic';
import { listModels } from 'chatfold/openai';
import { startHttpServer } from '../../support/server.js';

/** `responses` maps a path with its query, and then any body, to the JSON there. */
async function startModelServer(t, responses) {
  const requestKeys = [];
  const headers = [];
  const { url, close } = await startHttpServer(async (request, response) => {
    const key = `${request.url} ${await text(request)}`.trim();
    requestKeys.push(key);
    headers.push(request.headers);
    const body = responses[key];
    if (typeof body === 'function') body(response);
    else response.writeHead(body ? 200 : 404).end(JSON.stringify(body ?? { error: 'Not found' }));
  });
  t.after(close);
  return { url, requestKeys, headers };
}

const createModelList = (owned_by, ...entries) => ({
  object: 'list',
  data: entries.map((entry) => ({ object: 'model', owned_by, ...entry })),
});
const getWindowsById = (models) => Object.fromEntries(models.map(({ id, contextWindow }) => [id, contextWindow]));
const createLlamaProps = (n_ctx) => ({ default_generation_settings: { n_ctx } });
const createOllamaDetails = (trained, parameters) => ({
  parameters,
  model_info: { 'general.architecture': 'x', 'x.context_length': trained },
});

const servers = {
  OpenAI: [
    {
      '/v1/models': createModelList('system', { id: 'gpt' }, { id: 'ft:gpt:org::a1' }, { id: 'anthropic.claude-v1:0' }),
    },
    { gpt: null, 'ft:gpt:org::a1': null, 'anthropic.claude-v1:0': null },
  ],
  vLLM: [
    {
      '/v1/models': createModelList(
        'vllm',
        { id: 'base', max_model_len: 8192 },
        { id: 'lora', parent: 'base', max_model_len: null },
      ),
    },
    { base: 8192, lora: 8192 },
  ],
  OpenRouter: [
    {
      '/v1/models': createModelList(
        undefined,
        { id: 'a/b', context_length: 131072, top_provider: { context_length: 32768 } },
        { id: 'a/c:free', context_length: 8192, top_provider: { context_length: null } },
      ),
    },
    { 'a/b': 32768, 'a/c:free': 8192 },
  ],
  'llama.cpp': [
    { '/v1/models': createModelList('llamacpp', { id: 'm', meta: { n_ctx: 2048, n_ctx_train: 8192 } }) },
    { m: 2048 },
  ],
  'an older llama.cpp': [
    {
      '/v1/models': createModelList('llamacpp', { id: 'm', meta: { n_ctx_train: 8192 } }),
      '/props': createLlamaProps(2048),
    },
    { m: 2048 },
  ],
  "llama.cpp's router": [
    {
      '/v1/models': createModelList(
        'llamacpp',
        { id: 'a/b', status: { value: 'loaded' } },
        { id: 'cold', status: { value: 'unloaded' }, context_length: 8192 },
      ),
      '/props?model=a%2Fb&autoload=false': createLlamaProps(4096),
    },
    { 'a/b': 4096, cold: null },
  ],
  'LM Studio': [
    {
      '/v1/models': createModelList('organization_owner', { id: 'warm' }, { id: 'cold' }),
      '/api/v1/models': {
        models: [
          {
            key: 'warm',
            max_context_length: 262144,
            loaded_instances: [{ id: 'warm', config: { context_length: 4096 } }],
          },
          { key: 'cold', max_context_length: 131072, loaded_instances: [] },
        ],
      },
    },
    { warm: 4096, cold: null },
  ],
  'LM Studio 0.3': [
    {
      '/v1/models': createModelList('organization_owner', { id: 'warm' }, { id: 'cold' }),
      '/api/v1/models': { error: 'Unexpected endpoint or method.' },
      '/api/v0/models': {
        data: [
          { id: 'warm', loaded_context_length: 4096 },
          { id: 'cold', max_context_length: 32768 },
        ],
      },
    },
    { warm: 4096, cold: null },
  ],
  Ollama: [
    {
      '/v1/models': createModelList(
        'library',
        { id: 'warm:1b' },
        { id: 'cold:1b' },
        { id: 'me/set:1b', owned_by: 'me' },
        { id: 'x:cloud' },
      ),
      '/api/ps': { models: [{ name: 'warm:1b', model: 'warm:1b', context_length: 4096 }] },
      '/api/show {"model":"warm:1b"}': createOllamaDetails(131072),
      '/api/show {"model":"cold:1b"}': createOllamaDetails(131072, 'stop "<end>"'),
      '/api/show {"model":"me/set:1b"}': createOllamaDetails(
        8192,
        'stop "<end>"\nnum_ctx                        16384',
      ),
      '/api/show {"model":"x:cloud"}': createOllamaDetails(131072),
    },
    { 'warm:1b': 4096, 'cold:1b': null, 'me/set:1b': 8192, 'x:cloud': 131072 },
  ],
  'Ollama with no model': [{ '/v1/models': { object: 'list', data: null } }, {}],
  'a server with odd entries': [
    { '/v1/models': [null, { name: 'no id' }, { id: 'a', context_length: 0 }, { id: 'b', context_length: '8k' }] },
    { a: null, b: null },
  ],
};

for (const [name, [responses, expected]] of Object.entries(servers)) {
  test(`listModels returns the windows of ${name}, and sends no other request`, async (t) => {
    const { url, requestKeys } = await startModelServer(t, responses);
    assert.deepEqual(getWindowsById(await listModels({ baseUrl: `${url}/v1` })), expected);
    assert.deepEqual(requestKeys.toSorted(), Object.keys(responses).toSorted());
  });
}

test("listModels takes a client's options, and a proxy that hides the native API leaves only the window unknown", async (t) => {
  const { url, headers } = await startModelServer(t, {
    '/llm/v1/models?version=2': createModelList('llamacpp', { id: 'm' }),
  });
  const options = {
    baseUrl: `${url}/llm/v1/?version=2`,
    model: 'm',
    apiKey: 'k',
    headers: async () => ({ 'x-team': 'a' }),
  };
  assert.deepEqual(await listModels(options), [{ id: 'm', contextWindow: null }]);
  assert.deepEqual([headers[0].authorization, headers[0]['x-team']], ['Bearer k', 'a']);
});

test('listModels names what is wrong, without the key', async (t) => {
  const { url } = await startModelServer(t, {
    '/v1/models': (response) => response.writeHead(401).end('{"error":{"message":"Bad key secret-key-1"}}'),
    '/models': (response) => response.end('<!doctype html>'),
  });
  await assert.rejects(listModels({ baseUrl: `${url}/v1`, apiKey: 'secret-key-1' }), {
    status: 401,
    message: /Bad key \[key\]$/,
  });
  await assert.rejects(listModels({ baseUrl: url }), {
    reason: 'wrong-format',
    message: /list of models\. Check baseUrl/,
  });
  await assert.rejects(listModels(), { code: 'invalid-argument', message: /baseUrl/ });
  await assert.rejects(listModels({ baseURL: url }), { code: 'invalid-argument', message: /baseURL/ });
  await assert.rejects(listAnthropic({ baseUrl: url, signal: 1 }), { code: 'invalid-argument', message: /signal/ });
});

test('listModels aborts a request to the native API', async (t) => {
  const controller = new AbortController();
  const { url } = await startModelServer(t, {
    '/v1/models': createModelList('llamacpp', { id: 'm' }),
    '/props': () => controller.abort(),
  });
  await assert.rejects(listModels({ baseUrl: `${url}/v1`, signal: controller.signal }), { name: 'AbortError' });
});

test("Anthropic's listModels reads every page, and ends at one that repeats", async (t) => {
  const second = { data: [{ id: 'old', max_input_tokens: null }], has_more: true };
  const { url, headers } = await startModelServer(t, {
    '/v1/models?limit=1000': { data: [{ id: 'new', max_input_tokens: 1_000_000, max_tokens: 64_000 }], has_more: true },
    '/v1/models?limit=1000&after_id=new': second,
    '/v1/models?limit=1000&after_id=old': second,
  });
  for (const baseUrl of [url, `${url}/v1`]) {
    assert.deepEqual(getWindowsById(await listAnthropic({ baseUrl, apiKey: 'k' })), { new: 1_000_000, old: null });
  }
  assert.deepEqual([headers[0]['x-api-key'], headers[0]['anthropic-version']], ['k', '2023-06-01']);
});
