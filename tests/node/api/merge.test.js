import assert from 'node:assert/strict';
import { test } from 'node:test';
import { getMessagesOfAllBranches } from '../../support/branches.js';
import {
  MINUTE,
  YEAR,
  transferExport,
  exportChat,
  createTwoDevices,
  exchangeExports,
  createExportText,
  listSessionIds,
  importText,
  listNotes,
  withClock,
} from './devices.js';
import { createFailure, createPausedAnswer, createToolCall } from './model.js';
import {
  assertFields,
  createChat,
  exportText,
  getHistory,
  findMarkers,
  openStore,
  previewPrompt,
  createRange,
  seedMessages,
  getTexts,
  waitForSnapshot,
} from './support.js';

/** Exchanges exports, then asserts that both devices have the same chat and that `check` passes on each. */
async function exchangeAndVerify(one, two, check) {
  await exchangeExports(one, two);
  assert.equal(await exportChat(one), await exportChat(two));
  for (const device of [one, two]) await check(device);
}

const appendText = (session, content) => session.append([{ id: content, role: 'user', content }]);

// Messages

for (const [recent, offset] of Object.entries({ here: MINUTE, there: 3 * MINUTE })) {
  test(`a chat that was continued on two devices has two branches, and the more recent is active: ${recent}`, async () => {
    const { one, two } = await createTwoDevices();
    await withClock(2 * MINUTE, () => one.session.send('here', { id: 'here' }));
    await withClock(offset, () => two.session.send('there', { id: 'there' }));
    assertFields(await transferExport(one, two), { sessionIds: ['a'], messages: 2, skipped: [] });
    await exchangeAndVerify(one, two, async ({ sessions, session }) => {
      const { id, branch } = (await getHistory(session))[4];
      assert.deepEqual([await listSessionIds(sessions), id, branch.count, session.messageCount], [['a'], recent, 2, 6]);
    });
    await one.session.switchBranch(recent, 1 - (await one.session.getMessage(recent)).branch.index);
    assert.equal((await getTexts(one.session))[4], recent === 'here' ? 'there' : 'here');
  });
}

test('devices that repeatedly exchange a chat converge, and each continues from the merged chat', async () => {
  const { one, two } = await createTwoDevices();
  await appendText(one.session, 'one');
  await withClock(MINUTE, () => appendText(two.session, 'two'));
  await exchangeExports(one, two);
  await appendText(one.session, 'more');
  await exchangeAndVerify(one, two, async ({ session }) =>
    assert.deepEqual((await getTexts(session)).slice(4), ['two', 'more']),
  );
  for (const { sessionIds, messages, skipped } of [await transferExport(one, two), await transferExport(two, one)]) {
    assert.deepEqual([sessionIds, messages, skipped.length], [[], 0, 1]);
  }
});

test('messages that two devices gave the same id are both kept', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.append([{ id: 'same', role: 'user', content: 'It is mark10x.' }]);
  await two.session.append([{ id: 'same', role: 'user', content: 'It is mark11x.' }]);
  await exchangeAndVerify(one, two, async ({ session }) => {
    const all = (await getMessagesOfAllBranches(session)).map(({ text }) => text);
    assert.deepEqual(findMarkers(all.slice(4).sort().join()), [10, 11]);
  });
});

test('two devices that imported the same file of format 1 agree on its messages', async () => {
  const createMessageLine = (parent, id, text) => ({
    type: 'message',
    parent,
    id,
    role: 'user',
    parts: [{ type: 'text', text }],
  });
  const messages = [
    createMessageLine(null, 'q', 'Start'),
    createMessageLine(0, 'same', 'First'),
    createMessageLine(0, 'same', 'Second'),
  ];
  const file = createExportText([{ type: 'session', id: 'a', createdAt: 1 }, ...messages, { type: 'sessionEnd' }]);
  const [one, two] = [await openStore(), await openStore()];
  await importText(one.sessions, file);
  await withClock(YEAR, () => importText(two.sessions, file));
  assertFields(await transferExport(one, two), { sessionIds: [], messages: 0 });
});

// Fields

