import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ChatfoldError, compactMessages, measureContext, prepareMessages } from 'chatfold/context';
import {
  assertValidPrompt,
  convertMessages,
  countPromptTokens,
  createHistory,
  createOverflowError,
  createSummaryClient,
  createText,
  createToolStep,
  FORMATS,
  freezeDeeply,
  getPromptText,
  toProviderPrompt,
} from './support.js';

const OPTIONS = { format: 'openai', contextWindow: 2000 };
const SYSTEM_MESSAGE = { role: 'system', content: 'Be brief.' };

for (const format of FORMATS) {
  test(`${format}: a history that fits is returned as the input's own objects`, async () => {
    const history = [SYSTEM_MESSAGE, ...createHistory(3), ...createToolStep('a', { city: 'Oslo' }, 'Cold')];
    const messages = freezeDeeply(convertMessages(history, format));
    const result = await prepareMessages(messages, { ...OPTIONS, format });
    assert.equal(result.messages.length, messages.length);
    result.messages.forEach((message, index) => assert.equal(message, messages[index]));
    assert.deepEqual(
      [result.compactedCount, result.clippedIndexes, result.compaction, result.summary],
      [0, [], null, null],
    );
  });

  test(`${format}: a long history keeps its system message, a summary and its newest messages`, async () => {
    const messages = freezeDeeply(convertMessages([SYSTEM_MESSAGE, ...createHistory(41)], format));
    const client = createSummaryClient();
    const result = await prepareMessages(messages, { ...OPTIONS, format, client });
    const prompt = await toProviderPrompt(result.messages, format);
    assertValidPrompt(prompt);
    assert.ok(countPromptTokens(prompt) <= 2000);
    for (const text of [result.summary, getPromptText([prompt[1]])])
      assert.ok(text.includes(`Summary ${client.requests.length}.`));
    assert.doesNotMatch(getPromptText(prompt), /1970/);
    const expected = [messages[0], result.messages[1], ...messages.slice(result.compactedCount)];
    assert.ok(
      result.messages.length === expected.length &&
        expected.every((message, index) => message === result.messages[index]),
    );
    assert.ok(result.compaction.tokensAfter < 2000 && result.compaction.tokensBefore > 2000);
  });

  test(`${format}: a long tool loop with an oversized result fits, with every call answered`, async () => {
    const steps = Array.from({ length: 12 }, (_, step) =>
      createToolStep(`c${step}`, { step }, createText(`Result ${step}`, step === 11 ? 400 : 40)),
    );
    const messages = freezeDeeply(convertMessages([...createHistory(1), ...steps.flat()], format));
    const result = await prepareMessages(messages, { ...OPTIONS, format });
    const prompt = await toProviderPrompt(result.messages, format);
    assertValidPrompt(prompt);
    assert.ok(countPromptTokens(prompt) <= 2000);
    assert.match(getPromptText(prompt), /Message 0\.[^]*Result 11\..*characters omitted/s);
    assert.equal(result.clippedIndexes.at(-1), messages.length - 1);
    assert.ok(result.context.currentTokens <= 2000);
  });

  test(`${format}: an invalid message is rejected with its index`, async () => {
    const messages = convertMessages(createHistory(3), format);
    for (const invalid of [
      null,
      'text',
      { role: 'robot', content: 'a', parts: [] },
      { role: 'user', content: 5, parts: [null] },
    ]) {
      await assert.rejects(prepareMessages(messages.with(2, invalid), { ...OPTIONS, format }), {
        code: 'invalid-argument',
        message: /`messages\[2\]`/,
        details: { index: 2 },
      });
    }
  });
}

test('invalid options and circular tool inputs are rejected by name', async () => {
  const invalidOptions = {
    format: 'xml',
    contextWindow: '8k',
    usage: { prompt_tokens: 1 },
    warningThreshold: 7,
    window: 1,
  };
  for (const [name, value] of Object.entries(invalidOptions))
    await assert.rejects(measureContext([], { ...OPTIONS, [name]: value }), {
      code: 'invalid-argument',
      message: new RegExp(name),
    });
  const input = {};
  input.self = input;
  const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'a', toolName: 'b', input }] };
  await assert.rejects(measureContext([message], { ...OPTIONS, format: 'model' }), /messages\[0\].*circular/);
});

test('an empty history, and one with only a system message, are returned unchanged', async () => {
  for (const messages of [[], [SYSTEM_MESSAGE]])
    assert.deepEqual((await compactMessages(messages, OPTIONS)).messages, messages);
});

test('`system` and `tools` are counted and not returned, and may leave no room', async () => {
  const messages = createHistory(1);
  const tools = [
    { type: 'function', function: { name: 'lookup', description: createText('Tool', 10), parameters: {} } },
  ];
  const plain = await measureContext(messages, OPTIONS);
  const result = await prepareMessages(messages, { ...OPTIONS, system: createText('System', 10), tools });
  assert.deepEqual(result.messages, messages);
  assert.ok(result.context.currentTokens - plain.currentTokens > 220);
  await assert.rejects(prepareMessages(messages, { ...OPTIONS, system: createText('System', 300) }), {
    code: 'context-too-small',
  });
});

