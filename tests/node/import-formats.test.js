import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  aiSdk,
  chatGpt,
  createChatGptChat,
  claude,
  createMessages,
  toJsonLines,
  libreChat,
  createLibreChatMessage,
  openAi,
  openWebUi,
  START_TIME,
} from './import/fixtures.js';
import { IMAGE_PART, reasoningPart, textPart, toolParts } from './import/parts.js';
import { switchToAlternative, importIntoNewStore, getMessages, getSkippedNames, getTexts } from './import/setup.js';

test('ChatGPT: a turn is one message, on the active branch', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, chatGpt);
  assert.deepEqual([session.id, session.title, session.settings.system], ['chatgpt-bread', 'Chat bread', 'Use grams.']);
  assert.deepEqual([session.createdAt, session.updatedAt], [START_TIME, START_TIME + 11_000]);
  assert.deepEqual(getTexts(messages), ['Double this recipe.', 'Use 700 g.', 'How long in the oven?', '40 minutes.']);
  assert.deepEqual(messages[1].parts, [
    reasoningPart('**Sum**\n\nTwice 350.'),
    ...toolParts('call-1', 'python', { input: '350 * 2' }, '700'),
    textPart('Use 700 g.'),
  ]);
  const { createdAt, finishReason, metadata, model } = messages[1];
  assert.deepEqual([createdAt, finishReason, metadata, model], [START_TIME + 3000, 'stop', { model: 'm-1' }, 'm-1']);
  assert.deepEqual(messages[3].branch, { index: 0, count: 2 });
  assert.equal((await switchToAlternative(session, messages[3], 1)).status, 'interrupted');
  assert.deepEqual(getSkippedNames(report), ['file recipe.jpg in chat "Chat bread"']);
});

test('ChatGPT: a fork within a turn gives two whole turns', async (t) => {
  const { session, messages } = await importIntoNewStore(
    t,
    createChatGptChat(
      'fork',
      [
        ['q', 'root', 'user', 'Roll a die.'],
        ['call', 'q', 'assistant', '{"sides":6}', { recipient: 'dice' }],
        ['r1', 'call', 'tool:dice.roll', '4'],
        ['r2', 'call', 'tool:dice.roll', '1'],
        ['a1', 'r1', 'assistant', 'Four.'],
        ['a2', 'r2', 'assistant', 'One.'],
      ],
      'r1',
    ),
  );
  assert.deepEqual(messages[1].parts, [...toolParts('call-0', 'dice', { sides: 6 }, '4'), textPart('Four.')]);
  const other = await switchToAlternative(session, messages[1], 1);
  assert.deepEqual(other.parts, [...toolParts('call-0', 'dice', { sides: 6 }, '1'), textPart('One.')]);
});

test('ChatGPT: citations become links, speech its transcript, and a lone image its name', async (t) => {
  const marker = '\uE200cite\uE202turn0search1\uE201';
  const metadata = {
    citations: [{ start_ix: 5, metadata: { title: 'Old', url: 'https://example.com/a' } }],
    content_references: [{ matched_text: marker, alt: '([New](https://example.com/b))' }],
  };
  const multimodal = (part) => ({ content_type: 'multimodal_text', parts: [part] });
  const { messages } = await importIntoNewStore(
    t,
    createChatGptChat('cite', [
      ['q', 'root', 'user', multimodal({ content_type: 'audio_transcription', text: 'Sources?' })],
      ['a', 'q', 'assistant', `🙂 One【1†source】 two ${marker}\uE200cite\uE202lost\uE201`, { metadata }],
      ['p', 'a', 'user', multimodal({ asset_pointer: 'file-service://file-9' })],
    ]),
  );
  assert.deepEqual(getTexts(messages), [
    'Sources?',
    '🙂 One ([Old](https://example.com/a)) two ([New](https://example.com/b))',
    '[File file-9]',
  ]);
});

test('Claude: branches, thinking, tools without ids and the text of attachments', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, claude);
  assert.deepEqual(report.sessionIds, ['claude-lease']);
  assert.deepEqual([session.title, session.createdAt, messages[0].createdAt], ['Lease', START_TIME, START_TIME + 1000]);
  assert.deepEqual(messages[0].parts, [
    textPart('[lease.txt]\nRent is due on the 3rd.\n\n'),
    textPart('When is rent due?'),
  ]);
  assert.deepEqual(messages[1].parts, [
    reasoningPart('Check the calendar.'),
    ...toolParts('call-1', 'calendar', { day: 3 }, 'Thursday'),
    textPart('On Thursday.'),
  ]);
  assert.equal((await switchToAlternative(session, messages[1], 0)).text, 'Monthly.');
  assert.deepEqual(getSkippedNames(report), ['file door.png in chat "Lease"', 'chat blank']);
});

