// The chunks that a client may yield besides text, and clients that run their own tools.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transferExport } from './devices.js';
import { getRequestParts, getRequestText, createToolCall, createUsage } from './model.js';
import {
  assertFields,
  createChat,
  getHistory,
  openStore,
  createRange,
  assertRejects,
  waitUntilIdle,
  createTool,
} from './support.js';

const createToolResult = (output, id = 'call') => ({ type: 'toolResult', id, name: 'look', output });
const TOO_LONG = new Error("This model's maximum context length is 2000 tokens.");

/**
 * Returns a client that runs its own tools. In an answer, an error is thrown and a function is called with the request.
 */
function createRouteClient(...answers) {
  const client = async function* (request) {
    client.requests.push(request);
    for (const chunk of answers.shift() ?? ['Fine.']) {
      if (chunk instanceof Error) throw chunk;
      yield typeof chunk === 'function' ? chunk(request) : chunk;
    }
  };
  return Object.assign(client, { requests: [], runsTools: true });
}

test('a reply keeps its files, sources, data, metadata, model and usage, also in a copy', async () => {
  const store = await createChat({ tools: { look: createTool(() => 1) } }, { model: 'asked' });
  const source = { type: 'source', url: 'https://example.invalid/', title: 'A page' };
  const createProgressPart = (data) => ({ type: 'data', name: 'progress', id: 'p', data });
  store.model.reply(
    [
      { type: 'start', messageId: 'named', model: 'used' },
      createProgressPart(0),
      'One',
      createProgressPart(1),
      ' two',
      createToolCall('look'),
      createUsage(10, 2),
    ],
    [
      { type: 'start', messageId: 'late', model: 'used' },
      { type: 'metadata', metadata: { a: 1, b: 1 } },
      source,
      { type: 'metadata', metadata: { b: 2 } },
      { type: 'file', mediaType: 'image/png', blob: new Blob(['png']) },
      createUsage(20, 3, { reasoningTokens: 1 }),
    ],
  );
  await store.session.send('Go');
  assert.deepEqual(
    store.getEvents('partUpdated').map(({ index }) => index),
    [0, 0, 2, 3, 4, 5],
  );
  const other = await openStore();
  await transferExport(store, other);
  for (const session of [await other.sessions.get(store.session.id), (await store.reload()).session]) {
    const [question, reply] = await getHistory(session);
    const createUsageReporter = { inputTokens: 30, outputTokens: 5, cachedInputTokens: 0, reasoningTokens: 1 };
    assertFields(reply, { id: 'named', model: 'used', usage: createUsageReporter, metadata: { a: 1, b: 2 } });
    assert.deepEqual(
      [reply.parts[0], reply.parts[1].text, reply.parts[4], await reply.parts[5].blob.text()],
      [createProgressPart(1), 'One two', source, 'png'],
    );
    assertFields(question, { model: null, usage: null });
  }
});

test('append accepts a model and usage, and names an invalid one', async () => {
  const { session } = await createChat();
  const reply = { role: 'assistant', content: 'Hi' };
  await session.append([{ ...reply, id: 'a', model: 'old', usage: { inputTokens: 7 } }]);
  const { model, usage: createUsageReporter } = await session.getMessage('a');
  assert.deepEqual([model, createUsageReporter.inputTokens, session.usage.inputTokens], ['old', 7, 0]);
  await assertRejects(session.append([{ ...reply, model: 5 }]), 'invalid-argument', /model/);
  await assertRejects(
    session.append([{ ...reply, usage: { inputTokens: -1 } }]),
    'invalid-argument',
    /usage.inputTokens/,
  );
});

test("a call's input streams as events, and a call that ran elsewhere is not run", async () => {
  const { session, model, getEvents } = await createChat({ tools: { look: createTool(() => assert.fail('It ran.')) } });
  const delta = { type: 'toolInputDelta', id: 'call', name: 'look', text: '{}' };
  model.reply([delta, createToolCall('look'), createToolResult('Seen'), 'It is there.']);
  const { reply } = await session.send('Go');
  assert.deepEqual([reply.parts.slice(1, 2), model.requests.length], [[createToolResult('Seen')], 1]);
  assert.deepEqual(getEvents('toolInputDelta'), [{ ...delta, messageId: reply.id }]);
});

