// Files as Blobs and as URLs, and the parts that are never sent to a model.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { transferExport } from './devices.js';
import { getRequestParts, getRequestText } from './model.js';
import { createChat, exportText, getHistory, openStore, createRange, assertRejects, seedMessages } from './support.js';

const BYTES = createRange(0, 256);
const BASE64 = btoa(String.fromCharCode(...BYTES));

const createFilePart = (mediaType, source) => ({ type: 'file', mediaType, name: 'attached', ...source });
const createBlobFile = (mediaType, content) =>
  createFilePart(mediaType, { blob: new Blob([content], { type: mediaType }) });
const createPhoto = () => createBlobFile('image/png', new Uint8Array(BYTES));

/** Replaces each Blob with its bytes, so that parts can be compared. */
const readBlobs = (parts) =>
  Promise.all(
    parts.map(async (part) =>
      part.blob ? { ...part, blob: [...new Uint8Array(await part.blob.arrayBuffer())] } : part,
    ),
  );

/** Yields the original chat, its copy on another device, and the chat after a reload. */
async function* iterateCopies(store) {
  yield store.session;
  const other = await openStore();
  await transferExport(store, other);
  yield other.sessions.get(store.session.id);
  yield (await store.reload()).session;
}

test('a file is returned in its input form', async () => {
  const content = [
    createPhoto(),
    createBlobFile('text/plain', 'für'),
    createBlobFile('application/pdf', ''),
    createFilePart('image/png', { url: `data:image/png;base64,${BASE64}` }),
    createFilePart('image/png', { url: `data:image/png;base64,${'AAAA'.repeat(100_000)}` }),
    createFilePart('text/csv', { url: 'data:text/csv,f%C3%BCr' }),
    { type: 'file', mediaType: 'image/jpeg', url: 'https://example.invalid/a.jpg' },
  ];
  const store = await createChat();
  await store.session.append([{ id: 'q', role: 'user', content }]);
  await seedMessages(store.session, 130, 1);
  for await (const session of iterateCopies(store)) {
    assert.deepEqual(await readBlobs((await session.getMessage('q')).parts), await readBlobs(content));
  }
});

test('the snapshot and the events of a turn have the Blob', async () => {
  const { session, getEvents } = await createChat();
  await session.send([createPhoto()]);
  for (const { parts } of [session.getSnapshot().messages[0], getEvents('messageAdded')[0].message]) {
    assert.deepEqual(await readBlobs(parts), await readBlobs([createPhoto()]));
  }
});

test('a client gets each file as a URL, in later turns and in a preview too', async () => {
  const { session, model } = await createChat();
  const linked = createFilePart('image/jpeg', { url: 'https://example.invalid/a.jpg' });
  const expected = [createFilePart('image/png', { url: `data:image/png;base64,${BASE64}` }), linked];
  const { request } = await session.preview([createPhoto(), linked]);
  await session.send([createPhoto(), linked]);
  await session.send('And now?');
  for (const each of [request, ...model.getRequests()]) assert.deepEqual(getRequestParts(each, 'file'), expected);
});

test('a text Blob is counted, sent and searched as the same text in a URL is', async () => {
  const content = 'The locker code is zebra, für 5 €.';
  const sources = [{ blob: new Blob([content]) }, { url: `data:text/plain,${encodeURIComponent(content)}` }];
  const results = [];
  for (const source of sources) {
    const store = await createChat();
    await store.session.send([createFilePart('text/plain', source)], { id: 'q' });
    const { sessions, session } = await store.reload();
    const [{ messageId, snippet }] = await sessions.search('zebra');
    results.push([
      getRequestText(store.model.getLastRequest()),
      (await session.preview('Next')).tokens,
      messageId,
      snippet,
    ]);
  }
  assert.ok(results[0][0].includes(content));
  assert.deepEqual(results[0], results[1]);
});

test('a file has either a URL or a Blob', async () => {
  const { session } = await createChat();
  for (const source of [{}, { url: 'data:,', blob: new Blob([]) }, { blob: 'bytes' }, { blob: {} }]) {
    await assertRejects(session.send([createFilePart('image/png', source)]), 'invalid-argument', /url|blob/);
  }
  assert.deepEqual(await getHistory(session), []);
});

test('Blobs count towards the limit of a message', async () => {
  const { session } = await createChat();
  const large = createBlobFile('image/png', new Uint8Array(17 << 20));
  await assertRejects(session.send([large, large]), 'too-large', /32 MiB/);
  await assertRejects(session.append([{ role: 'user', content: [large, large] }]), 'too-large', /32 MiB/);
  assert.deepEqual(await getHistory(session), []);
});

test('a file is kept with an alternative, and survives the deletion of another message with the same Blob', async () => {
  const { sessions, session } = await createChat();
  const shared = createPhoto();
  await session.send([shared], { id: 'first' });
  await session.send([shared], { id: 'second' });
  await session.edit('second', 'No photo', { id: 'edited' });
  await session.deleteMessage('first');
  await session.switchBranch('edited', 0);
  assert.deepEqual(await readBlobs((await session.getMessage('second')).parts), await readBlobs([shared]));
  assert.ok((await exportText(sessions)).includes(BASE64));
  await session.deleteMessage('second');
  assert.ok(!(await exportText(sessions)).includes(BASE64));
});

const source = { type: 'source', url: 'https://example.invalid/zebra', title: 'Zebra', providerData: { rank: 1 } };
const data = { type: 'data', name: 'zebra', data: { stripes: [1, null, 'zebra '.repeat(500)] } };
const words = { type: 'text', text: 'Words' };
const annotated = [
  { role: 'user', content: [words, data] },
  { role: 'assistant', content: [source, words, data, { type: 'source' }] },
];

test('source and data parts are stored, shown and exported', async () => {
  const store = await createChat();
  await store.session.append(annotated);
  for await (const session of iterateCopies(store)) {
    assert.deepEqual(
      (await getHistory(session)).map(({ parts, text }) => [parts, text]),
      annotated.map(({ content }) => [content, 'Words']),
    );
  }
});

test('source and data parts are never sent, counted or searched', async () => {
  const [{ sessions, session, model }, plain] = [await createChat(), await createChat()];
  await session.append(annotated);
  await plain.session.append(annotated.map(({ role }) => ({ role, content: [words] })));
  assert.deepEqual([session.context, await sessions.search('zebra')], [plain.session.context, []]);
  await session.append([
    { role: 'user', content: 'More' },
    { role: 'assistant', content: [source, data] },
  ]);
  const { reply } = await session.send('Next');
  await session.compact({ throughMessageId: reply.id });
  assert.doesNotMatch(
    JSON.stringify([model.getLastRequest().messages, model.getLastRequest('summary').messages]),
    /zebra|"source"/i,
  );
});

test("a user's message has no source, and a data part has a name", async () => {
  const { session } = await createChat();
  await assertRejects(session.append([{ role: 'user', content: [words, source] }]), 'invalid-argument');
  await assertRejects(
    session.append([{ role: 'assistant', content: [{ type: 'data', data: 1 }] }]),
    'invalid-argument',
    /name/,
  );
  assert.deepEqual(await getHistory(session), []);
});
