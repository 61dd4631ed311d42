import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importChats } from 'chatfold/import';
import {
  chatGpt,
  createMessages,
  createJsonFile,
  toJsonLines,
  createLinearChatGptChat,
  samples,
  createZipFile,
} from './import/fixtures.js';
import {
  openEmptyStore,
  exportText,
  listSessionIds,
  importIntoNewStore,
  getMessages,
  assertRejects,
  getSkippedNames,
  getTexts,
} from './import/setup.js';

const createChats = (count) =>
  Array.from({ length: count }, (_, n) => createLinearChatGptChat(`c${n}`, 'é'.repeat(9000), 'Yes'));

for (const [name, sample] of Object.entries(samples)) {
  test(`${name}: importing again adds nothing, however the file was saved`, async (t) => {
    const { sessions, report } = await importIntoNewStore(t, new File([JSON.stringify(sample)], 'chats.json'));
    const before = await exportText(sessions);
    const saved = `\uFEFF\r\n${JSON.stringify(sample, null, 2).replaceAll('\n', '\r\n\r\n')}\r\n\r\n`;
    for (const file of [new Blob([saved]), createZipFile({ 'chats.json': saved })]) {
      assert.equal((await importChats(sessions, file)).messages, 0);
      assert.equal(await exportText(sessions), before);
      const fresh = (await importIntoNewStore(t, file)).report;
      assert.deepEqual([fresh.sessionIds, fresh.messages], [report.sessionIds, report.messages]);
    }
  });
}

test('a newer export extends the stored chat, with or without ids', async (t) => {
  for (const createChat of [(...texts) => createLinearChatGptChat('x', ...texts), createMessages]) {
    const { sessions, report } = await importIntoNewStore(t, createChat('A', 'B'));
    await importChats(sessions, createJsonFile(createChat('A', 'B', 'C', 'D')));
    assert.deepEqual(await listSessionIds(sessions), report.sessionIds);
    assert.deepEqual(getTexts(await getMessages(sessions, report.sessionIds[0])), ['A', 'B', 'C', 'D']);
  }
});

test('chats without ids with the same first turns get different ids', async (t) => {
  const chats = [['C'], ['D'], ['C', 'E'], [], []].map((rest) => createMessages('Hi', 'Hello', ...rest));
  const { sessions, report } = await importIntoNewStore(t, chats);
  const stored = await Promise.all(report.sessionIds.map((id) => getMessages(sessions, id)));
  assert.deepEqual(
    stored.map(getTexts),
    chats.map((chat) => chat.map(({ content }) => content)),
  );
  assert.equal(new Set(stored.flat().map(({ id }) => id)).size, stored.flat().length);
  assert.equal((await importChats(sessions, createJsonFile(chats))).messages, 0);
});

test("a zip's split files are all read, and its media is not", async (t) => {
  const zip = createZipFile(
    {
      'export/conversations-000.json': JSON.stringify(chatGpt),
      'export/film.mp4': new Uint8Array(4_000_000),
      'export/conversations-001.json': JSON.stringify([createLinearChatGptChat('two', 'A', 'B')]),
      'export/shared_conversations.json': '[{"id":"x"}]',
      '__MACOSX/export/conversations-000.json': 'clutter',
    },
    { level: 0 },
  );
  let bytesRead = 0;
  t.mock.method(zip, 'slice', (start, end) => {
    bytesRead += end - start;
    return Blob.prototype.slice.call(zip, start, end);
  });
  const { report } = await importIntoNewStore(t, zip);
  assert.deepEqual(report.sessionIds, ['chatgpt-bread', 'chatgpt-two']);
  assert.equal(getSkippedNames(report).at(-1), 'export/film.mp4, export/shared_conversations.json');
  assert.ok(bytesRead > 0 && bytesRead < 200_000, `${bytesRead} bytes read`);
});

test('a chatfold export passes through, zipped too', async (t) => {
  const original = await exportText((await importIntoNewStore(t, chatGpt)).sessions);
  for (const file of [new Blob(['\uFEFF\n', original]), createZipFile({ 'backup.jsonl': original })]) {
    assert.equal(await exportText((await importIntoNewStore(t, file)).sessions), original);
  }
});

test('an entry that is not a chat is reported, and the others are imported', async (t) => {
  const { report } = await importIntoNewStore(t, [
    null,
    createLinearChatGptChat('a', 'A'),
    { other: 1 },
    createLinearChatGptChat('b', 'B'),
  ]);
  assert.deepEqual(report.sessionIds, ['chatgpt-a', 'chatgpt-b']);
  assert.deepEqual(getSkippedNames(report), ['entry 1 of the file', 'entry 3 of the file']);
});

test('progress rises to the size of the JSON', async (t) => {
  const file = createJsonFile(createChats(30));
  const calls = [];
  await importChats(await openEmptyStore(t), file, { onProgress: (...call) => calls.push(call) });
  assert.deepEqual(calls.at(-1), [file.size, file.size]);
  assert.deepEqual(
    calls,
    calls.toSorted((a, b) => a[0] - b[0]),
  );
});

test('an onProgress that throws is logged and stops nothing, as in sessions.import', async (t) => {
  const logged = t.mock.method(console, 'error', () => {});
  const thrown = new Error('No progress bar');
  const onProgress = () => {
    throw thrown;
  };
  const [first, second] = [await openEmptyStore(t), await openEmptyStore(t)];
  const imports = [
    () => importChats(first, createJsonFile(createChats(3)), { onProgress }),
    async () => second.import(await first.export(), { onProgress }),
  ];
  for (const run of imports) {
    logged.mock.resetCalls();
    assert.equal((await run()).messages, 6);
    assert.equal(logged.mock.calls[0].arguments.at(-1), thrown);
  }
});

test('an aborted import keeps complete chats, and the next one completes it', async (t) => {
  const sessions = await openEmptyStore(t);
  const file = createJsonFile(createChats(400));
  const controller = new AbortController();
  await assertRejects(
    importChats(sessions, file, { signal: controller.signal, onProgress: () => controller.abort() }),
    'aborted',
  );
  const storedCount = (await listSessionIds(sessions)).length;
  assert.ok(storedCount < 400);
  assert.equal((await importChats(sessions, file)).messages, 2 * (400 - storedCount));
});

test('the chats before a parse error stay imported', async (t) => {
  const chats = [createLinearChatGptChat('a', 'A', 'B'), createLinearChatGptChat('b', 'C', 'D')];
  for (const broken of [JSON.stringify(chats).slice(0, -30), `${toJsonLines(chats.slice(0, 1))}{oops`]) {
    const sessions = await openEmptyStore(t);
    await assertRejects(importChats(sessions, new Blob([broken])), 'invalid-file');
    assert.deepEqual(await listSessionIds(sessions), ['chatgpt-a']);
  }
});