test('a client that runs tools gets the stored messages, and without another client, quotes replace the compacted ones', async () => {
  const { session } = await createChat(
    { client: undefined, titles: true, tools: { own: createTool(() => 1) } },
    { contextWindow: 2000 },
  );
  const client = createRouteClient();
  await session.append(
    createRange(0, 40).map((number) => ({
      role: number % 2 ? 'assistant' : 'user',
      content: `My locker is number ${number}. `.repeat(12),
    })),
  );
  const content = [
    { type: 'text', text: 'Hi' },
    { type: 'data', name: 'mood', data: 1 },
  ];
  await session.send(content, { client, id: 'q', metadata: { a: 1 } });
  const [{ transcript, tools }] = client.requests;
  assert.deepEqual(transcript.at(-1), { id: 'q', role: 'user', parts: content, metadata: { a: 1 }, isWhole: true });
  assert.deepEqual([transcript.findLastIndex(({ id }) => id === null), tools], [0, []]);
  assert.match(transcript[0].parts[0].text, /My locker is number/);
  await session.send('Word '.repeat(9000), { client });
  await waitUntilIdle(session);
  const { isWhole, parts } = client.requests[1].transcript.at(-1);
  assert.deepEqual(
    [isWhole, /characters omitted/.test(parts[0].text), client.requests.length, session.usage.requests],
    [false, true, 2, 2],
  );
});

test('unresolved calls of a client that runs tools are pending, and their results are sent to it', async () => {
  const { session } = await createChat({ client: undefined });
  const client = createRouteClient(
    [createToolCall('look'), createToolCall('look', {}, { approval: {} }), createToolCall('pick', {}, { id: 'own' })],
    [createToolResult('Soon'), createToolResult('Seen'), 'Done.'],
  );
  await session.send('Go', { client });
  assert.deepEqual(
    session.pendingToolCalls.map(({ id, needs }) => [id, needs]),
    [
      ['call', 'approval'],
      ['own', 'result'],
    ],
  );
  await session.resolveToolCall('own', { output: 'Red' });
  await assertRejects(session.resolveToolCall('call', { approved: true }), 'no-client');
  const { reply } = await session.resolveToolCall('call', { approved: true }, { client });
  assert.deepEqual(client.requests[1].transcript.at(-1).parts, reply.parts.slice(0, 3));
  assert.deepEqual(
    [reply.parts[0].approval, reply.parts[3], reply.text],
    [{ approved: true }, createToolResult('Seen'), 'Done.'],
  );
});

test('a rejected request is retried only if no tool can run twice', async () => {
  const begun = { type: 'toolInputDelta', id: 'next', name: 'look', text: '' };
  for (const [chunks, kept] of [
    [['Half'], []],
    [
      [createToolCall('look'), createToolResult('Seen'), 'Half'],
      [createToolCall('look'), createToolResult('Seen')],
    ],
    [[createToolCall('look')], null],
    [[begun], null],
    [[createToolCall('look'), createToolResult('Seen'), begun], null],
  ]) {
    const [{ session }, client] = [await createChat(), createRouteClient([...chunks, TOO_LONG])];
    const turn = session.send('Go', { client });
    if (kept) assert.deepEqual((await turn).reply.parts, [...kept, { type: 'text', text: 'Fine.' }]);
    else await assertRejects(turn, 'context-overflow', /not sent again/);
    assert.deepEqual([client.requests.length, session.context.maxTokens], [kept ? 2 : 1, 2000]);
  }
});

test('a request with a new approval is retried only with its result', async () => {
  for (const chunks of [[], [createToolResult('Seen')]]) {
    const [{ session }, client] = [
      await createChat(),
      createRouteClient([createToolCall('look', {}, { approval: {} })], [...chunks, TOO_LONG]),
    ];
    await session.send('Go', { client });
    const turn = session.resolveToolCall('call', { approved: true }, { client });
    await (chunks.length > 0 ? turn : assertRejects(turn, 'context-overflow'));
    assert.deepEqual(
      client.requests.slice(2).map((request) => getRequestParts(request, 'toolResult')),
      chunks.map((chunk) => [chunk]),
    );
  }
});

test("the meter distinguishes a route's hidden prompt from its tool steps", async () => {
  const { sessions, session } = await createChat({}, { contextWindow: 20_000 });
  const found = 'A long result. '.repeat(500);
  const createUsageReporter = (more) => (request) =>
    createUsage(6000 + sessions.estimateTokens(getRequestText(request) + more), 2);
  const client = createRouteClient(
    [createToolCall('look'), createToolResult(found), 'Fine.', createUsageReporter(found)],
    ['Fine.', createUsageReporter('')],
  );
  await session.send('One', { client });
  const expected = (await session.preview('Two')).context.currentTokens;
  const { reply } = await session.send('Two', { client });
  assert.ok(Math.abs(expected / reply.usage.inputTokens - 1) < 0.02, `${expected} for ${reply.usage.inputTokens}`);
});
