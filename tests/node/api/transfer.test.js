import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  MINUTE,
  transferExport,
  createTwoDevices,
  createExportText,
  listSessionIds,
  importText,
  listNotes,
  withClock,
} from './devices.js';
import { createFailure, createToolCall, createUsage } from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  getHistory,
  findMarkers,
  openStore,
  previewPrompt,
  createRange,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
} from './support.js';

const wrapInSession = (lines) => [{ type: 'session', id: 'a' }, ...lines, { type: 'sessionEnd' }];
const createMessageLine = (parent, id, text = id) => ({
  type: 'message',
  parent,
  id,
  role: 'user',
  parts: [{ type: 'text', text }],
});
const createLinearChatLines = (id, words, more) => [
  { type: 'session', id, title: id, createdAt: 1, ...more },
  ...[...words].map((word, index) => createMessageLine(index ? index - 1 : null, word)),
  { type: 'sessionEnd' },
];

async function createThreeChats() {
  const { sessions } = await openStore();
  for (const id of 'abc') {
    await seedMessages(await sessions.start({ id }), 70);
    // A file keeps the order of chats to the millisecond.
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  return { sessions, file: await exportText(sessions) };
}

test('an export contains everything: settings, usage, branches, pins, summaries, trims and notes', async () => {
  const options = { memory: true, tools: { look: createTool(() => ({ seen: true })) } };
  const source = await createChat(options, {
    id: 'a',
    title: 'Trip',
    system: 'Be brief.',
    private: true,
    metadata: { tag: 1 },
  });
  const { session, model } = source;
  await seedMessages(session, 100);
  await session.compact();
  await session.editSummary('On the first branch.');
  await session.edit('m40', [{ type: 'file', mediaType: 'image/png', url: 'data:,' }], {
    id: 'new',
    metadata: { by: 'voice' },
  });
  await session.compact();
  await session.editSummary('On the second branch.');
  await session.pin('m3');
  model.reply([{ type: 'reasoning', text: 'Hmm', providerData: 1 }, createToolCall('look'), createUsage(700, 9)]);
  await session.regenerate();
  await seedMessages(session, 130, 120);
  model.summary(createFailure());
  await session.compact();
  await source.sessions.memory.save({ path: 'all', content: 'Global', description: 'About' });
  await source.sessions.memory.save({ path: 'own', content: 'Own', sessionId: 'a' });

  const file = await exportText(source.sessions);
  const { sessions } = await openStore(options);
  assert.deepEqual(await importText(sessions, file), { sessionIds: ['a'], messages: 113, notes: 2, skipped: [] });
  const copy = await sessions.get('a');
  assert.equal(await exportText(sessions), file);
  assert.deepEqual(
    [await sessions.list(), await sessions.memory.list()],
    [await source.sessions.list(), await source.sessions.memory.list()],
  );
  assertFields(copy, { settings: session.settings, usage: session.usage, summary: 'On the second branch.' });
  assert.deepEqual(
    [await getHistory(copy), await previewPrompt(copy)],
    [await getHistory(session), await previewPrompt(session)],
  );
  assert.equal((await sessions.search('mark7x'))[0].messageId, 'm7');
  await copy.switchBranch('new', 0);
  const quoted = findMarkers(copy.quotes.map(({ text }) => text).join());
  assert.deepEqual(
    [copy.summary, findMarkers(await previewPrompt(copy))],
    ['On the first branch.', [...quoted, 3, ...createRange(90, 100)]],
  );
});

test('an export of selected sessions contains only their own notes', async () => {
  const { sessions } = await createThreeChats();
  for (const sessionId of [null, 'a', 'b'])
    await sessions.memory.save({ path: 'note', content: `Of ${sessionId}`, sessionId });
  const target = (await openStore()).sessions;
  await target.import((await sessions.export({ sessionIds: ['a', 'c'] })).stream());
  assert.deepEqual([await listSessionIds(target), await listNotes(target)], [['a', 'c'], ['note: Of a']]);
  await assertRejects(sessions.export({ sessionIds: ['a', 'none'] }), 'not-found', /none/);
});

test('importing a file twice, twice concurrently, or into its source adds nothing', async () => {
  const source = await createThreeChats();
  await source.sessions.memory.save({ path: 'a', content: 'Global' });
  const [file, { sessions }] = [await exportText(source.sessions), await openStore()];
  const reports = await Promise.all([importText(sessions, file), importText(sessions, file)]);
  assert.equal(reports[0].messages + reports[1].messages, 210);
  for (const target of [sessions, source.sessions]) {
    const report = await importText(target, file);
    assert.deepEqual(
      [report.sessionIds, report.messages, report.skipped.length, await exportText(target)],
      [[], 0, 3, file],
    );
  }
});

test('a newer copy extends the stored chat, also while it is open, and an older one changes nothing', async () => {
  const { one, two } = await createTwoDevices();
  const older = await exportText(one.sessions);
  await two.session.pin('m1');
  await one.session.send('Later');
  await one.session.regenerate();
  await one.session.compact();
  assertFields(await transferExport(one, two), { sessionIds: ['a'], messages: 3 });
  assert.deepEqual(
    two.session.getSnapshot().messages.map(({ text }) => text),
    await getTexts(one.session),
  );
  assert.deepEqual([two.session.summary, (await two.session.getMessage('m1')).pinned], [one.session.summary, true]);
  const before = await exportText(two.sessions);
  await importText(two.sessions, older);
  assert.equal(await exportText(two.sessions), before);
  await two.session.send('And back');
  await transferExport(two, one);
  assert.deepEqual(
    [await getTexts(one.session), await listSessionIds(one.sessions)],
    [await getTexts(two.session), ['a']],
  );
});

test('an old file does not restore a deleted message', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.compact();
  await two.session.deleteMessage('m1');
  await transferExport(one, two);
  assert.doesNotMatch(await exportText(two.sessions), /mark1x/);
});