test('Claude: without parents the messages are a list, and blank ones are reported', async (t) => {
  const chat_messages = ['One', '', ' ', 'Four'].map((value, n) => ({
    sender: n % 2 ? 'assistant' : 'human',
    text: value,
  }));
  const { messages, report } = await importIntoNewStore(t, { uuid: 'old', chat_messages });
  assert.deepEqual(getTexts(messages), ['One', 'Four']);
  assert.deepEqual(getSkippedNames(report), ['empty assistant message in chat old', 'empty user message in chat old']);
});

test('Open WebUI: rendered and structured replies give the same kinds of part', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, openWebUi);
  assert.deepEqual([session.id, session.title, session.settings.system], ['openwebui-tides', 'Tides', 'Be brief.']);
  assert.deepEqual(messages[0].parts, [IMAGE_PART, textPart('High tide?')]);
  assert.deepEqual(messages[1].parts, [
    reasoningPart('Look it up.'),
    ...toolParts('c1', 'tide', { port: 'Brest' }, '06:10'),
    textPart('At 06:10.'),
  ]);
  const other = await switchToAlternative(session, messages[1], 1);
  assert.deepEqual(other.parts, [...toolParts('c2', 'tide', { port: 'Cork' }, '12:00'), textPart('At noon.')]);
  assert.equal(other.status, 'interrupted');
  assert.deepEqual(report.skipped, []);

  const bare = await importIntoNewStore(t, { id: '', ...openWebUi[0].chat });
  assert.deepEqual(getTexts(bare.messages), ['High tide?', 'At 06:10.']);
});

test('LibreChat: a flat list with branches', async (t) => {
  const { session, messages } = await importIntoNewStore(t, libreChat);
  assert.deepEqual(
    [session.title, session.createdAt, session.settings.system],
    ['Ferry', START_TIME, 'You know timetables.'],
  );
  assert.deepEqual(messages[1].parts, [
    reasoningPart('Ask the harbour.'),
    ...toolParts('c', 'times', { n: 1 }, '14:20'),
    textPart('At 14:20.'),
  ]);
  const other = await switchToAlternative(session, messages[1], 0);
  assert.deepEqual([other.status, other.parts], ['interrupted', [reasoningPart('Winter hours.'), textPart('At')]]);
});

test('LibreChat: a long nested chat is not too deep', async (t) => {
  let children = [];
  for (let n = 599; n >= 0; n--)
    children = [createLibreChatMessage(`m${n}`, null, n % 2 === 0, n, { text: `${n}`, children })];
  const { messages } = await importIntoNewStore(t, { conversationId: 'long', messagesTree: children });
  assert.deepEqual(
    getTexts(messages),
    Array.from({ length: 600 }, (_, n) => `${n}`),
  );
});

test('a missing parent, a cycle and a repeated id lose no message', async (t) => {
  const links = [
    ['a', 'b'],
    ['b', 'a'],
    ['lost', 'gone'],
    ['twin', 'lost'],
    ['twin', 'twin'],
  ];
  const messages = links.map(([id, parent], n) => createLibreChatMessage(id, parent, n % 2 === 0, n, { text: `${n}` }));
  const result = await importIntoNewStore(t, { conversationId: 'odd', messages });
  assert.deepEqual(
    result.messages.map(({ id }) => id),
    ['a', 'b', 'lost', 'twin', 'twin-4'],
  );
});

test('AI SDK: UI messages keep their ids, metadata, files and failed tools', async (t) => {
  const { session, messages, report } = await importIntoNewStore(t, aiSdk);
  assert.equal(session.settings.system, 'Help with plants.');
  assert.deepEqual(
    [messages[0].id, messages[0].createdAt, messages[0].metadata],
    ['q', START_TIME, { createdAt: START_TIME }],
  );
  assert.deepEqual(messages[0].parts, [{ ...IMAGE_PART, name: 'leaf.png' }, textPart('Which?')]);
  assert.deepEqual(messages[1].parts, [
    reasoningPart('Lobed.'),
    ...toolParts('c1', 'identify', { n: 1 }, 'Too dark', { isError: true }),
    ...toolParts('c2', 'atlas', {}, [7]),
    { type: 'source', url: 'https://example.com/oak', providerData: { aiSdk: {} } },
    textPart('An oak.'),
  ]);
  assert.deepEqual(report.skipped, []);
});

