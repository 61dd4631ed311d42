// llama.cpp, DeepSeek, AI Studio, Grok and ShareGPT, and files that only look like a format.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importChats } from 'chatfold/import';
import {
  aiStudio,
  deepSeek,
  createMessages,
  grok,
  createJsonFile,
  toJsonLines,
  llamaCpp,
  shareGpt,
  START_TIME,
  createZipFile,
} from './import/fixtures.js';
import { IMAGE_PART, reasoningPart, sourcePart, textPart, toolParts } from './import/parts.js';
import {
  switchToAlternative,
  openEmptyStore,
  exportText,
  readFiles,
  importIntoNewStore,
  assertRejects,
  getSkippedNames,
  getTexts,
} from './import/setup.js';

test('llama.cpp: branches, attachments, reasoning and tools', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, llamaCpp);
  assert.deepEqual(
    [session.id, session.title, session.settings.system, report.skipped],
    ['llamacpp-owl', 'Owls', 'You know birds.', []],
  );
  assert.deepEqual(messages[0].parts, [
    { ...IMAGE_PART, name: 'owl.png' },
    textPart('[notes.txt]\nSeen at dusk.\n\n'),
    textPart('Which owl?'),
  ]);
  assert.deepEqual(messages[1].parts, [
    reasoningPart('Pale face.'),
    ...toolParts('t', 'stock', { size: 3 }, 'Tyto alba'),
    textPart('A barn owl.'),
  ]);
  assert.deepEqual([messages[1].model, messages[1].createdAt], ['m-3', START_TIME + 2000]);
  assert.deepEqual((await switchToAlternative(session, messages[1], 1)).parts, [
    reasoningPart('Brown wings.'),
    textPart('A tawny owl.'),
  ]);
});

test('llama.cpp: JSON Lines give the same chats', async (t) => {
  const chats = [llamaCpp, { ...llamaCpp, conv: { ...llamaCpp.conv, id: 'second' } }];
  const lines = chats.flatMap(({ conv, messages }) => [
    { type: 'session', harness: 'llama.app', ...conv },
    ...messages.map((message) => ({
      type: 'message',
      message: { ...message, toolCalls: JSON.parse(message.toolCalls ?? '[]') },
    })),
  ]);
  assert.equal(
    await exportText((await importIntoNewStore(t, new Blob([toJsonLines(lines)]))).sessions),
    await exportText((await importIntoNewStore(t, chats)).sessions),
  );
});

test('DeepSeek: the newest branch, with its citations as links', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, deepSeek);
  assert.deepEqual(
    [session.id, session.title, messages[1].model, messages[1].branch],
    ['deepseek-tea', 'Tea', 'm-4', { index: 1, count: 2 }],
  );
  assert.deepEqual(messages[1].parts, [
    sourcePart('https://example.com/tea', 'Green tea'),
    reasoningPart('It turns bitter.'),
    textPart('70 degrees ([Green tea](https://example.com/tea)).'),
  ]);
  assert.deepEqual(getSkippedNames(report), ['file label.jpg in chat "Tea"']);
});

test('AI Studio: chunks become turns, and the file names the chat', async (t) => {
  const json = JSON.stringify(aiStudio);
  for (const file of [
    new File([json], 'Tower v1.2'),
    createZipFile({ 'Google AI Studio/Tower v1.2': json, 'Google AI Studio/README': 'Hello' }),
  ]) {
    const { session, messages, report } = await importIntoNewStore(t, file);
    assert.deepEqual(
      [session.title, session.settings.system, messages[1].model],
      ['Tower v1.2', 'Answer in metres.', 'm-5'],
    );
    assert.deepEqual(
      messages.map(({ parts }) => parts),
      [
        [IMAGE_PART, textPart('How tall is it?')],
        [
          reasoningPart('Count the floors.'),
          ...toolParts('call-1', 'code_execution', { language: 'PYTHON', code: 'print(4 * 3)' }, '12'),
          textPart('About 12 m.'),
          sourcePart('https://example.com/floors', 'Floor heights'),
        ],
      ],
    );
    assert.match(getSkippedNames(report)[0], /^file survey on Google Drive/);
  }
});

test('AI Studio: a title may end like the name of a file', async (t) => {
  const zip = createZipFile({
    'Help with Node.js': JSON.stringify(aiStudio),
    'upload.txt': JSON.stringify(createMessages('Q', 'A')),
  });
  const { session, report } = await importIntoNewStore(t, zip);
  assert.deepEqual(
    [session.title, report.sessionIds.length, getSkippedNames(report).at(-1)],
    ['Help with Node.js', 1, 'upload.txt'],
  );
});

