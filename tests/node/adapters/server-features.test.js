import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { errorResponse, startProvider } from './support.js';

const { block, end, start, stream, text } = anthropic;

async function startSession(t, createClient, ...responses) {
  const { url, requests } = await startProvider(t, ...responses);
  const client = createClient({ baseUrl: url, model: 'm', contextWindow: 50_000 });
  const sessions = await openSessions({ storage: 'memory', client });
  t.after(() => sessions.close());
  return { session: await sessions.start(), requests };
}

const summedUsageResponses = {
  'an MCP call': [
    anthropicClient,
    stream(
      start(),
      block(0, { type: 'mcp_tool_use', id: 's', name: 'lookup', input: {} }),
      block(1, { type: 'mcp_tool_result', tool_use_id: 's', content: 'Open until six.' }),
      text(2, 'Until six.'),
      end('end_turn', { input_tokens: 70_000, output_tokens: 40 }),
    ),
  ],
  'a web fetch that only the usage reports': [
    anthropicClient,
    stream(
      start(),
      text(0, 'Until six.'),
      end('end_turn', { input_tokens: 70_000, output_tokens: 40, server_tool_use: { web_fetch_requests: 2 } }),
    ),
  ],
  'a search behind a gateway': [
    openAiClient,
    openAi.stream(
      openAi.delta({ content: 'Until six.' }, 'stop'),
      openAi.usage({ prompt_tokens: 70_000, completion_tokens: 40, server_tool_use: { web_search_requests: 4 } }),
    ),
  ],
};

for (const [name, [createClient, response]] of Object.entries(summedUsageResponses)) {
  test(`summed usage is billed and not metered after ${name}`, async (t) => {
    const { session } = await startSession(t, createClient, response);
    const { reply } = await session.send('Is the shop open?');
    assert.deepEqual([reply.usage.inputTokens, session.usage.inputTokens, session.usage.requests], [70_000, 70_000, 1]);
    assert.ok(session.context.currentTokens < 200, `currentTokens is ${session.context.currentTokens}`);
  });
}

test('usage is metered when no server-side tool ran', async (t) => {
  const usage = { input_tokens: 900, output_tokens: 40, server_tool_use: { web_search_requests: 0 } };
  const { session } = await startSession(t, anthropicClient, stream(start(), text(0, 'Yes.'), end('end_turn', usage)));
  await session.send('Is the shop open?');
  assert.equal(session.context.currentTokens, 940);
});

const compactionBlock = { type: 'compaction', content: 'They planned a trip.', encrypted_content: 'opaque' };
const compactionEvents = block(
  0,
  { type: 'compaction', content: null, encrypted_content: null },
  { ...compactionBlock, type: 'compaction_delta' },
);
const getReplyBlocks = ({ body }) => body.messages[1].content.map(({ cache_control, ...fields }) => fields);

test('unknown content blocks are stored, and sent back in order in later turns', async (t) => {
  const futureBlock = { type: 'future_block', text: 'Not for display', payload: [1] };
  const iterations = [
    { type: 'compaction', input_tokens: 3000, output_tokens: 100 },
    { type: 'message', input_tokens: 10, output_tokens: 5 },
  ];
  const events = [compactionEvents, text(1, 'Lisbon.'), block(2, futureBlock)];
  const response = stream(start(), ...events, end('end_turn', { output_tokens: 5, iterations }));
  const { session, requests } = await startSession(t, anthropicClient, response, anthropic.textReply('May.'));

  const { reply } = await session.send('Where?');
  assert.deepEqual([reply.text, reply.usage.inputTokens, reply.usage.outputTokens], ['Lisbon.', 3010, 105]);
  await session.send('When?');
  assert.deepEqual(getReplyBlocks(requests[1]), [compactionBlock, { type: 'text', text: 'Lisbon.' }, futureBlock]);
  assert.equal(requests[1].body.messages[1].content.at(-1).cache_control, undefined);
});

test('a reply that is only a compaction block is sent back', async (t) => {
  const response = stream(start(), compactionEvents, end('compaction'));
  const { session, requests } = await startSession(t, anthropicClient, response, anthropic.textReply('May.'));
  await session.send('Where?');
  await session.send('When?');
  assert.deepEqual(getReplyBlocks(requests[1]), [compactionBlock]);
});

test('a stored block is omitted once the server refuses its type', async (t) => {
  const { session, requests } = await startSession(
    t,
    anthropicClient,
    stream(start(), compactionEvents, text(1, 'Lisbon.'), end('end_turn')),
    errorResponse(400, { error: { message: "messages.1.content.0: Input tag 'compaction' is not an expected tag" } }),
    anthropic.textReply('May.'),
  );
  await session.send('Where?');
  assert.equal((await session.send('When?')).reply.text, 'May.');
  assert.deepEqual(getReplyBlocks(requests[2]), [{ type: 'text', text: 'Lisbon.' }]);
});
