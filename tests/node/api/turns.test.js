import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reactive } from 'vue';
import {
  createFailure,
  neverResolve,
  createPausedAnswer,
  getRequestParts,
  getRequestText,
  createToolCall,
} from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  getHistory,
  assertRejects,
  seedMessages,
  waitUntilIdle,
  getTexts,
  createTool,
  waitForSnapshot,
} from './support.js';

test('a turn sends the settings and the chat, and stores both messages', async () => {
  const { session, model } = await createChat({}, { system: 'Be brief.', model: 'small', maxOutputTokens: 99 });
  const result = await session.send('Hello', { id: 'q', replyId: 'a', metadata: { by: 'voice' } });
  const [question, reply] = await getHistory(session);
  assert.deepEqual(result, { outcome: 'completed', reply, clippedMessageIds: [] });
  assertFields(question, { id: 'q', role: 'user', text: 'Hello', metadata: { by: 'voice' } });
  assertFields(reply, {
    id: 'a',
    role: 'assistant',
    text: 'Reply 1.',
    status: 'complete',
    finishReason: 'stop',
    metadata: null,
  });
  assertFields(model.getLastRequest(), {
    purpose: 'reply',
    sessionId: session.id,
    model: 'small',
    system: 'Be brief.',
    messages: [{ role: 'user', parts: [{ type: 'text', text: 'Hello' }], text: 'Hello' }],
    tools: [],
    maxOutputTokens: 99,
  });
  assert.equal(model.getLastRequest().signal.aborted, false);
});

test('a client may return a string, an iterable, a stream, or a promise of one', async () => {
  const { session, model } = await createChat();
  const createTextStream = () => new Blob(['Four']).stream().pipeThrough(new TextDecoderStream());
  model.reply(
    'One',
    ['T', { type: 'text', text: 'wo' }],
    async () => ['Three', { type: 'finish', reason: 'length' }],
    createTextStream,
  );
  const replies = [];
  for (const input of 'abcd') replies.push((await session.send(input)).reply);
  assert.deepEqual(
    replies.map(({ parts }) => parts),
    ['One', 'Two', 'Three', 'Four'].map((text) => [{ type: 'text', text }]),
  );
  assert.equal(replies[2].finishReason, 'length');
});

test('turns, compactions and history edits run in call order', async () => {
  const { session, model } = await createChat({}, { compaction: { keepRecentMessages: 2 } });
  const order = [];
  const calls = {
    one: session.send('One', { id: 'one' }),
    append: session.append([{ role: 'user', content: 'Aside' }]),
    two: session.send('Two'),
    compact: session.compact(),
    pin: session.pin('one'),
    three: session.send('Three'),
  };
  await Promise.all(Object.entries(calls).map(([name, call]) => call.then(() => order.push(name))));
  assert.deepEqual(order, Object.keys(calls));
  assert.deepEqual(
    model.requests.map(({ purpose }) => purpose),
    ['reply', 'reply', 'summary', 'reply'],
  );
  assert.deepEqual((await getHistory(session)).map(({ role }) => role[0]).join(''), 'uauuasua');
});

test('reads, titles, settings and notes do not wait for a running turn', async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turn = session.send('Hello');
  await held.reached;
  await session.setTitle('Meanwhile');
  await session.updateSettings({ system: 'New.' });
  await sessions.memory.save({ path: 'a', content: 'A', sessionId: session.id });
  assert.deepEqual(await getTexts(session), ['Hello']);
  assert.equal((await sessions.search('hello')).length, 1);
  assert.equal((await session.preview('Next')).request.system, 'New.');
  assert.match(await exportText(sessions), /Hello/);
  held.release(' done');
  assert.equal((await turn).reply.text, 'Half done');
  assert.deepEqual([session.title, session.settings.system], ['Meanwhile', 'New.']);
});

test('a queued message appears in queued, is stored, survives stop, and is answered once', async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turns = [session.send('One'), session.send('Two', { id: 'two' })];
  await held.reached;
  assert.deepEqual(session.getSnapshot().queued, [{ id: 'two', text: 'Two' }]);
  assert.match(await exportText(sessions), /"Two"/);
  session.stop();
  assert.deepEqual(
    (await Promise.all(turns)).map(({ outcome }) => outcome),
    ['interrupted', 'completed'],
  );
  assert.deepEqual(await getTexts(session), ['One', 'Half', 'Two', 'Reply 2.']);
  assert.deepEqual([session.getSnapshot().queued, model.requests.length], [[], 2]);
});

