// Updating a message's content and metadata.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  transferExport,
  exportChat,
  createTwoDevices,
  exchangeExports,
  createExportText,
  importText,
} from './devices.js';
import { createPausedAnswer, createToolCall } from './model.js';
import { testAtEachPosition } from './message-positions.js';
import {
  assertFields,
  createChat,
  exportText,
  hasDatabase,
  getHistory,
  getMarker,
  openStore,
  previewPrompt,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

const createPhoto = (bytes) => ({ type: 'file', mediaType: 'image/png', name: 'photo.png', blob: new Blob([bytes]) });
const readBlobTexts = ({ parts }) => Promise.all(parts.map(({ blob }) => blob.text()));

testAtEachPosition(
  'new content replaces the old in every prompt, search and export',
  async ({ sessions, session, messageIndex, summaries }) => {
    const before = await session.getMessage(`m${messageIndex}`);
    const message = await session.updateMessage(`m${messageIndex}`, { content: 'A correction.' });
    assertFields(message, { id: before.id, text: 'A correction.', createdAt: before.createdAt, branch: before.branch });
    assert.equal(
      session.summary !== null,
      summaries.some((end) => end <= messageIndex),
    );
    assert.ok(!((await previewPrompt(session)) + (await exportText(sessions))).includes(getMarker(messageIndex)));
    const searchMessageIds = async (query) => (await sessions.search(query)).map(({ messageId }) => messageId);
    assert.deepEqual(
      [await searchMessageIds(getMarker(messageIndex)), await searchMessageIds('correction')],
      [[], [before.id]],
    );
  },
);

testAtEachPosition('new metadata changes nothing else', async ({ session, messageIndex, getEvents, reload }) => {
  const [before, { updatedAt }] = [await getHistory(session), session];
  const message = await session.updateMessage(`m${messageIndex}`, { metadata: { liked: true } });
  assert.deepEqual(
    [getEvents('messageUpdated').map((event) => event.message), session.updatedAt],
    [[message], updatedAt],
  );
  const expected = before.map((each) => (each.id === message.id ? { ...each, metadata: { liked: true } } : each));
  assert.deepEqual(await getHistory((await reload()).session), expected);
});

test('new metadata does not wait for a turn, except metadata for the streaming reply', async () => {
  const { session, model } = await createChat();
  await seedMessages(session, 2);
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turn = session.send('Go', { replyId: 'reply' });
  await held.reached;
  const waiting = [session.pin('m1'), session.updateMessage('reply', { metadata: 2 })];
  await session.updateMessage('m1', { metadata: 1 });
  assert.deepEqual(
    session
      .getSnapshot()
      .messages.map(({ metadata, text }) => metadata ?? text)
      .slice(1),
    [1, 'Go', 'Half'],
  );
  held.release(' done.');
  await Promise.all([turn, ...waiting]);
  assertFields(await session.getMessage('m1'), { metadata: 1, pinned: true });
  assertFields(await session.getMessage('reply'), { metadata: 2, text: 'Half done.' });
  assert.equal((await session.updateMessage('m1', { metadata: null })).metadata, null);
});

test('a tool can set metadata', async () => {
  const { session, model } = await createChat({
    tools: { tag: createTool(async () => (await session.updateMessage('q', { metadata: 'tagged' })).metadata) },
  });
  model.reply([createToolCall('tag')]);
  assert.equal((await session.send('Go', { id: 'q' })).reply.parts[1].output, 'tagged');
});

test('new content keeps the files that it has, and the meter follows it', async () => {
  const store = await createChat();
  await store.session.append([{ id: 'q', role: 'user', content: [createPhoto('one'), createPhoto('two')] }]);
  const before = store.session.context.currentTokens;
  await store.session.updateMessage('q', { content: [createPhoto('two'), createPhoto('six'), createPhoto('ten')] });
  await store.session.updateMessage('q', { metadata: 1 });
  assert.equal(store.session.context.currentTokens, before + 800);
  assert.deepEqual(await readBlobTexts(await (await store.reload()).session.getMessage('q')), ['two', 'six', 'ten']);
});

test('content and metadata merge independently, and an old file restores neither', async () => {
  const { one, two } = await createTwoDevices();
  const stale = await exportChat(one);
  await one.session.updateMessage('m1', { metadata: { liked: true } });
  await two.session.updateMessage('m1', { content: 'Better.' });
  await exchangeExports(one, two);
  assert.deepEqual((await importText(one.sessions, stale)).sessionIds, []);
  assertFields(await one.session.getMessage('m1'), { text: 'Better.', metadata: { liked: true } });
  assert.equal(await exportChat(one), await exportChat(two));
});

test("new content invalidates another device's summary of the old content, but not a later summary", async () => {
  const { one, two } = await createTwoDevices();
  await one.session.updateMessage('m0', { content: 'Better.' });
  await two.session.compact();
  await exchangeExports(one, two);
  assert.ok(!((await exportChat(one)) + (await exportChat(two))).includes(getMarker(0)));
  await two.session.compact();
  await exchangeExports(one, two);
  assert.match(one.session.summary, /Better/);
});

test('importing a file with no keys again keeps what was updated, and adds no branch', async () => {
  const { sessions } = await openStore();
  const lines = ['One', 'Two'].map((parts, messageIndex) => ({
    type: 'message',
    id: `m${messageIndex}`,
    role: 'user',
    parts,
    parent: messageIndex ? 0 : null,
  }));
  const file = createExportText([{ type: 'session', id: 'a' }, ...lines, { type: 'sessionEnd' }]);
  await importText(sessions, file);
  const session = await sessions.get('a');
  await session.updateMessage('m0', { content: 'Better.' });
  await session.updateMessage('m1', { metadata: 1 });
  assert.deepEqual((await importText(sessions, file)).sessionIds, []);
  assert.deepEqual([await getTexts(session), (await session.getMessage('m1')).metadata], [['Better.', 'Two'], 1]);
});

test('an import with no keys distinguishes two files with the same name and size', async () => {
  const createLongUrl = (letter) => ({ url: `data:image/png;base64,${'A'.repeat(4000)}${letter}AAA` });
  for (const source of [(letter) => ({ base64: `${letter}AAA` }), createLongUrl]) {
    const { sessions } = await openStore();
    const createMessageLine = (letter) => ({
      type: 'message',
      id: '0',
      role: 'user',
      parts: [{ ...createPhoto(''), blob: undefined, ...source(letter) }],
    });
    const added = [];
    for (const letter of 'BBC')
      added.push(
        (
          await importText(
            sessions,
            createExportText([{ type: 'session', id: 'a' }, createMessageLine(letter), { type: 'sessionEnd' }]),
          )
        ).messages,
      );
    assert.deepEqual([added, (await getHistory(await sessions.get('a')))[0].branch.count], [[1, 0, 1], 2]);
  }
});

test('an invalid update is rejected by name, and changes nothing', async () => {
  const { one, two } = await createTwoDevices();
  const { summary } = await one.session.compact();
  await transferExport(one, two);
  for (const [id, change, field] of [
    ['m0', undefined, /`change`/],
    ['m0', {}, /`change`/],
    ['m0', { text: 'Hi' }, /change.text/],
    ['m0', { content: 5, metadata: 1 }, /change.content/],
    ['m0', { content: null }, /change.content/],
    ['m0', { content: ' ' }, /change.content/],
    ['m0', { content: [createToolCall('look')] }, /change.content\[0\]/],
    [5, { metadata: 1 }, /messageId/],
    [summary.id, { content: 'Hi' }, /editSummary/],
  ]) {
    await assertRejects(one.session.updateMessage(id, change), 'invalid-argument', field);
  }
  await assertRejects(one.session.updateMessage('none', { metadata: 1 }), 'not-found');
  assert.equal(await exportChat(one), await exportChat(two));
});

if (hasDatabase) {
  test("another tab's metadata shows during a turn, and does not end it", async () => {
    const { session, model, openTab } = await createChat();
    await seedMessages(session, 2);
    const [held, other] = [createPausedAnswer('Half'), await (await openTab()).sessions.get(session.id)];
    model.reply(held.answer);
    const turn = session.send('Go');
    await held.reached;
    await other.updateMessage('m1', { metadata: 1 });
    await waitForSnapshot(session, ({ messages }) => messages[1].metadata === 1);
    held.release(' done.');
    assert.deepEqual([(await turn).outcome, (await session.getMessage('m1')).metadata], ['completed', 1]);
  });
}

test('metadata or options that are not JSON are rejected by name, and change nothing', async () => {
  const { session } = await createChat();
  await session.send('Hi', { id: 'first', metadata: { liked: true } });
  await session.updateSettings({ metadata: { folder: 'work' } });
  const [before, circular] = [await getHistory(session), {}];
  circular.inner = [circular];
  for (const bad of [() => ({}), Symbol('bad'), { count: 1n }, circular]) {
    await assertRejects(session.updateMessage('first', { metadata: bad }), 'invalid-argument', /^`metadata`/);
    await assertRejects(session.updateSettings({ metadata: bad }), 'invalid-argument', /^`metadata`/);
    await assertRejects(
      session.append([{ role: 'user', content: 'More', metadata: bad }]),
      'invalid-argument',
      /^`metadata`/,
    );
    await assertRejects(session.send('More', { options: bad }), 'invalid-argument', /^`options`/);
  }
  assert.deepEqual([await getHistory(session), session.metadata], [before, { folder: 'work' }]);
});
