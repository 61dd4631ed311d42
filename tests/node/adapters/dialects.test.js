// Each client detects the provider's request format from its refusals.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { aiSdkClient } from 'chatfold/ai-sdk';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import { anthropic, openAi } from './streams.js';
import { chatRequest, collectReply, message, weatherTool } from './support.js';

const createErrorResponse = (errorText, status = 400) =>
  Response.json(typeof errorText === 'string' ? { error: { message: errorText } } : errorText, { status });
const createAiSdkClient = ({ baseUrl, fetch }) =>
  aiSdkClient((name) => createOpenAICompatible({ name: 'test', baseURL: baseUrl, fetch })(name ?? 'm'));

/** Returns a client whose server replies with `respond(body)`, or with "ok" if that is undefined. */
function createTestClient(respond = () => undefined, options = {}, createClient = openAiClient) {
  const bodies = [];
  const ok = (createClient === anthropicClient ? anthropic : openAi).textReply('ok');
  const fetch = async (_, init) => {
    bodies.push(JSON.parse(init.body));
    return respond(bodies.at(-1)) ?? new Response(ok);
  };
  const client = createClient({ baseUrl: 'http://127.0.0.1/v1', model: 'm', fetch, ...options });
  return { bodies, client, sendRequest: (request) => collectReply(client(chatRequest(request))) };
}

const createToolStep = (id, { reasoningPart, providerData } = {}) => [
  message('assistant', ...(reasoningPart ? [reasoningPart] : []), {
    type: 'toolCall',
    id,
    name: 'weather',
    input: {},
    providerData,
  }),
  message('tool', { type: 'toolResult', id, name: 'weather', output: id }),
];
const createTurn = (...steps) => [message('user', 'Weather?'), ...steps.flat()];
const createFinishedTurn = (...steps) => [...createTurn(...steps), message('assistant', 'Snow.')];
const reasoningPart = { type: 'reasoning', text: 'Look it up.' };
const getAssistantMessages = ({ messages }) => messages.filter(({ role }) => role === 'assistant');
const getToolCalls = (body) => getAssistantMessages(body).flatMap(({ tool_calls }) => tool_calls ?? []);
const getCallIds = (body) => getToolCalls(body).map(({ id }) => id);
const createExtraFieldError = (...loc) =>
  createErrorResponse({ detail: [{ type: 'extra_forbidden', loc, msg: 'Extra inputs are not permitted' }] }, 422);

const respondAsDeepSeek = (body) =>
  getAssistantMessages(body).some((entry) => entry.reasoning_content === undefined)
    ? createErrorResponse(
        'thinking is enabled but reasoning_content is missing in assistant tool call message at index 1',
      )
    : undefined;
const respondAsMistral = (body) => {
  if (getAssistantMessages(body).some((entry) => 'reasoning_content' in entry))
    return createExtraFieldError('messages', 1, 'reasoning_content');
  const invalidId = getCallIds(body).find((id) => !/^[a-z\d]{9}$/i.test(id));
  return (
    invalidId && createErrorResponse(`Tool call id was ${invalidId} but must be a-z, A-Z, 0-9, with a length of 9.`)
  );
};

test('a server that requires reasoning on every step gets it, and only that model does', async () => {
  const { sendRequest, bodies } = createTestClient((body) =>
    body.model === 'm' ? respondAsDeepSeek(body) : undefined,
  );
  const messages = [...createFinishedTurn(createToolStep('a')), ...createTurn(createToolStep('b', { reasoningPart }))];
  for (const model of [null, null, 'other']) await sendRequest({ messages, model });
  const plain = [undefined, undefined, reasoningPart.text];
  const filled = ['', '', reasoningPart.text];
  assert.deepEqual(
    bodies.map((body) => getAssistantMessages(body).map((entry) => entry.reasoning_content)),
    [plain, filled, filled, plain],
  );
});

test('the dialect adapts each time a proxy switches its provider', async () => {
  let provider;
  const { sendRequest, bodies } = createTestClient((body) => provider(body));
  const messages = [...createFinishedTurn(createToolStep('a')), ...createTurn(createToolStep('b', { reasoningPart }))];
  for (provider of [respondAsDeepSeek, respondAsMistral, respondAsDeepSeek]) {
    await sendRequest({ messages });
    if (provider !== respondAsMistral) continue;
    assert.deepEqual(getAssistantMessages(bodies.at(-1))[2].content, [
      { type: 'thinking', thinking: [{ type: 'text', text: reasoningPart.text }] },
    ]);
  }
  assert.equal(getAssistantMessages(bodies.at(-1))[2].reasoning_content, reasoningPart.text);
});

