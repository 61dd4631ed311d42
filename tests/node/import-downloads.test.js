// Exports as the apps deliver them, and the isolation of corrupt entries.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importChats } from 'chatfold/import';
import {
  createChatGptChat,
  createMessages,
  createJsonFile,
  toJsonLines,
  createLinearChatGptChat,
  START_TIME,
  createZipFile,
} from './import/fixtures.js';
import {
  openEmptyStore,
  exportText,
  readFiles,
  listSessionIds,
  importIntoNewStore,
  getMessages,
  assertRejects,
  getSkippedNames,
} from './import/setup.js';

const MIB = 2 ** 20;
const readBytes = async (blob) => Buffer.from(await blob.arrayBuffer());
const createChatsJson = (...ids) => JSON.stringify(ids.map((id) => createLinearChatGptChat(id, 'Question', 'Answer')));
const getRejection = (promise) =>
  promise.then(
    () => assert.fail('It did not reject.'),
    (error) => error,
  );

const createFileId = (letter) => `file-${letter.repeat(22)}`;
const PNG = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 1, 2);
const createImageContent = (...letters) => ({
  content_type: 'multimodal_text',
  parts: letters.map((letter) => ({ asset_pointer: `file-service://${createFileId(letter)}` })),
});
const chatWithFilesJson = JSON.stringify([
  createChatGptChat('f', [
    [
      'q',
      'root',
      'user',
      createImageContent('a'),
      { metadata: { attachments: [{ id: createFileId('b'), name: 'old.json', mime_type: 'application/json' }] } },
    ],
    ['a', 'q', 'tool:dalle', createImageContent('c')],
  ]),
]);
const attached = JSON.stringify(createMessages('Marmot', 'Yes'));
const media = {
  [`${createFileId('a')}.dat`]: PNG,
  [`${createFileId('b')}-old.json`]: attached,
  [`dalle-generations/${createFileId('c')}-1.webp`]: PNG,
};

test('images and attachments become Blobs, from a zip, from zips in a zip, or from a list of files', async (t) => {
  const inner = {
    'Activity/Conversations.zip': await readBytes(createZipFile({ 'conversations-000.json': chatWithFilesJson })),
    'Activity/Files.zip': await readBytes(createZipFile(media)),
  };
  const unzippedFiles = Object.entries({
    'conversations.json': chatWithFilesJson,
    '._conversations.json': '\0\x05',
    ...media,
  }).map(([name, content]) => new File([content], name));
  for (const files of [
    createZipFile({ 'conversations.json': chatWithFilesJson, '._conversations.json': '\0\x05', ...media }),
    createZipFile(inner),
    unzippedFiles,
  ]) {
    const { sessions, messages, report } = await importIntoNewStore(t, files);
    const parts = messages.flatMap(({ parts }) => parts).filter(({ type }) => type === 'file');
    assert.deepEqual([report.sessionIds, report.skipped], [['chatgpt-f'], []]);
    assert.deepEqual(
      parts.map(({ mediaType }) => mediaType),
      ['application/json', 'image/png', 'image/png'],
    );
    assert.deepEqual(await readBytes(parts[1].blob), Buffer.from(PNG));
    assert.equal((await sessions.search('marmot')).length, 1);
  }
});

test('files that would make a message too large are reported, and the chat is imported', async (t) => {
  const photo = new Uint8Array(17 * MIB).fill(0xff);
  const files = [
    new File(
      [JSON.stringify([createChatGptChat('f', [['q', 'root', 'user', createImageContent('a', 'b')]])])],
      'conversations.json',
    ),
  ];
  const { messages, report } = await importIntoNewStore(t, [
    ...files,
    new File([photo], `${createFileId('a')}.dat`),
    new File([photo], `${createFileId('b')}.dat`),
  ]);
  assert.deepEqual(
    [messages[0].parts.map(({ type }) => type), getSkippedNames(report)],
    [['file', 'text'], [`file ${createFileId('b')} in chat "Chat f"`]],
  );
});

async function createCorruptZip(files, from, to) {
  const bytes = await readBytes(createZipFile(files, { level: 0 }));
  bytes.write(to, bytes.indexOf(from));
  return new Blob([bytes]);
}

