import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  createFailure,
  neverResolve,
  createPausedAnswer,
  getRequestParts,
  getRequestText,
  createToolCall,
} from './model.js';
import {
  assertFields,
  createChat,
  getHistory,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

const getToolResults = ({ reply }) => reply.parts.filter(({ type }) => type === 'toolResult');
const createQuestionReply = () => [
  createToolCall('ask_user', { questions: [{ text: 'Which day?', options: ['Monday', 'Friday'] }, { text: 'Why?' }] }),
];

test("one message contains a turn's text, calls and results, in order", async () => {
  const contexts = [];
  const double = createTool(async ({ n }, context) => contexts.push(context) && { n: n * 2 });
  const { session, model, getEvents } = await createChat({ tools: { double } });
  model.reply(['First ', createToolCall('double', { n: 1 })], [createToolCall('double', { n: 2 })], 'done.');
  const { reply } = await session.send('Go');
  assert.deepEqual(
    reply.parts.map(({ type }) => type),
    ['text', 'toolCall', 'toolResult', 'toolCall', 'toolResult', 'text'],
  );
  assert.deepEqual(await getTexts(session), ['Go', 'First done.']);
  assert.deepEqual(model.getLastRequest().tools, [
    { name: 'double', description: 'A tool.', inputSchema: { type: 'object' } },
  ]);
  assert.deepEqual(
    model.getLastRequest().messages.map(({ role }) => role),
    ['user', 'assistant', 'tool', 'assistant', 'tool'],
  );
  assert.deepEqual(
    getEvents('toolCallStarted').map(({ call }) => call.input.n),
    [1, 2],
  );
  assert.deepEqual(
    getEvents('toolCallCompleted').map(({ result }) => result.output.n),
    [2, 4],
  );
  assert.deepEqual(
    contexts.map(({ sessionId, signal }) => [sessionId, signal.aborted]),
    Array(2).fill([session.id, false]),
  );
});

test('calls that share an id are paired by position, and get distinct ids in the request', async () => {
  const { session, model } = await createChat({ tools: { echo: createTool(({ n }) => n) } });
  model.reply([createToolCall('echo', { n: 1 }), createToolCall('echo', { n: 2 })], 'Done', [
    createToolCall('echo', { n: 3 }),
  ]);
  await session.send('One');
  await session.send('Two');
  const outputs = new Map(getRequestParts(model.getLastRequest(), 'toolResult').map(({ id, output }) => [id, output]));
  assert.deepEqual(
    getRequestParts(model.getLastRequest(), 'toolCall').map(({ id, input }) => [input.n, outputs.get(id)]),
    [
      [1, 1],
      [2, 2],
      [3, 3],
    ],
  );
});

test('any failure of a tool is an error result for the model', async () => {
  const circular = {};
  circular.self = circular;
  let slowSignal;
  const tools = {
    throws: createTool(createFailure(new Error('No such city.'))),
    slow: createTool((_, { signal }) => (slowSignal = signal) && neverResolve(), { timeoutMs: 20 }),
    circular: createTool(() => circular),
    unreached: createTool(() => 'It ran.'),
  };
  const { session, model } = await createChat({ tools });
  const calls = ['throws', 'slow', 'circular', 'unknown', 'toString', 'memory'].map((name) => createToolCall(name));
  model.reply([...calls, createToolCall('unreached', null, { inputError: 'Bad JSON' })]);
  assert.equal((await session.send('Go')).outcome, 'completed');
  const results = getRequestParts(model.getLastRequest(), 'toolResult');
  [/No such city/, /timed out/, /circular/, /no tool named "unknown"/, /no tool/, /no tool/, /Bad JSON/].forEach(
    (pattern, index) => {
      assert.match(results[index].output, pattern);
      assert.equal(results[index].isError, true);
    },
  );
  assert.equal(slowSignal.aborted, true);
});

test('the output of a tool that returns nothing is null', async () => {
  const { session, model } = await createChat({ tools: { act: createTool(() => undefined) } });
  model.reply([createToolCall('act')]);
  assert.deepEqual(getToolResults(await session.send('Go')), [
    { type: 'toolResult', id: 'call', name: 'act', output: null },
  ]);
});

test('stopping during a tool gives each open call an error result, and runs no other', async () => {
  let runs = 0;
  const wait = createTool(() => (runs += 1) && (session.stop(), neverResolve()), { timeoutMs: Infinity });
  const { session, model } = await createChat({ tools: { wait } });
  model.reply([createToolCall('wait'), createToolCall('wait')]);
  const result = await session.send('Go');
  assert.deepEqual(
    [result.outcome, getToolResults(result).map(({ isError }) => isError)],
    ['interrupted', [true, true]],
  );
  await session.send('Never mind');
  assert.deepEqual([runs, getRequestParts(model.getLastRequest(), 'toolResult').length], [1, 2]);
});

test('maxSteps ends a tool loop, and the next turn works', async () => {
  const { session, model } = await createChat({ tools: { again: createTool(() => 'Again') } }, { maxSteps: 3 });
  model.reply(...Array(3).fill([createToolCall('again')]));
  const result = await session.send('Go');
  assert.deepEqual(
    [model.requests.length, getToolResults(result).length, result.reply.finishReason],
    [3, 3, 'toolCalls'],
  );
  assert.equal((await session.send('Enough')).reply.text, 'Reply 4.');
});

test('a tool that awaits its own queue times out, and the error names the cause', async () => {
  const { session, model } = await createChat({
    tools: { tidy: createTool(() => session.compact(), { timeoutMs: 100 }) },
  });
  model.reply([createToolCall('tidy')]);
  assert.match(getToolResults(await session.send('Go'))[0].output, /timed out.*own session/);
});

test('an onBeforeTurn that awaits its own queue times out, and the error names the cause', async () => {
  const onBeforeTurn = ({ input }) => (input.text === 'Stuck' ? session.compact() : undefined);
  const { session } = await createChat({ timeoutMs: 1000, interceptors: [{ onBeforeTurn }] });
  await assertRejects(session.send('Stuck'), 'timeout', /onBeforeTurn.*own session/);
  await session.send('Free');
  assert.deepEqual(await getTexts(session), ['Stuck', 'Free', 'Reply 1.']);
});

test("onBeforeTurn adds to that turn's system prompt alone", async () => {
  const createSystemInterceptor = (system) => ({
    onBeforeTurn: async ({ input }) => (input.text === 'One' ? { system } : undefined),
  });
  const { session, model } = await createChat(
    { interceptors: [createSystemInterceptor('It is May.'), {}, createSystemInterceptor('It rains.')] },
    { system: 'Be brief.' },
  );
  await session.send('One');
  await session.send('Two');
  assert.deepEqual(
    model.requests.map(({ system }) => system),
    ['Be brief.\n\nIt is May.\n\nIt rains.', 'Be brief.'],
  );
});

test('an onBeforeTurn that throws fails the turn and keeps the message', async () => {
  const { session, model } = await createChat({
    interceptors: [{ onBeforeTurn: createFailure(new Error('Not signed in.')) }],
  });
  await assertRejects(session.send('Hello'), 'callback-failed', /onBeforeTurn.*Not signed in/);
  assert.deepEqual([await getTexts(session), model.requests], [['Hello'], []]);
});

test('onAfterTurn and onCompacted may await the queue', async () => {
  const interceptor = {
    onAfterTurn: ({ session: own, result }) => (result.reply.text === 'Reply 1.' ? own.compact() : undefined),
    onCompacted: ({ session: own, summary }) => own.send(`After ${summary.role}`),
  };
  const { session, getEvents } = await createChat({ interceptors: [interceptor] });
  await seedMessages(session, 10);
  await session.send('Hello');
  await waitForSnapshot(session, ({ messages, state }) => messages.at(-1).text === 'Reply 2.' && state === 'idle');
  assert.deepEqual([(await getTexts(session)).at(-2), getEvents('error')], ['After summary', []]);
});

test('errors of onAfterTurn and onCompacted become events, and the next interceptor still runs', async () => {
  const cause = new Error('Broken hook.');
  let ran;
  const runAndWaitForHook = (call) => Promise.all([new Promise((resolve) => (ran = resolve)), call()]);
  const interceptors = [
    { onAfterTurn: createFailure(cause), onCompacted: createFailure(cause) },
    { onAfterTurn: () => ran(), onCompacted: () => ran() },
  ];
  const { session, getEvents } = await createChat({ interceptors }, { compaction: { keepRecentMessages: 0 } });
  await runAndWaitForHook(() => session.send('Hello'));
  await runAndWaitForHook(() => session.compact());
  assert.deepEqual(
    getEvents('error').map(({ error }) => [error.code, error.message, error.cause === cause]),
    ['onAfterTurn', 'onCompacted'].map((hook) => ['callback-failed', `${hook} failed: Broken hook.`, true]),
  );
});

test('ask_user ends the turn, its questions survive a reload, and the next send answers them', async () => {
  const before = await createChat({ questions: true });
  before.model.reply(createQuestionReply());
  const { outcome, reply } = await before.session.send('Book it');
  const questions = before.session.pendingQuestions;
  assert.deepEqual([outcome, before.session.state, before.model.requests.length], ['awaitingUser', 'awaitingUser', 1]);
  assertFields(questions[0], { text: 'Which day?', options: ['Monday', 'Friday'], messageId: reply.id });
  assertFields(questions[1], { text: 'Why?', options: [] });
  assert.deepEqual(
    before.getEvents('questionsAsked').map((event) => event.questions),
    [questions],
  );

  const { session, model } = await before.reload();
  assertFields(session, { state: 'awaitingUser', pendingQuestions: questions });
  await session.send('Friday');
  assert.match(getRequestText(model.getLastRequest()), /Which day\?[^]*Friday$/);
  assertFields(session, { state: 'idle', pendingQuestions: [] });
});

test('a malformed ask_user is an error result, and asks nothing', async () => {
  const { session, model } = await createChat({ questions: true });
  model.reply(
    [{}, { questions: [] }, { questions: 'Why?' }, { questions: [{ text: ' ' }] }].map((input) =>
      createToolCall('ask_user', input),
    ),
  );
  const result = await session.send('Go');
  assert.deepEqual([result.outcome, session.pendingQuestions], ['completed', []]);
  assert.deepEqual(
    getToolResults(result).map(({ isError }) => isError),
    Array(4).fill(true),
  );
});

test('the reply with pending questions is never compacted', async () => {
  const { session, model } = await createChat({ questions: true }, { compaction: { keepRecentMessages: 0 } });
  await seedMessages(session, 4);
  model.reply(createQuestionReply());
  const { reply } = await session.send('Book it');
  await session.compact();
  assert.equal(await session.compact({ throughMessageId: reply.id }), null);
  assert.deepEqual(
    (await getHistory(session)).filter(({ compacted }) => !compacted).map(({ role }) => role),
    ['assistant', 'summary'],
  );
  assert.deepEqual([session.state, session.pendingQuestions.length], ['awaitingUser', 2]);
});

test('pending questions are removed and restored with their reply', async () => {
  const { session, model } = await createChat({ questions: true });
  const held = createPausedAnswer('No questions.');
  model.reply(createQuestionReply(), held.answer);
  await session.send('Book it');
  const turn = session.regenerate();
  await held.reached;
  assert.deepEqual(session.pendingQuestions, []);
  held.release();
  await session.switchBranch((await turn).reply.id, 0);
  assert.equal(session.state, 'awaitingUser');
  await session.deleteMessage(session.pendingQuestions[0].messageId);
  assertFields(session, { state: 'idle', pendingQuestions: [] });
});

test('an unknown tool name and a non-object input are stored, and sent in a form that providers accept', async () => {
  const { session, model } = await createChat({ tools: { 'weather.get': createTool(() => 'Sun.') } });
  model.reply([
    createToolCall('look up!', 'Rome'),
    createToolCall('x'.repeat(99), null),
    createToolCall('weather.get'),
  ]);
  const { reply } = await session.send('Go');
  assertFields(reply.parts[0], { name: 'look up!', input: 'Rome' });
  assert.deepEqual(
    getRequestParts(model.getLastRequest(), 'toolCall').map(({ name, input }) => [name, input]),
    [
      ['look_up_', { input: 'Rome' }],
      ['x'.repeat(64), { input: null }],
      ['weather.get', {}],
    ],
  );
});

test("an app's changes to the pending questions are not stored", async () => {
  const before = await createChat({ questions: true });
  before.model.reply(createQuestionReply());
  await before.session.send('Plan');
  for (const [question] of [before.session.pendingQuestions, before.getEvents('questionsAsked')[0].questions]) {
    Object.assign(question, { text: 'Changed', self: question });
  }
  await before.session.setTitle('Trip');
  assert.equal((await before.reload()).session.pendingQuestions[0].text, 'Which day?');
});
