import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { anthropicClient } from 'chatfold/anthropic';
import { engineClient, openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply } from './support.js';

const PARTIAL_TEXT = 'Turn the valve 2';
const createClient = (create, stream) =>
  create({ baseUrl: '/api', model: 'm', contextWindow: 8192, fetch: async () => new Response(stream) });
const createOpenAiClient = (...chunks) => createClient(openAiClient, openAi.stream(...chunks));
const createAnthropicClient = (...events) =>
  createClient(anthropicClient, anthropic.stream(anthropic.start(), ...events));
const createEngineClient = (...chunks) => engineClient(() => ReadableStream.from(chunks), { contextWindow: 8192 });
const markIncomplete = (events) => events.with(-1, { ...events.at(-1), incomplete: true });

const textDelta = openAi.delta({ content: PARTIAL_TEXT });
const textBlock = anthropic.text(0, PARTIAL_TEXT);
const cutOffClients = {
  'openAiClient, finish reason "interrupted"': createOpenAiClient(textDelta, openAi.delta({}, 'interrupted')),
  'openAiClient, finish reason "CANCELLED"': createOpenAiClient(textDelta, openAi.delta({}, 'CANCELLED')),
  'openAiClient, [DONE] inside tool arguments': createOpenAiClient(textDelta, openAi.call(0, 'a', 'f', '{"turns":2')),
  'engineClient, finish reason "interrupted"': createEngineClient(textDelta, openAi.delta({}, 'interrupted')),
  'engineClient, no finish reason': createEngineClient(textDelta),
  'anthropicClient, stop reason "interrupted"': createAnthropicClient(textBlock, anthropic.end('interrupted')),
  'anthropicClient, stop reason "server_timeout"': createAnthropicClient(textBlock, anthropic.end('server_timeout')),
  'anthropicClient, no message_stop': createAnthropicClient(textBlock),
  'anthropicClient, an open block': createAnthropicClient(textBlock.slice(0, -1), anthropic.end('end_turn')),
  'anthropicClient, an incomplete block': createAnthropicClient(markIncomplete(textBlock), anthropic.end(null)),
};

for (const [name, client] of Object.entries(cutOffClients)) {
  test(`output that was cut off completes no reply, summary or title: ${name}`, async (t) => {
    const sessions = await openSessions({ storage: 'memory', client });
    t.after(() => sessions.close());
    const session = await sessions.start();
    const content = 'Some words about the boiler. '.repeat(12);
    await session.append(Array.from({ length: 30 }, (_, i) => ({ role: i % 2 ? 'assistant' : 'user', content })));

    const error = await session.send('How far?').then(assert.fail, (failure) => failure);
    assert.deepEqual([error.code, error.reply.text, error.reply.status], ['client-failed', PARTIAL_TEXT, 'failed']);
    for (const purpose of ['summary', 'title']) {
      await assert.rejects(collectReply(client(chatRequest({ purpose }))), { name: 'ProviderError' });
    }
  });
}

test('the length limit may end a reply inside an open block', async () => {
  const reply = await collectReply(
    createAnthropicClient(textBlock.slice(0, -1), anthropic.end('max_tokens'))(chatRequest()),
  );
  assert.deepEqual([reply.text, reply.finish], [PARTIAL_TEXT, 'length']);
});

test('an incomplete tool call is dropped when a fallback model takes over', async () => {
  const client = createAnthropicClient(
    markIncomplete(anthropic.call(0, 'a', 'pay', '{}')),
    anthropic.block(0, { type: 'fallback' }),
    anthropic.text(1, 'Done.'),
    anthropic.end('end_turn'),
  );
  const { text, calls, finish } = await collectReply(client(chatRequest()));
  assert.deepEqual([text, calls, finish], ['Done.', [], 'stop']);
});

test("other servers' spellings of a finish reason are mapped, and an unknown one is 'other'", async () => {
  const expectedReasons = { eos: 'stop', STOP: 'stop', end_turn: 'stop', MAX_TOKENS: 'length', paused: 'other' };
  for (const [wireReason, expected] of Object.entries(expectedReasons)) {
    const { finish } = await collectReply(createOpenAiClient(textDelta, openAi.delta({}, wireReason))(chatRequest()));
    assert.equal(finish, expected, wireReason);
  }
});