test('reported usage sets the meter, and calibrates it for a model with a larger count', async () => {
  const history = createHistory(60);
  const countModelTokens = async (messages) =>
    Math.round(countPromptTokens(await toProviderPrompt(messages, 'openai')) * 1.5);
  let previous = {};
  for (let length = 1; length < history.length; length += 2) {
    const options = { ...OPTIONS, contextWindow: 3000, client: createSummaryClient() };
    const { messages, state, context } = await prepareMessages(history.slice(0, length), { ...options, ...previous });
    const inputTokens = await countModelTokens(messages);
    assert.ok(inputTokens <= 3000);
    if (length > 5)
      assert.ok(Math.abs(context.currentTokens / inputTokens - 1) < 0.1, `${context.currentTokens} for ${inputTokens}`);
    previous = { state, usage: { inputTokens, outputTokens: 105 } };
    const after = await measureContext(history.slice(0, length + 1), { ...options, ...previous });
    assert.deepEqual([after.currentTokens, after.isEstimate], [inputTokens + 105, false]);
  }
});

test('usage without a state measures the request before the last reply', async () => {
  const context = await measureContext(createHistory(4), { ...OPTIONS, usage: { inputTokens: 300, outputTokens: 90 } });
  assert.deepEqual([context.currentTokens, context.isEstimate], [390, false]);
});

test('an overflow error reveals the window, and any other error is thrown again', async () => {
  const messages = createHistory(41);
  const options = { ...OPTIONS, contextWindow: null, client: createSummaryClient() };
  const first = await prepareMessages(messages, options);
  assert.equal(first.messages.length, 41);
  for (const state of [first.state, null]) {
    const retry = await prepareMessages(messages, { ...options, state, error: createOverflowError(2000, 3100) });
    assert.equal(retry.context.maxTokens, 2000);
    assert.ok(countPromptTokens(await toProviderPrompt(retry.messages, 'openai')) <= 2000);
  }
  const error = Object.assign(new Error('Rate limit reached'), { status: 429 });
  await assert.rejects(
    prepareMessages(messages, { ...options, state: first.state, error }),
    (thrown) => thrown === error,
  );
});

test('retries after overflows end with the last error', async () => {
  const messages = createHistory(41);
  const error = createOverflowError(2000, 3100);
  let { state } = await prepareMessages(messages, OPTIONS);
  await assert.rejects(
    async () => {
      for (let attempt = 0; attempt < 5; attempt++)
        ({ state } = await prepareMessages(messages, { ...OPTIONS, state, error }));
    },
    (thrown) => thrown === error,
  );
});

test('a failed summary becomes a hard trim, which the next call repairs', async () => {
  const messages = createHistory(43);
  const cause = new Error('The model is down.');
  const trimmed = await prepareMessages(messages.slice(0, 41), { ...OPTIONS, client: () => Promise.reject(cause) });
  assert.ok(trimmed.compaction.wasHardTrim && trimmed.compaction.error instanceof ChatfoldError);
  assert.equal(trimmed.compaction.error.cause, cause);
  assert.ok(countPromptTokens(await toProviderPrompt(trimmed.messages, 'openai')) <= 2000);

  const client = createSummaryClient();
  const repaired = await prepareMessages(messages, { ...OPTIONS, state: trimmed.state, client });
  assert.match(client.requests[0].messages[0].text, /Message 0\./);
  assert.equal(repaired.compaction.wasHardTrim, false);
  assert.doesNotMatch(repaired.messages[0].content, /not summarized yet/);
});

test("a summary request shares the chat's prefix, unless the client is another model or a system message is late", async () => {
  const messages = createHistory(20);
  async function getFirstRequest(history, clientWindow) {
    const client = Object.assign(createSummaryClient(), { contextWindow: clientWindow });
    await compactMessages(history, { ...OPTIONS, contextWindow: 8000, client });
    return client.requests[0];
  }
  const request = await getFirstRequest([SYSTEM_MESSAGE, ...messages], 8000);
  assert.deepEqual([request.sharesPrefix, request.system], [true, SYSTEM_MESSAGE.content]);
  assert.deepEqual(
    request.messages.slice(0, -1).map(({ text }) => text),
    messages.slice(0, 10).map(({ content }) => content),
  );
  assert.ok(!(await getFirstRequest(messages, 4000)).sharesPrefix);
  assert.ok(!(await getFirstRequest([...messages, SYSTEM_MESSAGE], 8000)).sharesPrefix);
});

test('a silent summarizer times out, and `signal` aborts it', async () => {
  const messages = createHistory(41);
  const silent = await prepareMessages(messages, { ...OPTIONS, client: () => new Promise(() => {}), timeoutMs: 5 });
  assert.equal(silent.compaction.error.code, 'timeout');

  const controller = new AbortController();
  let clientSignal;
  const client = ({ signal }) => {
    clientSignal = signal;
    controller.abort();
    return new Promise(() => {});
  };
  await assert.rejects(prepareMessages(messages, { ...OPTIONS, client, signal: controller.signal }), {
    code: 'aborted',
  });
  assert.ok(clientSignal.aborted);
});

