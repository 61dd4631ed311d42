import assert from 'node:assert/strict';
import { test } from 'node:test';
import { getRequestText, createToolCall } from './model.js';
import {
  assertFields,
  exportText,
  openStore,
  previewPrompt,
  assertRejects,
  seedMessages,
  createTool,
} from './support.js';

const createMemoryCall = (command, content, more) =>
  createToolCall('memory', { command, path: 'me', content, ...more });
const createAppendCall = (content, more) => createMemoryCall('append', content, more);
const createReplaceCall = (oldText, content) => createMemoryCall('replace', content, { oldText });

/** Returns a store with the chats `a`, `b` and `c`. */
async function createStoreWithChats(options) {
  const store = await openStore({ memory: true, ...options });
  const { sessions, model } = store;
  for (const id of 'abc') await sessions.start({ id });
  const notes = (sessionId = null) => sessions.memory.list({ sessionId });
  return {
    ...store,
    notes,
    contents: async (sessionId) => (await notes(sessionId)).map(({ content }) => content),
    save: (content, more) => sessions.memory.save({ path: 'me', content, ...more }),
    makePrivate: async (id) => (await sessions.get(id)).updateSettings({ private: true }),
    getPrompt: async (id) => previewPrompt(await sessions.get(id)),
    importLines: (...lines) => sessions.import(createExportBlob(lines)),
    async runMemoryCalls(id, ...calls) {
      model.reply(calls);
      const { reply } = await (await sessions.get(id)).send('Take notes');
      assert.deepEqual(
        reply.parts.filter(({ isError }) => isError),
        [],
      );
    },
  };
}

const createExportBlob = (lines) =>
  new Blob([
    [{ type: 'chatfold', version: 1 }, ...lines, { type: 'end' }].map((line) => JSON.stringify(line)).join('\n'),
  ]);

// Each step is a chat's memory command or a save by the user. Then the text of `b` is redacted.
const cases = {
  'lines between those of others': [
    [
      ['p', 'Tea'],
      ['b', createAppendCall('Gout\n\nDebt')],
      ['a', createAppendCall('Cats')],
    ],
    'Tea\nCats',
    'Gout\n\nDebt',
  ],
  'the first lines': [
    [
      ['b', createMemoryCall('create', 'Gout\n')],
      ['a', createAppendCall('\nCats')],
    ],
    'Cats',
    'Gout',
  ],
  'lines that another chat has moved and repeated': [
    [
      ['b', createAppendCall('Gout')],
      ['a', createMemoryCall('replace', 'Cats\nGout\nGout')],
    ],
    'Cats',
    'Gout\nGout',
  ],
  'a rewrite that kept lines of others': [
    [
      ['p', 'Tea'],
      ['a', createAppendCall('Cats')],
      ['b', createMemoryCall('replace', 'Cats\nGout\nTea')],
    ],
    'Cats\nTea',
    'Gout',
  ],
  "a rewrite that continued the user's line": [
    [
      ['p', 'No penicillin.'],
      ['b', createMemoryCall('replace', 'No penicillin. Likes tea.')],
    ],
    'No penicillin.',
    '… Likes tea.',
  ],
  'a line that another chat rewrote as a list': [
    [
      ['b', createAppendCall('Has gout.')],
      ['a', createMemoryCall('replace', '- Has gout.\n- Keeps bees.')],
    ],
    '- Keeps bees.',
    '- Has gout.',
  ],
  'an edit of two lines': [
    [
      ['p', 'Lives in Hull.\nHas a dog.'],
      ['b', createReplaceCall('Hull.\nHas a dog', 'Leeds.\nHas a cat')],
    ],
    'Lives in Hull.\nHas a dog.',
    '… Leeds.\n… cat.',
  ],
  'an edit of a sign': [
    [
      ['p', 'Blood group B-'],
      ['b', createReplaceCall('B-', 'B+')],
    ],
    'Blood group B-',
    '… B+',
  ],
  'a line that another chat wrote too': [
    [
      ['a', createAppendCall('Cats\nTea')],
      ['b', createAppendCall('Cats')],
    ],
    'Cats\nTea',
    'Cats',
  ],
  'the one of two equal lines that the user kept': [
    [
      ['a', createAppendCall('Cats\nTea')],
      ['b', createAppendCall('Cats')],
      ['p', 'Tea\nCats'],
    ],
    'Tea',
    'Cats',
  ],
  'lines that came back from a textarea': [
    [
      ['b', createAppendCall('Gout\nDebt')],
      ['p', 'Tea\r\nGout  \r\nDebt\r\n'],
    ],
    'Tea',
    'Gout  \r\nDebt',
  ],
  'no line that the user changed': [
    [
      ['b', createAppendCall('Gout\nDebt')],
      ['p', 'Gout\nNo debt'],
    ],
    'No debt',
    'Gout',
  ],
  'a note that the user saved unchanged': [
    [
      ['b', createAppendCall('Gout')],
      ['p', 'Gout'],
    ],
    undefined,
    'Gout',
  ],
  "an edit inside the user's line": [
    [
      ['p', 'Lives in Hull.'],
      ['b', createReplaceCall('Hull', 'a shelter')],
    ],
    'Lives in Hull.',
    '… a shelter.',
  ],
  'two edits of one line': [
    [
      ['p', 'Owes 5 pounds'],
      ['b', createReplaceCall('5', '70')],
      ['b', createReplaceCall('70', '900')],
    ],
    'Owes 5 pounds',
    '… 900 …',
  ],
  'an edit across lines': [
    [
      ['p', 'Likes tea'],
      ['a', createAppendCall('Has cats')],
      ['b', createReplaceCall('tea\nHas', 'gin and')],
    ],
    'Likes tea\nHas cats',
    '… gin and …',
  ],
  'a line that another chat edited': [
    [
      ['b', createAppendCall('Has gout.')],
      ['a', createReplaceCall('gout', 'gout, keeps bees')],
    ],
    '… keeps bees.',
    'Has gout.',
  ],
  'an edit that another chat followed': [
    [
      ['p', 'Likes tea'],
      ['b', createReplaceCall('tea', 'tea, gin')],
      ['a', createReplaceCall('gin', 'gin, figs')],
    ],
    'Likes tea, … figs',
    '… gin, …',
  ],
  'words with no spaces between them': [
    [
      ['b', createAppendCall('患有痛风')],
      ['a', createReplaceCall('痛风', '痛风也养猫')],
    ],
    '… 也养猫',
    '患有痛风',
  ],
};
for (const [what, [steps, shared, own]] of Object.entries(cases)) {
  test(`making a chat private redacts ${what}`, async () => {
    const { save, runMemoryCalls, makePrivate, contents } = await createStoreWithChats();
    for (const [who, step] of steps) await (who === 'p' ? save(step) : runMemoryCalls(who, step));
    await makePrivate('b');
    assert.deepEqual([await contents(), await contents('b')], [shared ? [shared] : [], [own]]);
  });
}

