import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { openSessions } from 'chatfold';
import { aiSdkClient } from 'chatfold/ai-sdk';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { errorResponse, startProvider, weatherTool } from './support.js';

async function startSession(t, options) {
  const sessions = await openSessions({ storage: 'memory', compactor: () => 'They talked.', ...options });
  t.after(() => sessions.close());
  return sessions.start();
}

const openAiTooLong = errorResponse(400, {
  error: { code: 'context_length_exceeded', message: "This model's maximum context length is 2000 tokens." },
});
const overflows = {
  "OpenAI's refusal": [(baseUrl) => openAiClient({ baseUrl, model: 'm' }), openAiTooLong, openAi],
  'a refusal through the AI SDK': [
    (baseURL) => aiSdkClient(createOpenAICompatible({ name: 'test', baseURL })('m')),
    openAiTooLong,
    openAi,
  ],
  'an error inside a 200 stream': [
    (baseUrl) => openAiClient({ baseUrl, model: 'm' }),
    openAi.stream({ error: { code: 400, type: 'exceed_context_size_error', message: 'Too large', n_ctx: 2000 } }),
    openAi,
  ],
  "Anthropic's stop reason": [
    (baseUrl) => anthropicClient({ baseUrl, model: 'm' }),
    anthropic.stream(anthropic.start(), anthropic.end('model_context_window_exceeded')),
    anthropic,
  ],
};

for (const [name, [createClient, tooLong, format]] of Object.entries(overflows)) {
  test(`a session compacts and retries after ${name}`, async (t) => {
    const { url, requests } = await startProvider(t, tooLong, format.textReply('Fits now'));
    const session = await startSession(t, { client: createClient(url) });
    const content = 'Some words to fill the window. '.repeat(12);
    await session.append(Array.from({ length: 40 }, (_, i) => ({ role: i % 2 ? 'assistant' : 'user', content })));
    assert.equal((await session.send('Hi')).reply.text, 'Fits now');
    assert.ok(requests[1].body.messages.length < requests[0].body.messages.length);
  });
}

test('a reply that is cut off fails the turn and is kept', async (t) => {
  const { url } = await startProvider(t, openAi.unfinished(openAi.delta({ content: 'Partly' })));
  const session = await startSession(t, { client: openAiClient({ baseUrl: url, model: 'm' }) });
  const error = await session.send('Hi').then(assert.fail, (failure) => failure);
  assert.deepEqual([error.code, error.cause.name], ['client-failed', 'ProviderError']);
  assert.deepEqual([error.reply.text, error.reply.status], ['Partly', 'failed']);
});

test("Anthropic's signed thinking goes back within its turn, and not after it", async (t) => {
  const { call, end, start, stream, thinking } = anthropic;
  const calling = stream(start(), thinking(0, 'Hm.', 'signed'), call(1, 'a', 'weather', '{}'), end('tool_use'));
  const { url, requests } = await startProvider(t, calling, anthropic.textReply('Cold.'));
  const session = await startSession(t, {
    client: anthropicClient({ baseUrl: url, model: 'm' }),
    tools: { weather: { description: weatherTool.description, inputSchema: {}, execute: () => 'Snow' } },
  });
  await session.send('Weather?');
  await session.send('Thanks');
  const firstBlocks = requests.slice(1).map(({ body }) => body.messages[1].content[0]);
  assert.deepEqual(firstBlocks[0], { type: 'thinking', thinking: 'Hm.', signature: 'signed' });
  assert.equal(firstBlocks[1].type, 'tool_use');
});

test("a summary goes to the session's model, unless there is a summaryClient", async (t) => {
  for (const [hasSummaryClient, expected] of [
    [false, 'chosen'],
    [true, 'cheap'],
  ]) {
    const { url, requests } = await startProvider(t, openAi.textReply('They talked about the weather.'));
    const createModelClient = (model) => openAiClient({ baseUrl: url, model });
    const session = await startSession(t, {
      client: createModelClient('default'),
      summaryClient: hasSummaryClient ? createModelClient('cheap') : undefined,
      compactor: undefined,
      defaults: { model: 'chosen' },
    });
    const content = 'Some words about the weather. '.repeat(12);
    await session.append(Array.from({ length: 40 }, (_, i) => ({ role: i % 2 ? 'assistant' : 'user', content })));
    await session.compact();
    assert.deepEqual([...new Set(requests.map(({ body }) => body.model))], [expected]);
  }
});

test("Anthropic's default output limit applies only where no other is set", async (t) => {
  const { url, requests } = await startProvider(t, anthropic.textReply('Hello'));
  const cases = [
    [null, {}],
    [24_000, {}],
    [null, { max_tokens: 20_000 }],
    [32_000, { max_tokens: 20_000 }],
  ];
  for (const [maxOutputTokens, body] of cases) {
    const client = anthropicClient({ baseUrl: url, model: 'm', contextWindow: 200_000, body });
    await (await startSession(t, { client, defaults: { maxOutputTokens } })).send('Hi');
  }
  assert.deepEqual(
    requests.map(({ body }) => body.max_tokens),
    [32_000, 24_000, 20_000, 20_000],
  );
});

test("a failure is classified by the provider's message, and not by its URL", async (t) => {
  const fetch = async () => Response.json({ error: { message: 'Could not sample tokens' } }, { status: 500 });
  for (const baseUrl of ['http://localhost:1234/v1', '/api/input-too-long/4096/v1']) {
    const session = await startSession(t, { client: openAiClient({ baseUrl, model: 'm', maxRetries: 0, fetch }) });
    await assert.rejects(session.send('Hello'), { code: 'client-failed' });
    assert.deepEqual([session.usage.requests, session.context.maxTokens], [1, null]);
  }
});
