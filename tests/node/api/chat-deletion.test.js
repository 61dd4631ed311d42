// Deleting a chat removes what the deleting device had, on every device, and nothing else.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  MINUTE,
  YEAR,
  createBackend,
  readAllChanges,
  exportChat,
  listSessionIds,
  listNotes,
  sendChanges,
  withClock,
} from './devices.js';
import { createPausedAnswer } from './model.js';
import { createChat, concatenatingCompactor, exportText, openStore, seedMessages, getTexts } from './support.js';

const OPTIONS = { compactor: concatenatingCompactor, defaults: { compaction: { keepRecentMessages: 1 } } };
const DELETED_TEXT = /mark\d|Secret/;

const readTexts = async ({ sessions }) => getTexts(await sessions.get('a'));
const appendText = (session, content) => session.append([{ role: 'user', content }]);

/** Returns a device whose chat `a` has four messages, a title, a system prompt and a note. */
async function createLaptop() {
  const laptop = await createChat(OPTIONS, { id: 'a', system: 'Secret system' });
  await seedMessages(laptop.session, 4);
  await laptop.session.setTitle('Secret title');
  await laptop.sessions.memory.save({ path: 'old', content: 'Secret note', sessionId: 'a' });
  return laptop;
}

async function createSyncedDevices(backendOptions) {
  const laptop = await createLaptop();
  const phone = await openStore(OPTIONS);
  const server = createBackend(backendOptions);
  await server.syncUntilIdle(laptop, phone);
  phone.session = await phone.sessions.get('a');
  return { laptop, phone, server };
}

async function assertSurvivors(devices, expectedTexts) {
  for (const device of devices) {
    assert.deepEqual(await readTexts(device), expectedTexts);
    assert.doesNotMatch(await exportText(device.sessions), DELETED_TEXT);
    assert.equal(await exportChat(device), await exportChat(devices[0]));
  }
}

for (const pageSize of [1, Infinity]) {
  for (const first of ['laptop', 'phone']) {
    test(`what the deleting device never received survives: ${first} syncs first, page size ${pageSize}`, async () => {
      const { server, ...devices } = await createSyncedDevices({ pageSize });
      const { laptop, phone } = devices;
      const events = [];
      phone.session.on('survivedDeletion', (event) => events.push(event));
      const photo = { type: 'file', mediaType: 'image/png', blob: new Blob(['7'.repeat(200_000)]) };
      await appendText(phone.session, [{ type: 'text', text: 'Gate 12.' }, photo]);
      await appendText(phone.session, 'Seat 3A.');
      await phone.session.compact();
      await phone.session.updateSettings({ metadata: { folder: 'Travel' } });
      await phone.sessions.memory.save({ path: 'new', content: 'Window seat.', sessionId: 'a' });
      await laptop.sessions.delete('a');
      await server.sync(devices[first]);
      const tablet = await openStore(OPTIONS);
      await server.syncUntilIdle(laptop, phone, tablet);

      assert.deepEqual((await readTexts(phone)).filter(Boolean), ['Gate 12.', 'Seat 3A.']);
      await assertSurvivors([laptop, phone, tablet], await readTexts(phone));
      assert.deepEqual(await listNotes(tablet.sessions), ['new: Window seat.']);
      assert.deepEqual([phone.session.title, phone.session.settings.metadata], [null, { folder: 'Travel' }]);
      assert.equal(events.length, 1);
    });
  }

  test(`a chat with nothing new is deleted everywhere: page size ${pageSize}`, async () => {
    const { laptop, phone, server } = await createSyncedDevices({ pageSize });
    await phone.session.pin('m1');
    await server.sync(phone);
    await laptop.sessions.delete('a');
    await server.syncUntilIdle(laptop, phone);
    assert.deepEqual([await listSessionIds(laptop.sessions), await listSessionIds(phone.sessions)], [[], []]);
  });

  test(`a restore puts the messages back before those that survived: page size ${pageSize}`, async () => {
    const { laptop, phone, server } = await createSyncedDevices({ pageSize });
    const backup = await laptop.sessions.export();
    const restoredTexts = await readTexts(laptop);
    await appendText(phone.session, 'Gate 12.');
    await withClock(YEAR, () => laptop.sessions.delete('a'));
    await server.syncUntilIdle(laptop, phone);
    await laptop.sessions.import(backup);
    await server.syncUntilIdle(laptop, phone);
    for (const device of [laptop, phone]) {
      assert.deepEqual(await readTexts(device), [...restoredTexts, 'Gate 12.']);
      assert.equal((await device.sessions.get('a')).title, 'Secret title');
      assert.deepEqual(await listNotes(device.sessions), ['old: Secret note']);
    }
  });

  for (const [when, clockOffset, expectedIds] of [
    ['before', -MINUTE, []],
    ['after', MINUTE, ['a']],
  ]) {
    test(`a copy that a new device imports ${when} the deletion: page size ${pageSize}`, async () => {
      const { laptop, server } = await createSyncedDevices({ pageSize });
      const backup = await laptop.sessions.export();
      const tablet = await openStore(OPTIONS);
      await withClock(clockOffset, () => tablet.sessions.import(backup));
      await laptop.sessions.delete('a');
      await server.syncUntilIdle(laptop, tablet);
      for (const { sessions } of [laptop, tablet]) {
        assert.deepEqual(await listSessionIds(sessions), expectedIds);
        assert.equal(DELETED_TEXT.test(await exportText(sessions)), expectedIds.length > 0);
      }
    });
  }
}