test("a deleted chat's text is stored nowhere, including text that another chat replaced", async () => {
  const { sessions, model, runMemoryCalls, contents } = await createStoreWithChats();
  await runMemoryCalls('a', createAppendCall('Cats'));
  await runMemoryCalls('b', createAppendCall('Has gout', { description: 'Ailments' }));
  await seedMessages(await sessions.get('b'), 14);
  model.memoryFlush([createAppendCall('In debt')]);
  await (await sessions.get('b')).compact();
  await runMemoryCalls('a', createReplaceCall('Has gout', 'Bees'));
  assert.deepEqual(await contents(), ['Cats\nBees\nIn debt']);
  await sessions.delete('b');
  assert.deepEqual(await contents(), ['Cats\nBees']);
  const noteLines = (await exportText(sessions)).split('\n').filter((line) => line.includes('"type":"note"'));
  assert.doesNotMatch(noteLines.join(), /gout|debt|Ailments|"b"/);
});

test('text that a chat only removed from a line is not restored', async () => {
  const { sessions, save, runMemoryCalls, contents } = await createStoreWithChats();
  await save('Call Ann on 0123');
  await runMemoryCalls('b', createReplaceCall(' on 0123', ''));
  await sessions.delete('b');
  assert.deepEqual(await contents(), ['Call Ann']);
});

test('a redaction is a change of the note, and keeps its fields accurate', async () => {
  const { sessions, save, runMemoryCalls, notes, getPrompt } = await createStoreWithChats();
  await save('Tea', { description: 'Drinks' });
  await runMemoryCalls('b', createAppendCall('Gout', { description: 'Ailments' }));
  await runMemoryCalls('c', createMemoryCall('view'));
  const [{ updatedAt }] = await notes();
  await sessions.delete('b');
  const [note] = await notes();
  const expected = {
    path: 'me',
    sessionId: null,
    content: 'Tea',
    description: 'Drinks',
    sourceSessionIds: [],
    updatedBy: 'user',
  };
  assert.deepEqual(note, { ...expected, updatedAt: note.updatedAt });
  assert.match(await getPrompt('c'), /changed or deleted since/);
  await assertRejects(save('Tea\nGout\nFigs', { ifUpdatedAt: updatedAt }), 'conflict');
});

test("lines that are redacted during another chat's turn are removed from its next request", async () => {
  const { sessions, model, runMemoryCalls, makePrivate } = await createStoreWithChats({
    tools: { wait: createTool(() => makePrivate('b')) },
  });
  await runMemoryCalls('a', createAppendCall('Cats'));
  await runMemoryCalls('b', createAppendCall('Gout'));
  model.reply([createMemoryCall('view')], [createToolCall('wait')]);
  await (await sessions.get('c')).send('Hello');
  const [before, after] = model
    .getRequests()
    .slice(-2)
    .map((request) => getRequestText(request).match(/Cats|Gout/g));
  assert.deepEqual([before, after], [['Cats', 'Gout', 'Cats', 'Gout'], ['Cats']]);
});

