import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createPausedAnswer } from './model.js';
import { assertFields, createChat, getHistory, seedMessages, getTexts, waitForSnapshot } from './support.js';

test('every subscription starts with a snapshot, which carries the context', async () => {
  const { session } = await createChat({}, { contextWindow: 1000 });
  await session.send('Hello');
  const received = [];
  session.onEvent((event) => received.push(event));
  session.on('snapshot', (event) => received.push(event));
  received.push((await session.events()[Symbol.asyncIterator]().next()).value);
  assert.deepEqual(received, Array(3).fill({ type: 'snapshot', ...session.getSnapshot() }));
  assertFields(received[0].context, { maxTokens: 1000, pressure: 'normal' });
});

test("a turn's events are emitted in order, and its deltas concatenate to the reply", async () => {
  const { session, model, events } = await createChat();
  model.reply([{ type: 'reasoning', text: 'Hmm' }, 'Hel', 'lo']);
  const { reply } = await session.send('Hi');
  const timeline = events.filter(({ type }) => type !== 'contextChanged');
  assert.deepEqual(
    timeline.map(
      ({ type, state, text, message }) => `${type} ${state ?? text ?? `${message?.role} ${message?.status}`}`,
    ),
    [
      'snapshot idle',
      'messageAdded user complete',
      'stateChanged thinking',
      'messageAdded assistant streaming',
      'reasoningDelta Hmm',
      'stateChanged responding',
      'textDelta Hel',
      'textDelta lo',
      'messageUpdated assistant complete',
      'stateChanged idle',
    ],
  );
  assert.deepEqual([timeline[6].messageId, timeline[8].message], [reply.id, reply]);
});

test('an event follows the commit that it reports', async () => {
  const { sessions, session } = await createChat({}, { compaction: { keepRecentMessages: 0 } });
  const reads = [];
  const readHeader = async () => (await sessions.list()).sessions[0];
  session.onEvent(({ type, message, summary, title }) => {
    if (message?.status === 'complete')
      reads.push(getHistory(session).then((all) => all.some(({ id }) => id === message.id)));
    if (type === 'contextCompacted') reads.push(readHeader().then((stored) => stored.summary === summary.text));
    if (type === 'titleChanged') reads.push(readHeader().then((stored) => stored.title === title));
  });
  await session.send('Hello');
  await session.compact();
  await session.setTitle('New');
  assert.deepEqual(await Promise.all(reads), Array(5).fill(true));
});

test('a listener may call any method', async () => {
  const { sessions, session, model } = await createChat();
  const calls = [];
  const leave = session.on('textDelta', () => {
    leave();
    sessions.estimateTokens('Now');
    session.stop();
    calls.push(
      session.send('Two'),
      session.preview('Draft'),
      session.setTitle('New'),
      session.compact(),
      sessions.search('one'),
    );
  });
  model.reply(createPausedAnswer('Half').answer);
  assert.equal((await session.send('One')).outcome, 'interrupted');
  await Promise.all(calls);
  assert.deepEqual(await getTexts(session), ['One', 'Half', 'Two', 'Reply 2.']);
});

test('a listener that throws affects nothing else', async () => {
  const { sessions, session } = await createChat();
  const [logError, logged, received] = [console.error, [], []];
  console.error = (...values) => logged.push(values.at(-1).message);
  try {
    const throwingListener = () => assert.fail('Broken listener');
    const leaves = [
      session.onEvent(throwingListener),
      session.subscribe(throwingListener),
      sessions.subscribe(throwingListener),
    ];
    session.on('textDelta', ({ text }) => received.push(text));
    assert.equal((await session.send('Hello')).outcome, 'completed');
    leaves.forEach((leave) => leave());
  } finally {
    console.error = logError;
  }
  assert.deepEqual([received, [...new Set(logged)]], [['Reply 1.'], ['Broken listener']]);
});

test('an event stream ends with its signal, its session or its store', async () => {
  const { sessions, session } = await createChat();
  const other = await sessions.start();
  const controller = new AbortController();
  const collectEvents = async (stream) => {
    const types = [];
    for await (const { type } of stream) types.push(type);
    return types;
  };
  const streams = [session.events({ signal: controller.signal }), session.events(), other.events()].map(collectEvents);
  await session.setTitle('New');
  controller.abort();
  await sessions.delete(session.id);
  await sessions.close();
  assert.deepEqual(await Promise.all(streams), [
    ['snapshot', 'titleChanged'],
    ['snapshot', 'titleChanged', 'deleted'],
    ['snapshot'],
  ]);
});

test('a snapshot is the same object until something changes, and so is each message', async () => {
  const { session, model } = await createChat();
  const { subscribe, getSnapshot } = session;
  await seedMessages(session, 14);
  const [before, seen] = [getSnapshot(), []];
  const unsubscribe = subscribe((snapshot) => seen.push(snapshot));
  await session.preview('Draft');
  await session.getMessages();
  assert.ok(seen.length === 1 && seen[0] === before && getSnapshot() === before && Object.isFrozen(before));

  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turn = session.send('Hello');
  const streaming = await waitForSnapshot(session, ({ messages }) => messages.at(-1).text === 'Half');
  assert.deepEqual([streaming.state, streaming.messages.at(-1).status], ['responding', 'streaming']);
  held.release();
  await turn;
  await session.compact();
  assert.deepEqual(
    before.messages.map((message, index) => message === getSnapshot().messages[index]),
    [...Array(6).fill(false), ...Array(8).fill(true)],
  );
  assert.ok(
    seen.at(-1) === getSnapshot() && before.messages.length === 14 && before.settings === getSnapshot().settings,
  );

  unsubscribe();
  await session.setTitle('Unheard');
  assert.equal(seen.at(-1).title, null);
});
