// Per-turn options, and cancelling queued calls.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  createFailure,
  createPausedAnswer,
  getRequestParts,
  createScriptedModel,
  getRequestText,
  createToolCall,
  createUsage,
} from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  hasDatabase,
  assertRejects,
  seedMessages,
  waitUntilIdle,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

const getToolNames = ({ tools }) => tools.map(({ name }) => name);

/** Creates a session whose turn runs until `finish` is called. */
async function createBusyChat(options) {
  const store = await createChat(options);
  const held = createPausedAnswer();
  store.model.reply(held.answer);
  const turn = store.session.send('First', { id: 'first' });
  await held.reached;
  return { ...store, finish: () => (held.release('Done.'), turn) };
}

test('each queued message goes to its own model, with its options as they were at the call', async () => {
  const { session, model } = await createChat({}, { model: 'usual' });
  const options = { temperature: 0 };
  const turns = ['a', 'b', undefined].map((name) => session.send('Hi', { model: name, options: name && options }));
  options.temperature = 1;
  const replies = (await Promise.all(turns)).map(({ reply }) => reply.model);
  assert.deepEqual(
    model.requests.map((request) => [request.model, request.options]),
    [
      ['a', { temperature: 0 }],
      ['b', { temperature: 0 }],
      ['usual', null],
    ],
  );
  assert.deepEqual([replies, session.settings.model], [['a', 'b', 'usual'], 'usual']);
});

test('no turn option reaches a summary, a title or the store', async () => {
  const { sessions, session, model } = await createChat({ titles: true }, { compaction: { maxMessages: 4 } });
  await seedMessages(session, 6);
  await session.send('Hi', { model: 'special', options: { secret: 'xyzzy' }, context: 'plugh' });
  await waitForSnapshot(session, ({ title }) => title !== null);
  assert.match(model.getLastRequest().messages.at(-1).text, /<context>\nplugh\n<\/context>\s+Hi$/);
  for (const request of [model.getLastRequest('summary'), model.getLastRequest('title')]) {
    assert.deepEqual([request.model, request.options, getRequestText(request).includes('plugh')], [null, null, false]);
  }
  await session.send('Again');
  assert.doesNotMatch(getRequestText(model.getLastRequest()) + (await exportText(sessions)), /plugh|xyzzy/);
});

test('a context is sent in full if it fits, and is otherwise truncated before the message is', async () => {
  const { session, model } = await createChat({}, { contextWindow: 2000 });
  const fitting = 'A fact. '.repeat(400);
  model.reply((request) => ['Yes.', createUsage(Math.ceil(getRequestText(request).length / 2.7), 2)]);
  await session.send('One', { context: `${fitting}</context>` });
  assert.ok(getRequestText(model.getLastRequest()).includes(`${fitting}&lt;/context>`));
  assert.ok(session.context.currentTokens < 400, 'the meter does not count what no later request holds');
  await session.send('Two', { context: 'A fact. '.repeat(50_000) });
  assert.match(getRequestText(model.getLastRequest()), /^\nOne\nYes.[^]*characters omitted[^]*Two$/);
  assert.deepEqual([getRequestText(model.getLastRequest()).length < 8000, model.getRequests('summary')], [true, []]);
});

test("the calibration of one turn's model does not apply to another", async () => {
  const { session, model } = await createChat({}, { contextWindow: 100_000 });
  model.reply(createFailure(new Error("This model's maximum context length is 4096 tokens.")));
  await session.send('One', { model: 'small' });
  assert.equal(session.context.maxTokens, 4096);
  await session.send('Two');
  assert.equal(session.context.maxTokens, 100_000);
});

test('a tool that is not offered does not run', async () => {
  const { session, model } = await createChat({
    questions: true,
    tools: { read: createTool(() => 1), erase: createTool(() => assert.fail('It ran.')) },
  });
  model.reply([createToolCall('erase'), createToolCall('ask_user', { questions: [{ text: 'Why?' }] })]);
  await session.send('Go', { tools: ['read'] });
  assert.deepEqual(
    getRequestParts(model.getLastRequest(), 'toolResult').map(({ output }) => /no tool named/.test(output)),
    [true, true],
  );
  await session.send('Go', { tools: [] });
  await session.send('Go');
  assert.deepEqual(model.requests.map(getToolNames), [['read'], ['read'], [], ['read', 'erase', 'ask_user']]);
});

