import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  YEAR,
  readAllChanges,
  listSessionIds,
  keepNewestPerKey,
  listNotes,
  sendChanges,
  withClock,
} from './devices.js';
import { createPausedAnswer, createToolCall } from './model.js';
import {
  createChat,
  concatenatingCompactor,
  exportText,
  getHistory,
  waitForEvent,
  openStore,
  createRange,
  assertRejects,
  seedMessages,
  waitUntilIdle,
  getTexts,
  createTool,
} from './support.js';

const options = { compactor: concatenatingCompactor, defaults: { compaction: { keepRecentMessages: 2 } } };
const listChanges = async (device) => (await readAllChanges(device)).changes;
const getChangeTypes = (changes) => changes.map(({ key }) => key.match(/^[a-z]+/i)[0]);
const createBytes = (length) => Uint8Array.from({ length }, (_, index) => (index * 7 + (index >> 9)) % 251);

async function applyOneByOne({ sessions }, changes) {
  for (const change of changes) await sessions.apply([change]);
}

async function assertSameExports(one, two) {
  const exportSorted = async (device) =>
    exportText(device.sessions, { sessionIds: await listSessionIds(device.sessions) });
  assert.equal(await exportSorted(two), await exportSorted(one));
  assert.deepEqual(await listNotes(two.sessions), await listNotes(one.sessions));
}

/** Returns two devices that both have the chat `a`. */
async function createSyncedPair(more) {
  const one = await createChat({ ...options, ...more }, { id: 'a' });
  await seedMessages(one.session, 4);
  const two = await openStore({ ...options, ...more });
  await sendChanges(one, two);
  return { one, two: { ...two, session: await two.sessions.get('a') } };
}

async function createPopulatedDevice() {
  const one = await createChat(options, { id: 'a', title: 'Trip', system: 'Be brief.' });
  await seedMessages(one.session, 6);
  await one.session.send([
    { type: 'file', mediaType: 'image/png', name: 'map.png', blob: new Blob([createBytes(300_000)]) },
  ]);
  await one.session.regenerate();
  await one.session.switchBranch(one.session.getSnapshot().messages.at(-1).id, 0);
  await one.session.pin('m1');
  await one.session.deleteMessage('m2');
  await one.session.updateMessage('m0', { content: 'Revised.', metadata: { stars: 3 } });
  await one.session.compact();
  await one.sessions.memory.save({ path: 'food', content: 'Vegan.' });
  await one.sessions.memory.save({ path: 'plan', content: 'By train.', sessionId: 'a' });
  return one;
}

for (const [order, applyChanges] of Object.entries({
  'at once': (device, changes) => device.sessions.apply(changes),
  'one by one': applyOneByOne,
  'backwards, and twice': (device, changes) => applyOneByOne(device, [...changes, ...changes].reverse()),
})) {
  test(`changes replicate all data of a device: ${order}`, async () => {
    const [one, two] = [await createPopulatedDevice(), await openStore(options)];
    const changes = await listChanges(one);
    await applyChanges(two, changes);
    await assertSameExports(one, two);
    assert.equal((await two.sessions.search('mark3x')).length, 1);
    const sortByKey = (list) =>
      keepNewestPerKey(list)
        .map((change) => JSON.stringify(change))
        .sort();
    assert.deepEqual(sortByKey(await listChanges(two)), sortByKey(changes));
    assert.deepEqual(two.model.requests, []);
  });
}

test('a cursor returns only new changes, and reapplying known changes creates none', async () => {
  const { one, two } = await createSyncedPair();
  const [{ cursor }, { cursor: theirs }] = [await readAllChanges(one), await readAllChanges(two)];
  assert.deepEqual(await one.sessions.changes({ cursor }), {
    changes: [],
    cursor,
    hasMore: false,
    remaining: 0,
    restarted: false,
  });
  await sendChanges(one, two);
  assert.deepEqual((await readAllChanges(two, { cursor: theirs })).changes, []);

  await withClock(1000, () => seedMessages(one.session, 5, 4));
  const { changes } = await readAllChanges(one, { cursor });
  assert.deepEqual(getChangeTypes(changes), ['session', 'message']);
  const added = waitForEvent(two.session, 'messageAdded');
  await two.sessions.apply(changes);
  assert.equal((await added).message.id, 'm4');
  assert.deepEqual((await readAllChanges(two, { cursor: theirs })).changes, changes);
  assert.deepEqual(two.session.context, one.session.context);
});

