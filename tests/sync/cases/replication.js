import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { createPausedAnswer, createToolCall } from '../../node/api/model.js';
import {
  exportText,
  getHistory,
  waitForEvent,
  assertRejects,
  seedMessages,
  createTool,
} from '../../node/api/support.js';
import {
  waitUntil,
  TEST_OPTIONS,
  createDatabase,
  createDevice,
  waitForState,
  appendMessage,
  syncDevices,
  createSyncedDevice,
  syncOnce,
  createFetchSpy,
  readTexts,
} from '../setup.js';

test('a new device downloads a whole chat and the notes, and uploads nothing', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createSyncedDevice(database);
  const session = await laptop.sessions.start({
    id: 'a',
    title: 'Lisbon',
    system: 'Be brief.',
    compaction: { keepRecentMessages: 2 },
  });
  await seedMessages(session, 1200);
  await session.pin('m2');
  await session.compact();
  await session.edit('m1198', 'Another way');
  await laptop.sessions.memory.save({ path: 'food', content: 'No fish' });
  await laptop.sync.syncNow();

  const fetch = createFetchSpy();
  const phone = await createSyncedDevice(database, { fetch });
  assert.equal(await exportText(phone.sessions), await exportText(laptop.sessions));
  assert.equal((await phone.sessions.search('mark77x')).filter(({ role }) => role !== 'summary').length, 1);
  assert.deepEqual(fetch.getWrittenDocs(), []);
  assert.deepEqual(phone.model.requests, []);
});

test('a message reaches the other device automatically, and the status reports the upload', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, phone] = [await createSyncedDevice(database), await createSyncedDevice(database)];
  const statuses = [];
  laptop.sync.subscribe((status) => statuses.push(status));
  await appendMessage(laptop, 'Hello');
  await waitUntil(async () => assert.deepEqual(await readTexts(phone), ['Hello']));
  const { lastSyncedAt, ...rest } = await waitForState(laptop.sync, 'idle');
  assert.deepEqual(rest, { state: 'idle', pending: 0, error: null });
  assert.ok(lastSyncedAt <= Date.now() && lastSyncedAt > Date.now() - TEST_OPTIONS.timeout);
  assert.ok(statuses.some(({ state, pending }) => state === 'syncing' && pending > 0));
  assert.equal(laptop.sync.getSnapshot(), laptop.sync.getSnapshot());
});

test(
  'a file and a long message are uploaded in requests under 1 MB, and are not downloaded again',
  TEST_OPTIONS,
  async () => {
    const [database, fetch] = [await createDatabase(), createFetchSpy()];
    const laptop = await createSyncedDevice(database, { fetch });
    const [bytes, text] = [randomBytes(9_000_000), 'Привет! '.repeat(100_000)];
    await appendMessage(laptop, [
      { type: 'text', text },
      { type: 'file', mediaType: 'image/png', name: 'a.png', blob: new Blob([bytes]) },
    ]);
    await syncDevices(laptop);
    assert.ok(Math.max(...fetch.requests.map(({ body }) => body.length)) < 1_000_000);
    assert.ok(!fetch.requests.some(({ url }) => url.includes('_bulk_get')));

    const phone = await createSyncedDevice(database);
    const [{ parts }] = await getHistory(await phone.sessions.get('a'));
    assert.ok(parts[0].text === text && bytes.equals(Buffer.from(await parts[1].blob.arrayBuffer())));
  },
);

test('a sync resumes where it stopped', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const laptop = await createDevice(database);
  await seedMessages(await laptop.sessions.start({ id: 'a' }), 1600);
  const failingFetch = createFetchSpy(() =>
    failingFetch.getWrittenDocs().length > 1100 ? Promise.reject(new TypeError('Failed to fetch')) : undefined,
  );
  await waitForState(await laptop.start({ fetch: failingFetch }), 'offline');
  await laptop.sync.stop();

  const fetch = createFetchSpy();
  await syncOnce(laptop, { fetch });
  assert.ok(fetch.getWrittenDocs().length < 1000, `The resumed sync wrote ${fetch.getWrittenDocs().length} documents.`);
  await syncOnce(laptop);
  fetch.requests.length = 0;
  await syncOnce(laptop, { fetch });
  assert.deepEqual(
    fetch.requests.filter(({ url }) => /since=0&|_all_docs|_bulk/.test(url)),
    [],
  );
  assert.equal((await readTexts(await createSyncedDevice(database))).length, 1600);
});

test('a chat that was continued on two devices gets two branches, and emits diverged', TEST_OPTIONS, async () => {
  const database = await createDatabase();
  const [laptop, phone] = [await createDevice(database), await createDevice(database)];
  await appendMessage(laptop, 'Start');
  for (const device of [laptop, phone]) await syncOnce(device);
  await Promise.all([appendMessage(laptop, 'On the laptop'), appendMessage(phone, 'On the phone')]);
  const session = await phone.sessions.get('a');
  const diverged = waitForEvent(session, 'diverged');
  await Promise.all([laptop, phone].map((device) => device.start({ key: device.sync.key })));
  await syncDevices(laptop, phone);
  await diverged;
  assert.equal((await getHistory(session))[1].branch.count, 2);
  assert.equal(await exportText(phone.sessions), await exportText(laptop.sessions));
});

test(
  'a turn continues while changes arrive, and no other device runs its tools or calls a model',
  TEST_OPTIONS,
  async () => {
    const [database, paid] = [await createDatabase(), []];
    const options = { tools: { pay: createTool(() => paid.push('paid'), { needsApproval: true }) } };
    const [laptop, phone] = [
      await createSyncedDevice(database, {}, options),
      await createSyncedDevice(database, {}, options),
    ];
    const [session, pausedReply] = [await laptop.sessions.start({ id: 'a' }), createPausedAnswer('Let me ')];
    laptop.model.reply(pausedReply.answer);
    const turn = session.send('Pay the bill');
    await pausedReply.reached;
    await syncDevices(laptop, phone);
    const copy = await phone.sessions.get('a');
    await copy.setTitle('Bills');
    await syncDevices(phone, laptop);
    pausedReply.release('pay.', createToolCall('pay'));
    assert.equal((await turn).outcome, 'awaitingUser');

    await waitUntil(async () =>
      assert.deepEqual([session.title, await readTexts(phone)], ['Bills', ['Pay the bill', 'Let me pay.']]),
    );
    await assertRejects(copy.resolveToolCall('call', { approved: true }), 'not-found');
    assert.deepEqual([paid, phone.model.requests, copy.pendingToolCalls], [[], [], []]);
  },
);

test('after stop nothing is sent, and syncNow rejects', TEST_OPTIONS, async () => {
  const [database, fetch] = [await createDatabase(), createFetchSpy()];
  const laptop = await createSyncedDevice(database, { fetch });
  const rejected = assertRejects(laptop.sync.syncNow(), 'closed');
  await laptop.sync.stop();
  await rejected;
  fetch.requests.length = 0;
  await appendMessage(laptop, 'Hello');
  await assertRejects(laptop.sync.syncNow(), 'closed', /stopped/);
  assert.deepEqual([laptop.sync.getSnapshot().state, fetch.requests], ['stopped', []]);
});

test('a sync whose sessions were closed stops', TEST_OPTIONS, async () => {
  const laptop = await createSyncedDevice(await createDatabase());
  await laptop.sessions.close();
  await assertRejects(laptop.sync.syncNow(), 'closed');
  assert.equal(laptop.sync.getSnapshot().state, 'stopped');
});
