// Devices that change the same data concurrently, before they sync.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MINUTE, createBackend, readAllChanges, exportChat, listSessionIds, listNotes, withClock } from './devices.js';
import { createToolCall } from './model.js';
import {
  createChat,
  exportText,
  getHistory,
  waitForEvent,
  openStore,
  seedMessages,
  getTexts,
  createTool,
} from './support.js';

const photo = { type: 'file', mediaType: 'image/png', blob: new Blob(['1'.repeat(200_000)]) };
const createPhotoContent = (text) => [{ type: 'text', text }, photo];
const readTexts = async ({ sessions }) => getTexts(await sessions.get('a'));

async function createSyncedPair(options, extraOptions) {
  const [one, other, server] = [
    await createChat(options, { id: 'a' }),
    await openStore(options),
    createBackend(extraOptions),
  ];
  await one.session.append([
    { id: 'q', role: 'user', content: createPhotoContent('Look.') },
    { role: 'assistant', content: 'Nice.' },
  ]);
  await server.syncUntilIdle(one, other);
  return { one, two: Object.assign(other, { session: await other.sessions.get('a') }), server };
}

function writeNote({ model }, session, command, content, input) {
  model.reply([createToolCall('memory', { command, path: 'p', content, ...input })]);
  return session.send('Remember it.');
}

test('a restored chat syncs with its files to a device where the deleted chat had them too', async () => {
  const { one, two, server } = await createSyncedPair();
  const backup = await one.sessions.export();
  await one.sessions.delete('a');
  await one.sessions.import(backup);
  const third = await openStore();
  await server.syncUntilIdle(one, two, third);
  for (const device of [two, third]) assert.equal(await exportChat(device), await exportChat(one));
});

test('a file that one device removes and another keeps is kept', async () => {
  const { one, two, server } = await createSyncedPair();
  await one.session.updateMessage('q', { content: 'No photo.' });
  await server.sync(one);
  await withClock(MINUTE, () => two.session.updateMessage('q', { content: createPhotoContent('Look again.') }));
  const third = await openStore();
  await server.syncUntilIdle(two, one, third);
  assert.deepEqual(await readTexts(third), ['Look again.', 'Nice.']);
  for (const device of [one, third]) assert.equal(await exportChat(device), await exportChat(two));
});

test('a new file in the last message is in no preview, and is not reported as lost', async () => {
  const { one, two, server } = await createSyncedPair();
  await one.session.updateMessage((await getHistory(one.session)).at(-1).id, {
    content: [{ ...photo, name: 'new.png' }],
  });
  await server.syncUntilIdle(one, two);
  assert.deepEqual(
    [one.session.getSnapshot().preview, two.session.getSnapshot().preview, one.getEvents('error')],
    ['', '', []],
  );
});

for (const [what, added] of Object.entries({ nothing: null, 'a message': ['Mine.'] })) {
  test(`a deleted chat is not restored by a device that had started the same id, and added ${what}`, async () => {
    const [one, two, server] = [
      await createChat({}, { id: 'a', title: 'Secret' }),
      await createChat({}, { id: 'a' }),
      createBackend(),
    ];
    await seedMessages(one.session, 2);
    await server.sync(one);
    if (added) await two.session.append([{ role: 'user', content: added[0] }]);
    await server.sync(two);
    await one.sessions.delete('a');
    await server.syncUntilIdle(one, two);
    for (const device of [one, two]) {
      assert.deepEqual(added ? await readTexts(device) : await listSessionIds(device.sessions), added ?? []);
      assert.doesNotMatch(await exportText(device.sessions), /mark\d/);
    }
  });
}

test('a reply that was resumed on two devices becomes two replies, each with its files', async () => {
  const { one, two, server } = await createSyncedPair({
    tools: { pay: createTool(() => 'Paid', { needsApproval: true }) },
  });
  one.model.reply([photo, createToolCall('pay')], 'Done.');
  await one.session.send('Pay.');
  await server.syncUntilIdle(one, two);
  await one.session.resolveToolCall('call', { approved: true });
  two.model.reply('Not paid.');
  await withClock(MINUTE, () => two.session.continueReply());
  const diverged = waitForEvent(two.session, 'diverged');
  await server.syncUntilIdle(one, two);
  await diverged;
  assert.equal(await exportChat(one), await exportChat(two));
  const replies = [];
  for (const index of [0, 1]) {
    await one.session.switchBranch((await getHistory(one.session)).at(-1).id, index);
    const { text, parts } = (await getHistory(one.session)).at(-1);
    replies.push([text, parts[0].blob.size]);
  }
  assert.deepEqual(replies.sort(), [
    ['Done.', 200_000],
    ['Not paid.', 200_000],
  ]);
});