test('edits on one device survive a later message on the other', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.compact();
  await transferExport(one, two);
  await one.session.editSummary('By hand.');
  await one.session.setTitle('Renamed');
  await one.session.updateSettings({ system: 'Be brief.' });
  await one.session.pin('m0');
  await withClock(MINUTE, () => two.session.send('Later'));
  await exchangeAndVerify(one, two, async ({ session }) => {
    assert.deepEqual([session.summary, session.title, session.settings.system], ['By hand.', 'Renamed', 'Be brief.']);
    assert.deepEqual([(await session.getMessage('m0')).pinned, (await getTexts(session)).at(-2)], [true, 'Later']);
  });
});

const fields = {
  'the title': {
    values: ['First', 'Second'],
    write: (session, title) => session.setTitle(title),
    read: (session) => session.title,
  },
  'a setting': {
    values: ['large', null],
    write: (session, model) => session.updateSettings({ model }),
    read: (session) => session.settings.model,
  },
  private: {
    values: [true, false],
    write: (session, isPrivate) => session.updateSettings({ private: isPrivate }),
    read: (session) => session.settings.private,
  },
  'a pin': {
    values: [true, false],
    write: (session, pinned) => session.pin('m0', pinned),
    read: async (session) => (await session.getMessage('m0')).pinned,
  },
  "a summary's text": {
    values: ['First', 'Second'],
    write: (session, text) => session.editSummary(text),
    read: (session) => session.summary,
  },
  'the branch in use': {
    values: [0, 1],
    write: (session, index) => session.switchBranch('m3', index),
    read: async (session) => (await session.getMessage('m3')).branch.index,
  },
};
for (const [name, { values, write, read }] of Object.entries(fields)) {
  test(`a change wins over a causally earlier one, regardless of the clocks: ${name}`, async () => {
    const { one, two } = await createTwoDevices();
    await one.session.compact();
    await one.session.regenerate({ replyId: 'm3' });
    await withClock(YEAR, () => write(one.session, values[0]));
    const stale = await exportChat(one);
    await importText(two.sessions, stale);
    assert.equal(await read(two.session), values[0]);
    await withClock(-YEAR, () => write(two.session, values[1]));
    await importText(two.sessions, stale);
    await exchangeAndVerify(one, two, async ({ session }) => assert.equal(await read(session), values[1]));
  });
}

test('a change made after a reload wins over one from when the clock was ahead', async () => {
  const { one, two } = await createTwoDevices();
  await withClock(YEAR, () => one.session.setTitle('Ahead'));
  await transferExport(one, two);
  const again = await one.reload();
  await again.session.setTitle('Corrected');
  await exchangeAndVerify(two, again, ({ session }) => assert.equal(session.title, 'Corrected'));
});

test('of concurrent changes the later wins, for each setting separately', async () => {
  const { one, two } = await createTwoDevices();
  await withClock(MINUTE, () => one.session.updateSettings({ model: 'later', compaction: { summaryWords: 100 } }));
  await two.session.updateSettings({ model: 'earlier', system: 'Be brief.', compaction: { maxMessages: 50 } });
  await exchangeAndVerify(one, two, ({ session }) => {
    assertFields(session.settings, { model: 'later', system: 'Be brief.' });
    assertFields(session.settings.compaction, { summaryWords: 100, maxMessages: 50, keepRecentMessages: 2 });
  });
});

test('starting the same id on a new device undoes nothing', async () => {
  const one = await createChat({}, { id: 'a', title: 'Trip', system: 'Be brief.', private: true });
  await one.session.updateSettings({ maxSteps: 5 });
  await seedMessages(one.session, 2);
  const two = await withClock(YEAR, () => createChat({ defaults: { system: 'The default.' } }, { id: 'a' }));
  await exchangeAndVerify(one, two, ({ session }) => {
    assertFields(session, { title: 'Trip', messageCount: 2 });
    assertFields(session.settings, { system: 'Be brief.', private: true, maxSteps: 5 });
  });
});

