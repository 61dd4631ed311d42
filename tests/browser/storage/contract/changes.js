// Tests of `changes` and `apply` that depend on stored records: corruption, deletion, and a second connection.
import { openSessions } from 'chatfold';
import { getAllMessages, assertEqual, getIds, createMessages, getTexts, waitUntil } from '../assertions.js';
import { CORRUPTIONS } from '../corruptions.js';
import { dumpDatabase, restoreDatabase, readStoredText, replaceRecord } from '../raw-database.js';

async function readAllChanges(sessions) {
  const all = [];
  for (let page = { hasMore: true }; page.hasMore; all.push(...page.changes))
    page = await sessions.changes({ cursor: page.cursor });
  return all;
}

async function withMemoryStore(callback) {
  const other = await openSessions({ storage: 'memory' });
  return callback(other).finally(() => other.close());
}

/** Returns the ids of the messages of chat `a` that a new device receives. */
const getReplicatedIds = (sessions) =>
  withMemoryStore(async (other) => {
    await other.apply(await readAllChanges(sessions));
    return getIds(await getAllMessages(await other.get('a')));
  });

const photo = { type: 'file', mediaType: 'image/png', blob: new Blob(['item7x']) };
const getStoreRecords = (database, name) => database.stores.find((store) => store.name === name).records;

export const changeCases = {
  async 'a corrupt change log record withholds no change'({ open, name }) {
    const sessions = await open();
    const session = await sessions.start({ id: 'a' });
    for (const messages of [
      createMessages(0, 3),
      [{ id: 'photo', role: 'user', content: [photo] }],
      createMessages(3, 5),
    ]) {
      await session.append(messages);
      await readAllChanges(sessions);
    }
    const [database, all, corruptions] = [
      await dumpDatabase(name),
      await readAllChanges(sessions),
      Object.values(CORRUPTIONS),
    ];
    for (const [index, record] of getStoreRecords(database, 'changes').entries()) {
      await restoreDatabase(
        `${name} ${index}`,
        replaceRecord(database, record, corruptions[2 * (index % 2)](record[1])),
      );
      const corrupted = await open({ name: `${name} ${index}` });
      await corrupted.apply(all);
      assertEqual(
        await getReplicatedIds(corrupted),
        ['m0', 'm1', 'm2', 'photo', 'm3', 'm4'],
        `With ${JSON.stringify(record[0])} corrupt, the replicated ids`,
      );
      await corrupted.close();
    }
  },

  async 'messages after a lost one are replicated, and another device restores the lost one'({ open, name }) {
    const sessions = await open();
    const session = await sessions.start({ id: 'a' });
    for (const message of createMessages(0, 4)) await session.append([message]);
    const [allChanges, database] = [await readAllChanges(sessions), await dumpDatabase(name)];
    const row = getStoreRecords(database, 'records').find(([, text]) => String(text).includes('"m1"'));
    await restoreDatabase(`${name} damaged`, replaceRecord(database, row, 42));
    const corrupted = await open({ name: `${name} damaged` });
    assertEqual(await getReplicatedIds(corrupted), ['m0', 'm2', 'm3']);
    await corrupted.apply(allChanges);
    assertEqual(getIds(await getAllMessages(await corrupted.get('a'))), ['m0', 'm1', 'm2', 'm3']);
  },

  async 'a deleted chat leaves no text in pending changes, and no record at all if it was never synced'({
    open,
    name,
  }) {
    const sessions = await open();
    await (await sessions.start({ id: 'homebound' })).append(createMessages(0, 2));
    await sessions.delete('homebound');
    assertEqual(JSON.stringify(await dumpDatabase(name)).includes('homebound'), false);

    const remoteChanges = await withMemoryStore(async (other) => {
      await (await other.start({ id: 'a' })).append([...createMessages(0, 4), { role: 'user', content: [photo] }]);
      return readAllChanges(other);
    });
    await sessions.apply(remoteChanges.filter(({ data }) => data.value.id !== 'm1'));
    const words = new RegExp(`item\\d+x|${btoa('item7x')}`);
    assertEqual(words.test(await readStoredText(name)), true);
    await sessions.delete('a');
    await sessions.changes();
    assertEqual((await readStoredText(name)).match(words), null);
  },

  async "changes do not wait for another connection's turn, and are merged after it"({ open }) {
    const { promise: released, resolve: release } = Promise.withResolvers();
    const [replying, syncing] = [await open({ client: () => released }), await open()];
    const session = await replying.start({ id: 'a' });
    await session.append(createMessages(0, 2));
    const remoteChanges = await withMemoryStore(async (other) => {
      await other.apply(await readAllChanges(syncing));
      await (await other.get('a')).pin('m0');
      return readAllChanges(other);
    });
    const turn = session.send('Hello');
    await waitUntil(() => session.state === 'thinking');
    await syncing.apply(remoteChanges);
    release('Undisturbed');
    assertEqual((await turn).outcome, 'completed');
    await waitUntil(async () => (await session.getMessage('m0')).pinned);
    assertEqual(getTexts(await getAllMessages(session)).at(-1), 'Undisturbed');
  },
};
