import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ChatfoldError, openSessions } from 'chatfold';
import { createFailure, neverResolve, createToolCall } from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  hasDatabase,
  getHistory,
  openStore,
  assertRejects,
  seedMessages,
  getTexts,
  createTool,
} from './support.js';

const withCompaction = (fields) => ({ compaction: fields });
const createNestedArray = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));

/** Runs `body` while `object[key]` is `value`. */
async function withProperty(object, key, value, body) {
  const original = Object.getOwnPropertyDescriptor(object, key);
  Object.defineProperty(object, key, { value, configurable: true });
  try {
    return await body();
  } finally {
    if (original) Object.defineProperty(object, key, original);
    else delete object[key];
  }
}

test('an invalid setting is rejected with its name and valid values, in every method, and changes nothing', async () => {
  const { sessions, session } = await createChat();
  const before = session.settings;
  const cases = [
    [{ contextwindow: 1000 }, /contextwindow` is unknown.*contextWindow/],
    [withCompaction({ keepRecent: 2 }), /compaction.keepRecent` is unknown/],
    ...[95, 0, NaN, '0.9'].map((value) => [
      withCompaction({ autoCompactThreshold: value }),
      /autoCompactThreshold` must be a fraction > 0 and <= 1, got /,
    ]),
    ...[0, -1, 1.5, NaN, Infinity, '8000'].map((value) => [
      { contextWindow: value },
      /contextWindow` must be an integer >= 1, got /,
    ]),
    [withCompaction({ keepRecentMessages: -1 }), /keepRecentMessages` must be an integer >= 0, got -1\.$/],
    [withCompaction({ maxMessages: 0 }), /maxMessages` must be an integer >= 1, got 0\.$/],
    [withCompaction({ flushToMemory: 'yes' }), /flushToMemory` must be true or false, got "yes"\.$/],
    [withCompaction(true), /compaction` must be an object, got true\.$/],
    [{ warningThreshold: 0.95 }, /warningThreshold.*criticalThreshold/],
    [{ system: 5 }, /system` must be a string, got 5\.$/],
    [{ system: ['Be brief.'] }, /system` must be a string, got an array\.$/],
    [{ maxSteps: 'private '.repeat(10) }, /maxSteps` must be an integer >= 1, got a string of length 80\.$/],
    [{ maxSteps: 0 }, /maxSteps/],
    [{ private: 1 }, /private/],
  ];
  for (const [bad, pattern] of cases) {
    const settings = { model: 'changed', ...bad };
    await assertRejects(session.updateSettings(settings), 'invalid-argument', pattern);
    await assertRejects(sessions.start(settings), 'invalid-argument', pattern);
    await assertRejects(openStore({ defaults: settings }), 'invalid-argument', pattern);
  }
  assert.deepEqual([session.settings, (await sessions.list()).sessions.length], [before, 1]);
  assert.equal((await session.send('Hello')).outcome, 'completed');
});

test('an invalid option is rejected by name', async () => {
  const cases = [
    [{ clinet: () => '' }, /`clinet` is unknown/],
    [{ client: {} }, /`client` must be a function, got an object/],
    [{ client: Object.assign(() => '', { contextWindow: '8k' }) }, /client.contextWindow/],
    [{ storage: 'local' }, /`storage` must be .*, got "local"/],
    [{ storage: 'k'.repeat(40) }, /got a string of 40 characters/],
    [{ name: '' }, /`name`/],
    [{ compactor: 'model' }, /`compactor`/],
    [{ timeoutMs: NaN }, /`timeoutMs`/],
    [{ tools: { look: createTool('now') } }, /tools.look.execute/],
    [{ tools: { look: createTool(() => 1, { inputSchema: undefined }) } }, /tools.look.inputSchema/],
    [{ tools: { pay: createTool(() => 1, { needsApproval: 'always' }) } }, /tools.pay.needsApproval/],
    [{ tools: { pay: createTool(() => 1, { parallel: 2 }) } }, /tools.pay.parallel/],
    [{ memory: true, tools: { memory: createTool(() => 1) } }, /tools.memory.*built-in/],
    [{ interceptors: [{ onAfterTurn: 1 }] }, /onAfterTurn/],
    [{ memory: { maxNotes: 1 } }, /memory.maxNotes` is unknown/],
    [{ recall: true }, /`recall` must be an object, got true\.$/],
    [{ longTermMemory: { sessions: -1 } }, /longTermMemory.sessions/],
  ];
  for (const [options, pattern] of cases) await assertRejects(openStore(options), 'invalid-argument', pattern);
  await openStore({ tools: { look: createTool(() => 1, { needsApproval: false }) } });
});