test('a file of format 1 changes only fields that are unmodified since, and only if it is newer', async () => {
  const { sessions } = await openStore();
  const importNamedChat = (name, updatedAt) => {
    const header = {
      type: 'session',
      id: 'a',
      title: name,
      settings: { model: name, system: name },
      createdAt: 1,
      updatedAt,
    };
    return importText(sessions, createExportText([header, { type: 'sessionEnd' }]));
  };
  await importNamedChat('first', 2000);
  const session = await sessions.get('a');
  const getNames = () => [session.title, session.settings.model, session.settings.system];
  await importNamedChat('older', 1000);
  assert.deepEqual(getNames(), ['first', 'first', 'first']);
  await session.setTitle('mine');
  await session.updateSettings({ model: 'mine' });
  await importNamedChat('newer', Date.now() + YEAR);
  assert.deepEqual(getNames(), ['mine', 'mine', 'newer']);
});

test('private wins over a later concurrent reset, but not over a causally later one', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.updateSettings({ private: true });
  await withClock(YEAR, async () => {
    await two.session.updateSettings({ private: true });
    await two.session.updateSettings({ private: false });
  });
  await exchangeAndVerify(one, two, ({ session }) => assert.equal(session.settings.private, true));
  await two.session.updateSettings({ private: false });
  await exchangeAndVerify(one, two, ({ session }) => assert.equal(session.settings.private, false));
});

test('switching branches does not change updatedAt or the order of the list', async () => {
  const { sessions, session } = await createChat({}, { id: 'a' });
  await seedMessages(session, 2);
  await session.regenerate({ replyId: 'new' });
  await withClock(MINUTE, () => sessions.start({ id: 'b' }));
  const { updatedAt } = session;
  await withClock(YEAR, () => session.switchBranch('new', 0));
  assert.deepEqual([session.updatedAt, (await sessions.latest()).id], [updatedAt, 'b']);
});

// Turns that were exported while running

/** Returns an export taken during a reply, with the messages `queued`. Resolves after all those turns have ended. */
async function exportMidTurn({ session, model, sessions }, queued) {
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const turns = ['Question', ...queued].map((text) => session.send(text));
  await held.reached;
  await waitForSnapshot(session, (snapshot) => snapshot.queued.length === queued.length);
  let file = '';
  while (!['Half', ...queued].every((text) => file.includes(text))) {
    await new Promise((resolve) => setTimeout(resolve));
    file = await exportText(sessions);
  }
  held.release(' and whole');
  await Promise.all(turns);
  return file;
}

for (const queued of [[], ['Second'], ['Second', 'Third']]) {
  test(`finished turns replace a partial reply and ${queued.length} queued messages`, async () => {
    const { one, two } = await createTwoDevices();
    const partial = await exportMidTurn(one, queued);
    const finished = await getTexts(one.session);
    await withClock(YEAR, () => importText(two.sessions, partial));
    assert.deepEqual((await getTexts(two.session)).slice(4), ['Question', 'Half', ...queued]);
    assert.equal((await getHistory(two.session))[5].status, 'interrupted');
    assertFields(await importText(one.sessions, partial), { sessionIds: [], messages: 0 });
    await exchangeAndVerify(two, one, async ({ sessions, session }) => {
      const all = await getMessagesOfAllBranches(session);
      assert.deepEqual([all.map(({ text }) => text), all[5].status], [finished, 'complete']);
      assert.equal((await sessions.search('whole')).length, 1);
    });
  });
}

test('a finished reply replaces its partial copy, and keeps what another device appended to that', async () => {
  const { one, two } = await createTwoDevices();
  await importText(two.sessions, await exportMidTurn(one, []));
  await withClock(YEAR, () => appendText(two.session, 'Go on'));
  await exchangeAndVerify(one, two, async ({ session }) => {
    assert.deepEqual((await getTexts(session)).slice(4), ['Question', 'Half and whole', 'Go on']);
  });
});

// Deletions

async function assertTextDeleted({ sessions, session }, word) {
  assert.doesNotMatch((await exportText(sessions)) + (await previewPrompt(session)), new RegExp(word));
  assert.deepEqual(await sessions.search(word), []);
}

