import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createFailure, getRequestText, createToolCall } from './model.js';
import { MESSAGE_COUNT, testAtEachPosition } from './message-positions.js';
import {
  assertFields,
  createChat,
  assertSnapshotMatchesStore,
  concatenatingCompactor,
  exportText,
  hasDatabase,
  getHistory,
  getMarker,
  findMarkers,
  previewPrompt,
  createRange,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

const getNumbersExcept = (excluded) => createRange(0, MESSAGE_COUNT).filter((number) => number !== excluded);
const readState = async (session) => ({
  prompt: await previewPrompt(session),
  summary: session.summary,
  history: await getHistory(session),
});

testAtEachPosition(
  'a deleted message is removed everywhere, and the next summary covers the others',
  async (before) => {
    const { messageIndex, summaries } = before;
    await before.session.deleteMessage(`m${messageIndex}`);
    assert.deepEqual(
      findMarkers(before.session.summary ?? ''),
      createRange(0, summaries.findLast((end) => end <= messageIndex) ?? 0),
    );
    await assertSnapshotMatchesStore(before.session);
    const { sessions, session, model } = await before.reload();
    const everywhere = [
      await exportText(sessions),
      await getTexts(session),
      await previewPrompt(session),
      JSON.stringify(await sessions.list()),
    ];
    assert.deepEqual(
      [findMarkers(everywhere.join()).includes(messageIndex), await sessions.search(getMarker(messageIndex))],
      [false, []],
    );
    await session.send('Next');
    assert.deepEqual(findMarkers(getRequestText(model.getLastRequest())), getNumbersExcept(messageIndex));
    while (
      await session.undoCompaction().then(
        () => true,
        () => false,
      )
    );
    assert.deepEqual(findMarkers(await previewPrompt(session)), getNumbersExcept(messageIndex));
  },
);

testAtEachPosition(
  'automatic recall does not return a deleted message',
  async ({ session, messageIndex }) => {
    await session.compact({ throughMessageId: `m${MESSAGE_COUNT - 1}` });
    const getRecalledExcerpts = async () =>
      (await session.preview(getMarker(messageIndex).toUpperCase())).request.messages
        .at(-1)
        .text.split('<excerpts>')[1] ?? '';
    assert.ok(findMarkers(await getRecalledExcerpts()).includes(messageIndex));
    await session.deleteMessage(`m${messageIndex}`);
    assert.ok(!findMarkers(await getRecalledExcerpts()).includes(messageIndex));
  },
  { recall: { auto: true } },
);

testAtEachPosition('a pinned message is sent verbatim after the summary, until it is unpinned', async (before) => {
  const id = `m${before.messageIndex}`;
  await before.session.pin(id);
  assertFields(before.getEvents('messageUpdated')[0].message, { id, pinned: true, compacted: false });
  await before.session.compact({ throughMessageId: `m${MESSAGE_COUNT - 1}` });
  const { session } = await before.reload();
  const getMarkersAfterSummary = async () => findMarkers((await previewPrompt(session)).split('</summary>')[1]);
  assertFields(await session.getMessage(id), { pinned: true, compacted: false, compactedIntoMessageId: null });
  assert.deepEqual(await getMarkersAfterSummary(), [before.messageIndex]);
  await session.pin(id, false);
  assertFields(await session.getMessage(id), { pinned: false, compacted: true });
  assert.deepEqual([await getMarkersAfterSummary(), findMarkers(session.summary)], [[], createRange(0, MESSAGE_COUNT)]);
});

testAtEachPosition(
  'compacting through a message can be undone',
  async ({ session, messageIndex, summaries, trimmed }) => {
    const before = await readState(session);
    const [firstKeptIndex, compaction] = [
      trimmed ?? summaries.at(-1) ?? 0,
      await session.compact({ throughMessageId: `m${messageIndex}` }),
    ];
    assert.deepEqual(findMarkers(session.summary), createRange(0, Math.max(firstKeptIndex, messageIndex + 1)));
    assert.equal(compaction === null, messageIndex < firstKeptIndex && !trimmed);
    if (compaction) await session.undoCompaction();
    assert.deepEqual(await readState(session), before);
  },
);

test('deleting a message also drops the summaries of it on other branches', async () => {
  const { sessions, session } = await createChat(
    { compactor: concatenatingCompactor },
    { compaction: { keepRecentMessages: 0 } },
  );
  await seedMessages(session, 8);
  await session.compact();
  await session.edit('m6', 'Inner', { id: 'inner' });
  await session.compact();
  await session.edit('m4', 'Outer', { id: 'outer' });
  await session.deleteMessage('m1');
  assert.doesNotMatch(await exportText(sessions), /mark1x/);
  await session.switchBranch('outer', 0);
  await session.switchBranch('inner', 0);
  assert.deepEqual(findMarkers(await previewPrompt(session)), [0, 2, 3, 4, 5, 6, 7]);
});

test('deleting an alternative keeps the others reachable', async () => {
  const before = await createChat();
  await before.session.send('One', { id: 'one' });
  await before.session.edit('one', 'Uno', { id: 'uno', replyId: 'a' });
  await before.session.regenerate({ replyId: 'b' });
  await before.session.deleteMessage('b');
  assert.deepEqual(await getTexts(before.session), ['Uno', 'Reply 2.']);
  await before.session.deleteMessage('uno');
  const { session } = await before.reload();
  assert.deepEqual(await getTexts(session), ['Reply 2.']);
  await session.switchBranch('a', 0);
  assert.deepEqual(await getTexts(session), ['One', 'Reply 1.']);
});

test('deleting a summary leaves its messages for the next one to summarize', async () => {
  const { session, model } = await createChat({ compactor: concatenatingCompactor });
  await seedMessages(session, 16);
  await session.deleteMessage((await session.compact()).summary.id);
  assert.equal(session.summary, null);
  await session.send('Next');
  assert.deepEqual(findMarkers(getRequestText(model.getLastRequest())), createRange(0, 16));
});

test('deleting a pinned message takes it out of the prompt, and frees its id', async () => {
  const { session } = await createChat({ compactor: () => 'Folded' });
  await seedMessages(session, 16);
  await session.pin('m2');
  await session.compact();
  await session.deleteMessage('m2');
  assert.deepEqual(findMarkers(await previewPrompt(session)), createRange(6, 16));
  assert.equal((await session.send('Again', { id: 'm2' })).outcome, 'completed');
});

test('undoCompaction steps back through summaries and hard trims', async () => {
  const before = await createChat();
  const states = [];
  before.model.summary('One.', createFailure(), 'Three.');
  for (const end of [70, 140, 210]) {
    await seedMessages(before.session, end, end - 70);
    await before.session.compact();
    states.push(before.session.summary);
  }
  const { session } = before;
  const findFirstUncompacted = async () =>
    (await getHistory(session)).find(({ compacted, role }) => !compacted && role === 'user').id;
  for (const expected of [
    [states[0], 'm130'],
    [states[0], 'm60'],
    [null, 'm0'],
  ]) {
    await session.undoCompaction();
    assert.deepEqual([session.summary, await findFirstUncompacted()], expected);
    await assertSnapshotMatchesStore(session);
  }
  assert.deepEqual([findMarkers(await previewPrompt(session)), session.messageCount], [createRange(0, 210), 210]);
});

test('an edited summary is sent, is the input of the next one, and is restored by an undo', async () => {
  const before = await createChat({ compactor: concatenatingCompactor });
  await seedMessages(before.session, 14);
  const { summary } = await before.session.compact();
  await seedMessages(before.session, 140, 14);
  await before.session.editSummary('Edited.');
  assertFields(before.getEvents('messageUpdated')[0].message, { id: summary.id, text: 'Edited.', edited: true });
  assert.equal(summary.edited, undefined);
  const { session } = await before.reload();
  assert.equal((await session.getMessage(summary.id)).edited, true);
  assert.match(await previewPrompt(session), /<summary>\nEdited\.\n<\/summary>/);
  assert.match((await session.compact()).summary.text, /^Edited\. It is mark4x/);
  await session.undoCompaction();
  assert.equal(session.summary, 'Edited.');
});

test('a focus reaches the summarizer, for that compaction alone', async () => {
  const focuses = [];
  const custom = await createChat({
    compactor: (_, __, { focus, maxWords }) => focuses.push([focus, maxWords]) && 'Folded',
  });
  const usual = await createChat();
  for (const { session } of [custom, usual]) {
    await seedMessages(session, 14);
    await session.compact({ focus: 'the budget', throughMessageId: 'm1' });
    await session.compact();
  }
  assert.deepEqual(focuses, [
    ['the budget', 300],
    [null, 300],
  ]);
  assert.deepEqual(
    usual.model.requests.map((request) => getRequestText(request).includes('the budget')),
    [true, false],
  );
});

test('preview is the request that is then sent, with its tokens by part', async () => {
  const options = {
    memory: true,
    recall: { auto: true, tools: true },
    longTermMemory: true,
    compactor: () => 'Folded',
    tools: { look: createTool(() => 1) },
  };
  const { sessions, session, model } = await createChat(options, {
    system: 'Be brief.',
    contextWindow: 8000,
    maxOutputTokens: 500,
  });
  await sessions.memory.save({ path: 'a', content: 'Likes tea.' });
  await seedMessages(session, 30);
  await session.pin('m3');
  await session.compact();
  model.reply([createToolCall('look')]);
  await session.send('Look');
  const [before, calls] = [await exportText(sessions), model.requests.length];
  const { request, tokens, context } = await session.preview('What about mark5x?');
  assert.deepEqual([await exportText(sessions), model.requests.length], [before, calls]);
  assert.deepEqual(
    Object.keys(tokens).filter((part) => tokens[part] > 0),
    ['system', 'tools', 'memory', 'summary', 'recall', 'messages', 'draft'],
  );
  assert.equal(
    context.currentTokens,
    Object.values(tokens).reduce((sum, count) => sum + count),
  );
  assert.equal((await session.preview()).tokens.draft, 0);
  await session.send('What about mark5x?');
  assert.deepEqual({ ...request, signal: model.getLastRequest().signal }, model.getLastRequest());
});

test('an unknown id, or an operation that does not apply, is a clear error and changes nothing', async () => {
  const { sessions, session, model } = await createChat({ compactor: concatenatingCompactor });
  await assertRejects(session.regenerate(), 'invalid-argument', /no user message/);
  await assertRejects(session.editSummary('Text'), 'not-found', /no summary/);
  await assertRejects(session.undoCompaction(), 'not-found', /no compaction/);
  await seedMessages(session, 140);
  await session.edit('m138', 'Changed');
  await session.deleteMessage('m7');
  const { summary } = await session.compact();
  const [before, snapshot] = [await exportText(sessions), session.getSnapshot()];
  for (const id of ['none', 'm7', 'm139']) {
    const calls = [
      session.edit(id, 'Text'),
      session.regenerate({ messageId: id }),
      session.switchBranch(id, 0),
      session.deleteMessage(id),
      session.pin(id),
      session.compact({ throughMessageId: id }),
    ];
    await Promise.all(calls.map((call) => assertRejects(call, 'not-found', new RegExp(`no message "${id}"`))));
  }
  const cases = [
    [() => session.edit('m1', 'Text'), /Only a user message/],
    [() => session.edit(summary.id, 'Text'), /Only a user message/],
    [() => session.edit('m0', ' '), /`input`/],
    [() => session.regenerate({ messageId: summary.id }), /no user message/],
    [() => session.switchBranch('m0', 1), /`index` must be from 0 to 0/],
    [() => session.switchBranch('m0', -1), /`index`/],
    [() => session.pin(summary.id), /summary cannot be pinned/],
    [() => session.editSummary(' '), /`text`/],
    [() => session.compact({ throughMessageId: summary.id }), /`throughMessageId`/],
  ];
  for (const [call, pattern] of cases) await assertRejects(call(), 'invalid-argument', pattern);
  await assertRejects(session.edit('m100', 'Text', { id: 'm2' }), 'conflict');
  assert.deepEqual([await exportText(sessions), session.getSnapshot(), model.requests.length], [before, snapshot, 1]);
});

if (hasDatabase) {
  test('branches, pins, deletions and edited summaries show in another tab', async () => {
    const { session, openTab } = await createChat({ compactor: concatenatingCompactor });
    await seedMessages(session, 30);
    const twin = await (await openTab()).sessions.get(session.id);
    const changes = [
      () => session.compact(),
      () => session.editSummary('Edited.'),
      () => session.pin('m3'),
      () => session.edit('m24', 'Changed', { id: 'new' }),
      () => session.switchBranch('new', 0),
      () => session.undoCompaction(),
      () => session.deleteMessage('m5'),
    ];
    const serializeSnapshot = ({ messages, summary, state: activity }) => JSON.stringify([messages, summary, activity]);
    for (const change of changes) {
      await change();
      await waitForSnapshot(
        twin,
        (snapshot) => serializeSnapshot(snapshot) === serializeSnapshot(session.getSnapshot()),
      );
      assert.equal(await previewPrompt(twin), await previewPrompt(session));
    }
  });
}
