// Tool calls that wait for an approval or a result from the app.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transferExport, importText } from './devices.js';
import { createFailure, neverResolve, createPausedAnswer, getRequestParts, createToolCall } from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  hasDatabase,
  getHistory,
  openStore,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

const createPayCall = (amount, id = `pay${amount}`) => createToolCall('pay', { amount }, { id });
const getToolResults = ({ parts }) => parts.filter(({ type }) => type === 'toolResult');
const testWithDatabase = (name, body) => hasDatabase && test(name, body);

/** Creates a chat with a payment tool. `paid` lists each amount for which the tool ran. */
async function createPaymentChat(options, settings) {
  const paid = [];
  const tools = {
    pay: createTool(({ amount }) => paid.push(amount) && `Paid ${amount}.`, {
      needsApproval: ({ amount }) => amount >= 10,
    }),
    pick: createTool(undefined),
  };
  return { ...(await createChat({ tools, ...options }, settings)), paid, tools };
}

async function createPausedChat(options, settings) {
  const store = await createPaymentChat(options, settings);
  store.model.reply(['Paying. ', createPayCall(50)]);
  return { ...store, result: await store.session.send('Pay', { id: 'question', replyId: 'reply' }) };
}

test('a call waits for its approval, and the turn then resumes in the same reply', async () => {
  const { session, model, paid, result, getEvents } = await createPausedChat();
  const calls = [{ id: 'pay50', name: 'pay', input: { amount: 50 }, messageId: 'reply', needs: 'approval' }];
  assert.deepEqual(
    [result.outcome, session.state, session.pendingToolCalls, paid],
    ['awaitingUser', 'awaitingUser', calls, []],
  );
  assert.deepEqual(getEvents('toolCallsPending'), [{ type: 'toolCallsPending', calls }]);
  const shown = [];
  session.subscribe(({ messages }) => shown.push(messages.map(({ id }) => id).join()));
  model.reply('Done.');
  const { outcome, reply } = await session.resolveToolCall('pay50', { approved: true });
  assertFields(reply, { id: 'reply', status: 'complete', text: 'Paying. Done.', branch: { index: 0, count: 1 } });
  assert.deepEqual([outcome, session.state, session.pendingToolCalls, paid], ['completed', 'idle', [], [50]]);
  assert.deepEqual(
    [reply.parts[1].approval, getRequestParts(model.getLastRequest(), 'toolResult')[0].output],
    [{ approved: true }, 'Paid 50.'],
  );
  assert.deepEqual([...new Set(shown)], ['question,reply']);
  assert.deepEqual([getEvents('messageAdded').length, getEvents('toolCallStarted').length], [2, 1]);
});

test('a denial reaches the model with its reason', async () => {
  const { session, model, paid } = await createPausedChat();
  await session.resolveToolCall('pay50', { approved: false, reason: 'Too dear.' });
  const [{ output, isError }] = getRequestParts(model.getLastRequest(), 'toolResult');
  assert.deepEqual([output, isError, paid], ['The user denied this call. Too dear.', true, []]);
});

test('calls that need no approval run at once, and approved calls run when none is pending', async () => {
  const { session, model, paid } = await createPaymentChat();
  model.reply([createPayCall(20, 'call'), createPayCall(1, 'call'), createPayCall(30, 'call'), createToolCall('pick')]);
  await session.send('Pay');
  const [first, second, third] = session.pendingToolCalls;
  assert.deepEqual([paid, first.input, second.input, third.needs], [[1], { amount: 20 }, { amount: 30 }, 'result']);
  assert.equal((await session.resolveToolCall(second.id, { approved: true })).outcome, 'awaitingUser');
  await session.resolveToolCall(third.id, { output: { colour: 'red' } });
  assert.deepEqual([paid, model.requests.length, session.pendingToolCalls], [[1], 1, [first]]);
  await session.resolveToolCall(first.id, { approved: false });
  const outputs = getRequestParts(model.getLastRequest(), 'toolResult').map(({ output }) => output);
  assert.deepEqual(
    [paid, outputs],
    [
      [1, 30],
      ['The user denied this call.', 'Paid 1.', 'Paid 30.', { colour: 'red' }],
    ],
  );
});

test('a tool with no execute may need approval first, and its result may be an error', async () => {
  const { session, model } = await createChat({ tools: { sign: createTool(undefined, { needsApproval: true }) } });
  model.reply([createToolCall('sign')]);
  await session.send('Sign');
  await session.resolveToolCall('call', { approved: true });
  assert.deepEqual([session.pendingToolCalls[0].needs, model.requests.length], ['result', 1]);
  await session.resolveToolCall('call', { error: 'No pen.' });
  assertFields(getRequestParts(model.getLastRequest(), 'toolResult')[0], { output: 'No pen.', isError: true });
});

