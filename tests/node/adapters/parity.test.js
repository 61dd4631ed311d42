import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import OpenAI from 'openai';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply, startProvider } from './support.js';

const params = { model: 'm', max_tokens: 100, messages: [{ role: 'user', content: 'Hi' }] };

async function readWithOpenAiSdk(baseURL) {
  const sdk = new OpenAI({ baseURL, apiKey: 'none' });
  const {
    choices: [{ message }],
    usage,
  } = await sdk.chat.completions.stream(params).finalChatCompletion();
  return {
    text: message.content ?? '',
    calls: (message.tool_calls ?? []).map(({ id, function: call }) => ({
      id,
      name: call.name,
      input: JSON.parse(call.arguments),
    })),
    usage: {
      inputTokens: usage.prompt_tokens,
      outputTokens: usage.completion_tokens,
      cachedInputTokens: usage.prompt_tokens_details.cached_tokens,
      reasoningTokens: usage.completion_tokens_details.reasoning_tokens,
    },
  };
}

async function readWithAnthropicSdk(baseURL) {
  const { content, usage } = await new Anthropic({ baseURL, apiKey: 'none' }).messages.stream(params).finalMessage();
  const blocks = (kind) => content.filter(({ type }) => type === kind);
  return {
    text: blocks('text')
      .map(({ text }) => text)
      .join(''),
    reasoning: blocks('thinking')
      .map(({ thinking }) => thinking)
      .join(''),
    signedData: blocks('thinking').map(({ signature }) => ({ anthropic: { signature } })),
    calls: blocks('tool_use').map(({ id, name, input }) => ({ id, name, input })),
    usage: {
      inputTokens: usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens,
      outputTokens: usage.output_tokens,
      cachedInputTokens: usage.cache_read_input_tokens,
    },
  };
}

const openAiUsage = openAi.usage({
  prompt_tokens: 321,
  completion_tokens: 31,
  total_tokens: 352,
  prompt_tokens_details: { cached_tokens: 256 },
  completion_tokens_details: { reasoning_tokens: 7 },
});
const openAiText = openAi.stream(
  openAi.delta({ role: 'assistant', content: null }),
  openAi.delta({ content: 'Grüße, 世界 👩‍👩‍👧' }),
  openAi.delta({ content: '\n\ndata: [DONE]\n' }, 'stop'),
  openAiUsage,
);
const openAiCalls = openAi.stream(
  openAi.delta({ role: 'assistant', content: 'Checking.' }),
  openAi.call(0, 'a', 'weather', '{"city":'),
  openAi.call(1, 'b', 'weather', ''),
  openAi.argumentsDelta(0, '"東京"}'),
  openAi.argumentsDelta(1, '{"city":"Tromsø"}'),
  openAi.delta({}, 'tool_calls'),
  openAiUsage,
);

const anthropicStart = anthropic.start({
  input_tokens: 12,
  cache_creation_input_tokens: 300,
  cache_read_input_tokens: 4000,
  output_tokens: 1,
});
const anthropicText = anthropic.stream(
  anthropicStart,
  { type: 'ping' },
  anthropic.text(0, 'Grüße, 世界 👩‍👩‍👧', '\n\nevent: message_stop\n'),
  anthropic.end('end_turn', { input_tokens: 15, cache_read_input_tokens: null, output_tokens: 31 }),
);
const anthropicCalls = anthropic.stream(
  anthropicStart,
  anthropic.thinking(0, 'Two cities…', 'c2ln'),
  anthropic.text(1, 'Checking.'),
  anthropic.call(2, 'a', 'weather', '{"city":', '"東京"}'),
  anthropic.call(3, 'b', 'clock', ''),
  anthropic.end('tool_use'),
);

const withCrlf = (stream) => `: keep-alive\n\n${stream}`.replaceAll('\n', '\r\n');

const cases = [
  ['openai: text', openAiClient, readWithOpenAiSdk, openAiText],
  ['openai: text with CRLF and a comment', openAiClient, readWithOpenAiSdk, withCrlf(openAiText)],
  ['openai: interleaved calls', openAiClient, readWithOpenAiSdk, openAiCalls],
  ['anthropic: text', anthropicClient, readWithAnthropicSdk, anthropicText],
  ['anthropic: text with CRLF and a comment', anthropicClient, readWithAnthropicSdk, withCrlf(anthropicText)],
  ['anthropic: thinking and calls', anthropicClient, readWithAnthropicSdk, anthropicCalls],
];

for (const [name, createClient, readWithOfficialSdk, stream] of cases) {
  test(`${name} reads as in the official package, however the bytes are split`, async (t) => {
    const bytes = Buffer.from(stream);
    const { url } = await startProvider(t, async (response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const byte of bytes) await setImmediate(response.write(Uint8Array.of(byte)));
      response.end();
    });
    const expected = await readWithOfficialSdk(url);
    assert.notEqual(expected.text, '');
    const assertSameReply = async (options, label) => {
      const reply = await collectReply(createClient({ baseUrl: url, model: 'm', ...options })(chatRequest()));
      for (const seal of reply.signedData) delete seal.origin;
      assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, reply[key]])), expected, label);
    };

    await assertSameReply({}, 'a byte at a time');
    // A socket may join what was written apart, so the exact cuts bypass it.
    for (let splitIndex = 1; splitIndex < bytes.length; splitIndex++) {
      const fetch = async () =>
        new Response(ReadableStream.from([bytes.subarray(0, splitIndex), bytes.subarray(splitIndex)]));
      await assertSameReply({ fetch }, `cut at byte ${splitIndex}`);
    }
  });
}
