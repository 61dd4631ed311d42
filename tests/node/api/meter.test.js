import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createToolCall, createUsage } from './model.js';
import { assertFields, createChat, seedMessages, createTool, waitForSnapshot } from './support.js';

const MANUAL_COMPACTION = { contextWindow: 1000, compaction: { autoCompactThreshold: null } };
const countTokens = (text) => text.split(/\s+/).filter(Boolean).length;

test('the meter is the input and output of the last request', async () => {
  const { session, model } = await createChat({}, MANUAL_COMPACTION);
  model.reply(['Hi', createUsage(100, 20)], ['Hi', createUsage(200, 50)]);
  await session.send('One');
  const { reply } = await session.send('Two');
  assert.deepEqual(session.context, {
    currentTokens: 250,
    maxTokens: 1000,
    percentUsed: 0.25,
    pressure: 'normal',
    isEstimate: false,
    compactAt: null,
  });
  assert.equal(reply.contextTokens, 250);
});

test('tool steps are billed, and only the last one is metered, without its reasoning', async () => {
  const { session, model } = await createChat({ tools: { look: createTool(() => 'Seen') } });
  model.reply(
    [createToolCall('look'), createUsage(100, 10)],
    ['Done', createUsage(130, 60, { reasoningTokens: 45, cachedInputTokens: 90 })],
  );
  await session.send('Go');
  assert.equal(session.context.currentTokens, 145);
  assert.deepEqual(session.usage, {
    inputTokens: 230,
    outputTokens: 70,
    cachedInputTokens: 90,
    reasoningTokens: 45,
    requests: 2,
  });
});

test('summaries, flushes and titles are billed and stored, and never metered', async () => {
  const { session, model, getEvents, reload } = await createChat(
    { memory: true, titles: true },
    { compaction: { keepRecentMessages: 0 } },
  );
  model.reply(['Hi', createUsage(300, 1)]);
  model.title(['Greeting', createUsage(10_000, 2)]);
  model.memoryFlush([createUsage(20_000, 4)]);
  model.summary(['<summary>They met.</summary>', createUsage(40_000, 8)]);
  await session.send('Hello');
  await waitForSnapshot(session, ({ title }) => title);
  assertFields(session.context, { currentTokens: 301, isEstimate: false });
  await session.compact();
  assert.ok(getEvents('contextChanged').every(({ context }) => context.currentTokens < 1000));
  assertFields((await reload()).session.usage, { inputTokens: 70_300, outputTokens: 15, requests: 4 });
});

test('within a stream the latest usage wins, field by field', async () => {
  const { session, model } = await createChat();
  model.reply([createUsage(90, 1), 'Hi', createUsage(100, 5), { type: 'usage', outputTokens: 30 }]);
  await session.send('Hello');
  assert.equal(session.context.currentTokens, 130);
  assertFields(session.usage, { inputTokens: 100, outputTokens: 30, requests: 1 });
});

test('absent, zero or non-finite input means not reported', async () => {
  const counts = [];
  for (const chunks of [[], ...[undefined, null, 0, -5, NaN, Infinity].map((input) => [createUsage(input)])]) {
    const { session, model } = await createChat();
    model.reply(['Hi there', ...chunks]);
    await session.send('Hello');
    assert.deepEqual([session.context.isEstimate, session.usage.inputTokens], [true, 0]);
    counts.push(session.context.currentTokens);
  }
  assert.ok(counts[0] > 0 && counts.every((count) => count === counts[0]), String(counts));
});

test('the count is an estimate after loading, appending and compacting', async () => {
  const first = await createChat({}, { compaction: { keepRecentMessages: 2 } });
  await seedMessages(first.session, 20);
  first.model.reply(['Hi', createUsage(200, 2)]);
  await first.session.send('Hello');
  const { session, model } = await first.reload();
  assert.equal(session.context.isEstimate, true);
  for (const change of [() => seedMessages(session, 22, 20), () => session.compact()]) {
    model.reply(['Hi', createUsage(220, 2)]);
    await session.send('Again');
    assert.equal(session.context.isEstimate, false);
    await change();
    assert.equal(session.context.isEstimate, true);
  }
});