test('a reply that was resumed on one device after the other stays one reply', async () => {
  const { one, two, server } = await createSyncedPair();
  for (const [device, extraOptions] of [
    [one, ' One.'],
    [two, ' Two.'],
    [one, ' Three.'],
  ]) {
    device.model.reply(extraOptions);
    await device.session.continueReply();
    await server.syncUntilIdle(one, two);
  }
  const { text, branch } = (await getHistory(two.session)).at(-1);
  assert.deepEqual([text, branch.count], ['Nice. One. Two. Three.', 1]);
});

test('a generated title loses to one that was set on another device', async () => {
  const { one, two, server } = await createSyncedPair({ titles: true });
  await one.session.setTitle('Mine');
  await withClock(MINUTE, () => Promise.all([two.session.send('Hello'), waitForEvent(two.session, 'titleChanged')]));
  await server.syncUntilIdle(one, two);
  assert.deepEqual([one.session.title, two.session.title], ['Mine', 'Mine']);
});

/** Each case returns the notes that both devices must have. */
const NOTE_CASES = {
  async 'deleted after its chat became private'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    await server.syncUntilIdle(one, two);
    await one.session.updateSettings({ private: true });
    await one.sessions.memory.delete('p', 'a');
    return [];
  },
  async 'of a deleted chat whose id was started again'({ one, two, server }) {
    await writeNote(two, two.session, 'create', 'Secret.');
    await server.syncUntilIdle(two, one);
    await writeNote(two, two.session, 'append', 'Unseen.');
    await server.sync(two);
    await one.sessions.delete('a');
    await one.sessions.start({ id: 'a' });
    await server.sync(one);
    assert.deepEqual(await listNotes(one.sessions), ['p: Unseen.']);
    return ['p: Unseen.'];
  },
  async 'of a deleted chat that the deleting device never received'({ one, two, server }) {
    await writeNote(two, two.session, 'create', 'Unseen.');
    await one.sessions.delete('a');
    await server.sync(one);
    return ['p: Unseen.'];
  },
  async 'whose deleted line was edited by a device that started the same id'({ one, server }) {
    await writeNote(one, one.session, 'create', 'Has gout.');
    const three = await createChat({ memory: true }, { id: 'a' });
    await three.sessions.apply((await readAllChanges(one)).changes.filter(({ sessionId }) => sessionId === null));
    await writeNote(three, three.session, 'replace', 'gout, keeps bees.', { oldText: 'gout.' });
    await one.sessions.delete('a');
    await server.syncUntilIdle(three, one);
    assert.deepEqual(await listNotes(three.sessions), ['p: … keeps bees.']);
    return ['p: … keeps bees.'];
  },
  async 'that a new chat with the same id writes again, word for word'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Vegan.');
    await server.syncUntilIdle(one, two);
    await one.sessions.delete('a');
    await writeNote(one, await one.sessions.start({ id: 'a' }), 'create', 'Vegan.');
    return ['p: Vegan.'];
  },
  async "of a deleted chat's own scope, to which another device has added a line"({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.', { scope: 'session' });
    await server.syncUntilIdle(one, two);
    await writeNote(two, two.session, 'append', 'Unseen.', { scope: 'session' });
    await one.sessions.delete('a');
    return ['p: Unseen.'];
  },
  async 'of a chat that became private and was deleted between two syncs'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    await server.syncUntilIdle(one, two);
    await two.session.append([{ role: 'user', content: 'Unseen.' }]);
    await one.session.updateSettings({ private: true });
    await one.sessions.delete('a');
    return [];
  },
  async 'of a chat that one device deleted while the other made it private'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    await server.syncUntilIdle(one, two);
    await two.session.updateSettings({ private: true });
    await one.sessions.delete('a');
    return [];
  },
  async 'of a copy that a new device imported before the deletion'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    await server.syncUntilIdle(one, two);
    const three = await openStore();
    await three.sessions.import(await one.sessions.export());
    await withClock(MINUTE, () => one.sessions.delete('a'));
    await server.syncUntilIdle(one, three);
    assert.deepEqual(await listNotes(three.sessions), []);
    return [];
  },
  async 'that the user deleted while another device deleted its chat, which a file restores'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    const older = await one.sessions.export();
    await writeNote(one, one.session, 'append', 'Later.');
    const newer = await one.sessions.export();
    await server.syncUntilIdle(one, two);
    await two.sessions.memory.delete('p');
    await one.sessions.delete('a');
    await server.syncUntilIdle(one, two);
    for (const file of [newer, older]) await one.sessions.import(file);
    return [];
  },
  async 'of the chat that was started again'({ one, two, server }) {
    await one.sessions.delete('a');
    await server.syncUntilIdle(one, two);
    await writeNote(one, await one.sessions.start({ id: 'a' }), 'create', 'New.');
    return ['p: New.'];
  },
  async 'of the chat that was started again, which comes before the deletion'({ one }) {
    await one.sessions.delete('a');
    await writeNote(one, await one.sessions.start({ id: 'a' }), 'create', 'New.');
    return ['p: New.'];
  },
  async 'deleted after a chat that had added to it'({ one, two, server }) {
    await one.sessions.memory.save({ path: 'p', content: 'Mine.' });
    await writeNote(one, one.session, 'append', 'Secret.');
    await server.syncUntilIdle(one, two);
    await one.sessions.delete('a');
    await one.sessions.memory.delete('p');
    return [];
  },
  async 'of a deleted chat that a file restores, on either device and more than once'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Kept.');
    await server.syncUntilIdle(one, two);
    const file = await one.sessions.export();
    for (const restoring of [one, two, two]) {
      await one.sessions.delete('a');
      await server.syncUntilIdle(one, two);
      assert.deepEqual(await listNotes(two.sessions), []);
      await restoring.sessions.import(file);
      await server.syncUntilIdle(one, two);
    }
    assert.equal((await one.sessions.import(file)).notes, 0);
    return ['p: Kept.'];
  },
  async 'that the deleting device had not seen, and a file restores'({ one, two, server }) {
    await writeNote(two, two.session, 'create', 'Kept.');
    const file = await two.sessions.export();
    await server.sync(two);
    await one.sessions.delete('a');
    await server.sync(one);
    await one.sessions.import(file);
    return ['p: Kept.'];
  },
  async 'of a deleted chat that a new device restores before it first syncs'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Kept.');
    const [file, three] = [await one.sessions.export(), await openStore()];
    await one.sessions.delete('a');
    await server.syncUntilIdle(one, two);
    await three.sessions.import(file);
    await server.syncUntilIdle(three, one);
    return ['p: Kept.'];
  },
  async 'that only the file of the restored chat had brought here'({ one, two }) {
    await writeNote(two, two.session, 'create', 'Kept.');
    await one.sessions.delete('a');
    await one.sessions.import(await two.sessions.export());
    return ['p: Kept.'];
  },
  async 'that changed, or became private, after the backup that restores its chat'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Kept.');
    const file = await one.sessions.export();
    for (const change of [
      (session) => writeNote(two, session, 'append', 'Later.'),
      (session) => session.updateSettings({ private: true }),
    ]) {
      await server.syncUntilIdle(one, two);
      await change(await two.sessions.get('a'));
      await server.syncUntilIdle(one, two);
      await one.sessions.delete('a');
      await one.sessions.import(file);
      assert.deepEqual(await listNotes(one.sessions), ['p: Kept.']);
    }
    return ['p: Kept.'];
  },
  async 'that a device got without its chat, whose id was then started again'({ one, two, server }) {
    await writeNote(two, two.session, 'create', 'Secret.');
    await server.syncUntilIdle(two, one);
    const three = await openStore();
    await three.sessions.apply((await readAllChanges(two)).changes.filter(({ sessionId }) => sessionId === null));
    await one.sessions.delete('a');
    await one.sessions.start({ id: 'a' });
    await server.syncUntilIdle(one, three);
    return [];
  },
  async 'that the user deleted, which no file restores'({ one, two, server }) {
    await writeNote(one, one.session, 'create', 'Secret.');
    const file = await one.sessions.export();
    await one.sessions.delete('a');
    await one.sessions.import(file);
    await server.syncUntilIdle(one, two);
    await two.sessions.memory.delete('p');
    await server.syncUntilIdle(one, two);
    await one.sessions.delete('a');
    await one.sessions.import(file);
    return [];
  },
};

for (const [title, runCase] of Object.entries(NOTE_CASES)) {
  test(`both devices agree on a note ${title}`, async () => {
    for (const pageSize of [1, Infinity]) {
      const { one, two, server } = await createSyncedPair({ memory: true }, { pageSize });
      const expected = await runCase({ one, two, server });
      await server.syncUntilIdle(one, two);
      assert.deepEqual([await listNotes(one.sessions), await listNotes(two.sessions)], [expected, expected]);
    }
  });
}

test('an older backup restores a note that a chat has changed since, but only with the chat', async () => {
  const one = await createChat({ memory: true }, { id: 'a' });
  await writeNote(one, one.session, 'create', 'Vegan.');
  const file = await one.sessions.export();
  await writeNote(one, one.session, 'append', 'Likes tea.');
  await one.sessions.import(file);
  assert.deepEqual(await listNotes(one.sessions), ['p: Vegan.\nLikes tea.']);
  await one.sessions.delete('a');
  await one.sessions.import(file);
  assert.deepEqual(await listNotes(one.sessions), ['p: Vegan.']);
});
