import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createPausedAnswer } from './model.js';
import {
  assertFields,
  createChat,
  getHistory,
  waitForEvent,
  openStore,
  createRange,
  assertRejects,
  seedMessages,
  getTexts,
  waitForSnapshot,
} from './support.js';

const getIds = (items) => items.map(({ id }) => id);

test('a new session has the default settings and nothing else', async () => {
  const { session } = await createChat();
  assert.deepEqual(session.settings, {
    system: '',
    model: null,
    contextWindow: null,
    maxOutputTokens: null,
    warningThreshold: 0.75,
    criticalThreshold: 0.9,
    maxSteps: 20,
    compaction: {
      autoCompactThreshold: 0.95,
      keepRecentMessages: 10,
      maxMessages: null,
      flushToMemory: true,
      summaryWords: 300,
      quoteTokens: null,
      instructions: '',
      reusePromptCache: true,
    },
    private: false,
    metadata: null,
  });
  assertFields(session.getSnapshot(), {
    title: null,
    summary: null,
    state: 'idle',
    messages: [],
    queued: [],
    pendingQuestions: [],
  });
});

test('settings override the defaults field by field, and are stored with the session', async () => {
  const defaults = { system: 'Be brief.', compaction: { keepRecentMessages: 4 } };
  const { session, reload } = await createChat(
    { defaults },
    { title: 'Trip', contextWindow: 9000, compaction: { maxMessages: 30 } },
  );
  await session.updateSettings({ metadata: { folder: 'work' }, compaction: { autoCompactThreshold: null } });
  await session.setTitle('Lisbon');
  assertFields(session.settings, { system: 'Be brief.', contextWindow: 9000, metadata: { folder: 'work' } });
  assertFields(session.settings.compaction, { keepRecentMessages: 4, maxMessages: 30, autoCompactThreshold: null });
  const after = await reload({ defaults: { system: 'Other.' } });
  assertFields(after.session, { title: 'Lisbon', settings: session.settings, createdAt: session.createdAt });
});

test('starting an existing id returns that session, unchanged', async () => {
  const { sessions } = await openStore();
  const [first, competing] = await Promise.all([
    sessions.start({ id: 'a', title: 'One' }),
    sessions.start({ id: 'a', title: 'Two' }),
  ]);
  await first.send('Hello');
  const again = await sessions.start({ id: 'a', title: 'Three', system: 'New.' });
  assert.ok(first === competing && first === again && first === (await sessions.get('a')));
  assert.deepEqual([again.title, again.settings.system, again.messageCount], ['One', '', 2]);
});

test('the list is paged, with the most recently active session first', async () => {
  const { sessions } = await openStore();
  assert.deepEqual([await sessions.latest(), await sessions.get('none')], [null, null]);
  for (const id of 'abcde') await sessions.start({ id });
  await (await sessions.get('b')).send('Hello');
  const first = await sessions.list({ limit: 3 });
  const second = await sessions.list({ limit: 3, cursor: first.cursor });
  assert.deepEqual(
    [getIds(first.sessions), getIds(second.sessions), second.cursor],
    [['b', 'e', 'd'], ['c', 'a'], null],
  );
  assertFields(first.sessions[0], { title: null, messageCount: 2, summary: null });
  assert.equal((await sessions.latest()).id, 'b');
});

test('ids that are prefixes of each other, or not ASCII, keep their sessions isolated', async () => {
  const { sessions } = await openStore();
  const names = ['a', 'a/', 'a m', 'a~', '日本', '😀', '\uffff'];
  for (const id of names) await (await sessions.start({ id })).append([{ role: 'user', content: `In ${id}` }]);
  await sessions.delete('a');
  for (const id of names.slice(1)) assert.deepEqual(await getTexts(await sessions.get(id)), [`In ${id}`]);
  assert.deepEqual(getIds((await sessions.list()).sessions), names.slice(1).reverse());
});

test('history is paged across packed and recent messages', async () => {
  const { session } = await createChat();
  await seedMessages(session, 130);
  for (const number of createRange(130, 200)) await seedMessages(session, number + 1, number);
  const found = [];
  for (let page = { hasMore: true }; page.hasMore; found.unshift(...page.messages)) {
    page = await session.getMessages({ before: found[0]?.sequence });
    assert.equal(page.messages.length, 50);
  }
  assert.deepEqual(
    getIds(found),
    createRange(0, 200).map((number) => `m${number}`),
  );
  assert.deepEqual([await session.getMessage('m7'), await session.getMessage('none')], [found[7], null]);
});

test('a reloaded snapshot contains the newest page, and loads earlier ones', async () => {
  const before = await createChat();
  await seedMessages(before.session, 220);
  const { session } = await before.reload();
  const getSnapshotRange = () => [session.getSnapshot().messages[0].id, session.getSnapshot().hasEarlier];
  assert.deepEqual(getSnapshotRange(), ['m170', true]);
  await session.loadEarlier();
  assert.deepEqual(getSnapshotRange(), ['m120', true]);
  await session.loadEarlier({ through: 3 });
  assert.deepEqual(getSnapshotRange(), ['m0', false]);
});