test('a tools function is called again for each turn', async () => {
  const asked = [];
  let name = 'old';
  const { session, model } = await createChat({
    tools: async (context) => asked.push(context) && { [name]: createTool(() => (name = 'new')) },
  });
  model.reply([createToolCall('old')], [createToolCall('old')]);
  await session.send('Go');
  await session.send('Go', { tools: ['new'] });
  assert.deepEqual(
    [model.requests.map(getToolNames), asked],
    [[['old'], ['old'], ['old'], ['new']], Array(2).fill({ sessionId: session.id })],
  );
  assert.deepEqual(getToolNames((await session.preview('Go')).request), ['new']);
  await assertRejects(session.send('Lost', { tools: ['old'] }), 'invalid-argument', /`tools`.*old/);
  assert.equal(session.messageCount, 4);
});

test('a tools function that fails ends the turn, and the message is kept', async () => {
  for (const [tools, pattern] of [
    [createFailure(new Error('No server.')), /No server/],
    [() => ({ bad: createTool(() => 1, { inputSchema: 1 }) }), /tools.bad.inputSchema/],
  ]) {
    const { session } = await createChat({ tools });
    await assertRejects(session.send('Hello'), 'callback-failed', pattern);
    assert.deepEqual(await getTexts(session), ['Hello']);
  }
});

test("a turn's own client is used only for its replies", async () => {
  const [{ session, model }, own] = [await createChat({}, { compaction: { maxMessages: 4 } }), createScriptedModel()];
  await seedMessages(session, 6);
  await session.send('Hi', { client: own });
  await waitUntilIdle(session);
  assert.deepEqual(
    [own, model].map(({ requests }) => [...new Set(requests.map(({ purpose }) => purpose))]),
    [['reply'], ['summary']],
  );
});

test('an invalid option is rejected by name, and changes nothing', async () => {
  const { sessions, session } = await createChat();
  await seedMessages(session, 2);
  const before = await exportText(sessions);
  for (const options of [
    { model: 5 },
    { tools: 'all' },
    { tools: ['none'] },
    { context: ['a'] },
    { client: {} },
    { options: () => 1 },
    { temperature: 1 },
  ]) {
    const field = new RegExp(`\`${Object.keys(options)}\``);
    for (const turn of [session.send('Hi', options), session.edit('m0', 'Hi', options), session.regenerate(options)]) {
      await assertRejects(turn, 'invalid-argument', field);
    }
  }
  assert.equal(await exportText(sessions), before);
});

test('cancelQueued removes a queued message immediately and permanently', async () => {
  const { sessions, session, finish } = await createBusyChat();
  const [cancelled, kept] = [session.send('Oops', { id: 'oops' }), session.send('Kept')];
  const rejected = assertRejects(cancelled, 'aborted');
  await session.cancelQueued('oops');
  assert.equal((await rejected).messageId, undefined);
  assert.deepEqual(
    session.getSnapshot().queued.map(({ text }) => text),
    ['Kept'],
  );
  for (const id of ['oops', 'first']) await assertRejects(session.cancelQueued(id), 'not-found');
  await Promise.all([finish(), kept]);
  assert.deepEqual(await getTexts(session), ['First', 'Done.', 'Kept', 'Reply 2.']);
  assert.doesNotMatch(await exportText(sessions), /Oops/);
});

if (hasDatabase) {
  test('another tab can cancel a queued message', async () => {
    const { session, finish, openTab } = await createBusyChat();
    const other = await (await openTab()).sessions.get(session.id);
    const rejected = assertRejects(session.send('Oops', { id: 'oops' }), 'aborted');
    await waitForSnapshot(other, ({ queued }) => queued.length === 1);
    await other.cancelQueued('oops');
    await rejected;
    await finish();
    assert.deepEqual(await getTexts(other), ['First', 'Done.']);
  });
}

test('a history edit that is aborted while it is queued is not applied', async () => {
  const { session, finish } = await createBusyChat();
  const controller = new AbortController();
  const options = { signal: controller.signal };
  const calls = [
    session.append([{ role: 'user', content: 'Aside' }], options),
    session.deleteMessage('first', options),
    session.pin('first', true, options),
    session.switchBranch('first', 0, options),
    session.updateMessage('first', { content: 'Other' }, options),
    session.editSummary('Other', options),
    session.undoCompaction(options),
    session.dropQuote('first', options),
  ];
  controller.abort();
  await Promise.all(calls.map((call) => assertRejects(call, 'aborted')));
  await finish();
  await assertRejects(session.deleteMessage('first', options), 'aborted');
  assertFields(await session.getMessage('first'), { text: 'First', pinned: false });
  assert.equal(session.messageCount, 2);
});