test('a result is accepted as soon as the event for its call is emitted', async () => {
  const { session, model } = await createPaymentChat();
  const answered = new Promise((resolve) =>
    session.on('toolCallStarted', ({ call }) => resolve(session.resolveToolCall(call.id, { output: 1 }))),
  );
  model.reply([createToolCall('pick')], 'Picked.');
  await session.send('Pick');
  assert.equal((await answered).reply.text, 'Picked.');
});

test('a repeated approval approves nothing, not even the next call with the same id', async () => {
  const { session, model, paid } = await createPausedChat();
  model.reply([createPayCall(99, 'pay50')]);
  const clicks = [1, 2].map(() => session.resolveToolCall('pay50', { approved: true }));
  await assertRejects(clicks[1], 'not-found', /pay50/);
  assert.deepEqual([paid, session.pendingToolCalls[0].input], [[50], { amount: 99 }]);
});

test('a model or a client cannot approve its own call, and a check that throws runs nothing', async () => {
  const { session, model, paid } = await createPaymentChat();
  model.reply([{ ...createPayCall(50), approval: { approved: true } }, createToolCall('pay', null)]);
  const { reply } = await session.send('Pay');
  assert.deepEqual([paid, session.pendingToolCalls.length, getToolResults(reply)[0].isError], [[], 1, true]);
});

for (const [name, act] of Object.entries({
  send: (session) => session.send('Never mind'),
  append: (session) => session.append([{ role: 'user', content: 'Never mind' }]),
  regenerate: (session) => session.regenerate().then(({ reply }) => session.switchBranch(reply.id, 0)),
  'deleting the question': (session) => session.deleteMessage('question'),
  'rewriting the question': (session) => session.updateMessage('question', { content: 'Do not pay' }),
})) {
  test(`${name} declines the pending calls`, async () => {
    const { session, paid } = await createPausedChat();
    await act(session);
    const reply = await session.getMessage('reply');
    assert.match(getToolResults(reply)[0].output, /declined/);
    await assertRejects(session.resolveToolCall('pay50', { approved: true }), 'not-found');
    assert.deepEqual(
      [reply.parts[1].approval, session.pendingToolCalls, session.state, paid],
      [{ approved: false }, [], 'idle', []],
    );
  });
}

test('calls are pending only while their branch is active', async () => {
  const { session, model, paid } = await createPaymentChat();
  const first = await session.send('Pay');
  model.reply([createPayCall(50)]);
  const second = await session.regenerate();
  await session.switchBranch(second.reply.id, 0);
  await assertRejects(session.resolveToolCall('pay50', { approved: true }), 'not-found');
  await session.switchBranch(first.reply.id, 1);
  await session.updateMessage(second.reply.id, { metadata: { seen: true } });
  const { reply } = await session.resolveToolCall('pay50', { approved: true });
  assert.deepEqual([paid, reply.branch, reply.metadata], [[50], { index: 1, count: 2 }, { seen: true }]);
});

test('a reply with pending calls is never compacted', async () => {
  const { session, model, paid } = await createPaymentChat({}, { compaction: { keepRecentMessages: 0 } });
  await seedMessages(session, 4);
  model.reply([createPayCall(50)]);
  await session.send('Pay', { replyId: 'reply' });
  await session.compact();
  await session.compact({ throughMessageId: 'reply' });
  assert.equal((await session.getMessage('reply')).compacted, false);
  await session.resolveToolCall('pay50', { approved: true });
  assert.match(model.getLastRequest().messages[0].text, /Summary 1[^]*Pay$/);
  assert.deepEqual([paid, session.summary], [[50], 'Summary 1.']);
});

test('a copy of the chat cannot resolve its pending calls', async () => {
  const one = await createPausedChat();
  const [two, file] = [await openStore({ tools: one.tools }), await exportText(one.sessions)];
  await transferExport(one, two);
  const copies = [await two.sessions.get(one.session.id), await one.sessions.fork(one.session.id)];
  await importText(one.sessions, file);
  assert.equal(one.session.pendingToolCalls.length, 1);
  await one.session.resolveToolCall('pay50', { approved: true }, { resume: false });
  await transferExport(one, two);
  await one.session.continueReply();
  await one.sessions.delete(one.session.id);
  await importText(one.sessions, file);
  for (const copy of [...copies, await one.sessions.get(one.session.id)]) {
    assert.deepEqual([copy.pendingToolCalls, copy.state], [[], 'idle']);
    await assertRejects(copy.resolveToolCall('pay50', { approved: true }), 'not-found');
    assert.equal(getToolResults((await copy.continueReply()).reply)[0].isError, true);
  }
  assert.deepEqual(one.paid, [50]);
});