test('a deletion is replicated, and wins over a copy that continued and pinned the message', async () => {
  const { one, two } = await createTwoDevices();
  await withClock(-YEAR, () => one.session.deleteMessage('m1'));
  await withClock(YEAR, async () => {
    await two.session.pin('m1');
    await seedMessages(two.session, 6, 4);
  });
  await exchangeAndVerify(two, one, async (device) => {
    await assertTextDeleted(device, 'mark1x');
    assert.deepEqual(findMarkers(await previewPrompt(device.session)), [0, 2, 3, 4, 5]);
  });
});

test('messages that follow a deleted message on another device are kept', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.deleteMessage('m3');
  await seedMessages(two.session, 5, 4);
  await exchangeAndVerify(one, two, async ({ session }) =>
    assert.deepEqual(findMarkers(await previewPrompt(session)), [0, 1, 2, 4]),
  );
});

test('a deletion passes through a device that never had the message', async () => {
  const [{ one, two }, three] = [await createTwoDevices(), await openStore()];
  await one.session.deleteMessage('m1');
  await transferExport(one, three);
  await transferExport(three, two);
  await assertTextDeleted(two, 'mark1x');
});

test('a fully deleted alternative is not restored by an older backup', async () => {
  const { one } = await createTwoDevices();
  await one.session.edit('m2', 'It is mark50x.', { id: 'edited', replyId: 'answer' });
  const backup = await exportChat(one);
  for (const id of ['answer', 'edited']) await one.session.deleteMessage(id);
  assertFields(await importText(one.sessions, backup), { sessionIds: [], messages: 0 });
  await assertTextDeleted(one, 'mark50x');
  assert.deepEqual((await one.session.getMessage('m2')).branch, { index: 0, count: 1 });
});

test("another device's summary that contains a deleted message is dropped, with those built on it", async () => {
  const { one, two } = await createTwoDevices();
  await one.session.deleteMessage('m1');
  await two.session.compact();
  await seedMessages(two.session, 8, 4);
  await two.session.compact();
  await exchangeAndVerify(two, one, async (device) => {
    await assertTextDeleted(device, 'mark1x');
    assert.deepEqual(
      [device.session.summary, findMarkers((await getTexts(device.session)).join())],
      [null, [0, ...createRange(2, 8)]],
    );
  });
});

test('a summary made after a deletion is kept, and a concurrent one is dropped', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.deleteMessage('m1');
  const { summary } = await one.session.compact({ throughMessageId: 'm2' });
  await withClock(YEAR, () => two.session.compact({ throughMessageId: 'm2' }));
  await exchangeAndVerify(two, one, async (device) => {
    await assertTextDeleted(device, 'mark1x');
    assert.deepEqual(
      [device.session.summary, findMarkers(await previewPrompt(device.session))],
      [summary.text, [0, 2, 3]],
    );
  });
});

test('a summary that ends before a deleted message is kept', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.deleteMessage('m3');
  await two.session.compact({ throughMessageId: 'm1' });
  await exchangeAndVerify(one, two, ({ session }) => assert.deepEqual(findMarkers(session.summary), [0, 1]));
});

test('a merge does not restore an undone compaction', async () => {
  const { one, two } = await createTwoDevices();
  await one.session.compact();
  await transferExport(one, two);
  await one.session.undoCompaction();
  await exchangeAndVerify(two, one, async ({ session }) => {
    assert.deepEqual([session.summary, findMarkers(await previewPrompt(session))], [null, createRange(0, 4)]);
  });
});

test('a hard trim is exported, and expires on a switch back to its branch', async () => {
  const { one, two } = await createTwoDevices({ compactor: createFailure() });
  await one.session.edit('m0', 'Elsewhere', { id: 'other' });
  await one.session.switchBranch('other', 0);
  await one.session.compact();
  await transferExport(one, two);
  assert.deepEqual(findMarkers(await previewPrompt(two.session)), [2, 3]);
  await two.session.switchBranch('m0', 1);
  await two.session.switchBranch('other', 0);
  await transferExport(two, one);
  for (const { session } of [one, two]) assert.deepEqual(findMarkers(await previewPrompt(session)), [0, 1, 2, 3]);
});