test('pages respect their limit, and miss no concurrent change', async () => {
  const [one, two] = [await createChat(options, { id: 'a' }), await openStore(options)];
  await seedMessages(one.session, 1100);
  for (let page = { hasMore: true }, number = 0; page.hasMore; number++) {
    page = await one.sessions.changes({ cursor: page.cursor, limit: 300 });
    assert.ok(page.changes.length <= 300);
    assert.equal(page.hasMore, page.remaining > 0);
    assert.ok(Math.abs(page.remaining - Math.max(0, 800 - 300 * number)) < 10, `${page.remaining} remain`);
    await two.sessions.apply(page.changes);
    if (number === 1) await one.session.pin('m3');
  }
  await assertSameExports(one, two);
});

test('`sessionId` limits the changes to one chat', async () => {
  const one = await createPopulatedDevice();
  await seedMessages(await one.sessions.start({ id: 'b' }), 2);
  assert.deepEqual(
    (await readAllChanges(one, { sessionId: 'b', limit: 1 })).changes,
    (await listChanges(one)).filter(({ sessionId }) => sessionId === 'b'),
  );
});

test("another database's cursor starts from the beginning", async () => {
  const { one, two } = await createSyncedPair();
  for (const cursor of [(await readAllChanges(two)).cursor, 'no cursor']) {
    const page = await one.sessions.changes({ cursor });
    assert.deepEqual([page.restarted, page.changes], [true, await listChanges(one)]);
  }
});

test('files and long texts are sent in small chunks, which a pin does not resend', async () => {
  const [one, two] = [
    await createChat(options, { id: 'a', system: 'ß"'.repeat(70_000), contextWindow: 1e7 }),
    await openStore(options),
  ];
  const url = `data:image/svg+xml,${'😀'.repeat(70_000)}`;
  const files = [{ blob: new Blob([createBytes(700_000)]) }, { blob: new Blob([]) }, { url }];
  await one.session.append([
    { id: 'files', role: 'user', content: files.map((file) => ({ type: 'file', mediaType: 'image/png', ...file })) },
    { id: 'long', role: 'assistant', content: '語😀'.repeat(100_000) },
  ]);
  const { changes, cursor } = await readAllChanges(one);
  for (const change of changes) {
    assert.ok(new Blob([JSON.stringify(change)]).size < 400_000);
    assert.ok(String(change.data.value).isWellFormed());
  }
  await applyOneByOne(two, changes.toReversed());
  await assertSameExports(one, two);

  await one.session.pin('files');
  const pinning = (await readAllChanges(one, { cursor })).changes.filter(({ key }) => key.startsWith('message'));
  assert.equal(pinning.length, 1);
  await two.sessions.apply(pinning);
  assert.deepEqual(
    new Uint8Array(await (await (await two.sessions.get('a')).getMessage('files')).parts[0].blob.arrayBuffer()),
    createBytes(700_000),
  );
});

test('a corrupt chunk loses only its file', async () => {
  const [one, two] = [await createPopulatedDevice(), await openStore(options)];
  const changes = await listChanges(one);
  changes.find(({ data }) => typeof data.value === 'string').data.value = 'AAAA';
  await assertRejects(two.sessions.apply(changes), 'invalid-argument', /file of the message is damaged/);
  const got = await getTexts(await two.sessions.get('a'));
  assert.equal(got.length, (await getTexts(one.session)).length);
  assert.match(got.join(), /File omitted: map\.png/);
});

