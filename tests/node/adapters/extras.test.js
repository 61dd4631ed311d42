// What the HTTP clients send and read besides text: a turn's options, files in results, sources and streamed input.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anthropicClient } from 'chatfold/anthropic';
import { engineClient, openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { captureRequestBody, chatRequest, collectReply, screenshotRequest, weatherTool } from './support.js';

const readReply = (createClient, response) =>
  collectReply(createClient({ baseUrl: '/api', model: 'm', fetch: async () => new Response(response) })(chatRequest()));
const clients = {
  openAiClient: [openAiClient, openAi.textReply('ok')],
  anthropicClient: [anthropicClient, anthropic.textReply('ok')],
};

for (const [name, [createClient, response]] of Object.entries(clients)) {
  const captureBody = (body, fields) => captureRequestBody(createClient, { body }, chatRequest(fields), response);

  test(`${name} lets a turn's options override its body, but not the messages or the session's limit`, async () => {
    const options = { temperature: 0, max_tokens: 900, messages: [], model: 'other', stream: false };
    const body = await captureBody({ temperature: 1, top_p: 0.5 }, { options, maxOutputTokens: 500 });
    assert.deepEqual([body.temperature, body.top_p, body.max_tokens], [0, 0.5, 500]);
    assert.deepEqual([body.messages.length, body.model, body.stream], [1, 'm', true]);
    await assert.rejects(captureBody({}, { options: ['a'] }), { code: 'invalid-argument', message: /`options`/ });
  });

  test(`${name} reports the requested model`, async () => {
    assert.equal((await readReply(createClient, response)).model, 'm');
  });

  test(`${name} offers the provider's tools beside the session's, and not for a summary`, async () => {
    const body = { tools: [{ type: 'web_search' }], tool_choice: 'auto' };
    assert.deepEqual((await captureBody(body, { tools: [weatherTool] })).tools.slice(1), body.tools);
    const summary = await captureBody(body, { purpose: 'summary' });
    assert.deepEqual([summary.tools, summary.tool_choice], [undefined, undefined]);
  });

  test(`${name} sends a request that shares the chat's prefix exactly like a reply`, async () => {
    const body = {
      tools: [{ type: 'web_search' }],
      tool_choice: 'auto',
      thinking: { type: 'enabled', budget_tokens: 2000 },
    };
    const request = { system: 'Be brief.', tools: [weatherTool] };
    const reply = await captureBody(body, request);
    for (const purpose of ['summary', 'memoryFlush']) {
      assert.deepEqual(await captureBody(body, { ...request, purpose, sharesPrefix: true }), reply);
    }
  });
}

test("engineClient passes on a turn's options", async () => {
  let sent;
  const client = engineClient(
    (request) => ((sent = request), ReadableStream.from([openAi.delta({ content: 'ok' }, 'stop')])),
  );
  await collectReply(client(chatRequest({ options: { temperature: 0, max_tokens: 7 }, maxOutputTokens: 9 })));
  assert.deepEqual([sent.temperature, sent.max_tokens], [0, 7]);
});

test('an image in a result goes as an image: after the results for OpenAI, and inside its own for Anthropic', async () => {
  const { messages } = await captureRequestBody(openAiClient, {}, screenshotRequest, openAi.textReply('ok'));
  assert.deepEqual(
    messages.map(({ role }) => role),
    ['user', 'assistant', 'tool', 'tool', 'user'],
  );
  assert.match(messages[4].content[0].text, /"screenshot".*not from the user/);
  assert.deepEqual(messages[4].content[1], { type: 'image_url', image_url: { url: 'data:image/png;base64,cG5n' } });

  const body = await captureRequestBody(anthropicClient, {}, screenshotRequest, anthropic.textReply('ok'));
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'cG5n' } };
  assert.deepEqual(
    body.messages[2].content.map(({ content }) => content),
    [[{ type: 'text', text: 'Taken' }, image], 'Cold'],
  );
});

test("a call's input streams under the id that the call ends with", async () => {
  const toolDeltas = [
    openAi.call(0, 'a', 'weather', ''),
    openAi.call(1, '', 'weather', '{}'),
    openAi.argumentsDelta(0, '{"city"'),
    openAi.argumentsDelta(0, ':1}'),
  ];
  const openAiReply = await readReply(openAiClient, openAi.stream(...toolDeltas, openAi.delta({}, 'tool_calls')));
  assert.deepEqual([openAiReply.inputs, openAiReply.calls.map(({ id }) => id)], [{ a: '{"city":1}' }, ['a', 'call_1']]);

  const call = anthropic.call(0, 'a', 'weather', '{"city"', ':1}');
  const anthropicReply = await readReply(
    anthropicClient,
    anthropic.stream(anthropic.start(), call, anthropic.end('tool_use')),
  );
  assert.deepEqual(anthropicReply.inputs, { a: '{"city":1}' });
});

test('openAiClient reads images, and each cited page once', async () => {
  const citation = { type: 'url_citation', url_citation: { url: 'https://a.example/', title: 'A', start_index: 0 } };
  const url = 'data:image/webp;base64,AA==';
  const deltas = [
    { annotations: [citation, { type: 'file' }] },
    { images: [{ image_url: { url } }] },
    { annotations: [citation] },
  ];
  const { others } = await readReply(openAiClient, openAi.stream(...deltas.map((delta) => openAi.delta(delta))));
  assert.deepEqual(others, [
    { type: 'file', mediaType: 'image/webp', url },
    { type: 'source', url: 'https://a.example/', title: 'A' },
  ]);
});

test('anthropicClient reads server-side calls with their results, and the pages that it cites', async () => {
  const createSearchBlock = (index, id) =>
    anthropic.block(
      index,
      { type: 'server_tool_use', id, name: 'web_search', input: {} },
      { type: 'input_json_delta', partial_json: '{"query":"q"}' },
    );
  const createResultBlock = (index, tool_use_id, content) =>
    anthropic.block(index, { type: 'web_search_tool_result', tool_use_id, content });
  const page = { url: 'https://a.example/', title: 'A' };
  const failure = { type: 'web_search_tool_result_error', error_code: 'max_uses_exceeded' };
  const { calls, others, inputs, text } = await readReply(
    anthropicClient,
    anthropic.stream(
      anthropic.start(),
      createSearchBlock(0, 'a'),
      createResultBlock(1, 'a', [{ ...page, encrypted_content: 'x'.repeat(999) }]),
      createSearchBlock(2, 'b'),
      createResultBlock(3, 'b', failure),
      anthropic.block(
        4,
        { type: 'text', text: '' },
        { type: 'citations_delta', citation: page },
        { type: 'text_delta', text: 'So.' },
      ),
      createSearchBlock(5, 'unfinished'),
      anthropic.end('pause_turn'),
    ),
  );
  assert.deepEqual([calls.map(({ id, input }) => id + input.query), inputs, text], [['aq', 'bq'], {}, 'So.']);
  assert.deepEqual(others, [
    { type: 'toolResult', id: 'a', name: 'web_search', output: [page] },
    { type: 'toolResult', id: 'b', name: 'web_search', output: failure, isError: true },
    { type: 'source', ...page },
  ]);
});