test('OpenAI: a tool loop is one message, also with a reused call id and broken arguments', async (t) => {
  const { session, messages } = await importIntoNewStore(t, openAi);
  assert.equal(session.settings.system, 'You run a shop.');
  assert.deepEqual(
    messages.map(({ parts }) => parts),
    [
      [textPart('Any left?'), IMAGE_PART],
      [
        ...toolParts('c', 'stock', { size: 9 }, '0'),
        ...toolParts('c', 'stock', '{"size":', '2'),
        textPart('Two, in size 10 🥾'),
      ],
    ],
  );
});

test('tool results in a user message stay in the turn that called them', async (t) => {
  const { messages } = await importIntoNewStore(
    t,
    createMessages(
      'Time?',
      [{ type: 'tool_use', id: 'u', name: 'clock', input: {} }],
      [{ type: 'tool_result', tool_use_id: 'u', content: '9' }],
      'Nine.',
    ),
  );
  assert.deepEqual(messages.at(-1).parts, [...toolParts('u', 'clock', {}, '9'), textPart('Nine.')]);
  assert.equal(messages.length, 2);
});

test('lists of messages come alone, in arrays, in objects or by the line', async (t) => {
  const chats = [createMessages('A', 'B'), createMessages('C', 'D')];
  const wrapped = chats.map((messages) => ({ messages }));
  for (const file of [chats, wrapped, new Blob([toJsonLines(chats)]), new Blob([toJsonLines(wrapped)])]) {
    const { sessions, report } = await importIntoNewStore(t, file);
    const stored = await Promise.all(report.sessionIds.map((id) => getMessages(sessions, id)));
    assert.deepEqual(stored.map(getTexts), [
      ['A', 'B'],
      ['C', 'D'],
    ]);
  }
  assert.deepEqual(getTexts((await importIntoNewStore(t, new Blob([toJsonLines(chats.flat())]))).messages), [
    'A',
    'B',
    'C',
    'D',
  ]);
});

test('only data and HTTP URLs become files', async (t) => {
  const content = ['javascript:alert(1)', 'blob:x', 'https://example.com/a.png'].map((url) => ({ type: 'file', url }));
  const { messages, report } = await importIntoNewStore(t, createMessages(content));
  assert.deepEqual(
    messages[0].parts.map(({ url }) => url),
    ['https://example.com/a.png'],
  );
  assert.equal(report.skipped.length, 2);
});

test('every common date format gives the same timestamp, and an ambiguous one is reported', async (t) => {
  const spellings = [
    START_TIME,
    START_TIME / 1000,
    START_TIME * 1000,
    START_TIME * 1e6,
    `${START_TIME / 1000}`,
    { $date: '2031-03-14T09:30:00Z' },
    '2031-03-14T09:30:00.000123Z',
    '2031-03-14 09:30',
    '2031-03-14T15:00:00+05:30',
    '2031-03-14 04:30:00 -0500',
    '2031-03-14 09:30:00 UTC',
    '2031/3/14 9:30',
    '20310314T093000Z',
    '14.03.2031 09:30',
    '14/03/2031, 09:30:00',
    '3/14/2031, 9:30:00 AM',
    'Fri, 14 Mar 2031 09:30:00 GMT',
    'March 14th, 2031 at 9:30 AM',
    'Fri Mar 14 2031 10:30:00 GMT+0100 (Central European Standard Time)',
  ];
  const dated = (createdAt) => [{ role: 'user', content: 'Hi', createdAt }];
  const { sessions, report } = await importIntoNewStore(t, spellings.map(dated));
  assert.deepEqual([report.sessionIds.length, report.skipped], [spellings.length, []]);
  for (const [index, id] of report.sessionIds.entries()) {
    assert.equal((await getMessages(sessions, id))[0].createdAt, START_TIME, JSON.stringify(spellings[index]));
  }
  for (const date of ['01/02/2031', '2031-02-30', 'soon']) {
    assert.match(getSkippedNames((await importIntoNewStore(t, dated(date))).report)[0], new RegExp(`^date "${date}"`));
  }
});