test('invalid changes are reported, and the valid ones are applied', async () => {
  const [one, two] = [await createPopulatedDevice(), await openStore(options)];
  const good = await listChanges(one);
  const message = good.find(({ data }) => data.value?.id === 'm3');
  const withData = (key, change) => ({ ...message, key, data: { ...message.data, ...change } });
  const bad = [
    [null, /objects/],
    [{ key: 'k', sessionId: 7, data: {} }, /sessionId/],
    [{ key: 'empty id', sessionId: '', data: {} }, /sessionId/],
    [withData('newer', { version: 3 }), /newer version/],
    [withData('parts', { value: { ...message.data.value, parts: 5 } }), /parts/],
    [withData('empty', { value: null }), /value/],
    [{ ...message, sessionId: 'b' }, /`key` must be ".*@b" for this `sessionId`/],
  ];
  const { report } = await assertRejects(
    two.sessions.apply([...bad.map(([change]) => change), ...good]),
    'invalid-argument',
    /^7 of/,
  );
  for (const [change, pattern] of bad)
    assert.match(report.skipped.find(({ what }) => what === (change?.key ?? 'Change 1')).why, pattern);
  await assertSameExports(one, two);
  await assertRejects(two.sessions.apply('no list'), 'invalid-argument', /array/);
});

test('a summary that arrives before the replacement that it includes keeps its text', async () => {
  const { one, two } = await createSyncedPair();
  const { cursor } = await readAllChanges(one);
  await one.session.updateMessage('m0', { content: 'Revised.' });
  await one.session.compact();
  const { changes } = await readAllChanges(one, { cursor });
  await applyOneByOne(two, changes.toReversed());
  assert.match(two.session.summary, /Revised/);
  await assertSameExports(one, two);
});

test('changes that arrive during a turn do not affect it, and are merged after it', async () => {
  const { one, two } = await createSyncedPair();
  const held = createPausedAnswer('Half');
  two.model.reply(held.answer);
  const turn = two.session.send('Here?');
  await held.reached;
  await withClock(-YEAR, () => one.session.send('There?'));
  const diverged = waitForEvent(two.session, 'diverged');
  await sendChanges(one, two);
  assert.equal(two.session.state, 'responding');
  held.release(' done.');
  assert.equal((await turn).reply.text, 'Half done.');
  await diverged;
  assert.deepEqual(
    (await getHistory(two.session)).slice(4).map(({ text, branch }) => [text, branch.count]),
    [
      ['Here?', 2],
      ['Half done.', 1],
    ],
  );
});

for (const [what, changeHistory] of Object.entries({
  'a new message': (session) => session.append([{ role: 'user', content: 'More.' }]),
  'a new branch': (session) => session.regenerate(),
  'a pin': (session) => session.pin('m1'),
})) {
  test(`the latest of several metadata updates wins, together with ${what}`, async () => {
    const { one, two } = await createSyncedPair();
    let { cursor } = await readAllChanges(one);
    const newestFirst = [];
    for (const rating of [1, 2, 3]) {
      await one.session.updateMessage('m1', { metadata: { rating } });
      if (rating === 3) await changeHistory(one.session);
      const page = await readAllChanges(one, { cursor });
      cursor = page.cursor;
      newestFirst.unshift(...page.changes);
    }
    await two.sessions.apply(newestFirst);
    assert.deepEqual((await two.session.getMessage('m1')).metadata, { rating: 3 });
    await assertSameExports(one, two);
  });
}

test('a new reply from another device is not a divergence', async () => {
  const { one, two } = await createSyncedPair();
  const receivedEvents = [];
  two.session.on('diverged', (event) => receivedEvents.push(event));
  await one.session.regenerate();
  await one.session.edit('m2', 'Other?');
  await sendChanges(one, two);
  await waitUntilIdle(two.session);
  assert.deepEqual(receivedEvents, []);
  await assertSameExports(one, two);
});

test('a streaming reply, a queued message and a pending call are not replicated', async () => {
  const tools = { pay: createTool(() => assert.fail('It ran.'), { needsApproval: true }) };
  const { one, two } = await createSyncedPair({ tools });
  one.model.reply([createToolCall('pay')]);
  await one.session.send('Pay.');
  await sendChanges(one, two);
  assert.deepEqual([two.session.state, two.session.pendingToolCalls], ['idle', []]);

  const held = createPausedAnswer('Half');
  one.model.reply(held.answer);
  const turns = [one.session.send('First?'), one.session.send('Queued?')];
  await held.reached;
  await sendChanges(one, two);
  assert.deepEqual([(await getTexts(two.session)).at(-1), two.session.getSnapshot().queued], ['First?', []]);
  held.release();
  await Promise.all(turns);
  await sendChanges(one, two);
  await assertSameExports(one, two);
  assert.deepEqual(two.model.requests, []);
});