test('a newer copy changes only the settings that it contains', async () => {
  const { sessions, session } = await createChat({}, { id: 'a', system: 'Be brief.', contextWindow: 4000 });
  await importText(
    sessions,
    createExportText(createLinearChatLines('a', '', { settings: { model: 'other' }, updatedAt: Date.now() + MINUTE })),
  );
  assertFields(session.settings, { model: 'other', system: 'Be brief.', contextWindow: 4000 });
});

test('notes that differ are both kept, and notes that only look alike too', async () => {
  const { one, two } = await createTwoDevices();
  await one.sessions.memory.save({ path: 'food', content: 'Tea' });
  await one.sessions.memory.save({ path: 'pet', content: 'Rex' });
  await two.sessions.memory.save({ path: 'pet-old', content: 'Rex' });
  await two.sessions.memory.save({ path: 'food', content: 'Coffee' });
  await withClock(MINUTE, () => two.sessions.memory.save({ path: 'food', content: 'Juice' }));
  await transferExport(one, two);
  await transferExport(one, two);
  assert.deepEqual(await listNotes(two.sessions), ['food: Juice', 'food~1: Tea', 'pet-old: Rex', 'pet: Rex']);
});

test('a file from before a chat was made private does not publish it again', async () => {
  const { one, two } = await createTwoDevices({ memory: true, longTermMemory: true });
  one.model.reply([createToolCall('memory', { command: 'create', path: 'a', content: 'It is mark99x.' })]);
  await one.session.send('Remember it');
  await one.session.compact();
  await transferExport(one, two);
  await two.session.updateSettings({ private: true });
  const other = await two.sessions.start();
  await transferExport(one, two);
  assert.deepEqual(findMarkers(await previewPrompt(other)), []);
});

