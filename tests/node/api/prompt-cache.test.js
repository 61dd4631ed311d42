import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createFailure, createToolCall, getRequestText } from './model.js';
import {
  assertFields,
  createChat,
  createRange,
  createTool,
  findMarkers,
  getMarker,
  openStore,
  seedMessages,
  waitUntilIdle,
} from './support.js';

const KEEP_TWO = { compaction: { keepRecentMessages: 2 } };

async function sendTurns(session, to, from = 0) {
  for (const number of createRange(from, to)) await session.send(`Remember ${getMarker(number)}.`);
}

const listForms = (model, purpose = 'summary') =>
  model.getRequests(purpose).map(({ sharesPrefix }) => (sharesPrefix ? 'prefix' : 'transcript'));

function assertSharesPrefix(request, replyRequest) {
  const prefix = request.messages.slice(0, -1);
  assert.ok(prefix.length > 0);
  const { system, tools, model } = replyRequest;
  assertFields(request, { system, tools, model, sharesPrefix: true });
  assert.deepEqual(prefix, replyRequest.messages.slice(0, prefix.length));
}

const saveNote = (content) => [createToolCall('memory', { command: 'create', path: 'facts', content })];

for (const [name, tools] of Object.entries({
  fixed: { lookup: createTool(() => 'Found.') },
  computed: () => ({ lookup: createTool(() => 'Found.') }),
})) {
  test(`a summary request repeats the reply's prompt up to the first kept message, with ${name} tools`, async () => {
    const { session, model } = await createChat({ tools }, { ...KEEP_TWO, system: 'Be exact.', model: 'large' });
    model.reply([createToolCall('lookup')]);
    for (const end of [4, 8]) {
      await sendTurns(session, end, end - 4);
      await session.compact();
      const request = model.getLastRequest('summary');
      assertSharesPrefix(request, model.getLastRequest());
      assert.equal(Math.max(...findMarkers(getRequestText(request))), end - 2);
    }
    assert.deepEqual([listForms(model), session.summary], [['prefix', 'prefix'], 'Summary 2.']);
  });
}

test('both requests have the dates, the focus, the instructions and the question about progress', async () => {
  for (const reusePromptCache of [true, false]) {
    const compaction = { keepRecentMessages: 0, instructions: 'Keep all prices.', reusePromptCache };
    const { session, model } = await createChat({}, { compaction });
    await session.append([
      { role: 'user', content: 'Book the ferry.', createdAt: Date.parse('2025-03-04T10:00Z') },
      { role: 'assistant', content: 'It is booked.', createdAt: Date.parse('2025-03-06T10:00Z') },
    ]);
    await session.compact({ focus: 'the cabin' });
    assert.deepEqual(listForms(model), [reusePromptCache ? 'prefix' : 'transcript']);
    const text = getRequestText(model.getLastRequest('summary'));
    assert.match(text, /2025-03-04\sUser: Book the ferry\.\n2025-03-06\sAssistant: It is booked\./);
    for (const phrase of ['the cabin', 'Keep all prices.', 'delivered or advised', 'finished or in progress']) {
      assert.ok(text.includes(phrase), phrase);
    }
  }
});

for (const [name, answer] of Object.entries({
  'a reply to the chat': () => 'Gladly! What else should I remember?',
  'HTML with a summary element': () => '<details>\n<summary>Your list</summary>\n</details>',
  'a tool call': () => ['<summary>Wrong.</summary>', createToolCall('pay')],
})) {
  test(`${name} is not stored or run, and that model gets transcripts from then on`, async () => {
    let runCount = 0;
    const { session, model } = await createChat({ tools: { pay: createTool(() => runCount++) } }, KEEP_TWO);
    model.summary(answer, 'First.');
    await sendTurns(session, 3);
    assertFields(await session.compact(), { wasHardTrim: false, error: null });
    assert.deepEqual([session.summary, runCount], ['First.', 0]);
    await sendTurns(session, 5, 3);
    await session.compact();
    await session.updateSettings({ model: 'other' });
    await sendTurns(session, 7, 5);
    await session.compact();
    assert.deepEqual(listForms(model), ['prefix', 'transcript', 'transcript', 'prefix']);
  });
}

test('a rejected or cut-off request falls back to the transcript once', async () => {
  for (const answer of [
    createFailure(Object.assign(new Error('Tools are not allowed here.'), { status: 400 })),
    () => ['<summary>It begins and', { type: 'finish', reason: 'length' }],
  ]) {
    const { session, model } = await createChat({}, KEEP_TWO);
    model.summary(answer, 'Complete.');
    await sendTurns(session, 3);
    assert.equal((await session.compact()).summary.text, 'Complete.');
    await sendTurns(session, 5, 3);
    await session.compact();
    assert.deepEqual(listForms(model), ['prefix', 'transcript', 'prefix']);
  }
});