test('thinking that came as a content list goes back as one, with no refusal', async () => {
  const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'Hm.' }] };
  const response = openAi.stream(openAi.delta({ content: [thinking] }), openAi.call(0, 'a', 'weather', '{}'));
  const { sendRequest, bodies } = createTestClient(() => new Response(response));
  const { reasoning, signedData } = await sendRequest();
  await sendRequest({
    messages: createTurn(
      createToolStep('a', { reasoningPart: { type: 'reasoning', text: reasoning, providerData: signedData[0] } }),
    ),
  });
  assert.deepEqual(
    [getAssistantMessages(bodies[1])[0].content, getAssistantMessages(bodies[1])[0].reasoning_content],
    [[thinking], undefined],
  );
});

test('a server that accepts no reasoning format gets none', async () => {
  for (const refusal of [
    () => createErrorResponse("property 'reasoning_content' is unsupported"),
    () => createExtraFieldError('reasoning_content'),
  ]) {
    const { sendRequest } = createTestClient((body) => {
      const [sent] = getAssistantMessages(body);
      if (typeof sent.content !== 'string') return createErrorResponse('messages.1.content must be a string');
      return 'reasoning_content' in sent ? refusal() : undefined;
    });
    assert.equal((await sendRequest({ messages: createTurn(createToolStep('a', { reasoningPart })) })).text, 'ok');
  }
});

for (const [name, createClient] of Object.entries({ openAiClient, aiSdkClient: createAiSdkClient })) {
  test(`${name} replaces the call ids that do not match Claude's pattern, and keeps the rest`, async () => {
    const refusals = [
      "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
      "Value at 'messages.2.member.toolUse.toolUseId' failed to satisfy constraint: regular expression pattern: [a-zA-Z0-9_-]+",
    ];
    for (const errorText of refusals) {
      const { sendRequest, bodies } = createTestClient(
        (body) => (/[.:]/.test(getCallIds(body).join()) ? createErrorResponse(errorText) : undefined),
        {},
        createClient,
      );
      const messages = createTurn(createToolStep('functions.w:0'), createToolStep('toolu_01A'));
      await sendRequest({ messages });
      await sendRequest({ messages });
      assert.deepEqual(bodies.slice(1).map(getCallIds), Array(2).fill(['call00000', 'toolu_01A']));
    }
  });

  test(`${name} keeps its call ids when a refusal is not about their form`, async () => {
    for (const errorText of [
      "tool_use.name: String should match pattern '^[a-zA-Z0-9_-]+$'",
      '`tool_use` ids were found without results',
    ]) {
      const { sendRequest, bodies } = createTestClient(() => createErrorResponse(errorText), {}, createClient);
      await assert.rejects(sendRequest({ messages: createTurn(createToolStep('functions.w:0')) }));
      assert.equal(bodies.length, 1);
    }
  });

  test(`${name} gives call ids of nine characters that differ, match their results and stay the same`, async () => {
    const ids = ['toolu_01A', 'aB3dE6gH9', 'call00003', 'toolu-01A', 'call00000', 'x'.repeat(60)];
    const { sendRequest, bodies } = createTestClient(respondAsMistral, {}, createClient);
    for (const count of [4, 6])
      await sendRequest({ messages: createTurn(...ids.slice(0, count).map((id) => createToolStep(id))) });
    const [, shorter, longer] = bodies;
    assert.equal(bodies.length, 3);
    assert.deepEqual([new Set(getCallIds(longer)).size, getCallIds(longer)[1]], [6, 'aB3dE6gH9']);
    assert.deepEqual(
      longer.messages.flatMap((entry) => entry.tool_call_id ?? []),
      getCallIds(longer),
    );
    assert.deepEqual(longer.messages.slice(0, shorter.messages.length), shorter.messages);
  });
}