test('what a private chat imports from a continued copy is private too', async () => {
  const { one, two } = await createTwoDevices({ longTermMemory: true });
  await one.session.send('On one');
  await one.session.compact();
  await two.session.updateSettings({ private: true });
  await two.session.send('On two');
  await transferExport(one, two);
  assert.deepEqual(findMarkers(await previewPrompt(await two.sessions.start())), []);
});

test('a private copy makes the stored chat private, whether it has diverged or is behind', async () => {
  for (const letters of ['xq', 'x']) {
    const { sessions } = await openStore();
    await importText(sessions, createExportText(createLinearChatLines('a', 'xyz')));
    await importText(sessions, createExportText(createLinearChatLines('a', letters, { settings: { private: true } })));
    assert.equal((await sessions.get('a')).settings.private, true);
  }
});

test('a chat that was only made private elsewhere becomes private here', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.updateSettings({ private: true });
  await transferExport(one, two);
  assert.equal(two.session.settings.private, true);
});

test('a chat is imported atomically', async () => {
  const { file } = await createThreeChats();
  const inSecondChat = file.indexOf('mark69x', file.indexOf('"id":"b"'));
  const head = file.slice(0, inSecondChat);
  const createFileEndingWith = (line) =>
    createExportText([
      ...createLinearChatLines('a', ['mark0x']),
      ...createLinearChatLines('b', 'xy').toSpliced(-1, 0, line),
    ]);
  const cases = [
    [head, /truncated/],
    [head.slice(0, head.lastIndexOf('\n')), /truncated/],
    [createFileEndingWith(createMessageLine(500, 'z')), /chat "b".*`parent`/],
    [createFileEndingWith({ ...createMessageLine(1, 'z'), createdAt: 'soon' }), /chat "b".*`createdAt`/],
  ];
  for (const [damaged, pattern] of cases) {
    const { sessions } = await openStore();
    const { sessionIds, skipped } = await importText(sessions, damaged).catch(({ report, message }) => ({
      ...report,
      skipped: [{ why: message }],
    }));
    assert.deepEqual(sessionIds, ['a']);
    assert.match(skipped[0].why, pattern);
    assert.deepEqual([await listSessionIds(sessions), (await sessions.search('mark0x')).length], [['a'], 1]);
    assert.deepEqual((await importText(sessions, file)).sessionIds.slice(-2), ['b', 'c']);
  }
});

test('alternatives may share an id, and a message that repeats one of its branch is renamed', async () => {
  const { sessions } = await openStore();
  const file = createExportText(
    wrapInSession([
      createMessageLine(null, 'n'),
      createMessageLine(null, 'm'),
      createMessageLine(1, 'n'),
      createMessageLine(2, 'm', 'again'),
    ]),
  );
  assert.equal((await importText(sessions, file)).messages, 4);
  assert.deepEqual(
    (await getHistory(await sessions.get('a'))).map(({ id }) => id),
    ['m', 'n', 'm~2'],
  );
  assert.deepEqual((await importText(sessions, file)).sessionIds, []);
});

test('a copy that an earlier release stored next to a chat stays a separate chat', async () => {
  const { sessions } = await openStore();
  await importText(
    sessions,
    createExportText([
      ...createLinearChatLines('a', 'xy'),
      ...createLinearChatLines('a~1', 'xy'),
      ...createLinearChatLines('a~2', 'x'),
    ]),
  );
  await importText(sessions, createExportText(createLinearChatLines('a~3', 'xy', { createdAt: 2 })));
  const titles = (await sessions.list()).sessions.map(({ title }) => title).sort();
  assert.deepEqual(titles, ['a', 'a~1', 'a~2', 'a~3']);
});