test('a wrong checksum is reported, and affects only its file', async (t) => {
  const { messages, report } = await importIntoNewStore(
    t,
    await createCorruptZip({ 'conversations.json': chatWithFilesJson, ...media }, 'Marmot', 'Parrot'),
  );
  assert.deepEqual(
    [(await readFiles(messages[0])).length, getSkippedNames(report)],
    [1, ['file old.json in chat "Chat f"']],
  );
  assert.match(report.skipped[0].why, /checksum/);

  const corrupt = await createCorruptZip(
    { 'conversations-000.json': createChatsJson('a'), 'conversations-001.json': createChatsJson('b') },
    'Question',
    'Quastion',
  );
  const error = await getRejection(importChats(await openEmptyStore(t), corrupt));
  assert.match(error.message, /conversations-000\.json has a wrong checksum/);
  assert.ok(error.report.sessionIds.includes('chatgpt-b'));
});

test('nothing of a zip entry with a wrong checksum is stored, however early the corruption is', async (t) => {
  const chats = [createLinearChatGptChat('a', 'Gate 14', 'Noted'), createLinearChatGptChat('b', 'x'.repeat(300_000))];
  const backup = await exportText((await importIntoNewStore(t, chats)).sessions);
  for (const files of [{ 'conversations.json': JSON.stringify(chats) }, { 'backup.jsonl': backup }]) {
    const sessions = await openEmptyStore(t);
    await assertRejects(
      importChats(sessions, await createCorruptZip(files, 'Gate 14', 'Gate 41')),
      'invalid-file',
      /checksum/,
    );
    assert.deepEqual(await listSessionIds(sessions), []);
  }
});

test("Claude's manifest is rejected with download instructions, unless the zips are passed too", async (t) => {
  const data_files = ['memories-000.zip', 'conversations-000.zip'].map((filename) => ({
    filename,
    export_url: 'https://example.com/x',
  }));
  const manifest = new File([JSON.stringify({ data_files })], 'manifest.json');
  await assertRejects(
    importChats(await openEmptyStore(t), manifest),
    'invalid-file',
    /download conversations-000\.zip by/,
  );
  const { report } = await importIntoNewStore(t, [
    manifest,
    createZipFile({ 'conversations.json': createChatsJson('a') }),
  ]);
  assert.deepEqual([report.sessionIds, getSkippedNames(report)], [['chatgpt-a'], ['manifest.json']]);
});

test('corrupt JSON in one chat does not affect the other chats', async (t) => {
  const [a, b, c] = ['a', 'b', 'c'].map((id) => JSON.stringify(createLinearChatGptChat(id, 'One, "two" [x]', 'Three')));
  const corruptions = [
    b.replace('"Three"', '"Three'),
    b.replace('"Three"', 'Three"'),
    b.replace('"Three"', '"Th"ree"'),
    b.replace('"Three"]', '"Three"'),
    b.replace('"Three"', 'NaN'),
    b.slice(0, -1),
  ];
  const files = [
    ...corruptions.flatMap((corrupt) => [[`[${a},${corrupt},${c}]`], [`${a}\n${corrupt}\n${c}\n`]]),
    ...Array.from({ length: 40 }, (_, n) => [`${a}\n${b.slice(0, 20 + 7 * n)}\n${c}`]),
    [`[${a},${b.slice(0, 30)}`, Uint8Array.of(0xff), `${b.slice(30)},${c}]`],
  ];
  for (const chunks of files) {
    const { report } = await importIntoNewStore(t, new Blob(chunks));
    assert.deepEqual(
      [report.sessionIds, getSkippedNames(report)[0]],
      [['chatgpt-a', 'chatgpt-c'], 'chat "Chat b"'],
      chunks[0],
    );
  }
});

test('an escape sequence at a chunk boundary is parsed correctly', async (t) => {
  for (const shift of [0, 1, 2, 3]) {
    const content = `${'x'.repeat(shift)}${'\\"'.repeat(40_000)}`;
    assert.equal((await importIntoNewStore(t, createMessages(content))).messages[0].text, content);
  }
});

test('a chat that is too large is reported, and the others are imported', async (t) => {
  const chats = [
    ['One', 'a'],
    ['Huge', 'x'.repeat(33 * MIB)],
    ['Three', 'c'],
  ].map(([title, content]) => ({ title, messages: createMessages(content) }));
  const { report } = await importIntoNewStore(t, chats);
  assert.deepEqual([report.sessionIds.length, getSkippedNames(report)], [2, ['The chat "Huge"']]);
});