test('append stores its input unchanged, calls no model, and is atomic', async () => {
  const { session, model } = await createChat();
  const parts = [
    { type: 'text', text: 'Look' },
    { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AA', name: 'a.png' },
  ];
  await session.append([{ role: 'user', content: parts, id: 'u', createdAt: 1234, metadata: { from: 'mail' } }]);
  await assertRejects(
    session.append([
      { role: 'user', content: 'Fine' },
      { role: 'system', content: 'No' },
    ]),
    'invalid-argument',
    /messages\[1]\.role/,
  );
  const [message, ...rest] = await getHistory(session);
  assertFields(message, {
    id: 'u',
    sessionId: session.id,
    parts,
    text: 'Look',
    createdAt: 1234,
    metadata: { from: 'mail' },
    status: 'complete',
  });
  assert.deepEqual([rest, model.requests], [[], []]);
});

test('an id that is on the active branch is a conflict, at any storage position', async () => {
  const before = await createChat();
  await seedMessages(before.session, 200);
  const { session, model } = await before.reload();
  for (const id of ['m2', 'm130', 'm199']) {
    await assertRejects(session.send('Again', { id }), 'conflict', new RegExp(id));
    await assertRejects(session.send('Again', { replyId: id }), 'conflict', new RegExp(id));
    await assertRejects(session.append([{ id, role: 'user', content: 'Again' }]), 'conflict', new RegExp(id));
  }
  await assertRejects(session.send('Again', { id: 'new', replyId: 'new' }), 'conflict');
  await assertRejects(
    session.append([
      { id: 'new', role: 'user', content: 'A' },
      { id: 'new', role: 'user', content: 'B' },
    ]),
    'conflict',
  );
  assert.deepEqual([session.messageCount, model.requests], [200, []]);
});

test('deleting a session ends its turn, and no late write restores it', async () => {
  const { sessions, session, model } = await createChat({}, { id: 'a' });
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turns = [session.send('One'), session.send('Two')].map((turn) => assertRejects(turn, 'not-found'));
  await held.reached;
  await Promise.all([sessions.delete('a'), waitForEvent(session, 'deleted'), ...turns]);
  held.release('late');
  assert.deepEqual([await sessions.get('a'), (await sessions.list()).sessions], [null, []]);

  const successor = await sessions.start({ id: 'a' });
  await assertRejects(session.send('Three'), 'not-found');
  assert.deepEqual(await getHistory(successor), []);
});

test("the error for a message that is queued when its store closes has that message's id", async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer();
  model.reply(held.answer);
  const [running, waiting] = [session.send('One'), assertRejects(session.send('Two', { id: 'two' }), 'closed')];
  await Promise.all([held.reached, waitForSnapshot(session, ({ queued }) => queued.length > 0)]);
  await Promise.all([sessions.close(), running]);
  assert.equal((await waiting).messageId, 'two');
});

test('closing stores the partial reply, and later calls reject with closed', async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const [running, waiting] = [session.send('One'), assertRejects(session.compact(), 'closed')];
  await held.reached;
  await Promise.all([sessions.close(), waiting]);
  assertFields((await running).reply, { text: 'Half', status: 'interrupted' });
  for (const call of [
    () => sessions.list(),
    () => sessions.export(),
    () => session.send('Two'),
    () => session.getMessages(),
  ]) {
    await assertRejects(call(), 'closed');
  }
});

test('without a client, history, search and export work, and send rejects with no-client', async () => {
  const { sessions, session } = await createChat({ client: undefined });
  await seedMessages(session, 12);
  await assertRejects(session.send('Hello'), 'no-client');
  await assertRejects(session.compact(), 'no-client');
  assert.equal((await sessions.search('mark3x'))[0].messageId, 'm3');
  assert.match(await (await sessions.export()).text(), /mark11x/);
  assert.deepEqual(
    (await getHistory(session)).map(({ compacted }) => compacted),
    Array(12).fill(false),
  );
});

test('subscribers of the list are notified of every change, until they unsubscribe', async () => {
  const { sessions, session } = await createChat();
  let calls = 0;
  const unsubscribe = sessions.subscribe(() => (calls += 1));
  const changes = [
    () => sessions.start({ id: 'b' }),
    () => session.setTitle('New'),
    () => session.send('Hello'),
    () => sessions.memory.save({ path: 'a', content: 'A' }),
    () => sessions.delete('b'),
  ];
  for (const change of changes) {
    calls = 0;
    await change();
    assert.ok(calls > 0, String(change));
  }
  calls = 0;
  unsubscribe();
  await sessions.start();
  assert.equal(calls, 0);
});
