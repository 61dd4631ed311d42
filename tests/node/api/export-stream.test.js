import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createChat, exportText, openStore, createRange, assertRejects, seedMessages } from './support.js';

const readStreamText = (stream) => new Response(stream).text();

async function readToEnd(reader) {
  while (!(await reader.read()).done);
}

/** Starts an export that is far larger than any buffer, and reads its first chunk. */
async function startLargeExport(options) {
  const { sessions } = await openStore();
  const content = [{ type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${'AAAA'.repeat(300_000)}` }];
  for (const number of createRange(0, 8))
    await (await sessions.start({ id: `chat ${number}` })).append([{ role: 'user', content }]);
  const progress = { isComplete: false };
  const onProgress = (done, total) => (progress.isComplete = done === total);
  const reader = sessions.exportStream({ onProgress, ...options }).getReader();
  await reader.read();
  return { sessions, reader, progress };
}

test('a stream has the bytes of an export, for all chats or chosen ones, and imports', async () => {
  const { sessions, session } = await createChat({}, { id: 'a', title: 'Für 👩‍👩‍👧' });
  await seedMessages(session, 70);
  await session.send([{ type: 'file', mediaType: 'image/png', blob: new Blob(['bytes']) }]);
  await sessions.start({ id: 'b' });
  await sessions.memory.save({ path: 'all', content: 'Global' });
  for (const exportOptions of [undefined, { sessionIds: ['a'] }]) {
    assert.equal(await readStreamText(sessions.exportStream(exportOptions)), await exportText(sessions, exportOptions));
  }
  const copy = (await openStore()).sessions;
  await copy.import(sessions.exportStream({ sessionIds: ['a'] }));
  const file = await exportText(copy, { sessionIds: ['a'] });
  assert.equal(file, await exportText(sessions, { sessionIds: ['a'] }));
  assert.equal(JSON.parse(file.slice(0, file.indexOf('\n'))).version, 2);
});

test('a stream waits for its reader, and blocks no other call', async () => {
  const { sessions, reader, progress } = await startLargeExport();
  // A stream without backpressure would finish before this export does.
  await sessions.export();
  await (await sessions.get('chat 0')).send('Hello');
  assert.equal(progress.isComplete, false);
  await readToEnd(reader);
  assert.equal(progress.isComplete, true);
});

test('a stream that is cancelled reads no further', async () => {
  const { sessions, reader, progress } = await startLargeExport();
  await reader.cancel();
  await sessions.export();
  assert.equal(progress.isComplete, false);
});

test('a stream fails when it is aborted, or names a chat that does not exist', async () => {
  const controller = new AbortController();
  const { sessions, reader } = await startLargeExport({ signal: controller.signal });
  controller.abort();
  await assertRejects(readToEnd(reader), 'aborted');
  await assertRejects(readToEnd(sessions.exportStream({ sessionIds: ['none'] }).getReader()), 'not-found', /none/);
});

test('an export whose Blob cannot be read is an error', async () => {
  const { sessions, session } = await createChat();
  await seedMessages(session, 2);
  const rejectRead = () => Promise.reject(new DOMException('The file could not be read.', 'NotReadableError'));
  const broken = {
    arrayBuffer: rejectRead,
    bytes: rejectRead,
    text: rejectRead,
    stream: () => new ReadableStream({ pull: rejectRead }),
  };
  const methods = Object.keys(broken).filter((name) => name in Blob.prototype);
  const originals = Object.fromEntries(methods.map((name) => [name, Blob.prototype[name]]));
  for (const name of methods) Blob.prototype[name] = broken[name];
  await assertRejects(sessions.export(), 'storage-failed').finally(() => Object.assign(Blob.prototype, originals));
});
