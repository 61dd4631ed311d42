import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ChatfoldError } from 'chatfold';
import { importChats } from 'chatfold/import';
import { chatGpt, createMessages, createJsonFile, toJsonLines, samples, createZipFile } from './import/fixtures.js';
import {
  openEmptyStore,
  exportText,
  listSessionIds,
  importIntoNewStore,
  getMessages,
  assertRejects,
} from './import/setup.js';

const MUTATION_COUNT = Number(process.env.IMPORT_MUTATIONS ?? 60);
const MIB = 2 ** 20;

const createBlob = (...parts) => new Blob(parts);
const overrideSize = (file, size) => Object.defineProperty(file, 'size', { value: size });
const createNestedArray = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
const importDirectly = (sessions, file) => sessions.import(file);

const header = { type: 'chatfold', version: 1 };
const createMessageLine = (fields) => ({
  type: 'message',
  parent: null,
  id: 'q',
  role: 'user',
  parts: [{ type: 'text', text: 'Hi' }],
  ...fields,
});
const createNativeChat = (...lines) => [{ type: 'session', id: 'own' }, ...lines, { type: 'sessionEnd' }];
const createNativeExport = (...lines) =>
  createBlob(toJsonLines([header, ...createNativeChat(...lines), { type: 'end' }]));

const completeExport = [
  header,
  ...createNativeChat(
    createMessageLine({ createdAt: 1000, pinned: true }),
    createMessageLine({ id: 'a', parent: 0, role: 'assistant', createdAt: 2000, selected: true }),
    createMessageLine({ id: 'b', parent: 0, role: 'assistant', createdAt: 3000, status: 'interrupted' }),
    { type: 'summary', id: 's', text: 'Greetings.', through: 0, after: 1, createdAt: 4000 },
    { type: 'note', path: 'own.md', content: 'Brief.' },
  ),
  { type: 'note', path: 'all.md', content: 'Likes tea.', updatedAt: 5000 },
  { type: 'end' },
];

/** Each case is `[name, file, code, cause]`. None may change a store that holds a chat. */
function testRejections(title, run, cases) {
  for (const [name, makeFile, code, messagePattern] of cases) {
    test(`${title} rejects ${name}`, async (t) => {
      const { sessions } = await importIntoNewStore(t, chatGpt);
      const before = await exportText(sessions);
      await assertRejects(run(sessions, makeFile()), code, messagePattern);
      assert.equal(await exportText(sessions), before);
    });
  }
}

const commonCases = [
  ['an empty file', () => createBlob(), 'invalid-file', /empty/i],
  ['blank lines alone', () => createBlob('\uFEFF\r\n\r\n'), 'invalid-file'],
  ['an image', () => createBlob(Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0, 0xff)), 'invalid-file'],
  ['a web page', () => createBlob('<!doctype html><p>Chats'), 'invalid-file'],
  ['other JSON', () => createJsonFile({ name: 'settings' }), 'invalid-file'],
  ['a truncated export', () => createBlob(toJsonLines(completeExport.slice(0, 4))), 'invalid-file', /truncated/i],
  [
    'a newer version',
    () => createBlob(toJsonLines([{ ...header, version: 3 }, { type: 'end' }])),
    'invalid-file',
    /version/i,
  ],
  ['a parent that comes later', () => createNativeExport(createMessageLine({ parent: 3 })), 'invalid-file', /parent/i],
  ['an unknown role', () => createNativeExport(createMessageLine({ role: 'robot' })), 'invalid-file', /role|robot/i],
  [
    'an export that is too deep',
    () => createNativeExport(createMessageLine({ metadata: createNestedArray(101) })),
    'too-large',
    /100/,
  ],
];

testRejections('sessions.import', importDirectly, [
  ...commonCases,
  ["another app's export", () => createJsonFile(chatGpt), 'invalid-file', /chatfold\/import/],
  [
    'unbounded nesting',
    () => createBlob(toJsonLines([header]), '{"a":'.repeat(200_000), '1', '}'.repeat(200_000), '\n{"type":"end"}'),
    'too-large',
  ],
  [
    'a message over 32 MiB',
    () => createNativeExport(createMessageLine({ metadata: 'x'.repeat(33 * MIB) })),
    'too-large',
    /32 MiB/,
  ],
]);

