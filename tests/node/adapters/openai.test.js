import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { engineClient, openAiClient } from 'chatfold/openai';
import { openAi } from './streams.js';
import {
  captureRequestBody,
  chatRequest,
  collectReply,
  dataFile,
  fullRequest,
  message,
  errorResponse,
  startProvider,
} from './support.js';

const { call, delta, argumentsDelta, stream, usage } = openAi;
const ok = openAi.textReply('ok');
const captureBody = (request, options) => captureRequestBody(openAiClient, options, chatRequest(request), ok);
const readText = (body) =>
  collectReply(openAiClient({ baseUrl: '/api', model: 'm', fetch: async () => new Response(body) })(chatRequest()));
const readReply = (...chunks) => readText(stream(...chunks));

test('sends every kind of part', async () => {
  const toolCall = (id, json) => ({ id, type: 'function', function: { name: 'weather', arguments: json } });
  const { name, description, inputSchema: parameters } = fullRequest.tools[0];
  assert.deepEqual(await captureBody(fullRequest), {
    model: 'm',
    stream: true,
    stream_options: { include_usage: true },
    max_tokens: 2000,
    tools: [{ type: 'function', function: { name, description, parameters } }],
    messages: [
      { role: 'system', content: 'Be brief.' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Look' },
          { type: 'image_url', image_url: { url: 'data:image/png;base64,cG5n' } },
          { type: 'image_url', image_url: { url: 'https://127.0.0.1/a.jpg' } },
          { type: 'file', file: { filename: 'a.pdf', file_data: 'data:application/pdf;base64,cGRm' } },
          { type: 'input_audio', input_audio: { data: 'd2F2', format: 'wav' } },
        ],
      },
      { role: 'assistant', content: 'Checking.', tool_calls: [toolCall('a', '{"city":"Oslo"}'), toolCall('b', '{}')] },
      { role: 'tool', tool_call_id: 'a', content: '{"degrees":3}' },
      { role: 'tool', tool_call_id: 'b', content: 'Error: No city' },
    ],
  });
});

test('a file that the server does not accept is sent as a note', async () => {
  const files = [
    { type: 'file', mediaType: 'image/svg+xml', url: 'https://127.0.0.1/a.svg', name: 'a.svg' },
    dataFile('application/zip', 'zip', 'b.zip'),
    { type: 'file', mediaType: 'image/png', url: 'blob:gone' },
  ];
  const { messages } = await captureBody({ messages: [message('user', ...files)] });
  assert.deepEqual(messages[0].content.split('\n\n'), [
    '[Attached file "a.svg" of type "image/svg+xml". Its content cannot be sent to this model.]',
    '[Attached file "b.zip" of type "application/zip". Its content cannot be sent to this model.]',
    '[Attached file "unnamed" of type "image/png". Its content cannot be sent to this model.]',
  ]);
});

test('`body` adds and removes fields, and the lower limit applies', async () => {
  const body = { temperature: 0, stream_options: undefined, max_tokens: 50, tool_choice: 'auto' };
  assert.deepEqual(await captureBody({ maxOutputTokens: 20 }, { body }), {
    model: 'm',
    messages: [{ role: 'user', content: 'Hi' }],
    stream: true,
    temperature: 0,
    max_tokens: 20,
  });
  const withTools = await captureBody(fullRequest, { body });
  assert.deepEqual([withTools.max_tokens, withTools.tool_choice], [50, 'auto']);
});

test('finds the endpoint from any spelling of the address, and sends a key only when it has one', async (t) => {
  const { url, requests } = await startProvider(t, ok);
  for (const [path, apiKey] of [['/v1'], ['/v1/', ' key\n'], ['/v1/chat/completions', ''], ['/v1?api-version=1']]) {
    await collectReply(openAiClient({ baseUrl: url + path, model: 'm', apiKey })(chatRequest()));
  }
  assert.deepEqual(
    requests.map(({ path, headers }) => [path, headers.authorization]),
    [
      ['/v1/chat/completions', undefined],
      ['/v1/chat/completions', 'Bearer key'],
      ['/v1/chat/completions', undefined],
      ['/v1/chat/completions?api-version=1', undefined],
    ],
  );
});