test("the window is the session's, or else the client's current one, or else unknown", async () => {
  const { session, model } = await createChat();
  await session.send('One');
  assertFields(session.context, { maxTokens: null, percentUsed: null, pressure: null });
  model.contextWindow = 4000;
  await session.send('Two');
  assert.equal(session.context.maxTokens, 4000);
  await session.updateSettings({ contextWindow: 8000 });
  assert.equal(session.context.maxTokens, 8000);
});

test('thresholds are inclusive, and the pressure event fires only when the level changes', async () => {
  const { session, model, getEvents } = await createChat({}, MANUAL_COMPACTION);
  const levels = [];
  for (const tokens of [700, 749, 750, 899, 900, 950]) {
    model.reply(['Hi', createUsage(tokens - 1, 1)]);
    await session.send('Hello');
    levels.push(session.context.pressure);
  }
  assert.deepEqual(levels, ['normal', 'normal', 'warning', 'warning', 'critical', 'critical']);
  await session.updateSettings({ contextWindow: 10_000 });
  const changes = getEvents('contextPressureChanged').map(({ context }) => [context.pressure, context.currentTokens]);
  assert.deepEqual(changes, [
    ['warning', 750],
    ['critical', 900],
    ['normal', 950],
  ]);
  const counts = new Set(getEvents('contextChanged').map(({ context }) => context.currentTokens));
  assert.deepEqual(
    [...counts].filter((count) => count >= 700),
    [700, 749, 750, 899, 900, 950],
  );
});

test('a session may set its own thresholds', async () => {
  const { session, model } = await createChat(
    {},
    { ...MANUAL_COMPACTION, warningThreshold: 0.07, criticalThreshold: 0.29 },
  );
  model.reply([createUsage(69, 1)], [createUsage(289, 1)]);
  for (const pressure of ['warning', 'critical']) {
    await session.send('Hello');
    assert.equal(session.context.pressure, pressure);
  }
});

test('the estimate depends on the writing system', async () => {
  const { sessions } = await createChat();
  const getTokensPerCharacter = (text) => sessions.estimateTokens(text.repeat(20)) / text.repeat(20).length;
  const [english, chinese] = [
    'The weather is fine today, so we walk to the park. ',
    '今天天气很好，我们一起去公园散步。',
  ].map(getTokensPerCharacter);
  assert.ok(english > 0.18 && english < 0.33 && chinese > 0.55 && chinese < 1.5, `${english}, ${chinese}`);
  assert.equal(sessions.estimateTokens(''), 0);
});

test('the estimate counts the system prompt, the tools and an overhead for each message', async () => {
  const { sessions, session } = await createChat({ countTokens });
  assert.deepEqual([sessions.estimateTokens('a b c'), session.context.currentTokens], [3, 0]);
  await session.updateSettings({ system: 'word '.repeat(100) });
  assert.equal(session.context.currentTokens, 104);
  await seedMessages(session, 10);
  assert.equal(session.context.currentTokens, 104 + 10 * (3 + 4));
  const withTool = await createChat({
    countTokens,
    tools: { look: createTool(() => 1, { description: 'word '.repeat(200) }) },
  });
  assert.ok(withTool.session.context.currentTokens > 200);
});

test('an image costs the same whatever the length of its base64', async () => {
  const { session } = await createChat();
  const measureImageTokens = async (length) => {
    const url = `data:image/png;base64,${'A'.repeat(length)}`;
    return (await session.preview([{ type: 'file', mediaType: 'image/png', url }])).tokens.draft;
  };
  assert.deepEqual([await measureImageTokens(100), await measureImageTokens(2_000_000)], [804, 804]);
});

test('a countTokens that fails is reported once, and the estimate is used instead', async () => {
  for (const broken of [() => assert.fail('No tokenizer'), () => NaN, async () => 1]) {
    const { session, getEvents } = await createChat({ countTokens: (text) => (text ? broken() : 0) });
    assert.equal((await session.send('Hello there')).outcome, 'completed');
    assert.ok(session.context.currentTokens > 8);
    assert.match(getEvents('error')[0].error.message, /countTokens failed/);
  }
});