test('a message survives on the deleting device although its author never syncs again, and stays private', async () => {
  const { laptop, phone } = await createSyncedDevices();
  const { cursor } = await readAllChanges(phone);
  await appendText(phone.session, 'Gate 12.');
  await laptop.session.updateSettings({ private: true });
  await laptop.sessions.delete('a');
  const { changes } = await readAllChanges(phone, { cursor });
  for (const change of changes) await laptop.sessions.apply([change]);
  await assertSurvivors([laptop], ['Gate 12.']);
  assert.equal((await laptop.sessions.get('a')).settings.private, true);
});

test('a chat that survives keeps its creation time and usage, and a restarted one does not', async () => {
  const { laptop, phone, server } = await createSyncedDevices();
  await phone.session.send('Which gate?');
  const { createdAt, usage } = phone.session;
  assert.notDeepEqual(usage, laptop.session.usage);
  const staleChanges = (await readAllChanges(phone)).changes.filter(({ key }) => key === 'session@a');
  await withClock(MINUTE, async () => {
    await laptop.sessions.delete('a');
    await server.syncUntilIdle(laptop, phone);
  });
  for (const { sessions } of [laptop, phone]) {
    const survivor = await sessions.get('a');
    assert.deepEqual([survivor.createdAt, survivor.usage], [createdAt, usage]);
  }

  await laptop.sessions.delete('a');
  const restarted = await withClock(YEAR, () => laptop.sessions.start({ id: 'a' }));
  const expected = [restarted.createdAt, restarted.usage];
  await laptop.sessions.apply(staleChanges);
  assert.deepEqual([restarted.createdAt, restarted.usage], expected);
});

test('messages that were waiting for their parent on the deleting device survive', async () => {
  const { laptop, phone, server } = await createSyncedDevices();
  await appendText(phone.session, 'Gate 12.');
  const { cursor } = await readAllChanges(phone);
  await appendText(phone.session, 'Seat 3A.');
  await laptop.sessions.apply((await readAllChanges(phone, { cursor })).changes);
  await laptop.sessions.delete('a');
  await server.syncUntilIdle(laptop, phone);
  await assertSurvivors([laptop, phone], ['Gate 12.', 'Seat 3A.']);
});

test('a reply that is being written when the deletion arrives survives', async () => {
  const { laptop, phone, server } = await createSyncedDevices();
  const held = createPausedAnswer('Gate');
  phone.model.reply(held.answer);
  const turn = phone.session.send('Which gate?');
  await held.reached;
  await laptop.sessions.delete('a');
  await sendChanges(laptop, phone);
  const survived = new Promise((resolve) => phone.session.on('survivedDeletion', resolve));
  held.release(' 12.');
  await Promise.all([turn, survived]);
  await server.syncUntilIdle(laptop, phone);
  await assertSurvivors([laptop, phone], ['Which gate?', 'Gate 12.']);
});

test('a device that started the same id keeps its messages, and none of the deleted title, settings or notes', async () => {
  const laptop = await createLaptop();
  const phone = await createChat(OPTIONS, { id: 'a' });
  await appendText(phone.session, 'Gate 12.');
  await sendChanges(laptop, phone);
  await laptop.sessions.delete('a');
  await createBackend().syncUntilIdle(phone, laptop);
  await assertSurvivors([laptop, phone], ['Gate 12.']);
});

test('a deletion by 0.2.0, which has no timestamps, still deletes the chat', async () => {
  const { laptop, phone } = await createSyncedDevices();
  const staleChanges = (await readAllChanges(phone)).changes;
  await laptop.sessions.delete('a');
  const omitNewFields = (key, value) => (['deletedAt', 'tombstone'].includes(key) ? undefined : value);
  await phone.sessions.apply(JSON.parse(JSON.stringify((await readAllChanges(laptop)).changes, omitNewFields)));
  await phone.sessions.apply(staleChanges);
  assert.deepEqual(await listSessionIds(phone.sessions), []);
});