test('a long note of equal lines and words is rewritten and redacted', async () => {
  const { sessions, save, runMemoryCalls, contents } = await createStoreWithChats({
    memory: { maxNoteBytes: 1e6, maxScopeBytes: 1e6 },
  });
  const content = `${'x\n'.repeat(50_000)}start ${'y '.repeat(50_000)}end`;
  await save(content);
  await runMemoryCalls('b', createReplaceCall('start', 'y gout'), createReplaceCall('end', 'debt'));
  await sessions.delete('b');
  assert.ok((await contents())[0] === content);
});

async function createTwoDevices() {
  const [one, two] = [await createStoreWithChats(), await createStoreWithChats()];
  await two.sessions.delete('b');
  await one.save('Lives in Hull');
  await one.runMemoryCalls('b', createReplaceCall('Hull', 'a shelter'), createAppendCall('Gout'));
  return { one, two, carry: async () => two.sessions.import(await one.sessions.export()) };
}

test('authors are exported, and an old file does not share the lines of a private chat again', async () => {
  const { two, carry } = await createTwoDevices();
  await carry();
  await two.makePrivate('b');
  await carry();
  assert.deepEqual([await two.contents(), await two.contents('b')], [['Lives in Hull'], ['… a shelter\nGout']]);
});

test('the lines of a chat that is merged with a stored one are deleted with that chat', async () => {
  const { two, carry } = await createTwoDevices();
  await (await two.sessions.start({ id: 'b' })).send('Another chat');
  await carry();
  assert.deepEqual(await two.contents(), ['Lives in a shelter\nGout']);
  await two.sessions.delete('b');
  assert.deepEqual(await two.contents(), ['Lives in Hull']);
});

const unattributedNote = {
  type: 'note',
  path: 'me',
  content: 'Cats\nGout',
  updatedBy: 'assistant',
  sourceSessionIds: ['a', 'b'],
};
const createAttributedNote = (content) => ({
  ...unattributedNote,
  authors: { content, description: [], unrecorded: 0 },
});

test('the lines of a chat that is private in the file become its own', async () => {
  const { importLines, contents } = await createStoreWithChats();
  const diary = [{ type: 'session', id: 'd', settings: { private: true } }, { type: 'sessionEnd' }];
  await importLines(...diary, { ...createAttributedNote([0, 1]), sourceSessionIds: ['a', 'd'] });
  assert.deepEqual([await contents(), await contents('d')], [['Cats'], ['Gout']]);
});

test('attribution that does not match its note is ignored', async () => {
  const records = [[0], [0, 2], [0, -1], [0, 'b'], [0, { words: [] }], 'all'].map(createAttributedNote);
  for (const note of [...records, { ...unattributedNote, authors: 7 }]) {
    const { sessions, importLines, notes } = await createStoreWithChats();
    await importLines(note);
    await sessions.delete('b');
    assertFields((await notes())[0], { content: 'Cats\nGout', withheld: true });
  }
});

test('unattributed lines are withheld from models when one of their authors is removed, until the user saves them', async () => {
  const { sessions, importLines, runMemoryCalls, save, notes, getPrompt } = await createStoreWithChats();
  await importLines(unattributedNote);
  await runMemoryCalls('c', createAppendCall('Bees'));
  await sessions.delete('c');
  await runMemoryCalls('a', createAppendCall('Figs'));
  assert.match(await getPrompt('b'), /Cats\s+Gout\s+Figs/);
  await sessions.delete('b');
  assert.deepEqual(
    (await notes()).map(({ path, content, withheld }) => [path, content, withheld]),
    [
      ['me', 'Figs', undefined],
      ['me~1', 'Cats\nGout', true],
    ],
  );
  assert.doesNotMatch(await getPrompt('a'), /Cats|Gout/);
  await save('Cats', { path: 'me~1' });
  await sessions.delete('a');
  assert.match(await previewPrompt(await sessions.start()), /Cats/);
});

test('a withheld note stays withheld in an export, is not overwritten, and is deleted with its last author', async () => {
  const [one, { sessions, runMemoryCalls, contents, getPrompt }] = [
    await createStoreWithChats(),
    await createStoreWithChats(),
  ];
  await one.importLines(unattributedNote);
  await one.makePrivate('b');
  await sessions.import(await one.sessions.export());
  await runMemoryCalls('c', createMemoryCall('create', 'Bees'));
  assert.deepEqual((await getPrompt('c')).match(/Gout|me: Bees/g), ['me: Bees']);
  for (const [id, left] of [
    ['a', ['Cats\nGout', 'Bees']],
    ['b', ['Bees']],
  ]) {
    await sessions.delete(id);
    assert.deepEqual(await contents(), left);
  }
});

test('unattributed lines that the user may have written survive the deletion of every chat', async () => {
  for (const person of [{ updatedBy: 'user' }, { sharedWithUser: true }]) {
    const { sessions, importLines, contents } = await createStoreWithChats();
    await importLines({ ...unattributedNote, ...person });
    for (const id of 'ab') await sessions.delete(id);
    assert.deepEqual(await contents(), ['Cats\nGout']);
  }
});