test('a scope accepts at most 5,000 notes, from a file or from the app', async () => {
  const { sessions } = await openStore();
  const createNoteLines = (length) =>
    Array.from({ length }, (_, index) => ({ type: 'note', path: 'same', content: `${index}` }));
  for (const lines of [createNoteLines(5001), wrapInSession(createNoteLines(5001))]) {
    await assertRejects(importText(sessions, createExportText(lines)), 'too-large', /5000 notes/);
  }
  await importText(sessions, createExportText(createNoteLines(5000)));
  await assertRejects(
    importText(sessions, createExportText([{ type: 'note', path: 'new', content: 'x' }])),
    'too-large',
    /5000 notes/,
  );
  await assertRejects(sessions.memory.save({ path: 'new', content: 'x' }), 'too-large', /5000 notes/);
  await sessions.memory.save({ path: 'same', content: 'A longer text' });
  assert.equal(new Set((await sessions.memory.list()).map(({ path }) => path)).size, 5000);
});

test('an empty, foreign or newer file is rejected with its cause', async () => {
  const { sessions } = await openStore();
  const cases = [
    ['', /empty/],
    ['Dear diary', /not a chatfold export/],
    ['[{"mapping":{}}]', /importChats/],
    [new Uint8Array([0x50, 0x4b, 0xff, 0xfe]), /UTF-8/],
    ['{"type":"chatfold","version":3}', /version 3/],
  ];
  for (const [content, pattern] of cases) await assertRejects(importText(sessions, content), 'invalid-file', pattern);
  assert.deepEqual(await listSessionIds(sessions), []);
});

test('a file may have any size', async () => {
  const [{ file }, { sessions }] = [await createThreeChats(), await openStore()];
  const huge = Object.defineProperty(new Blob([file]), 'size', { value: 5 * 1024 ** 3 });
  assert.equal((await sessions.import(huge)).messages, 210);
});

test('a byte order mark, CRLF and blank lines change nothing', async () => {
  const [{ file }, { sessions }] = [await createThreeChats(), await openStore()];
  await importText(sessions, `\ufeff\r\n${file.replaceAll('\n', '\r\n \r\n')}`);
  assert.equal(await exportText(sessions), file);
});

/** Returns a stream that yields one line at a time, and then ends unless it `stalls`. */
function createLineStream(text, stalls) {
  const lines = text.split(/(?<=\n)/);
  const pull = (controller) =>
    lines.length > 0 ? controller.enqueue(new TextEncoder().encode(lines.shift())) : stalls || controller.close();
  return new ReadableStream({ pull });
}

test('export and import report their progress', async () => {
  const { sessions, file } = await createThreeChats();
  const recordProgress = async (run) => {
    const steps = [];
    await run({ onProgress: (done, total) => steps.push([done, total]) });
    return steps;
  };
  assert.deepEqual(await recordProgress((options) => sessions.export(options)), [
    [0, 3],
    [1, 3],
    [2, 3],
    [3, 3],
  ]);
  for (const source of [new Blob([file]), createLineStream(file)]) {
    const steps = await recordProgress(async (options) => (await openStore()).sessions.import(source, options));
    assert.deepEqual(steps.at(-1), [file.length, file.length]);
    assert.ok(steps.every(([done, total], index) => done <= total && done >= (steps[index - 1]?.[0] ?? 0)));
  }
});

test('export and import can be aborted, which leaves only complete chats', async () => {
  const source = await createThreeChats();
  const createAbortingOptions = (point) => {
    const controller = new AbortController();
    return { signal: controller.signal, onProgress: (done) => done >= point && controller.abort() };
  };
  await assertRejects(source.sessions.export(createAbortingOptions(1)), 'aborted');
  const [{ sessions }, half] = [
    await openStore(),
    source.file.slice(0, source.file.indexOf('\n', source.file.length / 2) + 1),
  ];
  await assertRejects(importText(sessions, source.file, { signal: AbortSignal.abort() }), 'aborted');
  assert.deepEqual(await listSessionIds(sessions), []);
  await assertRejects(sessions.import(createLineStream(half, true), createAbortingOptions(half.length)), 'aborted');
  assert.deepEqual(
    (await sessions.list()).sessions.map(({ id, messageCount }) => [id, messageCount]),
    [['a', 70]],
  );
});