test('a deletion emits a tombstone for each key that had content', async () => {
  const one = await createPopulatedDevice();
  const { changes: before, cursor } = await readAllChanges(one);
  const picture = (await getHistory(one.session)).find(({ parts }) => parts[0].type === 'file');
  await one.session.deleteMessage(picture.id);
  await one.session.deleteMessage('m3');
  await one.sessions.memory.delete('food');
  const middle = await readAllChanges(one, { cursor });
  const held = JSON.stringify(keepNewestPerKey([...before, ...middle.changes]));
  assert.doesNotMatch(held, /mark3x|Vegan|map\.png/);
  assert.ok(held.length < 20_000);

  await one.sessions.delete('a');
  const all = keepNewestPerKey([
    ...before,
    ...middle.changes,
    ...(await readAllChanges(one, { cursor: middle.cursor })).changes,
  ]);
  for (const { data } of all.filter(({ sessionId }) => sessionId === 'a'))
    assert.deepEqual([data.retracts, data.value], [true, undefined]);
});

test('a chat that is deleted just after it was received emits a tombstone for each key', async () => {
  const [one, two] = [await createPopulatedDevice(), await openStore(options)];
  const before = await listChanges(one);
  await two.sessions.apply(before.filter(({ sessionId }) => sessionId === 'a'));
  await two.sessions.delete('a');
  assert.deepEqual(
    keepNewestPerKey([...before, ...(await listChanges(two))])
      .filter(({ data }) => data.value)
      .map(({ key }) => key),
    ['notes@'],
  );
});

test('a deleted chat stays deleted, whatever an offline device has changed in its messages', async () => {
  const { one, two } = await createSyncedPair();
  await two.session.pin('m1');
  await two.session.updateMessage('m2', { content: 'Now mark9x.' });
  await two.session.compact();
  const stale = await listChanges(two);
  await one.sessions.delete('a');
  const { changes: deletion, cursor } = await readAllChanges(one);
  await one.sessions.apply(stale);
  assert.deepEqual(await listSessionIds(one.sessions), []);
  const answers = (await readAllChanges(one, { cursor })).changes;
  assert.doesNotMatch(JSON.stringify(keepNewestPerKey([...stale, ...answers])), /mark/);

  const [deleted, relay] = [waitForEvent(two.session, 'deleted'), await openStore(options)];
  await relay.sessions.apply(deletion);
  await sendChanges(relay, two);
  await deleted;
  await two.sessions.apply(stale);
  assert.deepEqual(await listSessionIds(two.sessions), []);
});

for (const [how, recreateChat] of Object.entries({
  started: async ({ sessions }) => (await sessions.start({ id: 'a' })).append([{ role: 'user', content: 'Anew.' }]),
  restored: ({ sessions }, backup) => sessions.import(backup),
})) {
  test(`a chat that is ${how} after its deletion survives the tombstone, in any order`, async () => {
    const { one, two } = await createSyncedPair();
    const [backup, first] = [await one.sessions.export(), await readAllChanges(one)];
    await one.sessions.delete('a');
    const second = await readAllChanges(one, { cursor: first.cursor });
    await recreateChat(one, backup);
    const third = await readAllChanges(one, { cursor: second.cursor });
    const [old, deletion, recreated] = [first, second, third].map(({ changes }) => changes);
    await two.sessions.apply(keepNewestPerKey(await listChanges(one)));
    await assertSameExports(one, two);
    for (const order of [
      [old, recreated, deletion],
      [recreated, deletion, old],
      [deletion, old, recreated.toReversed()],
    ]) {
      const other = await openStore(options);
      await applyOneByOne(other, order.flat());
      await assertSameExports(one, other);
    }
  });
}