const createNativeChat = (id, session, message) => [
  { type: 'session', id, ...session },
  { type: 'message', parent: null, id: 'q', role: 'user', parts: 'Hi', ...message },
  { type: 'note', path: 'own', content: 'Mine' },
  { type: 'sessionEnd' },
];
const createNativeExport = (...lines) =>
  toJsonLines([{ type: 'chatfold', version: 2 }, ...lines.flat(), { type: 'end' }]);

test('a corrupt line in a backup affects only its chat or note', async (t) => {
  const lines = createNativeExport(
    createNativeChat('a'),
    createNativeChat('b'),
    createNativeChat('c'),
    { type: 'note', path: 'all', content: 'Ours' },
    { type: 'note' },
  ).split('\n');
  for (const lineIndex of [5, 6, 7, 8]) {
    const sessions = await openEmptyStore(t);
    const report = await sessions.import(new Blob([lines.with(lineIndex, lines[lineIndex].slice(0, -3)).join('\n')]));
    assert.deepEqual([report.sessionIds, report.notes, getSkippedNames(report).at(-1)], [['a', 'c'], 3, 'A note']);
    assert.deepEqual(
      (await sessions.memory.list({ sessionId: null })).map(({ path }) => path),
      ['all'],
    );
  }
});

test('an error or an abort has the report of what was imported', async (t) => {
  const many = createChatsJson(...Array.from({ length: 1500 }, (_, n) => `c${n}`));
  for (const [file, code] of [
    [createChatsJson('a', 'b').slice(0, -9), 'invalid-file'],
    [many, 'aborted'],
  ]) {
    const [sessions, controller] = [await openEmptyStore(t), new AbortController()];
    if (code === 'aborted') sessions.subscribe(() => controller.abort());
    const { report, ...error } = await getRejection(
      importChats(sessions, new Blob([file]), { signal: controller.signal }),
    );
    assert.deepEqual(
      [error.code, report.sessionIds.toSorted(), report.messages],
      [code, await listSessionIds(sessions), 2 * report.sessionIds.length],
    );
    assert.ok(report.messages > 0);
  }
});

test("seconds in chatfold's own format are read as such, but a backup keeps the times that an app gave", async (t) => {
  for (const createdAt of [START_TIME / 1000, START_TIME * 1000]) {
    const { session, messages } = await importIntoNewStore(
      t,
      new Blob([createNativeExport(createNativeChat('a', { createdAt, updatedAt: createdAt }, { createdAt }))]),
    );
    assert.deepEqual(
      [session.createdAt, session.updatedAt, messages[0].createdAt],
      [START_TIME, START_TIME, START_TIME],
    );
  }
  const storeWithNote = await openEmptyStore(t);
  await storeWithNote.import(
    new Blob([createNativeExport({ type: 'note', path: 'all', content: 'Ours', updatedAt: START_TIME / 1000 })]),
  );
  assert.equal((await storeWithNote.memory.list())[0].updatedAt, START_TIME);

  const source = await openEmptyStore(t);
  await (await source.start({ id: 'a' })).append([{ role: 'user', content: 'Hi', createdAt: START_TIME / 1000 }]);
  const { sessions, report } = await importIntoNewStore(t, new Blob([await exportText(source)]));
  assert.deepEqual(
    [(await getMessages(sessions, 'a'))[0].createdAt, getSkippedNames(report)],
    [START_TIME / 1000, ['The chat "a": the unit of some times']],
  );
});

test('`files` must be a non-empty list of Blobs', async (t) => {
  for (const files of [[], [createJsonFile([]), 'text'], undefined])
    await assertRejects(importChats(await openEmptyStore(t), files), 'invalid-argument', /files/);
});

test('a chat with more images than fit in one batch is imported once, with all of them', async (t) => {
  const letters = [...'abcd'];
  const photo = new Blob([new Uint8Array(22 * MIB).fill(0xff)]);
  const chat = createChatGptChat(
    'f',
    letters.map((letter, n) => [letter, letters[n - 1] ?? 'root', 'user', createImageContent(letter)]),
  );
  const files = [
    new File([JSON.stringify([chat])], 'conversations.json'),
    ...letters.map((letter) => new File([photo], `${createFileId(letter)}.dat`)),
  ];
  const { messages, report } = await importIntoNewStore(t, files);
  assert.deepEqual(report, { sessionIds: ['chatgpt-f'], messages: 4, notes: 0, skipped: [] });
  assert.deepEqual(
    messages.map(({ parts }) => parts.map(({ blob }) => blob?.size)),
    Array(4).fill([photo.size]),
  );
});