test('an invalid argument is rejected by name, and nothing is stored', async () => {
  const { sessions, session } = await createChat();
  const before = await exportText(sessions);
  const locked = new Blob([before]).stream();
  locked.getReader();
  const cases = [
    ...['', ' \n', [], 5, null, undefined].map((input) => [() => session.send(input), /`input`/]),
    [() => session.send([createToolCall('look')]), /`input\[0\].type` must be one of \[text, file, data\]/],
    [() => session.send([{ type: 'file', url: 'data:,' }]), /mediaType/],
    [() => session.send('Hi', { id: '' }), /`id`/],
    [() => session.send('Hi', { signal: true }), /`signal`/],
    [() => session.send('Hi', { metadata: { count: 1n } }), /BigInt/],
    [() => session.append('Hi'), /`messages` must be an array/],
    [() => session.getMessages({ limit: -1 }), /`limit`/],
    [() => session.setTitle(5), /`title`/],
    [() => session.updateSettings('fast'), /`settings` must be an object, got "fast"/],
    [() => sessions.start({ id: 'a\nb' }), /`id`/],
    [() => sessions.start('a'), /`settings`/],
    [() => sessions.get(5), /`id`/],
    [() => sessions.list({ limit: 0 }), /`limit`/],
    [() => sessions.search(), /`query`/],
    [() => sessions.import('{}'), /`file`/],
    [() => sessions.import(locked), /`file`/],
    [() => sessions.import(new Blob([before]), { signal: true }), /`signal`/],
    [() => sessions.export({ sessionIds: session.id }), /`sessionIds`/],
    [() => sessions.export({ sessionId: session.id }), /`sessionId` is unknown/],
    [() => sessions.export('all'), /`options`/],
    [() => sessions.search('a', { session: session.id }), /`session` is unknown/],
    [() => session.compact({ throughMessage: 'a' }), /`throughMessage` is unknown/],
    [() => session.send('Hi', { messageId: 'a' }), /`messageId` is unknown/],
  ];
  for (const [call, pattern] of cases) await assertRejects(call(), 'invalid-argument', pattern);
  assert.equal(await exportText(sessions), before);
});

test('a client that throws or yields an invalid chunk is reported, and the session stays usable', async () => {
  const { session, model } = await createChat();
  const cases = [
    [() => assert.fail('At once'), /At once/],
    [createFailure('A bare string'), /A bare string/],
    [createFailure({ status: 500, error: { message: 'A plain object' } }), /A plain object/],
    [createFailure(null), /no reason given/],
    [() => undefined, /must return a string or an iterable/],
    [{ choices: [] }, /must return a string or an iterable/],
    [[42], /bad chunk/],
    [[null], /bad chunk/],
    [[new Uint8Array(4)], /bad chunk/],
    [[{ type: 'text-delta', text: 'Hi' }], /chunk.type/],
    [[{ type: 'text', text: 5 }], /chunk.text/],
    [[{ type: 'toolCall', id: 'a' }], /chunk.name/],
    [[{ type: 'toolResult', id: 'a', name: 'b', output: 1 }], /chunk.id/],
  ];
  for (const [answer, pattern] of cases) {
    model.reply(answer);
    await assertRejects(session.send('Hello'), 'client-failed', pattern);
  }
  model.reply('Fine');
  await session.regenerate();
  assert.deepEqual(await getTexts(session), [...cases.map(() => 'Hello'), 'Fine']);
});