test('a message that is still queued at a reload opens as unanswered', async () => {
  const before = await createChat();
  const held = createPausedAnswer('Half');
  before.model.reply(held.answer);
  const turns = Promise.allSettled([before.session.send('One'), before.session.send('Two')]);
  await held.reached;
  const { session, model } = await before.reload();
  await turns;
  assert.deepEqual(
    (await getHistory(session)).map(({ text, status }) => [text, status]),
    [
      ['One', 'complete'],
      ['Half', 'interrupted'],
      ['Two', 'complete'],
    ],
  );
  assert.deepEqual([session.state, session.getSnapshot().queued, model.requests], ['idle', [], []]);
});

test('a queued message whose signal aborts is kept, and not answered', async () => {
  const { session, model } = await createChat();
  const [held, controller] = [createPausedAnswer(), new AbortController()];
  model.reply(held.answer);
  const turns = [session.send('One'), session.send('Two', { signal: controller.signal })];
  await held.reached;
  controller.abort();
  assertFields(await turns[1], { outcome: 'interrupted', reply: null });
  held.release('Done');
  await waitUntilIdle(session);
  assert.deepEqual([await getTexts(session), model.requests.length], [['One', 'Done', 'Two'], 1]);
});

test('the message is stored before the model is called', async () => {
  const { session, model } = await createChat();
  model.reply(async () => `Stored: ${await getTexts(session)}`);
  assert.equal((await session.send('Hello')).reply.text, 'Stored: Hello');
});

test('a failed turn keeps the message and the partial reply, and its error has the cause', async () => {
  const { session, model, getEvents } = await createChat();
  const cause = new Error('The line dropped.');
  model.reply(function* () {
    yield 'Half';
    throw cause;
  });
  const error = await assertRejects(session.send('Hello', { id: 'q' }), 'client-failed', /The line dropped/);
  const [, reply] = await getHistory(session);
  assert.equal(error.cause, cause);
  assertFields(error, { messageId: 'q', reply });
  assertFields(reply, { text: 'Half', status: 'failed' });
  assert.deepEqual([session.state, getEvents('error').map((event) => event.error.code)], ['idle', ['client-failed']]);
});

for (const how of ['stop()', 'a signal']) {
  test(`${how} interrupts a client that ignores it, and late output is dropped`, async () => {
    const { session, model } = await createChat();
    const [held, controller] = [createPausedAnswer('Half'), new AbortController()];
    model.reply(held.answer);
    const turn = session.send('Hello', { signal: controller.signal });
    const request = await held.reached;
    if (how === 'stop()') session.stop();
    else controller.abort();
    const { outcome, reply } = await turn;
    assert.deepEqual(
      [outcome, reply.status, request.signal.aborted, session.state],
      ['interrupted', 'interrupted', true, 'idle'],
    );
    held.release(' late');
    await session.send('Go on');
    assert.deepEqual(await getTexts(session), ['Hello', 'Half', 'Go on', 'Reply 2.']);
  });
}

test('stop() right after send keeps the message, and stop() while idle does nothing', async () => {
  const { session, model } = await createChat();
  model.reply(neverResolve);
  const turn = session.send('One');
  session.stop();
  assertFields(await turn, { outcome: 'interrupted', reply: null });
  assertFields(await session.send('Two', { signal: AbortSignal.abort() }), { outcome: 'interrupted', reply: null });
  assert.deepEqual(await getTexts(session), ['One', 'Two']);

  const idle = (await createChat()).session;
  idle.stop();
  assert.equal((await idle.send('Hello')).outcome, 'completed');
});

test('stop() ends a client that never stops yielding', async () => {
  const { session, model } = await createChat();
  model.reply(function* () {
    for (;;) yield 'on ';
  });
  const turn = session.send('Hello');
  await waitForSnapshot(session, ({ messages }) => messages[1]?.text.length > 30);
  session.stop();
  assert.equal((await turn).outcome, 'interrupted');
});

test('a reply without content is never sent to a model', async () => {
  const { session, model } = await createChat();
  model.reply('', ' \n', [{ type: 'reasoning', text: 'Hmm' }], createFailure());
  for (const input of 'ABCDE') await session.send(input).catch(() => undefined);
  assert.deepEqual(
    model.getLastRequest().messages.map(({ text }) => text),
    ['A\n\nB\n\nC\n\nD\n\nE'],
  );
});