test('AI Studio: a branch that is imported later is a separate chat', async (t) => {
  const { sessions } = await importIntoNewStore(t, new File([JSON.stringify(aiStudio)], 'Tower'));
  const chunks = [
    ...aiStudio.chunkedPrompt.chunks,
    { role: 'user', text: 'How wide?', branchParent: { promptId: 'prompts/1' } },
  ];
  await importChats(
    sessions,
    new File([JSON.stringify({ ...aiStudio, chunkedPrompt: { chunks } })], 'Branch of Tower'),
  );
  assert.deepEqual((await sessions.list()).sessions.map(({ title }) => title).sort(), ['Branch of Tower', 'Tower']);
});

test('Grok: branches, cards, artifacts and the files of its zip', async (t) => {
  for (const value of [grok, { projects: [], ...grok }]) {
    const zip = createZipFile({
      'ttl/prod-grok-backend.json': JSON.stringify(value),
      'ttl/prod-mc-asset-server//asset-1/content': 'A map',
    });
    const { session, messages, report } = await importIntoNewStore(t, zip);
    assert.deepEqual(
      [session.id, messages[0].createdAt, messages[1].model, report.skipped],
      ['grok-moon', START_TIME + 1000, 'm-6', []],
    );
    assert.equal(messages[1].text, 'Tycho. ([Tycho](https://example.com/tycho))');
    assert.deepEqual(
      [await readFiles(messages[0]), await readFiles(messages[1])],
      [[['asset-1', 'A map']], [['Facts', 'It has long rays.']]],
    );
    assert.equal((await switchToAlternative(session, messages[1], 1)).status, 'interrupted');
  }
});

test('ShareGPT: as an array, by the line, or as a bare list', async (t) => {
  for (const file of [shareGpt, new Blob([toJsonLines(shareGpt)]), shareGpt[0].conversations]) {
    const { session, messages } = await importIntoNewStore(t, file);
    assert.equal(session.settings.system, 'You convert money.');
    assert.deepEqual(messages[1].parts, [
      ...toolParts('call-0', 'rate', { to: 'EUR' }, '1.2'),
      textPart('Twelve euros.'),
    ]);
  }
});

test('ShareGPT: replies outside the message list are reported', async (t) => {
  const { report } = await importIntoNewStore(t, {
    title: 'T',
    conversations: [{ from: 'human', value: 'Q' }],
    chosen: { from: 'gpt', value: 'A good reply.' },
  });
  assert.deepEqual(getSkippedNames(report), ['field "chosen" in chat "T"']);
});

const createLinkedMessages = (field, ...parents) =>
  createMessages('Q', 'A', 'B').map((message, n) => ({ id: `m${n}`, ...message, [field]: parents[n] }));

for (const [name, value] of Object.entries({
  'messages that name their parents': { messages: createLinkedMessages('parentId', null, 'm0', 'm0') },
  'a bare list with two first messages': createLinkedMessages('parent_message_id', null, 'm0', null),
  'messages with children': {
    messages: [{ role: 'user', content: 'Q', children: [{ role: 'assistant', content: 'A' }] }],
  },
  'a mapping of something else': [{ title: 'Index', mapping: { properties: { type: 'text' } } }],
  "another app's chat_messages": { chat_messages: createLinkedMessages('parent_id', null, 'm0', 'm0') },
  "another app's conversationId": { conversationId: 'c', messages: [{ author: 'me', body: 'Hi' }] },
  'a history with replies elsewhere': {
    chat: { history: { messages: { a: { role: 'assistant', content: '', content_list: [] } } } },
  },
  "Gemini's API": [
    { role: 'user', parts: [{ text: 'Q' }] },
    { role: 'model', parts: [{ text: 'A' }] },
  ],
  staff: [{ role: 'editor', content: 'May publish' }],
  mail: [{ from: 'ann@example.com', value: 'Lunch?' }],
})) {
  test(`a similar format is rejected with the list of supported formats: ${name}`, async (t) => {
    await assertRejects(
      importChats(await openEmptyStore(t), createJsonFile(value)),
      'invalid-file',
      /ChatGPT, Claude, DeepSeek.*ShareGPT/,
    );
  });
}

test('linear parent links are not treated as branches', async (t) => {
  assert.deepEqual(
    getTexts((await importIntoNewStore(t, createLinkedMessages('parentId', null, 'm0', 'm1').slice(0, 2))).messages),
    ['Q', 'A'],
  );
});

test('an unknown field in a message list is reported if it contains prose', async (t) => {
  const [question, reply] = createMessages('Q', 'A');
  const { report } = await importIntoNewStore(t, {
    title: 'T',
    messages: [question, { ...reply, tokens: 3, status: 'done', versions: [{ content: 'B' }] }],
  });
  assert.deepEqual(getSkippedNames(report), ['field "versions" in chat "T"']);
});