test('an idle client times out and is aborted, and the session stays usable', async () => {
  const { session, model } = await createChat({ timeoutMs: 1000 });
  model.reply(neverResolve, async function* () {
    yield 'Half';
    await neverResolve();
  });
  await assertRejects(session.send('One'), 'timeout', /chat client timed out after 1000 ms/);
  assertFields((await assertRejects(session.send('Two'), 'timeout')).reply, { text: 'Half', status: 'failed' });
  await session.send('Three');
  assert.deepEqual(
    model.requests.map(({ signal }) => signal.aborted),
    [true, true, false],
  );
});

test("a client's error and its keys are never stored or exported", async () => {
  const { sessions, session, model } = await createChat();
  const createSecretError = () =>
    Object.assign(new Error('Incorrect key sk-secret'), {
      status: 401,
      headers: { authorization: 'Bearer sk-secret' },
    });
  model.apiKey = 'sk-secret';
  model.reply(function* () {
    yield 'Half';
    throw createSecretError();
  });
  model.summary(createFailure(createSecretError()));
  await seedMessages(session, 12);
  await assertRejects(session.send('Hello'), 'client-failed');
  assert.match((await session.compact()).error.cause.message, /sk-secret/);
  assert.doesNotMatch((await exportText(sessions)) + JSON.stringify(session.getSnapshot()), /sk-secret/);
});

test('a thrown object with no message is described only by its name, code, status and inner error', async () => {
  const secrets = { apiKey: 'sk-secret', options: { token: 'sk-secret' } };
  const cases = [
    [{ name: 'Refusal', code: 'bad_key', status: 401, ...secrets }, /name: Refusal, code: bad_key, status: 401/],
    [{ error: { message: 'Inner words', ...secrets }, ...secrets }, /Inner words/],
    [[{ error: 'In a list', ...secrets }], /In a list/],
    [Object.assign(new Error('', { cause: new Error('The cause') }), secrets), /The cause/],
    [secrets, /no reason given/],
    [Object.defineProperty({ code: 7 }, 'message', { get: () => assert.fail('A getter') }), /code: 7/],
  ];
  for (const [thrown, pattern] of cases) {
    const { sessions, session, model } = await createChat({ tools: { look: createTool(createFailure(thrown)) } });
    model.reply([createToolCall('look')], createFailure(thrown));
    const { message, reply } = await assertRejects(session.send('Hello'), 'client-failed', pattern);
    assert.match(reply.parts[1].output, pattern);
    assert.doesNotMatch(message + (await exportText(sessions)), /sk-secret/);
  }
});

test('isOverflow is called for the errors of clients and compactors, and no others', async () => {
  const asked = [];
  const { session, model } = await createChat({
    isOverflow: (error) => void asked.push(error),
    tools: { look: createTool(createFailure('tool')) },
    compactor: createFailure('compactor'),
    interceptors: [
      { onBeforeTurn: ({ input }) => (input.text === 'Refuse' ? Promise.reject('interceptor') : undefined) },
    ],
  });
  await assertRejects(session.send('Refuse'), 'callback-failed', /interceptor/);
  model.reply([createToolCall('look')], createFailure('client'));
  await assertRejects(session.send('Hello'), 'client-failed');
  await seedMessages(session, 12);
  await session.compact();
  assert.deepEqual([...new Set(asked)], ['client', 'compactor']);
});