test("the tags are removed from a summaryClient's summary", async () => {
  const summaryClient = ({ sharesPrefix }) => (sharesPrefix ? 'Wrong.' : 'Here it is:\n<summary>\nFacts.\n</summary>');
  const { session } = await createChat({ summaryClient }, KEEP_TWO);
  await seedMessages(session, 6);
  assert.equal((await session.compact()).summary.text, 'Facts.');
});

test('a backlog that exceeds the window is summarized from transcripts', async () => {
  const { session, model } = await createChat({}, { ...KEEP_TWO, contextWindow: 2048 });
  await seedMessages(session, 260);
  await session.compact();
  assert.deepEqual([...new Set(listForms(model))], ['transcript']);
});

test('deleting a compacted pin invalidates a summary whose request contained it', async () => {
  const { session, model } = await createChat({}, KEEP_TWO);
  await seedMessages(session, 6);
  await session.pin('m0');
  await session.pin('m4');
  await session.compact({ throughMessageId: 'm3' });
  assert.deepEqual(
    [listForms(model), findMarkers(getRequestText(model.getLastRequest('summary')))],
    [['prefix'], [0, 1, 2, 3]],
  );
  await session.deleteMessage('m0');
  assert.equal(session.summary, null);
});

test("a summary request contains no note, other chat's summary, recalled text or turn context", async () => {
  const setups = {
    note: [{ memory: true }, ({ sessions }) => sessions.memory.save({ path: 'facts', content: 'The code is zebra.' })],
    'other chat': [{ longTermMemory: true }],
    'recall tool': [
      { recall: { tools: true } },
      ({ model }) => model.reply([createToolCall('search_conversations', { query: 'code' })]),
    ],
    interceptor: [{ interceptors: [{ onBeforeTurn: () => ({ system: 'The code is zebra.' }) }] }],
    context: [{}, undefined, { context: 'The code is zebra.' }],
  };
  for (const [name, [options, prepare, turnOptions]] of Object.entries(setups)) {
    const store = await openStore(options);
    const { sessions, model } = store;
    const other = await sessions.start({ compaction: { keepRecentMessages: 0, flushToMemory: false } });
    await other.append([{ role: 'user', content: 'The code is zebra.' }]);
    model.summary('The code is zebra.');
    await other.compact();
    await prepare?.(store);
    const session = await sessions.start({ compaction: { keepRecentMessages: 0 } });
    await session.send('What is the code?', turnOptions);
    assert.match(getRequestText(model.getLastRequest()), /zebra/, name);
    await session.compact();
    assert.equal(model.getRequests('summary').length, 2, name);
    assert.doesNotMatch(getRequestText(model.getLastRequest('summary')), /zebra/, name);
  }
});

test('the memory flush shares the prefix, with its notes, and runs only the memory tool', async () => {
  let runCount = 0;
  const options = { memory: true, tools: { pay: createTool(() => runCount++) } };
  const { sessions, session, model } = await createChat(options, KEEP_TWO);
  await sessions.memory.save({ path: 'home', content: 'Lives in Graz.' });
  await sendTurns(session, 3);
  model.memoryFlush([createToolCall('pay'), ...saveNote('Prefers trains.')]);
  await session.compact();
  assertSharesPrefix(model.getLastRequest('memoryFlush'), model.getLastRequest());
  const note = (await sessions.memory.list()).find(({ path }) => path === 'facts');
  assert.deepEqual([note.content, runCount], ['Prefers trains.', 0]);
});

test('a low autoCompactThreshold compacts early, and neither truncates nor refuses what fits the window', async () => {
  const system = 'Answer in one line. '.repeat(200);
  const settings = { system, contextWindow: 6000, compaction: { autoCompactThreshold: 0.15 } };
  const { session, model } = await createChat({}, settings);
  const input = 'The harbour opens at dawn. '.repeat(400);
  assert.deepEqual((await session.send(input)).clippedMessageIds, []);
  assert.equal(model.getLastRequest().messages.at(-1).text, input);
  await session.send('And then?');
  assert.ok(session.summary);
});

for (const summaryWordCount of [5, 280]) {
  test(`30 turns of 900 tokens at a window of 4,096 take at most 22 summaries of ${summaryWordCount} words`, async () => {
    const { sessions, session, model } = await createChat({}, { contextWindow: 4096 });
    model.summary(...Array(60).fill('They planned the long journey. '.repeat(summaryWordCount / 5)));
    for (const turn of createRange(0, 30)) {
      let input = '';
      for (let stop = 0; sessions.estimateTokens(input) < 900; stop++) {
        input += `On day ${turn} we reached stop ${stop} and rested there.${stop % 5 === 4 ? '\n\n' : ' '}`;
      }
      assert.deepEqual((await session.send(input)).clippedMessageIds, []);
    }
    await waitUntilIdle(session);
    const requestCount = model.getRequests('summary').length;
    assert.ok(requestCount <= 22, `${requestCount} summary requests`);
  });
}