test('a long call id is sent until it is refused, and then only it changes', async () => {
  const ids = ['call_short', `${'a'.repeat(40)}1`, `${'a'.repeat(40)}2`];
  const tooLong = "Invalid 'messages[3].tool_calls[0].id': string too long. Expected a string with maximum length 40";
  const { sendRequest, bodies } = createTestClient((body) =>
    getCallIds(body).some((id) => id.length > 40) ? createErrorResponse(tooLong) : undefined,
  );
  await sendRequest({ messages: createTurn(...ids.map((id) => createToolStep(id))) });
  assert.deepEqual(getCallIds(bodies[0]), ids);
  assert.deepEqual([getCallIds(bodies[1])[0], new Set(getCallIds(bodies[1])).size], ['call_short', 3]);
});

test('call ids that Anthropic would refuse get distinct replacements', async () => {
  const { sendRequest, bodies } = createTestClient(undefined, {}, anthropicClient);
  await sendRequest({
    messages: createTurn(createToolStep('f.1'), createToolStep('f_46_1'), createToolStep('f:1'), createToolStep('f_1')),
  });
  const ids = getAssistantMessages(bodies[0]).map(({ content }) => content[0].id);
  assert.equal(new Set(ids.filter((id) => /^[\w-]+$/.test(id))).size, 4);
});

test('an unrelated refusal is thrown unchanged, with no retry', async () => {
  const signed = { openai: { extra_content: { google: { thought_signature: 'g' } } } };
  const request = {
    tools: [weatherTool],
    messages: createTurn(createToolStep('call_1', { reasoningPart, providerData: signed })),
  };
  const refusals = [
    createErrorResponse('temperature is not supported with reasoning models'),
    createErrorResponse('The content was filtered.'),
    createErrorResponse(
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
    ),
    createErrorResponse(
      { detail: [{ loc: ['body', 'seed'], input: 'My signature, reasoning_content and stream_options' }] },
      422,
    ),
    createErrorResponse('Invalid signature', 403),
  ];
  for (const refusal of refusals) {
    const { sendRequest, bodies } = createTestClient(() => refusal);
    await assert.rejects(sendRequest(request), ({ message: errorText }) => !errorText.includes('aiSdkClient'));
    assert.equal(bodies.length, 1);
  }
});

test('a fallback is remembered once output begins, not when it was refused too', async () => {
  let isDown = true;
  const { sendRequest, bodies, client } = createTestClient((body) =>
    isDown || body.stream_options ? createErrorResponse('Unknown: stream_options') : undefined,
  );
  await assert.rejects(sendRequest());
  isDown = false;
  for await (const chunk of client(chatRequest())) if (chunk === 'ok') break;
  await sendRequest();
  assert.deepEqual(
    bodies.map((body) => 'stream_options' in body),
    [true, false, true, false, false],
  );
});

test('a refusal after output has begun is not sent again', async () => {
  const response = openAi.stream(openAi.delta({ content: 'Hel' }), { error: { code: 400, message: 'stream_options' } });
  const { sendRequest, bodies } = createTestClient(() => new Response(response));
  await assert.rejects(sendRequest(), { status: 400 });
  assert.equal(bodies.length, 1);
});

const EFFORT_ERROR =
  "Function tools are not supported with this effort. Use /v1/responses or set reasoning_effort to 'none'.";
const requireNoEffortWithTools = (body) =>
  body.tools && body.reasoning_effort !== 'none' ? createErrorResponse(EFFORT_ERROR) : undefined;

test("reasoning_effort is 'none' where tools need it, and nowhere else", async () => {
  const { sendRequest, bodies } = createTestClient(requireNoEffortWithTools);
  for (const tools of [[weatherTool], [], [weatherTool]]) await sendRequest({ tools });
  assert.deepEqual(
    bodies.map((body) => body.reasoning_effort),
    [undefined, 'none', undefined, 'none'],
  );
});

test("where the app set the effort, or 'none' fails too, the error points to the Responses API", async () => {
  const refuseEveryEffort = (body) =>
    requireNoEffortWithTools(body) ??
    createErrorResponse("'reasoning_effort' does not support 'none' with this model.");
  const cases = [
    [requireNoEffortWithTools, { reasoning_effort: 'low' }, 1],
    [requireNoEffortWithTools, { reasoning: { effort: 'low' } }, 1],
    [refuseEveryEffort, {}, 2],
  ];
  for (const [respond, body, requests] of cases) {
    const { sendRequest, bodies } = createTestClient(respond, { body });
    const error = await sendRequest({ tools: [weatherTool] }).then(assert.fail, (failure) => failure);
    assert.match(error.message, /aiSdkClient.*Responses API/);
    assert.match(error.body.error.message, /^(?!.*aiSdkClient).*reasoning_effort/);
    assert.deepEqual([error.status, bodies.length], [400, requests]);
  }
});

