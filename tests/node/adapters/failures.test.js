// Failures that come with a 200, and the ordinary streams that look like them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anthropicClient } from 'chatfold/anthropic';
import { engineClient, openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply } from './support.js';

const { call, delta, stream, unfinished, usage } = openAi;
const ERROR_TEXT = 'The upstream pool is drained';
const hello = delta({ content: 'Hello' });
const stop = delta({}, 'stop');

/** A byte at a time, so that no field name arrives whole. */
function readReply(createClient, text) {
  const bytes = [...Buffer.from(text)].map((byte) => Uint8Array.of(byte));
  const fetch = async () => new Response(ReadableStream.from(bytes));
  return collectReply(createClient({ baseUrl: '/api', model: 'm', maxRetries: 0, fetch })(chatRequest()));
}

const readers = {
  openAiClient: (frames) => readReply(openAiClient, stream(...frames)),
  engineClient: (frames) => collectReply(engineClient(() => ReadableStream.from(frames))(chatRequest())),
};

const matchErrorBody =
  (errorText, status = null) =>
  (error) => {
    assert.deepEqual([error.name, error.status], ['ProviderError', status]);
    assert.ok(JSON.stringify(error.body).includes(errorText), JSON.stringify(error.body));
    return true;
  };

for (const [createClient, streamStart, streamEnd] of [
  [openAiClient, unfinished(hello), stream(stop)],
  [
    anthropicClient,
    anthropic.stream(anthropic.start(), anthropic.text(0, 'Hello')),
    anthropic.stream(anthropic.end('end_turn')),
  ],
]) {
  test(`${createClient.name} throws an error field or event, even if the stream then ends normally`, async () => {
    const json = JSON.stringify({ code: 422, message: ERROR_TEXT });
    for (const [failure, status] of [
      [`error: ${json}`, 422],
      [`event: error\ndata: ${json}`, 422],
      [`event: error\ndata: ${ERROR_TEXT}`],
    ]) {
      for (const text of [failure, `${failure}\n\n`, `${streamStart}${failure}\n\n${streamEnd}`]) {
        await assert.rejects(readReply(createClient, text), matchErrorBody(ERROR_TEXT, status), text);
      }
    }
  });

  test(`${createClient.name} throws an error with no "data:", an error as text and a corrupt frame`, async () => {
    const error = { error: { message: ERROR_TEXT } };
    const unprefixedErrors = [JSON.stringify(error), JSON.stringify([error], null, 2)];
    for (const failure of [...unprefixedErrors, `data: Error: ${ERROR_TEXT}`, `data: {"text":"${ERROR_TEXT}`]) {
      await assert.rejects(
        readReply(createClient, `${streamStart}${failure}\n\n${streamEnd}`),
        matchErrorBody(ERROR_TEXT),
        failure,
      );
    }
    for (const failure of unprefixedErrors)
      await assert.rejects(readReply(createClient, `: wait\n\n${failure}`), matchErrorBody(ERROR_TEXT), failure);
  });

  test(`${createClient.name} ignores unknown frames if the reply continues or finishes`, async () => {
    const frames = [
      'data: null',
      'data: PROCESSING',
      'data: 7',
      'data: {"error":{"message":"","code":null}}',
      '{"message":"queued"}',
    ];
    for (const frame of frames) {
      const text = ['', streamStart, streamEnd.replace('[DONE]', 'DONE')].join(`${frame}\n\n`);
      assert.equal((await readReply(createClient, text)).text, 'Hello', frame);
    }
  });

  test(`${createClient.name} keeps the body of a 200 that is not a reply, unless it is HTML`, async () => {
    for (const text of [ERROR_TEXT, JSON.stringify({ detail: ERROR_TEXT }), `data: {"msg":"${ERROR_TEXT}"}\n\n`]) {
      await assert.rejects(readReply(createClient, text), matchErrorBody(ERROR_TEXT), text);
    }
    await assert.rejects(readReply(createClient, '<p>Your prompt is too long?</p>'), {
      body: undefined,
      message: /Check baseUrl/,
    });
  });

  test(`${createClient.name} ignores keep-alives and other fields`, async () => {
    const noise =
      ': wait\n\nevent: ping\ndata: 12:00\n\ndata: keep-alive\n\ndata: {"type":"ping"}\n\ndata:\n\nerrors: 0\n\n';
    assert.equal((await readReply(createClient, noise + streamStart + noise + streamEnd)).text, 'Hello');
  });
}