testRejections('importChats', importChats, [
  ...commonCases,
  ["another app's file over 2 GiB", () => overrideSize(createJsonFile(chatGpt), 2048 * MIB + 1), 'too-large', /2 GiB/],
  ['a value that is not a file', () => '[]', 'invalid-argument', /Blob/],
  ['an empty array', () => createBlob('[]'), 'invalid-file', /no chats/],
  ['a long list of unrelated values', () => createJsonFile(Array(5000).fill(7)), 'invalid-file', /no chats/],
  [
    'truncated messages',
    () => createBlob(JSON.stringify(createMessages('A', 'B')).slice(0, -1)),
    'invalid-file',
    /truncated/,
  ],
  ['a file truncated within a string', () => createBlob('[{"title":"Bre'), 'invalid-file', /truncated/],
  ['a syntax error', () => createBlob('[{"title": "a" "b"}]'), 'invalid-file', /syntax error.*from byte 1\b/],
  ['plain text', () => createBlob('hello'), 'invalid-file', /neither a zip nor JSON/],
  ['UTF-16', () => createBlob(Buffer.from('\uFEFF[{"a":1}]', 'utf16le')), 'invalid-file', /UTF-8/],
  [
    'a truncated zip',
    () => createZipFile({ 'conversations.json': '[]' }).slice(0, 60),
    'invalid-file',
    /truncated zip/,
  ],
  ['a zip without chats', () => createZipFile({ 'inner.zip': 'x' }), 'invalid-file', /inner\.zip/],
  ['a zip of unrelated values', () => createZipFile({ 'report.html': '<p>' }), 'invalid-file', /ChatGPT.*report\.html/],
  ['unbounded nesting', () => createBlob('['.repeat(2_000_000)), 'invalid-file', /truncated/],
  [
    'JSON that is too deep',
    () => createJsonFile([{ role: 'user', content: 'Hi', metadata: createNestedArray(101) }]),
    'too-large',
    /100 levels/,
  ],
  ['a message over 32 MiB', () => createJsonFile(createMessages('x'.repeat(33 * MIB))), 'too-large', /32 MiB/],
]);

test('a zip that would unpack to more than 2 GiB is rejected by its declared size', async (t) => {
  const bytes = Buffer.from(
    await createZipFile({ 'conversations.json': JSON.stringify(chatGpt).padEnd(MIB) }).arrayBuffer(),
  );
  const sizeFieldOffset = bytes.lastIndexOf('PK\x01\x02') + 24;
  bytes.writeUInt32LE(2049 * MIB, sizeFieldOffset);
  await assertRejects(importChats(await openEmptyStore(t), createBlob(bytes)), 'too-large', /2 GiB/);
});

test('a chatfold export of any size and version is passed through unchanged', async (t) => {
  for (const version of [1, 2]) {
    const lines = [{ ...header, version }, ...createNativeChat(createMessageLine()), { type: 'end' }];
    assert.deepEqual(
      (await importIntoNewStore(t, overrideSize(createBlob(toJsonLines(lines)), 2049 * MIB))).report.sessionIds,
      ['own'],
    );
  }
});

test('a zipped chatfold export of more than 2 GiB is not rejected for its size', async (t) => {
  const bytes = Buffer.from(await createZipFile({ 'backup.jsonl': toJsonLines([header]).padEnd(MIB) }).arrayBuffer());
  const sizeFieldOffset = bytes.lastIndexOf('PK\x01\x02') + 24;
  bytes.writeUInt32LE(2049 * MIB, sizeFieldOffset);
  // Only reading the entry reveals that its declared size is wrong.
  await assertRejects(importChats(await openEmptyStore(t), createBlob(bytes)), 'invalid-file', /backup\.jsonl/);
});

test('sessions.import gives the same result for a BOM, CRLF, blank lines and a stream of single bytes', async (t) => {
  const clean = toJsonLines(completeExport).replace('Hi', 'Hé 🙂');
  const saved = `\uFEFF\r\n${clean.replaceAll('\n', '\r\n \r\n')}`;
  const singleByteStream = ReadableStream.from(Array.from(Buffer.from(saved), (byte) => Uint8Array.of(byte)));
  const results = [];
  for (const file of [createBlob(clean), createBlob(clean.trimEnd()), createBlob(saved), singleByteStream]) {
    const sessions = await openEmptyStore(t);
    results.push([await sessions.import(file), await exportText(sessions)]);
  }
  assert.match(results[0][1], /Hé 🙂/);
  for (const result of results) assert.deepEqual(result, results[0]);
});