test('a compactor gets every compacted message once, and `compactMessages` needs no full window', async () => {
  const messages = createHistory(16);
  const texts = [];
  const compactor = (previous, chunk) => `${texts.push(...chunk.map(({ text }) => text))} messages`;
  const result = await compactMessages(messages, { ...OPTIONS, contextWindow: 50_000, compactor });
  assert.deepEqual([result.compactedCount, result.summary], [6, '6 messages']);
  assert.deepEqual(
    texts,
    messages.slice(0, 6).map(({ content }) => content),
  );
  assert.equal(
    (await compactMessages(messages, { ...OPTIONS, contextWindow: 50_000, compactor, state: result.state })).compaction,
    null,
  );
});

test('`compactMessages` summarizes the messages that an automatic compaction skipped', async () => {
  const messages = createHistory(301);
  const automatic = await prepareMessages(messages, { ...OPTIONS, client: createSummaryClient() });
  assert.deepEqual([automatic.compaction.wasHardTrim, automatic.compaction.error.code], [true, 'too-large']);
  const client = createSummaryClient();
  const manual = await compactMessages(messages, { ...OPTIONS, client, state: automatic.state });
  assert.match(client.requests[0].messages[0].text, /Message 0\./);
  assert.doesNotMatch(manual.messages[0].content, /not summarized yet/);
});

test('earlier files beyond the limit become notes, and a file is counted by its header', async () => {
  const header = Buffer.from('89504e470d0a1a0a0000000d494844520000012c000000fa0806000000', 'hex');
  const url = `data:image/png;base64,${Buffer.concat([header, Buffer.alloc(3000)]).toString('base64')}`;
  const messages = createHistory(45, 'Photo', 0).map(({ role, content }) =>
    role === 'user' ? { role, content: [{ type: 'image_url', image_url: { url } }] } : { role, content },
  );
  assert.equal((await measureContext(messages.slice(0, 1), OPTIONS)).currentTokens, 104);
  const result = await prepareMessages(freezeDeeply(messages), { ...OPTIONS, contextWindow: 100_000 });
  assert.deepEqual(result.clippedIndexes, [0, 2]);
  assert.match(result.messages[0].content[0].text, /File omitted/);
});

test('signed reasoning is sent until the prompt before it changes', async () => {
  const reasoning = { type: 'reasoning', text: 'Let me think.', providerOptions: { anthropic: { signature: 's' } } };
  const messages = convertMessages([...createHistory(41), ...createToolStep('a', {}, 'Found')], 'model');
  for (const { role, content } of messages) if (role === 'assistant') content.unshift(reasoning);
  const countReasoning = (result) => result.messages.filter(({ content }) => content.includes(reasoning)).length;
  const options = { ...OPTIONS, format: 'model' };
  assert.equal(countReasoning(await prepareMessages(messages, { ...options, contextWindow: 50_000 })), 21);
  assert.equal(countReasoning(await prepareMessages(messages, options)), 0);

  const firstStep = await prepareMessages(messages.slice(0, 41), options);
  const secondStep = await prepareMessages(messages, { ...options, state: firstStep.state });
  assert.deepEqual([countReasoning(firstStep), countReasoning(secondStep), secondStep.clippedIndexes], [0, 1, []]);
  assert.deepEqual(secondStep.messages.slice(0, -2), firstStep.messages);
});

test('an omitted tool call takes its approval with it, and a pending call keeps its input', async () => {
  const createStep = (id, input, isFinished) => [
    {
      role: 'assistant',
      content: [
        { type: 'tool-call', toolCallId: id, toolName: 'pay', input },
        { type: 'tool-approval-request', approvalId: `approval-${id}`, toolCallId: id },
      ],
    },
    {
      role: 'tool',
      content: [
        { type: 'tool-approval-response', approvalId: `approval-${id}`, approved: true },
        ...(isFinished
          ? [{ type: 'tool-result', toolCallId: id, toolName: 'pay', output: { type: 'text', value: createText(id) } }]
          : []),
      ],
    },
  ];
  const finished = Array.from({ length: 40 }, (_, step) => createStep(`c${step}`, {}, true));
  const pending = createStep('last', { memo: createText('Memo', 200) }, false);
  const { messages } = await prepareMessages([...createHistory(1), ...finished.flat(), ...pending], {
    ...OPTIONS,
    format: 'model',
  });
  const countParts = (type) => messages.flatMap(({ content }) => content).filter((part) => part.type === type).length;
  assert.ok(countParts('tool-call') < 41);
  assert.deepEqual(
    ['tool-approval-request', 'tool-approval-response'].map(countParts),
    Array(2).fill(countParts('tool-call')),
  );
  assert.deepEqual(messages.slice(-2), pending);
});