test('an import deletes no chat, and restores one that was deleted', async () => {
  const { one, two } = await createTwoDevices();
  await one.sessions.delete('a');
  await transferExport(one, two);
  assertFields(await transferExport(two, one), { sessionIds: ['a'], messages: 4 });
  assert.deepEqual([await listSessionIds(two.sessions), await exportChat(one)], [['a'], await exportChat(two)]);
});

test('a backup restores a deleted chat as it was, with the messages that were deleted before', async () => {
  const { one } = await createTwoDevices();
  const backup = await exportChat(one);
  await one.session.deleteMessage('m1');
  await one.sessions.delete('a');
  await importText(one.sessions, backup);
  assert.equal(await exportChat(one), backup);
});

// Notes

for (const [scope, sessionId] of Object.entries({ 'a global note': undefined, "a chat's note": 'a' })) {
  const saveNote = ({ sessions }, content) => sessions.memory.save({ path: 'food', content, sessionId });
  const deleteNote = ({ sessions }) => sessions.memory.delete('food', sessionId);
  const createNoteAssertion =
    (expected) =>
    async ({ sessions }) =>
      assert.deepEqual(await listNotes(sessions), expected);

  async function createDevicesWithNote() {
    const { one, two } = await createTwoDevices();
    await withClock(YEAR, () => saveNote(one, 'Tea'));
    await transferExport(one, two);
    return { one, two, stale: await exportText(one.sessions) };
  }

  test(`${scope} that was replaced or deleted is not restored`, async () => {
    const { one, two, stale } = await createDevicesWithNote();
    await saveNote(two, 'Coffee');
    await exchangeAndVerify(one, two, createNoteAssertion(['food: Coffee']));
    await deleteNote(one);
    await importText(one.sessions, stale);
    await exchangeAndVerify(two, one, createNoteAssertion([]));
    assert.doesNotMatch(await exportText(two.sessions), /Tea|Coffee/);
  });

  test(`${scope} that changed on both sides stays in both versions, until one is deleted`, async () => {
    const { one, two } = await createDevicesWithNote();
    await saveNote(one, 'Coffee');
    await withClock(2 * YEAR, () => saveNote(two, 'Juice'));
    await exchangeAndVerify(one, two, createNoteAssertion(['food: Juice', 'food~1: Coffee']));
    await one.sessions.memory.delete('food~1', sessionId);
    await exchangeAndVerify(two, one, createNoteAssertion(['food: Juice']));
  });

  test(`a change of ${scope} survives a later concurrent deletion`, async () => {
    const { one, two } = await createDevicesWithNote();
    await saveNote(one, 'Coffee');
    await withClock(2 * YEAR, () => deleteNote(two));
    await exchangeAndVerify(two, one, createNoteAssertion(['food: Coffee']));
  });
}

test("both versions of a note keep their lines' authors", async () => {
  const { one, two } = await createTwoDevices({ memory: true });
  await one.sessions.memory.save({ path: 'me', content: 'Tea' });
  await transferExport(one, two);
  for (const [{ sessions, model }, content] of [
    [one, 'Cats'],
    [two, 'Gout'],
  ]) {
    model.reply([createToolCall('memory', { command: 'append', path: 'me', content })]);
    await (await sessions.start({ id: content })).send('Take notes');
  }
  await exchangeAndVerify(one, two, async ({ sessions }) => {
    const listNoteContents = async () => (await sessions.memory.list()).map(({ content }) => content).sort();
    assert.deepEqual(await listNoteContents(), ['Tea\nCats', 'Tea\nGout']);
    await sessions.delete('Gout');
    assert.deepEqual(await listNoteContents(), ['Tea', 'Tea\nCats']);
  });
});

test('concatenated files that both change a chat report it once', async () => {
  const { one, two } = await createTwoDevices();
  await Promise.all([appendText(one.session, 'here'), appendText(two.session, 'there')]);
  const files = [await exportChat(one), await exportChat(two), await exportChat(one)];
  assertFields(await importText((await openStore()).sessions, files.join('')), {
    sessionIds: ['a'],
    messages: 6,
    skipped: [],
  });
});