test('a file truncated at any offset is rejected', async (t) => {
  const sessions = await openEmptyStore(t);
  for (const [run, content] of [
    [importDirectly, toJsonLines(completeExport).trimEnd()],
    [importChats, JSON.stringify(samples.openAi)],
  ]) {
    for (let end = content.length - 1; end > 0; end -= 7)
      await assertRejects(run(sessions, createBlob(content.slice(0, end))), 'invalid-file');
  }
});

/** Park and Miller's generator. The returned function gives integers below `bound`. */
function createRng(seed) {
  let state = seed;
  return (bound) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * bound);
}

const EDGE_CASE_VALUES = [
  undefined,
  null,
  true,
  -1,
  0,
  1,
  0.5,
  1e300,
  '',
  ' ',
  'q',
  '__proto__',
  '\ud800',
  '\0',
  [],
  [[]],
  {},
  [null],
];

/** Returns a copy of `original` with up to three properties replaced by edge cases or by other properties' values. */
function mutateValue(original, random) {
  const copy = structuredClone(original);
  const listProperties = (value) =>
    value && typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[value, key], ...listProperties(value[key])])
      : [];
  for (let remaining = 1 + random(3); remaining > 0; remaining--) {
    const properties = listProperties(copy);
    const [[owner, key], [other, otherKey]] = [
      properties[random(properties.length)],
      properties[random(properties.length)],
    ];
    owner[key] = structuredClone(random(3) ? EDGE_CASE_VALUES[random(EDGE_CASE_VALUES.length)] : other[otherKey]);
  }
  return copy;
}

async function mutateBytes(file, random) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const [start, end] = [random(bytes.length), random(bytes.length)];
  if (random(3) === 0) return createBlob(bytes.subarray(0, start), bytes.subarray(end));
  bytes[start] ^= 1 << random(8);
  return createBlob(bytes);
}

/**
 * Asserts that each import returns a report or throws a file error, and that the stored chats can be read and imported
 * again.
 */
async function assertImportsSafely(t, run, files) {
  const sessions = await openEmptyStore(t);
  for await (const file of files) {
    await run(sessions, file).catch(async (error) => {
      const isClean = error instanceof ChatfoldError && ['invalid-file', 'too-large'].includes(error.code);
      assert.ok(isClean, `${error.stack}\n${await file.text()}`);
    });
    const ids = await listSessionIds(sessions);
    for (const id of ids) await getMessages(sessions, id);
    assert.equal((await sessions.import(await sessions.export())).messages, 0, await file.text());
    for (const id of ids) await sessions.delete(id);
    await sessions.memory.clear();
  }
}

async function* generateMutants(seed, mutate) {
  const random = createRng(seed * 7919);
  for (let iteration = 0; iteration < MUTATION_COUNT; iteration++) yield mutate(random);
}

Object.entries(samples).forEach(([name, sample], index) => {
  test(`${name}: mutated files cause no crash or hang`, async (t) => {
    // Valid JSON never converts into lines that the store refuses.
    const importValidJson = (sessions, file) =>
      importChats(sessions, file).catch((error) => assert.match(error.message, /contains no chats/));
    await assertImportsSafely(
      t,
      importValidJson,
      generateMutants(index + 1, (random) => createJsonFile(mutateValue(sample, random))),
    );
    await assertImportsSafely(
      t,
      importChats,
      generateMutants(index + 11, (random) => mutateBytes(createJsonFile(sample), random)),
    );
  });
});

test('mutated zips cause no crash or hang', async (t) => {
  const zip = createZipFile(
    { 'conversations.json': JSON.stringify(createMessages('A', 'B')), 'user.json': '{}' },
    { mtime: 1e12 },
  );
  await assertImportsSafely(
    t,
    importChats,
    generateMutants(21, (random) => mutateBytes(zip, random)),
  );
});

test('mutated chatfold exports cause no crash or hang', async (t) => {
  await assertImportsSafely(
    t,
    importDirectly,
    generateMutants(22, (random) => createBlob(toJsonLines(mutateValue(completeExport, random)))),
  );
  await assertImportsSafely(
    t,
    importDirectly,
    generateMutants(23, (random) => mutateBytes(createBlob(toJsonLines(completeExport)), random)),
  );
});