test('learns from refusals which fields a server accepts', async (t) => {
  const { url, requests } = await startProvider(
    t,
    errorResponse(400, {
      error: { message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." },
    }),
    errorResponse(422, { detail: [{ type: 'extra_forbidden', loc: ['body', 'stream_options'] }] }),
    ok,
  );
  const client = openAiClient({ baseUrl: url, model: 'm' });
  await collectReply(client(chatRequest({ maxOutputTokens: 9 })));
  await collectReply(client(chatRequest({ maxOutputTokens: 9 })));
  assert.deepEqual(
    requests.map(({ body }) => Object.keys(body).filter((key) => key.includes('_'))),
    [
      ['stream_options', 'max_tokens'],
      ['stream_options', 'max_completion_tokens'],
      ['max_completion_tokens'],
      ['max_completion_tokens'],
    ],
  );
});

test('reads reasoning in each of its spellings, and a refusal as text', async () => {
  const reply = await readReply(
    delta({ reasoning_content: 'a', reasoning: 'a' }),
    delta({ reasoning: 'b' }),
    delta({
      content: [
        { type: 'thinking', thinking: [{ type: 'text', text: 'c' }] },
        { type: 'text', text: 'No' },
      ],
    }),
    delta({ refusal: ', sorry.' }, 'content_filter'),
  );
  assert.deepEqual([reply.reasoning, reply.text, reply.finish], ['abc', 'No, sorry.', 'contentFilter']);
});

test('reasoning and signatures are sent back unchanged', async () => {
  const signature = { google: { thought_signature: 'g' } };
  const detail = (fields) => ({ type: 'reasoning.text', index: 0, ...fields });
  const { reasoning, signedData, calls } = await readReply(
    delta({ reasoning: 'Hm', reasoning_details: [detail({ text: 'Hm' })] }),
    delta({ reasoning: 'm.', reasoning_details: [detail({ text: 'm.' }), detail({ signature: 's' })] }),
    delta({ tool_calls: [{ id: 'a', function: { name: 'f', arguments: '{}' }, extra_content: signature }] }, 'stop'),
  );
  const thought = { type: 'reasoning', text: reasoning };
  const resend = async (part) => {
    const { messages } = await captureBody({
      messages: [message('assistant', part, { type: 'toolCall', ...calls[0] })],
    });
    return messages[0];
  };
  const signed = await resend({ ...thought, providerData: signedData[0] });
  assert.equal(signed.reasoning, 'Hmm.');
  assert.deepEqual(signed.reasoning_details, [detail({ text: 'Hmm.', signature: 's' })]);
  assert.deepEqual(signed.tool_calls[0].extra_content, signature);
  assert.equal((await resend(thought)).reasoning_content, 'Hmm.');
});

test('separates calls whose index is missing or always 0', async () => {
  for (const index of [undefined, 0]) {
    const reply = await readReply(
      call(index, 'a', 'f', '{"n"'),
      argumentsDelta(index, ':1}'),
      call(index, 'b', 'f', ''),
      delta({}, 'stop'),
    );
    assert.deepEqual(reply.calls, [
      { id: 'a', name: 'f', input: { n: 1 } },
      { id: 'b', name: 'f', input: {} },
    ]);
    assert.equal(reply.finish, 'toolCalls');
  }
});

test('whole arguments that share an index are separate calls, and fragments that look complete are not', async () => {
  const [oslo, rome] = ['{"city":"Oslo"}', '{"city":"Rome"}'];
  const cases = [
    [
      [call(0, 'a', 'f', oslo), call(0, 'a', 'f', rome), call(0, 'a', 'g', '')],
      [`f${oslo}`, `f${rome}`, 'g{}'],
    ],
    [
      [call(0, null, 'f', '{}'), call(0, null, 'f', '{}')],
      ['f{}', 'f{}'],
    ],
    [
      [call(0, 'a', 'f', oslo), argumentsDelta(0, rome)],
      [`f${oslo}`, `f${rome}`],
    ],
    [[call(0, '', 'f', '{"at":'), call(0, '', 'f', oslo), call(0, '', 'f', '}')], [`f{"at":${oslo}}`]],
    [[call(0, 'a', 'f', '{"code":"{}'), argumentsDelta(0, '{}'), argumentsDelta(0, '"}')], ['f{"code":"{}{}"}']],
    [[call(0, 'a', 'f', oslo), call(0, 'a', 'f', oslo), call(0, '', 'f', '')], [`f${oslo}`]],
  ];
  for (const [frames, expected] of cases) {
    const { calls } = await readReply(...frames);
    assert.deepEqual(
      calls.map(({ name, input }) => name + JSON.stringify(input)),
      expected,
    );
    assert.equal(new Set(calls.map(({ id }) => id)).size, calls.length);
  }
});

test('arguments that are invalid or truncated give an inputError', async () => {
  const { calls } = await readReply(call(0, 'a', 'f', '{city: Oslo}'), call(1, 'b', 'f', ''), delta({}, 'length'));
  assert.match(calls[0].inputError, /not valid JSON/);
  assert.match(calls[1].inputError, /length limit/);
});

test("reads each server's usage as whole input and whole output", async () => {
  const counts = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
  const expected = { inputTokens: 100, outputTokens: 10 };
  const cases = [
    [{ ...delta({}, 'stop'), x_groq: { usage: counts } }, expected],
    [usage({ ...counts, prompt_cache_hit_tokens: 64 }), { ...expected, cachedInputTokens: 64 }],
    [
      usage({ ...counts, total_tokens: 140, completion_tokens_details: { reasoning_tokens: 30 } }),
      { ...expected, outputTokens: 40, reasoningTokens: 30 },
    ],
    [usage({ ...counts, extra: { prefill_tokens_per_s: 50 } }), { outputTokens: 10 }],
    [usage(null), {}],
  ];
  for (const [chunk, counted] of cases) assert.deepEqual((await readReply(delta({}, 'stop'), chunk)).usage, counted);
});

test('a reply is finished by its finish reason alone, or when it comes as one JSON body', async () => {
  assert.equal((await readText(openAi.unfinished(delta({ content: 'a' }, 'length')))).finish, 'length');
  const whole = { choices: [{ index: 0, message: { content: 'Whole' }, finish_reason: 'stop' }] };
  assert.equal((await readText(JSON.stringify(whole))).text, 'Whole');
});

test('an error inside the stream is thrown with its body', async () => {
  const body = { error: { code: 400, type: 'exceed_context_size_error', message: 'Too long', n_ctx: 2048 } };
  await assert.rejects(readReply(body), { status: 400, body });
  await assert.rejects(readReply(delta({ content: 'a' }, 'error')), { name: 'ProviderError' });
  await assert.rejects(readText('data: upstream timed out\n\n'), /upstream timed out/);
});

test('engineClient reads an engine, with a request that can be posted to a worker', async () => {
  let posted;
  const client = engineClient(
    async (request) => {
      posted = structuredClone(request);
      return ReadableStream.from([delta({ content: 'Hi' }, 'stop'), usage({ prompt_tokens: 7, completion_tokens: 1 })]);
    },
    { contextWindow: 2048 },
  );
  const reply = await collectReply(client(chatRequest({ maxOutputTokens: 5 })));
  assert.deepEqual([reply.text, reply.usage, client.contextWindow], ['Hi', { inputTokens: 7, outputTokens: 1 }, 2048]);
  assert.deepEqual([posted.messages, posted.max_tokens], [[{ role: 'user', content: 'Hi' }], 5]);
});

test('an abort ends an engine that polls the flag by reading its error, and any other by closing it', async () => {
  for (const polls of [true, false]) {
    const stop = new AbortController();
    let ending;
    const client = engineClient(async function* ({ abortSignal }) {
      try {
        while (!(polls && abortSignal.aborted)) {
          yield delta({ content: 'a' });
          stop.abort();
          yield delta({ content: 'late' });
        }
        ending = 'read';
        throw new Error('Operation aborted');
      } finally {
        ending ??= 'closed';
      }
    });
    await assert.rejects(collectReply(client(chatRequest({ signal: stop.signal }))), { name: 'AbortError' });
    await setImmediate();
    assert.equal(ending, polls ? 'read' : 'closed');
  }
});