const signedResponses = {
  openAiClient: [
    openAiClient,
    openAi.stream(
      openAi.delta({ reasoning_details: [{ type: 'reasoning.encrypted', data: 'SEAL' }] }),
      openAi.delta({
        tool_calls: [
          { id: 'a', function: { name: 'weather' }, extra_content: { google: { thought_signature: 'SEAL' } } },
        ],
      }),
    ),
  ],
  anthropicClient: [
    anthropicClient,
    anthropic.stream(
      anthropic.start(),
      anthropic.thinking(0, 'Hm.', 'SEAL'),
      anthropic.call(1, 'a', 'weather'),
      anthropic.end('tool_use'),
    ),
  ],
};

for (const [name, [createClient, response]] of Object.entries(signedResponses)) {
  test(`${name} returns signed data only to the server and model that made it`, async () => {
    const { signedData, calls } = await createTestClient(() => new Response(response), {}, createClient).sendRequest();
    assert.doesNotMatch(JSON.stringify(signedData), /127\.0/);
    const messages = createTurn(
      createToolStep('a', {
        reasoningPart: { ...reasoningPart, providerData: signedData[0] },
        providerData: calls[0].providerData,
      }),
    );
    const isSent = async (options, model = null) => {
      const { sendRequest, bodies } = createTestClient(undefined, options, createClient);
      await sendRequest({ messages, model });
      return JSON.stringify(bodies).includes('SEAL');
    };
    assert.equal(await isSent({ baseUrl: 'http://127.0.0.1/v1/?key=rotated' }), true);
    assert.equal(await isSent({ baseUrl: '/elsewhere' }), false);
    assert.equal(await isSent({}, 'other'), false);
  });
}

test('signed data of unknown origin is sent until it is refused, and later data is still sent', async () => {
  const signed = (thought_signature) => ({
    providerData: { openai: { extra_content: { google: { thought_signature } } } },
  });
  const getSignatures = (body) => getToolCalls(body).map((call) => call.extra_content?.google.thought_signature);
  const { sendRequest, bodies } = createTestClient((body) =>
    getSignatures(body).includes('old') ? createErrorResponse('Corrupted thought signature.') : undefined,
  );
  const messages = [
    ...createFinishedTurn(createToolStep('a', signed('old'))),
    ...createTurn(createToolStep('b', signed('new'))),
  ];
  await sendRequest({ messages });
  await sendRequest({ messages });
  assert.deepEqual(bodies.map(getSignatures), [
    ['old', 'new'],
    [undefined, 'new'],
    [undefined, 'new'],
  ]);
});

test('a thinking block that Anthropic refuses is omitted, with the budget that needs it', async () => {
  const respond = (body) =>
    JSON.stringify(body).includes('stale') ? createErrorResponse('Invalid `signature` in `thinking` block') : undefined;
  const { sendRequest, bodies } = createTestClient(
    respond,
    { body: { thinking: { type: 'enabled', budget_tokens: 2000 } } },
    anthropicClient,
  );
  await sendRequest({
    messages: createTurn(
      createToolStep('a', { reasoningPart: { ...reasoningPart, providerData: { anthropic: { signature: 'stale' } } } }),
    ),
  });
  assert.deepEqual(
    bodies.map((body) => 'thinking' in body),
    [true, false],
  );
});

test("Gemini gets its placeholder for another model's calls once it reports a missing signature", async () => {
  const missing = 'Function call is missing a thought_signature in functionCall parts.';
  const { sendRequest, bodies } = createTestClient((body) =>
    getToolCalls(body).every((call) => call.extra_content) ? undefined : createErrorResponse(missing),
  );
  const own = { google: { thought_signature: 'own' } };
  await sendRequest({
    messages: createTurn(
      createToolStep('a'),
      createToolStep('b', { providerData: { openai: { extra_content: own } } }),
    ),
  });
  const placeholder = { google: { thought_signature: 'skip_thought_signature_validator' } };
  assert.deepEqual(
    getToolCalls(bodies[1]).map((call) => call.extra_content),
    [placeholder, own],
  );
});

