import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importChats } from 'chatfold/import';
import { createFailure, neverResolve, getRequestText } from './model.js';
import { MESSAGE_COUNT, testAtEachPosition } from './message-positions.js';
import {
  assertFields,
  createChat,
  assertSnapshotMatchesStore,
  concatenatingCompactor,
  getHistory,
  getMarker,
  findMarkers,
  openStore,
  previewPrompt,
  createRange,
  seedMessages,
  getTexts,
} from './support.js';

const describeHistory = async (session) =>
  (await getHistory(session)).map(({ text, branch }) =>
    branch.count > 1 ? `${text} ${branch.index + 1}/${branch.count}` : text,
  );
const getChatMessageIds = async (session) =>
  (await getHistory(session)).filter(({ role }) => role !== 'summary').map(({ id }) => id);
const getSeededIds = (to) => createRange(0, to).map((number) => `m${number}`);

const branchingOperations = {
  edit: {
    offset: 0,
    createBranch: (session, messageIndex) => session.edit(`m${messageIndex}`, 'Changed', { id: 'new' }),
  },
  regenerate: {
    offset: 1,
    createBranch: (session, messageIndex) => session.regenerate({ messageId: `m${messageIndex + 1}`, replyId: 'new' }),
  },
};
for (const [name, { offset, createBranch }] of Object.entries(branchingOperations)) {
  testAtEachPosition(`${name} keeps the previous branch, with the summaries that cover it`, async (before) => {
    const { messageIndex, summaries, model } = before;
    const fork = messageIndex + offset;
    await createBranch(before.session, messageIndex);
    assert.deepEqual(findMarkers(getRequestText(model.getLastRequest())), createRange(0, fork));
    assert.deepEqual(
      findMarkers(before.session.summary ?? ''),
      createRange(0, summaries.findLast((end) => end <= fork) ?? 0),
    );
    assert.deepEqual([before.compactorInputs, await before.sessions.search(getMarker(fork))], [[], []]);
    await assertSnapshotMatchesStore(before.session);

    const { sessions, session } = await before.reload();
    assert.deepEqual((await session.getMessage('new')).branch, { index: 1, count: 2 });
    await session.switchBranch('new', 0);
    assert.deepEqual(await getChatMessageIds(session), getSeededIds(MESSAGE_COUNT));
    assert.deepEqual(findMarkers(session.summary ?? ''), createRange(0, summaries.at(-1) ?? 0));
    const sent = await previewPrompt(session);
    assert.deepEqual([findMarkers(sent), /Changed|Reply/.test(sent)], [createRange(0, MESSAGE_COUNT), false]);
    assert.equal((await sessions.search(getMarker(fork)))[0].messageId, `m${fork}`);
    await assertSnapshotMatchesStore(session);

    await session.switchBranch(`m${fork}`, 1);
    assert.deepEqual(findMarkers(await previewPrompt(session)), createRange(0, fork));
    assert.equal((await getTexts(session)).at(-1), 'Reply 1.');
  });
}

test('regenerate answers the last message again, and each reply is an alternative', async () => {
  const { session, model, getEvents } = await createChat();
  await session.send('Hello', { id: 'q' });
  await session.regenerate();
  const { reply } = await session.regenerate({ messageId: 'q' });
  assert.deepEqual([await describeHistory(session), reply.branch], [['Hello', 'Reply 3. 3/3'], { index: 2, count: 3 }]);
  assert.deepEqual(model.getLastRequest().messages, model.requests[0].messages);
  const changes = getEvents('historyChanged').length;
  for (const index of [1, 0, 2]) {
    await session.switchBranch((await getHistory(session))[1].id, index);
    assert.deepEqual(await describeHistory(session), ['Hello', `Reply ${index + 1}. ${index + 1}/3`]);
  }
  assert.equal(getEvents('historyChanged').length, changes + 3);
});

test('branches nest, and each restores its last active descendant', async () => {
  const { session } = await createChat();
  await session.send('One', { id: 'one' });
  await session.send('Two', { id: 'two' });
  await session.edit('two', 'Deux', { id: 'deux' });
  await session.edit('deux', 'Zwei', { id: 'zwei' });
  await session.switchBranch('zwei', 1);
  await session.edit('one', 'Uno', { id: 'uno' });
  assert.deepEqual(await describeHistory(session), ['Uno 2/2', 'Reply 5.']);
  await session.switchBranch('uno', 0);
  assert.deepEqual(await describeHistory(session), ['One 1/2', 'Reply 1.', 'Deux 2/3', 'Reply 3.']);
});