test('any stored history makes a valid request', async () => {
  const { session, model } = await createChat();
  const createToolResult = (id, output) => ({ type: 'toolResult', id, name: 'look', output });
  await session.append([
    { role: 'assistant', content: 'Welcome!' },
    { role: 'assistant', content: [createToolCall('look'), createToolCall('look'), createToolResult('call', 'first')] },
    { role: 'user', content: '' },
    { role: 'assistant', content: [createToolResult('stray', 'orphan')] },
    { role: 'user', content: 'One' },
    { role: 'user', content: 'Two' },
    { role: 'assistant', content: [createToolCall('look', {}, { id: '' })] },
  ]);
  await session.send('Three');
  assert.match(getRequestText(model.getLastRequest()), /Welcome![^]*first[^]*orphan[^]*One[^]*Two[^]*Three/);
  assert.deepEqual(
    getRequestParts(model.getLastRequest(), 'toolResult').map(({ isError = false }) => isError),
    [false, true, true],
  );
});

test('provider data is sent back unchanged, and reasoning only within its turn', async () => {
  const before = await createChat({ tools: { look: createTool(() => 'Seen') } });
  const thought = {
    type: 'reasoning',
    text: 'Let me look.',
    providerData: { signature: 'abc', nested: [1, { a: null }] },
  };
  const call = createToolCall('look', {}, { providerData: { thoughtSignature: 'xyz' } });
  const said = { type: 'text', text: 'Found.', providerData: { item: 7 } };
  before.model.reply([{ type: 'reasoning', text: 'Let me ' }, { ...thought, text: 'look.' }, call], [said, 'More.']);
  const { reply } = await before.session.send('Look');
  assert.deepEqual(before.model.getLastRequest().messages[1].parts, [thought, call]);
  assert.deepEqual(
    reply.parts.filter(({ type }) => type !== 'toolResult'),
    [thought, call, said, { type: 'text', text: 'More.' }],
  );

  const { session, model } = await before.reload();
  await session.send('Again');
  assert.deepEqual((await getHistory(session))[1].parts, reply.parts);
  assert.deepEqual(
    [model.getLastRequest().messages[1].parts, model.getLastRequest().messages[3].parts[0]],
    [[call], said],
  );
});

test('file parts reach the client unchanged', async () => {
  const { session, model } = await createChat();
  const file = { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AAAA', name: 'a.png' };
  await session.send([file]);
  assert.deepEqual(model.getLastRequest().messages, [{ role: 'user', parts: [file], text: '' }]);
});

test('values are copied as plain JSON, from proxies too', async () => {
  const json = JSON.parse(
    '{"list":[1.5,{"deep":true}],"none":null,"big":9007199254740991,"1":"one","__proto__":{"own":1}}',
  );
  const { session, model } = await createChat(
    { tools: { echo: createTool((input) => reactive(input)) } },
    reactive({ metadata: json }),
  );
  model.reply([reactive(createToolCall('echo', json))]);
  const metadata = { ...json, when: new Date(0), gone: undefined };
  await reactive({ session }).session.send(reactive([{ type: 'text', text: 'Hi' }]), reactive({ metadata }));
  const [question, { parts }] = await getHistory(session);
  assert.deepEqual(question.metadata, { ...json, when: '1970-01-01T00:00:00.000Z' });
  assert.deepEqual([session.settings.metadata, parts[0].input, parts[1].output], [json, json, json]);
});

test('an emoji split over two chunks arrives whole, and a lone surrogate becomes U+FFFD', async () => {
  const { session, model, getEvents } = await createChat({}, { title: 'T\ud83d', system: '\ude00' });
  model.reply(['Hi \ud83d', '\ude00 and \ud83d', '!', '\ud83d']);
  await session.send('Lone \ud83d', { metadata: { '\ud800': '\udc00' } });
  assert.deepEqual(await getTexts(session), ['Lone \ufffd', 'Hi 😀 and \ufffd!\ufffd']);
  assert.deepEqual(
    getEvents('textDelta').map(({ text }) => text),
    ['Hi ', '😀 and ', '\ufffd!', '\ufffd'],
  );
  assert.deepEqual([session.title, (await getHistory(session))[0].metadata], ['T\ufffd', { '\ufffd': '\ufffd' }]);
});

test('text keeps a leading byte order mark, NULs and line ends', async () => {
  const before = await createChat();
  const text = '\ufeffA\0B\r\n\u2028 ';
  before.model.reply(text);
  await before.session.send(text);
  assert.deepEqual(await getTexts((await before.reload()).session), [text, text]);
});

test('sessions do not wait for each other', async () => {
  const { sessions, session, model } = await createChat();
  const held = createPausedAnswer();
  model.reply(held.answer);
  const slow = session.send('Slow');
  await held.reached;
  const other = await sessions.start();
  await seedMessages(other, 2);
  assert.equal((await other.send('Quick')).outcome, 'completed');
  held.release('Done');
  assert.equal((await slow).reply.text, 'Done');
});
