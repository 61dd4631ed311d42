// Forking a chat.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transferExport, listSessionIds } from './devices.js';
import { createFailure, createPausedAnswer, getRequestText } from './model.js';
import {
  assertFields,
  createChat,
  concatenatingCompactor,
  exportText,
  getHistory,
  findMarkers,
  openStore,
  previewPrompt,
  createRange,
  assertRejects,
  seedMessages,
  getTexts,
} from './support.js';

const INSTRUCTION = 'Always answer in French, please.';
const getComparableHistory = async (session) =>
  (await getHistory(session)).map((message) => ({ ...message, sessionId: '' }));
const getQuoteTexts = ({ quotes }) => quotes.map(({ text }) => text);

/** Creates a chat whose first message is a lasting instruction. */
async function createChatWithInstruction(options) {
  const store = await createChat(options, { id: 'a', compaction: { keepRecentMessages: 2 } });
  await store.session.append([
    { id: 'rule', role: 'user', content: INSTRUCTION },
    { role: 'assistant', content: 'Very well then. '.repeat(300) },
  ]);
  await seedMessages(store.session, 6);
  return store;
}

test('a fork has the settings, messages, files, summary and quotes, and outlives its original', async () => {
  const store = await createChatWithInstruction({ defaults: { private: true } });
  const { sessions, session } = store;
  await session.updateSettings({ private: false, system: 'Be brief.', metadata: { folder: 1 } });
  await session.setTitle('Trip');
  await session.send([
    { type: 'file', mediaType: 'image/png', blob: new Blob(['png']) },
    { type: 'file', mediaType: 'text/plain', blob: new Blob(['txt']) },
  ]);
  await session.pin('m1');
  await session.compact();
  const [before, fork] = [await exportText(sessions), await sessions.fork('a')];
  assertFields(fork, { title: 'Trip', settings: session.settings, summary: session.summary, quotes: session.quotes });
  assert.deepEqual(
    [await getComparableHistory(fork), await previewPrompt(fork)],
    [await getComparableHistory(session), await previewPrompt(session)],
  );
  assert.deepEqual(
    [fork.usage.requests, (await sessions.latest()).id, getQuoteTexts(fork).includes(INSTRUCTION)],
    [0, fork.id, true],
  );
  assert.equal(await exportText(sessions, { sessionIds: ['a'] }), before);
  const expected = await previewPrompt(fork);
  await sessions.delete('a');
  const next = await store.reopen();
  assert.equal(await previewPrompt(await next.sessions.get(fork.id)), expected);
  assert.deepEqual(
    (await next.sessions.search('txt')).map(({ sessionId }) => sessionId),
    [fork.id],
  );
});

test('a fork through a message has nothing later, and no other branch', async () => {
  const { sessions, session } = await createChat({ compactor: concatenatingCompactor }, { id: 'a', private: true });
  await seedMessages(session, 200);
  await session.deleteMessage('m1');
  await session.compact({ throughMessageId: 'm50' });
  await session.compact({ throughMessageId: 'm150' });
  await session.edit('m198', 'Other');
  const fork = await sessions.fork('a', { throughMessageId: 'm100', title: 'Half' });
  const kept = createRange(0, 101).filter((number) => number !== 1);
  assert.deepEqual([...new Set(findMarkers(await exportText(sessions, { sessionIds: [fork.id] })))], kept);
  assert.deepEqual(
    [findMarkers(await previewPrompt(fork)), findMarkers(fork.summary).at(-1), fork.title, fork.settings.private],
    [kept, 50, 'Half', true],
  );
  assert.ok((await getHistory(await sessions.fork('a'))).every(({ branch }) => branch.count === 1));
});

test('a fork that exceeds the cache of a merge has every message, file and summary', async () => {
  const { sessions, session } = await createChat({ compactor: () => 'Summary.' }, { id: 'a' });
  await session.append([
    { role: 'user', content: [{ type: 'file', mediaType: 'image/png', blob: new Blob([new Uint8Array(2 << 20)]) }] },
    { role: 'assistant', content: 'An image.', metadata: { rating: 5 } },
    { role: 'user', content: [{ type: 'file', mediaType: 'text/plain', blob: new Blob(['Attached text']) }] },
    { role: 'assistant', content: 'A text.' },
  ]);
  await seedMessages(session, 6);
  await session.deleteMessage('m1');
  await session.compact({ throughMessageId: 'm3' });
  const fork = await sessions.fork('a');
  assert.deepEqual(await getComparableHistory(fork), await getComparableHistory(session));
  assert.equal(await previewPrompt(fork), await previewPrompt(session));
  const hits = await sessions.search('Attached', { sessionId: fork.id });
  assert.equal(hits.length, 1);
});