test('a resumed reply wins a merge with its paused copy, even if it failed', async () => {
  const one = await createPausedChat();
  const [two, stale] = [await openStore(), await exportText(one.sessions)];
  await importText(two.sessions, stale);
  one.model.reply(createFailure());
  await assertRejects(one.session.resolveToolCall('pay50', { approved: true }), 'client-failed');
  await importText(one.sessions, stale);
  await transferExport(one, two);
  for (const session of [one.session, await two.sessions.get(one.session.id)]) {
    const reply = await session.getMessage('reply');
    assert.deepEqual(
      [reply.status, getToolResults(reply)[0].output, session.pendingToolCalls],
      ['failed', 'Paid 50.', []],
    );
  }
  assert.deepEqual([(await one.session.continueReply()).reply.status, one.paid], ['complete', [50]]);
});

test('an export during a resumed turn contains the reply once', async () => {
  const { sessions, session, model } = await createPausedChat();
  const held = createPausedAnswer('Nearly');
  model.reply(held.answer);
  const turn = session.resolveToolCall('pay50', { approved: true });
  await held.reached;
  const other = await openStore();
  await transferExport({ sessions }, other);
  held.release(' done.');
  await turn;
  await transferExport({ sessions }, other);
  assert.deepEqual(await getHistory(await other.sessions.get(session.id)), await getHistory(session));
});

test('a paused turn keeps its options and its count of steps', async () => {
  const { session, model } = await createPaymentChat({}, { maxSteps: 2 });
  model.reply([createPayCall(50)], [createPayCall(1)]);
  await session.send('Pay', { model: 'big', options: { seed: 1 }, tools: ['pay'] });
  const { outcome } = await session.resolveToolCall('pay50', { approved: true });
  assertFields(model.getLastRequest(), { model: 'big', options: { seed: 1 }, tools: model.requests[0].tools });
  assert.deepEqual([outcome, model.requests.length], ['completed', 2]);
});

test('an invalid resolution is rejected by name, and changes nothing', async () => {
  const { sessions, session } = await createPausedChat();
  const before = await exportText(sessions);
  for (const [answer, field, options] of [
    [undefined, /`answer`/],
    [{}, /`answer`/],
    [{ approved: 'yes' }, /answer.approved/],
    [{ approved: true, output: 1 }, /exactly one/],
    [{ approved: false, reason: 5 }, /answer.reason/],
    [{ approve: true }, /answer.approve`/],
    [{ output: 1 }, /`approved`/],
    [{ approved: true }, /`model`/, { model: 5 }],
    [{ approved: true }, /`tools`/, { tools: ['steal'] }],
  ]) {
    await assertRejects(session.resolveToolCall('pay50', answer, options), 'invalid-argument', field);
  }
  await assertRejects(session.resolveToolCall(5, { approved: true }), 'invalid-argument', /`id`/);
  await assertRejects(session.continueReply(), 'conflict', /resolveToolCall/);
  assert.equal(
    (await session.resolveToolCall('pay50', { approved: true }, { signal: AbortSignal.abort() })).outcome,
    'interrupted',
  );
  assert.deepEqual([await exportText(sessions), session.pendingToolCalls.length], [before, 1]);
});

test('continueReply extends a truncated reply', async () => {
  const { session, model } = await createChat();
  await assertRejects(session.continueReply(), 'invalid-argument', /not a reply/);
  model.reply(['One, two', { type: 'finish', reason: 'length' }], ', three.');
  await session.send('Count');
  assertFields((await session.continueReply()).reply, { text: 'One, two, three.', finishReason: 'stop' });
  assert.deepEqual(await getTexts(session), ['Count', 'One, two, three.']);
});

testWithDatabase('an approval survives a reload, and a tool that was cut off by one does not run again', async () => {
  const store = await createPausedChat();
  let runs = 0;
  const next = await store.reload({
    tools: { pay: createTool(() => (runs += 1) && neverResolve(), { needsApproval: true }) },
  });
  assert.deepEqual(
    next.session.pendingToolCalls.map(({ id }) => id),
    ['pay50'],
  );
  void next.session.resolveToolCall('pay50', { approved: true }).catch(() => undefined);
  while (runs === 0) await next.session.getMessages();
  const { session } = await next.reload();
  await assertRejects(session.resolveToolCall('pay50', { approved: true }), 'not-found');
  assert.deepEqual([runs, (await session.getMessage('reply')).status], [1, 'interrupted']);
});

testWithDatabase('every tab shows a pending call, and it runs once if two approve it', async () => {
  const { session, model, paid, openTab } = await createPaymentChat();
  const other = await (await openTab()).sessions.get(session.id);
  model.reply([createPayCall(50)]);
  await session.send('Pay');
  await waitForSnapshot(
    other,
    ({ pendingToolCalls, state }) => pendingToolCalls.length === 1 && state === 'awaitingUser',
  );
  const clicks = await Promise.allSettled(
    [other, session].map((tab) => tab.resolveToolCall('pay50', { approved: true })),
  );
  assert.deepEqual([paid, clicks.map(({ status }) => status).sort()], [[50], ['fulfilled', 'rejected']]);
});