test('alternatives may share an id, which then refers to the active one', async () => {
  const before = await createChat();
  await before.session.send('One', { id: 'q', replyId: 'a' });
  await before.session.edit('q', 'Uno', { id: 'q', replyId: 'a' });
  await before.session.regenerate({ replyId: 'a' });
  const { session } = await before.reload();
  assert.deepEqual(await describeHistory(session), ['Uno 2/2', 'Reply 3. 2/2']);
  await session.switchBranch('q', 0);
  assert.equal((await session.getMessage('a')).text, 'Reply 1.');
});

test('retrying a reply that failed with no content adds no branch', async () => {
  const { session, model } = await createChat();
  model.reply(createFailure(), createFailure(), 'First', createFailure(), createFailure(), 'Second');
  const { messageId } = await session.send('Hello').catch((error) => error);
  await session.regenerate().catch(() => undefined);
  await session.regenerate({ messageId });
  assert.deepEqual(await describeHistory(session), ['Hello', 'First']);
  await Promise.allSettled([session.regenerate(), session.regenerate(), session.regenerate()]);
  assert.deepEqual(await describeHistory(session), ['Hello', 'Second 2/2']);
});

test('retrying a partial reply keeps it', async () => {
  const { session, model } = await createChat();
  model.reply(['Half', 42]);
  await session.send('Hello').catch(() => undefined);
  await session.switchBranch((await session.regenerate()).reply.id, 0);
  assertFields((await getHistory(session))[1], { text: 'Half', status: 'failed' });
});

test('a regenerate that is stopped or fails at once keeps the previous reply reachable', async () => {
  for (const stops of [true, false]) {
    const before = await createChat();
    await before.session.send('Hello');
    before.model.reply(stops ? () => (before.session.stop(), neverResolve()) : createFailure());
    await before.session.regenerate().catch(() => undefined);
    const { session } = await before.reload();
    await session.switchBranch((await getHistory(session))[1].id, 0);
    assert.deepEqual(await getTexts(session), ['Hello', 'Reply 1.']);
  }
});

test('regenerating just after a compaction needs no second summary', async () => {
  const { session, model } = await createChat();
  await seedMessages(session, 20);
  const { summary } = await session.compact();
  const { reply } = await session.regenerate();
  assert.deepEqual([model.getRequests('summary').length, session.summary], [1, summary.text]);
  assert.match(getRequestText(model.getLastRequest()), /Summary 1/);
  await session.switchBranch(reply.id, 0);
  assertFields(await session.getMessage('m0'), { compacted: true, compactedIntoMessageId: summary.id });
});

test('each branch has its own later summaries and pins', async () => {
  const { session } = await createChat(
    { compactor: concatenatingCompactor },
    { compaction: { keepRecentMessages: 0 } },
  );
  await seedMessages(session, 4);
  await session.pin('m3');
  await session.compact();
  await session.edit('m2', 'It is mark50x.', { id: 'new' });
  await session.compact();
  assert.deepEqual(findMarkers(await previewPrompt(session)), [0, 1, 50]);
  await session.switchBranch('new', 0);
  // The pin follows the summary, which covers it too.
  assert.deepEqual(findMarkers(await previewPrompt(session)), [0, 1, 2, 3, 3]);
  assertFields(await session.getMessage('m3'), { pinned: true, compacted: false });
});

test('every branch of an imported ChatGPT tree is reachable', async () => {
  const createNode = (id, parent, children, role) => [
    id,
    { id, parent, children, message: { id, author: { role }, content: { content_type: 'text', parts: [id] } } },
  ];
  const nodes = [
    createNode('Q', null, ['A1', 'A2'], 'user'),
    createNode('A1', 'Q', ['More'], 'assistant'),
    createNode('More', 'A1', [], 'user'),
    createNode('A2', 'Q', [], 'assistant'),
  ];
  const { sessions } = await openStore();
  const file = new Blob([
    JSON.stringify([
      { id: 'c', title: 'Tree', create_time: 1, current_node: 'A2', mapping: Object.fromEntries(nodes) },
    ]),
  ]);
  const session = await sessions.get((await importChats(sessions, file)).sessionIds[0]);
  assert.deepEqual(await describeHistory(session), ['Q', 'A2 2/2']);
  await session.switchBranch((await getHistory(session))[1].id, 0);
  assert.deepEqual(await describeHistory(session), ['Q', 'A1 1/2', 'More']);
});