test('a tombstone does not delete a chat that another device started with the same id', async () => {
  const one = await createChat(options, { id: 'a' });
  await seedMessages(one.session, 2);
  const { changes: old, cursor } = await readAllChanges(one);
  await one.sessions.delete('a');
  const { changes: deletion } = await readAllChanges(one, { cursor });
  for (const order of [
    [deletion, old],
    [old, deletion],
  ]) {
    const two = await createChat(options, { id: 'a' });
    await two.session.append([{ role: 'user', content: 'Mine.' }]);
    for (const changes of order) await two.sessions.apply(changes);
    assert.deepEqual(await getTexts(two.session), ['Mine.']);
    assert.doesNotMatch(await exportText(two.sessions), /mark\d/);
    const third = await openStore(options);
    await third.sessions.apply(deletion);
    await sendChanges(two, third);
    await assertSameExports(two, third);
  }
});

test('changes marked `retracts` delete or set private, and contain no message text', async () => {
  const { one, two } = await createSyncedPair();
  await one.sessions.memory.save({ path: 'plan', content: 'By train.', sessionId: 'a' });
  await sendChanges(one, two);
  const { changes: uploaded, cursor } = await readAllChanges(one);
  await one.session.updateSettings({ private: true });
  await one.session.setTitle('Secret title');
  await one.session.send('Secret question');
  await one.session.deleteMessage('m1');
  await one.sessions.memory.delete('plan', 'a');
  const retractions = (await readAllChanges(one, { cursor })).changes.filter(
    ({ key, data }) => data.retracts && uploaded.some((old) => old.key === key),
  );
  assert.doesNotMatch(JSON.stringify(retractions), /Secret|mark\d|train/);
  await two.sessions.apply(retractions);
  assert.deepEqual(
    [two.session.settings.private, (await getHistory(two.session)).map(({ id }) => id)],
    [true, ['m0', 'm2', 'm3']],
  );
  assert.deepEqual(await listNotes(two.sessions), []);
});

test("a deleted chat's text is not restored by another device's notes", async () => {
  const { one, two } = await createSyncedPair({ memory: true });
  two.model.reply([createToolCall('memory', { command: 'create', path: 'diet', content: 'Vegan.' })]);
  await two.session.send('Remember it.');
  await sendChanges(two, one);
  await two.sessions.memory.save({ path: 'diet', content: 'Vegan.\nMine.' });
  await one.sessions.delete('a');
  await sendChanges(two, one);
  assert.deepEqual(await listNotes(one.sessions), ['diet: Mine.']);
  await sendChanges(one, two);
  assert.deepEqual(await listNotes(two.sessions), ['diet: Mine.']);
});

test('`clear` removes tombstones and pending changes, emits no deletion, and rejects changes for the old database id', async () => {
  const { one, two } = await createSyncedPair();
  await seedMessages(await one.sessions.start({ id: 'b' }), 2);
  const [{ databaseId }, changes] = [two.sessions, await listChanges(one)];
  const ofB = changes.filter(({ sessionId }) => sessionId === 'b');
  await two.sessions.apply(ofB.slice(1));
  await two.sessions.delete('a');
  await two.sessions.clear();
  assert.deepEqual(await listChanges(two), []);
  await assertRejects(two.sessions.apply(changes, { databaseId }), 'conflict', /cleared/);
  await assertRejects(two.sessions.changes({ databaseId }), 'conflict', /cleared/);
  await two.sessions.apply([ofB[0], ...changes.filter(({ sessionId }) => sessionId === 'a')]);
  assert.deepEqual(
    [(await getTexts(await two.sessions.get('a'))).length, await getTexts(await two.sessions.get('b'))],
    [4, []],
  );
});

test('concurrent calls lose nothing', async () => {
  const [one, two] = [await createChat(options, { id: 'a' }), await openStore(options)];
  await seedMessages(one.session, 30);
  for (const number of createRange(0, 10)) await seedMessages(await one.sessions.start({ id: `chat ${number}` }), 2);
  await Promise.all(
    (await listChanges(one)).toReversed().flatMap((change) => [two.sessions.apply([change]), two.sessions.changes()]),
  );
  await assertSameExports(one, two);
});