test('a message over 32 MiB is rejected, as text, in parts and as a reply', async () => {
  const { session, model } = await createChat();
  const half = 'x'.repeat(16 * 1024 ** 2 + 1);
  const file = { type: 'file', mediaType: 'image/png', url: half };
  await assertRejects(session.send(half + half), 'too-large', /32 MiB/);
  await assertRejects(session.append([{ role: 'user', content: [file, file] }]), 'too-large', /32 MiB/);
  assert.deepEqual([await getHistory(session), model.requests], [[], []]);
  model.reply(['Start', half + half]);
  assert.equal((await assertRejects(session.send('Hello'), 'too-large', /32 MiB/)).reply.text, 'Start');
});

test('JSON may be 100 levels deep, everywhere, and no deeper', async () => {
  const before = await createChat(
    { tools: { echo: createTool((input) => input) } },
    { metadata: createNestedArray(100) },
  );
  before.model.reply([createToolCall('echo', createNestedArray(100))]);
  await before.session.send('Deep', { metadata: createNestedArray(100) });
  await assertRejects(before.session.send('Deeper', { metadata: createNestedArray(101) }), 'too-large', /100 levels/);
  await assertRejects(before.session.updateSettings({ metadata: createNestedArray(101) }), 'too-large', /100 levels/);
  const { session } = await before.reload();
  const [question, reply, ...rest] = await getHistory(session);
  assert.deepEqual(
    [session.settings.metadata, question.metadata, reply.parts[1].output, rest],
    [createNestedArray(100), createNestedArray(100), createNestedArray(100), []],
  );
});

test('missing IndexedDB is an error, never a silent memory store', async () => {
  await withProperty(globalThis, 'indexedDB', undefined, () =>
    assertRejects(openSessions(), 'storage-unavailable', /IndexedDB/),
  );
});

test('missing or forbidden WebAssembly is an error, and a later open works', async () => {
  const refuse = createFailure(new WebAssembly.CompileError('Refused by the policy'));
  await withProperty(globalThis, 'WebAssembly', undefined, () =>
    assertRejects(openStore(), 'wasm-unavailable', /WebAssembly/),
  );
  await withProperty(WebAssembly, 'instantiate', refuse, () =>
    assertRejects(openStore(), 'wasm-unavailable', /Refused by the policy/),
  );
  assert.equal((await (await createChat()).session.send('Hello')).outcome, 'completed');
});

test('after a trap every pending call rejects, locks are free, and opening works again', async () => {
  const { instantiate } = WebAssembly;
  let isArmed = false;
  const withTrap =
    (imported) =>
    (...values) => {
      if (isArmed) throw new WebAssembly.RuntimeError('unreachable');
      return imported(...values);
    };
  const mapValues = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
  const instantiateWithTraps = (module, imports) =>
    instantiate(
      module,
      mapValues(imports, (each) => mapValues(each, withTrap)),
    );
  // The trapped instance's timer keeps Node running until it fires.
  const startChat = () => createChat({ timeoutMs: 2000 }, { id: 'a' });
  const { sessions, session, model, openTab, getEvents } = await withProperty(
    WebAssembly,
    'instantiate',
    instantiateWithTraps,
    startChat,
  );
  await session.send('Before');
  model.reply(() => {
    isArmed = true;
    return 'Lost';
  });
  const calls = [session.send('During'), session.compact(), session.pin('none')];
  await Promise.all(calls.map((call) => assertRejects(call, 'internal', /openSessions again/)));
  await assertRejects(sessions.list(), 'internal');
  assert.equal(getEvents('error')[0].error.code, 'internal');
  await sessions.close();

  const again = await (await openTab()).sessions.start({ id: 'a' });
  await again.send('After');
  assert.deepEqual(await getTexts(again), [
    ...(hasDatabase ? ['Before', 'Reply 1.', 'During'] : []),
    'After',
    'Reply 1.',
  ]);
});

test('a ChatfoldError is an Error, and no other error is an instance of it', async () => {
  const error = await assertRejects((await createChat()).session.pin('none'), 'not-found');
  assert.deepEqual(
    [error instanceof Error, error.name, new Error('Other') instanceof ChatfoldError],
    [true, 'ChatfoldError', false],
  );
});