for (const [name, readFrames] of Object.entries(readers)) {
  test(`${name} fails on frames and finish reasons that mean failure`, async () => {
    const cases = [
      [[{ success: false, reason: ERROR_TEXT }], ERROR_TEXT],
      [[hello, { detail: ERROR_TEXT }], ERROR_TEXT],
      [[{ detail: ERROR_TEXT }, stop], ERROR_TEXT],
      [[{ upstream: ERROR_TEXT }, stop], ERROR_TEXT],
      [[hello, { choices: [], code: 500, message: ERROR_TEXT }], ERROR_TEXT, 500],
      [[hello, { choices: [], error_message: ERROR_TEXT }], ERROR_TEXT],
      [[hello, { choices: null, usage: { total_tokens: 0 }, base_resp: { status_code: 1013 } }], '1013'],
      [[hello, { citations: [] }, { status: 'failed' }], 'failed'],
      [[hello, delta({ error: { message: ERROR_TEXT } })], ERROR_TEXT],
      [[hello, delta({}, 'error_limit')], 'error_limit'],
      [[hello, 'PROCESSING', ERROR_TEXT], ERROR_TEXT],
      [[{ ...hello, error: { message: '', code: 'drained' } }, stop], 'drained'],
      [[{ status_code: 403, msg: ERROR_TEXT }, stop], ERROR_TEXT, 403],
      [[{ type: 'error', message: ERROR_TEXT }, stop], ERROR_TEXT],
      [[{ choices: [{ delta: {}, error: { code: 402, message: ERROR_TEXT } }] }, stop], ERROR_TEXT, 402],
      [[hello, delta({}, 'insufficient_system_resource')], 'insufficient_system_resource'],
      [[hello, delta({}, 'network_error'), stop], 'network_error'],
      [[delta({}, 'function_call_filter: MALFORMED_FUNCTION_CALL')], 'MALFORMED'],
      [[delta({ content: '\n' }, 'other')], 'other'],
      [[delta({}, 'tool_calls')], 'tool_calls'],
      [[delta({ reasoning_content: 'Hm' }, 'model_context_window_exceeded')], '"code":"model_context_window_exceeded"'],
    ];
    for (const [frames, errorText, status] of cases)
      await assert.rejects(readFrames(frames), matchErrorBody(errorText, status), errorText);
  });

  test(`${name} fails on a stream with no answer and no finish`, async () => {
    for (const frames of [
      [],
      [delta({ role: 'assistant' })],
      [delta({ reasoning: 'Hm' })],
      [usage({ prompt_tokens: 9 })],
    ]) {
      await assert.rejects(readFrames(frames), { name: 'ProviderError', status: null });
    }
  });

  test(`${name} accepts replies that only look like failures`, async () => {
    const cases = [
      [[{ choices: [], prompt_filter_results: [] }, {}, hello, stop, { usage: { prompt_tokens: 9 } }], 'Hello', 'stop'],
      [[{ sources: [] }, { ...hello, error: null }, stop, { cost: 0.1 }], 'Hello', 'stop'],
      [[delta({ content: 'error: 500' }, 'new_reason')], 'error: 500', 'other'],
      [[delta({ content: 'Partly' }, 'model_context_window_exceeded')], 'Partly', 'length'],
      [[call(0, 'a', 'f', '{}'), delta({}, 'function_call')], '', 'other'],
      [[{ ...hello, error: { message: '' } }, { choices: [{ ...stop.choices[0], error: {} }] }], 'Hello', 'stop'],
      [[{ detail: 'Warming up' }, hello, stop], 'Hello', 'stop'],
      [[{ choices: [], prompt_filter_results: [] }, stop, { cost: 0.1 }], '', 'stop'],
      [['PROCESSING', delta({}, 'content_filter')], '', 'contentFilter'],
      [[delta({ refusal: 'I cannot.' }), stop], 'I cannot.', 'contentFilter'],
      [[delta({ content: 'Hello', refusal: null }), delta({ refusal: '' }, 'stop')], 'Hello', 'stop'],
      [[hello, delta({}, 'sensitive')], 'Hello', 'contentFilter'],
      [[hello, delta({}, 'content_filter: PROHIBITED_CONTENT')], 'Hello', 'contentFilter'],
      [[delta({}, 'SAFETY')], '', 'contentFilter'],
      [[stop], '', 'stop'],
      [[delta({}, 'length')], '', 'length'],
      [[delta({}, 'content_filter')], '', 'contentFilter'],
    ];
    for (const [frames, text, finish] of cases) {
      const reply = await readFrames(frames);
      assert.deepEqual([reply.text, reply.finish], [text, finish]);
    }
  });
}

test('text that ends with [DONE] and no finish reason is a reply', async () => {
  const trailers = [
    {},
    null,
    { citations: [{ title: 'Error codes', message: 'failed', code: 500 }] },
    { cost: 500, message_id: 'm1', language_code: 'en', status: 'done' },
    { choices: [], code: 200, message: 'OK' },
    { choices: null, usage: { total_tokens: 9 }, base_resp: { status_code: 0, status_msg: 'success' } },
    usage({ completion_tokens_details: { reasoning_tokens: 500 } }),
  ];
  for (const trailer of trailers) {
    assert.equal((await readReply(openAiClient, stream({ sources: [] }, hello, trailer))).text, 'Hello');
    await assert.rejects(readReply(openAiClient, unfinished(hello, trailer)), { name: 'ProviderError' });
  }
});

test("Anthropic's stop reason decides whether a message failed", async () => {
  const { end, start, text } = anthropic;
  const readEvents = (...events) => readReply(anthropicClient, anthropic.stream(start(), ...events));
  await assert.rejects(
    readEvents(text(0, '{"a'), end('schema_enforcement_failed')),
    matchErrorBody('schema_enforcement_failed'),
  );
  await assert.rejects(readEvents({ detail: ERROR_TEXT }, end('end_turn')), matchErrorBody(ERROR_TEXT));
  await assert.rejects(readEvents(end(null)), /no output/);
  await assert.rejects(readEvents(end('pause_turn')), matchErrorBody('pause_turn'));
  assert.equal((await readEvents(end('end_turn'))).finish, 'stop');
  assert.equal((await readEvents(text(0, 'Hello'), end('new_reason'))).finish, 'other');
});
