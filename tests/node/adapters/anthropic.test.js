import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anthropicClient } from 'chatfold/anthropic';
import { anthropic } from './streams.js';
import { captureRequestBody, chatRequest, collectReply, fullRequest, message, startProvider } from './support.js';

const { block, call, end, start, stream, text, thinking } = anthropic;
const ok = anthropic.textReply('ok');
const captureBody = (request, options) => captureRequestBody(anthropicClient, options, chatRequest(request), ok);
const readReply = (...events) => {
  const fetch = async () => new Response(stream(start(), ...events));
  return collectReply(anthropicClient({ baseUrl: '/api', model: 'm', fetch })(chatRequest()));
};
const cache_control = { type: 'ephemeral' };
const createToolLoop = (...firstParts) => [
  message('user', 'Hi'),
  message('assistant', ...firstParts, { type: 'toolCall', id: 'functions.f:0', name: 'f', input: {} }),
  message('tool', { type: 'toolResult', id: 'functions.f:0', name: 'f', output: '', isError: true }),
];

test('sends every kind of part, with cache breakpoints', async () => {
  const { name, description, inputSchema } = fullRequest.tools[0];
  const note = '[Attached file "unnamed" of type "audio/wav". Its content cannot be sent to this model.]';
  assert.deepEqual(await captureBody(fullRequest), {
    model: 'm',
    stream: true,
    max_tokens: 2000,
    system: [{ type: 'text', text: 'Be brief.', cache_control }],
    tools: [{ name, description, input_schema: inputSchema }],
    messages: [
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Look' },
          { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'cG5n' } },
          { type: 'image', source: { type: 'url', url: 'https://127.0.0.1/a.jpg' } },
          { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'cGRm' } },
          { type: 'text', text: note },
        ],
      },
      {
        role: 'assistant',
        content: [
          { type: 'text', text: 'Checking.' },
          { type: 'tool_use', id: 'a', name, input: { city: 'Oslo' } },
          { type: 'tool_use', id: 'b', name, input: {}, cache_control },
        ],
      },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: 'a', content: '{"degrees":3}' },
          { type: 'tool_result', tool_use_id: 'b', content: 'No city', is_error: true, cache_control },
        ],
      },
    ],
  });
});

test('sets no breakpoints for a summary, with `cache: false`, or beside automatic caching', async () => {
  const countBreakpoints = async (...args) =>
    JSON.stringify(await captureBody(...args)).split('cache_control').length - 1;
  assert.equal(await countBreakpoints({ ...fullRequest, purpose: 'summary' }), 0);
  assert.equal(await countBreakpoints(fullRequest, { cache: false }), 0);
  assert.equal(await countBreakpoints(fullRequest, { body: { cache_control } }), 1);
});

test('takes the address with or without /v1, and sends the headers that a page needs', async (t) => {
  const { url, requests } = await startProvider(t, ok);
  for (const path of ['', '/v1/', '/v1/messages']) {
    await collectReply(anthropicClient({ baseUrl: url + path, model: 'm', apiKey: 'key' })(chatRequest()));
  }
  assert.deepEqual(
    requests.map(({ path }) => path),
    Array(3).fill('/v1/messages'),
  );
  const { headers } = requests[0];
  assert.equal(headers['x-api-key'], 'key');
  assert.equal(headers['anthropic-version'], '2023-06-01');
  assert.equal(headers['anthropic-dangerous-direct-browser-access'], 'true');
});

test('signed and redacted thinking go back unchanged, and unsigned reasoning not at all', async () => {
  const redacted = { type: 'redacted_thinking', data: 'opaque' };
  const { signedData, reasoning } = await readReply(
    thinking(0, 'Hm.', 's'),
    block(1, redacted),
    thinking(2, '', 't'),
    call(3, 'a', 'f'),
    end('tool_use'),
  );
  const parts = [...signedData, undefined].map((providerData, i) => ({
    type: 'reasoning',
    text: i ? '' : reasoning,
    providerData,
  }));
  const { messages } = await captureBody({ messages: createToolLoop(...parts) });
  assert.deepEqual(messages[1].content.slice(0, -1), [
    { type: 'thinking', thinking: 'Hm.', signature: 's' },
    redacted,
    { type: 'thinking', thinking: '', signature: 't' },
  ]);
});

test("another provider's chat is converted to a valid request", async () => {
  const blank = message('assistant', '\n', { type: 'reasoning', text: 'Unsigned' });
  const { messages } = await captureBody(
    { messages: [message('user', 'A'), blank, ...createToolLoop(' ')] },
    { cache: false },
  );
  assert.deepEqual(
    messages.map(({ content }) => content.map(({ type }) => type)),
    [['text', 'text'], ['tool_use'], ['tool_result']],
  );
  const [[use], [result]] = [messages[1].content, messages[2].content];
  assert.match(use.id, /^[\w-]+$/);
  assert.equal(result.tool_use_id, use.id);
  assert.notEqual(result.content, '');
});

test('a thinking budget is omitted where the API could not honour it', async () => {
  const body = { thinking: { type: 'enabled', budget_tokens: 10_000 } };
  const signed = { type: 'reasoning', text: 'Hm.', providerData: { anthropic: { signature: 's' } } };
  const plain = await captureBody({}, { body });
  assert.deepEqual([plain.thinking, plain.max_tokens], [body.thinking, 18_192]);
  assert.deepEqual((await captureBody({ messages: createToolLoop(signed) }, { body })).thinking, body.thinking);
  assert.equal((await captureBody({ messages: createToolLoop() }, { body })).thinking, undefined);
  assert.equal((await captureBody({ maxOutputTokens: 600 }, { body })).thinking, undefined);
  assert.equal((await captureBody({ purpose: 'summary' }, { body })).thinking, undefined);
  const adaptive = { type: 'adaptive' };
  assert.deepEqual(
    (await captureBody({ messages: createToolLoop() }, { body: { thinking: adaptive } })).thinking,
    adaptive,
  );
});

test('the default limit fits a small window', async () => {
  assert.equal((await captureBody({}, { contextWindow: 4000 })).max_tokens, 500);
});

test('usage is cumulative, and counts thinking', async () => {
  const [halfway] = end(null, { output_tokens: 20 });
  const { usage } = await readReply(
    halfway,
    end('end_turn', { output_tokens: 30, output_tokens_details: { thinking_tokens: 9 } }),
  );
  assert.deepEqual(usage, { inputTokens: 10, outputTokens: 30, reasoningTokens: 9 });
});

test('a call truncated by the limit has an inputError, and the one before it none', async () => {
  for (const pieces of [[], ['{"city":"Os']]) {
    const { calls, finish } = await readReply(call(0, 'a', 'f'), call(1, 'b', 'f', ...pieces), end('max_tokens'));
    assert.deepEqual([calls[0], finish], [{ id: 'a', name: 'f', input: {} }, 'length']);
    assert.match(calls[1].inputError, /length limit/);
  }
});

test('a full window is an error only when nothing was answered', async () => {
  const full = end('model_context_window_exceeded');
  await assert.rejects(readReply(text(0), full), /exceeds the context window/);
  assert.equal((await readReply(text(0, 'Partly'), full)).finish, 'length');
});

test('unknown events and a server-side call without a result are ignored', async () => {
  const search = block(0, { type: 'server_tool_use', id: 's', name: 'web_search' }, { partial_json: '{}' });
  const reply = await readReply(search, { type: 'new_event' }, text(1, 'Found'), end('refusal'));
  assert.deepEqual([reply.text, reply.calls, reply.finish], ['Found', [], 'contentFilter']);
});
