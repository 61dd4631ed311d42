import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { importChats } from 'chatfold/import';
import { createMessages, createJsonFile, createLinearChatGptChat, createZipFile } from './import/fixtures.js';
import {
  openEmptyStore,
  exportText,
  listSessionIds,
  importIntoNewStore,
  assertRejects,
  getSkippedNames,
} from './import/setup.js';

/** The export of a store with one chat and one shared note. */
async function createBackup(t, topic, settings) {
  const sessions = await openEmptyStore(t);
  const session = await sessions.start(settings);
  await session.append(createMessages(`About ${topic}`, 'Noted.'));
  await sessions.memory.save({ path: topic, content: `Likes ${topic}.` });
  return { id: session.id, text: await exportText(sessions) };
}

const isPrivate = async (sessions, id) => (await sessions.get(id)).settings.private;
const getBothOrders = (files) => [files, Object.fromEntries(Object.entries(files).reverse())];

test('each file of a zip is parsed by its own format, in any order', async (t) => {
  const [tea, maps] = [await createBackup(t, 'tea', { private: true }), await createBackup(t, 'maps')];
  const chats = {
    'phone/backup.jsonl': tea.text.trimEnd(),
    'export/conversations.json': JSON.stringify([createLinearChatGptChat('x', 'A', 'B')]),
    'laptop/conversations.json': `\uFEFF${maps.text}`,
    'list.json': JSON.stringify(createMessages('Is {"type":"chatfold"} a header?', 'Yes.')),
  };
  const size = Buffer.byteLength(Object.values(chats).join(''));
  for (const files of getBothOrders({ ...chats, 'export/user.json': '{"id":"u"}', 'settings.json': '// Not JSON' })) {
    const sessions = await openEmptyStore(t);
    const progress = [];
    const report = await importChats(sessions, createZipFile(files), { onProgress: (...call) => progress.push(call) });
    assert.deepEqual(
      [report.sessionIds.toSorted(), report.sessionIds.length, report.messages],
      [await listSessionIds(sessions), 4, 8],
    );
    assert.deepEqual([await isPrivate(sessions, tea.id), await isPrivate(sessions, maps.id)], [true, false]);
    assert.deepEqual((await sessions.memory.list()).map(({ path }) => path).sort(), ['maps', 'tea']);
    assert.deepEqual(getSkippedNames(report)[0].split(', ').sort(), ['export/user.json', 'settings.json']);
    assert.deepEqual(progress.at(-1), [size, size]);
    assert.deepEqual(
      progress,
      progress.toSorted((a, b) => a[0] - b[0]),
    );
  }
});

test('a chat that is private in one file of a zip is private, and is reported once', async (t) => {
  const original = [createLinearChatGptChat('x', 'A', 'B')];
  const { sessions: source, session } = await importIntoNewStore(t, createJsonFile(original));
  const older = await exportText(source);
  await session.updateSettings({ private: true });
  const newer = await exportText(source);
  for (const other of [older, JSON.stringify(original)]) {
    for (const files of getBothOrders({ 'conversations.json': other, 'newer.jsonl': newer })) {
      const { sessions, report } = await importIntoNewStore(t, createZipFile(files));
      assert.deepEqual([report.sessionIds, await isPrivate(sessions, session.id)], [[session.id], true]);
    }
  }
});

test("a private chat's note is not shared, though an older backup in the zip shares it", async (t) => {
  const replies = [
    [{ type: 'toolCall', id: 'a', name: 'memory', input: { command: 'create', path: 'health', content: 'Has gout.' } }],
  ];
  const source = await openSessions({ storage: 'memory', memory: true, client: () => replies.pop() ?? 'Noted.' });
  t.after(() => source.close());
  const session = await source.start();
  await session.send('I have gout.');
  const older = await exportText(source);
  await session.updateSettings({ private: true });
  for (const files of getBothOrders({ 'older.jsonl': older, 'newer.jsonl': await exportText(source) })) {
    const { sessions } = await importIntoNewStore(t, createZipFile(files));
    assert.deepEqual(
      (await sessions.memory.list()).map(({ sessionId }) => sessionId),
      [session.id],
    );
  }
});

test('an export with no chats beside a backup is only reported', async (t) => {
  const { id, text } = await createBackup(t, 'tea');
  const { report } = await importIntoNewStore(t, createZipFile({ 'conversations.json': '[]', 'backup.jsonl': text }));
  assert.deepEqual([report.sessionIds, getSkippedNames(report)], [[id], ['conversations.json']]);
});

test('a corrupt file in a zip is reported, and the backups before it stay', async (t) => {
  const [tea, maps] = [await createBackup(t, 'tea'), await createBackup(t, 'maps')];
  for (const [name, corrupt] of [
    ['b.jsonl', maps.text.slice(0, 150)],
    ['conversations.json', '[{"mapping":'],
  ]) {
    const sessions = await openEmptyStore(t);
    await assertRejects(
      importChats(sessions, createZipFile({ 'a.jsonl': tea.text, [name]: corrupt })),
      'invalid-file',
      new RegExp(name),
    );
    assert.deepEqual(await listSessionIds(sessions), [tea.id]);
  }
});