test("Anthropic's default limit includes tokens for thinking, for a summary too", async () => {
  const limit = async (options, request) => {
    const { sendRequest, bodies } = createTestClient(undefined, options, anthropicClient);
    await sendRequest(request);
    return bodies[0].max_tokens;
  };
  assert.equal(await limit({}), 32_000);
  assert.equal(await limit({ contextWindow: 200_000 }, { purpose: 'summary' }), 32_000);
  assert.equal(await limit({ contextWindow: 16_000, model: 'claude-opus-5' }), 32_000);
  assert.equal(await limit({ body: { thinking: { type: 'disabled' } } }), 8192);
});

test("Anthropic's default limit is lowered after a refusal, permanently only if the model is the cause", async () => {
  const cases = [
    ['max_tokens: 32000 > 4096, which is the maximum allowed number of output tokens', [32_000, 4096, 4096]],
    ['Invalid max_tokens value, the valid range of max_tokens is [1, 8192]', [32_000, 8192, 8192]],
    ['Invalid max_tokens value, the valid range of max_tokens is [1, 4096]', [32_000, 4096, 4096]],
    ['The maximum tokens you requested exceeds the model limit of 8192', [32_000, 8192, 8192]],
    ['max_tokens must be less than or equal to 4096', [32_000, 4096, 4096]],
    ['Invalid parameter', [32_000, 8192, 8192]],
    ['This request requires more credits, or fewer max_tokens. You can only afford 10000.', [32_000, 8192, 8192], 402],
    ['Insufficient balance', [32_000, 8192, 8192], 402],
    ['The quota does not cover this request', [32_000, 8192, 8192], 403],
    ['Request too large (TPM): Limit 16000, Requested 32100', [32_000, 8192, 8192], 413],
    ['This would exceed your rate limit of 16,000 output tokens per minute', [32_000, 8192, 8192], 429],
    ['Upstream: max_tokens is too large', [32_000, 8192, 8192], 500],
    ['The prompt and max_tokens exceed the context limit of 16000', [32_000, 8192, 32_000, 8192]],
    ['input length and `max_tokens` exceed context limit: 180000 + 32000 > 200000', [32_000, 8192, 32_000, 8192]],
    [
      'The maximum context length is 131072. You requested 110000 in the messages, 32000 in the completion',
      [32_000, 8192, 32_000, 8192],
    ],
  ];
  for (const [errorText, limits, status = 400] of cases) {
    const respond = (body) => (body.max_tokens > 8192 ? createErrorResponse(errorText, status) : undefined);
    const { sendRequest, bodies } = createTestClient(respond, { maxRetries: 0 }, anthropicClient);
    await sendRequest();
    await sendRequest();
    assert.deepEqual(
      bodies.map((body) => body.max_tokens),
      limits,
    );
    await assert.rejects(
      createTestClient(respond, { maxRetries: 0 }, anthropicClient).sendRequest({ maxOutputTokens: 32_000 }),
      {
        status,
      },
    );
  }
});

test("Anthropic's default limit stays after a refusal that it did not cause", async () => {
  const cases = [
    ['The image cannot be read', 400, [32_000, 8192]],
    ['Insufficient balance', 402, [32_000, 8192]],
    ['prompt is too long: 210000 tokens > 200000 maximum', 400, [32_000]],
    ['Invalid token', 401, [32_000]],
    ['Over the limit of 500 requests per minute', 429, [32_000]],
    ['Failed to decode tokens', 500, [32_000]],
  ];
  for (const [errorText, status, limits] of cases) {
    let isRefusing = true;
    const { sendRequest, bodies } = createTestClient(
      () => (isRefusing ? createErrorResponse(errorText, status) : undefined),
      { maxRetries: 0 },
      anthropicClient,
    );
    await assert.rejects(sendRequest(), { status });
    isRefusing = false;
    await sendRequest();
    assert.deepEqual(
      bodies.map((body) => body.max_tokens),
      [...limits, 32_000],
      errorText,
    );
  }
});

test("Anthropic's default limit stays when a refused signature is the cause", async () => {
  const respond = (body) =>
    JSON.stringify(body).includes('stale') ? createErrorResponse('Invalid `signature` in `thinking` block') : undefined;
  const { sendRequest, bodies } = createTestClient(respond, {}, anthropicClient);
  await sendRequest({
    messages: createTurn(
      createToolStep('a', { reasoningPart: { ...reasoningPart, providerData: { anthropic: { signature: 'stale' } } } }),
    ),
  });
  assert.deepEqual(
    bodies.map((body) => body.max_tokens),
    [32_000, 32_000],
  );
});