test('a fork does not wait for a reply, and has what is stored', async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turn = session.send('Go');
  await held.reached;
  const fork = await sessions.fork(session.id);
  assert.deepEqual([await getTexts(fork), fork.state], [['Go'], 'idle']);
  held.release();
  await turn;
});

for (const compactor of [undefined, 'extractive']) {
  test(`fromSummary starts from a summary and quotes that the fork owns: ${compactor ?? 'the model'}`, async () => {
    const store = await createChatWithInstruction({ compactor });
    const before = await exportText(store.sessions);
    const fork = await store.sessions.fork('a', { fromSummary: true });
    assert.deepEqual(
      [
        (await getHistory(fork)).map(({ role }) => role),
        fork.getSnapshot().preview,
        getQuoteTexts(fork).includes(INSTRUCTION),
      ],
      [['summary'], null, true],
    );
    assert.deepEqual([fork.usage.requests, store.session.usage.requests], [compactor ? 0 : 1, 0]);
    assert.equal(await exportText(store.sessions, { sessionIds: ['a'] }), before);
    const expected = await previewPrompt(fork);
    assert.match(expected, compactor ? /French/ : /Summary 1[^]*French/);
    await store.sessions.delete('a');
    const other = await openStore({ compactor });
    await transferExport(store, other);
    const [copy, second] = [await other.sessions.get(fork.id), await store.sessions.fork(fork.id)];
    assert.deepEqual(
      [await previewPrompt(copy), await previewPrompt(second), await other.sessions.search('French')],
      [expected, expected, []],
    );

    await copy.send('Hello', { id: 'rule' });
    await copy.edit('rule', 'Hello again');
    assert.match(await previewPrompt(copy), /French/);
    await seedMessages(copy, 4);
    await copy.compact();
    assert.ok(getQuoteTexts(copy).includes(INSTRUCTION), 'a later compaction keeps the quote');
    assert.ok(getQuoteTexts(await other.sessions.fork(copy.id, { fromSummary: true })).includes(INSTRUCTION));
    await fork.dropQuote('rule');
    assert.doesNotMatch(await exportText(store.sessions, { sessionIds: [fork.id] }), /French/);
    await transferExport(store, other);
    assert.ok(!getQuoteTexts(copy).includes(INSTRUCTION));
  });
}

test('fromSummary continues from the applicable summary, and reads nothing after its message', async () => {
  const { sessions, session, model } = await createChatWithInstruction();
  await session.compact({ throughMessageId: 'm1' });
  await session.compact({ throughMessageId: 'm4' });
  await sessions.fork('a', { fromSummary: true, throughMessageId: 'm3' });
  assert.deepEqual(findMarkers(getRequestText(model.getLastRequest('summary'))), [2, 3]);
  assert.match(getRequestText(model.getLastRequest('summary')), /Summary 1/);
  assert.deepEqual(
    [(await sessions.fork('a', { fromSummary: true, throughMessageId: 'm4' })).summary, model.requests.length],
    ['Summary 2.', 3],
  );
});

test('a fork of an empty chat is empty', async () => {
  const { sessions, session } = await createChat();
  for (const fromSummary of [false, true])
    assertFields(await sessions.fork(session.id, { fromSummary }), { messageCount: 0, summary: null });
});

test('a fork that fails, is aborted or has an invalid option creates nothing', async () => {
  const { sessions, session, model } = await createChatWithInstruction();
  model.summary(createFailure());
  await assertRejects(sessions.fork('a', { fromSummary: true }), 'client-failed');
  for (const fromSummary of [false, true])
    await assertRejects(sessions.fork('a', { fromSummary, signal: AbortSignal.abort() }), 'aborted');
  for (const options of [{ fromSummary: 'yes' }, { title: 5 }, { throughMessageId: 5 }, { through: 'm1' }]) {
    await assertRejects(sessions.fork('a', options), 'invalid-argument', new RegExp(`\`${Object.keys(options)}\``));
  }
  await assertRejects(sessions.fork(5), 'invalid-argument', /`id`/);
  await assertRejects(sessions.fork('none'), 'not-found');
  await assertRejects(sessions.fork('a', { throughMessageId: 'none' }), 'not-found');
  assert.deepEqual([await listSessionIds(sessions), session.state], [['a'], 'idle']);
});
