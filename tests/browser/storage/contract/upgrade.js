// Databases and exports of each released format. A case gets a fixture's fields, and the helpers of `withFixture`.
import { readStoreView } from '../../../fixtures/views.js';
import { assertEqual, getIds, readAndVerifyChat } from '../assertions.js';
import { CORRUPTIONS, isSearchIndex } from '../corruptions.js';
import { dumpDatabase, readStoredText, replaceRecord } from '../raw-database.js';
import { WRITE_FAULTS, withFailingWrites, withMethodWrapper } from '../transaction-faults.js';

const importText = (sessions, text) => sessions.import(new Blob([text]));
const exportText = async (sessions, options) => (await sessions.export(options)).text();
const getStoreRecords = (database, name) => database.stores.find((store) => store.name === name).records;

async function assertChatsUsable(sessions) {
  for (const id of getIds((await sessions.list()).sessions)) {
    assertEqual((await (await sessions.get(id)).send('Go on')).outcome, 'completed');
    await readAndVerifyChat(sessions, id);
  }
}

const formatCases = {
  async 'the database and the export open intact, and their chats can be continued'({
    openDatabase,
    restoreCopy,
    assertIntact,
    exported: file,
  }) {
    const [upgraded, imported] = [await openDatabase(await restoreCopy()), await openDatabase()];
    await importText(imported, file);
    await assertIntact(upgraded, 'The upgraded database');
    await assertIntact(imported, 'The imported file');
    assertEqual(await readStoreView(upgraded), await readStoreView(imported), 'The prompts and hits of the two');
    for (const sessions of [upgraded, imported]) await assertChatsUsable(sessions);
  },
};

const upgradeCases = {
  async 'the upgrade reports progress, keeps the order of chats, and runs once'({
    openDatabase,
    restoreCopy,
    database,
  }) {
    const headers = getStoreRecords(database, 'sessions').map(([, { text }]) => JSON.parse(text));
    const [name, steps] = [await restoreCopy(), []];
    const onUpgradeProgress = (done, total) => steps.push([done, total]);
    const sessions = await openDatabase(name, { onUpgradeProgress });
    assertEqual(
      [steps.at(-1), steps.length >= headers.length],
      [[headers.length, headers.length], true],
      'The progress',
    );
    assertEqual(
      steps,
      steps.map(([done]) => [done, headers.length]).sort(([a], [b]) => a - b),
      'The order of the progress',
    );

    // Recovering an interrupted reply may count as activity.
    const getUpdateTimes = (chats) =>
      chats.filter(({ id }) => id !== 'crashed').map(({ id, updatedAt }) => [id, updatedAt]);
    assertEqual(
      getUpdateTimes((await sessions.list()).sessions),
      getUpdateTimes(headers.sort((a, b) => b.updatedAt - a.updatedAt)),
    );

    steps.length = 0;
    await openDatabase(name, { onUpgradeProgress });
    await openDatabase(undefined, { onUpgradeProgress });
    assertEqual([steps, (await dumpDatabase(name)).version], [[], 2]);
  },

  async 'the old export adds nothing to the upgraded database'({
    openDatabase,
    restoreCopy,
    assertIntact,
    exported: file,
  }) {
    const sessions = await openDatabase(await restoreCopy());
    assertEqual((await importText(sessions, file)).messages, 0);
    await assertIntact(sessions);
  },

  async 'two upgraded copies merge without duplicates'({ openDatabase, restoreCopy, assertIntact, contents }) {
    const [one, two, sessionIds] = [
      await openDatabase(await restoreCopy()),
      await openDatabase(await restoreCopy()),
      Object.keys(contents.chats),
    ];
    for (const id of sessionIds) await Promise.all([one.get(id), two.get(id)]);
    const exchangeExports = async () => [
      (await one.import(await two.export())).messages,
      (await two.import(await one.export())).messages,
    ];
    assertEqual(await exchangeExports(), [0, 0]);
    await assertIntact(one);
    for (const sessions of [one, two]) await (await sessions.get('crashed')).send('Go on');
    assertEqual(await exchangeExports(), [2, 2]);
    assertEqual(await exportText(one, { sessionIds }), await exportText(two, { sessionIds }), 'The merged chats');
    assertEqual(
      [await one.memory.list(), await two.memory.list()],
      [contents.notes, contents.notes],
      'The merged notes',
    );
  },

  async 'no legacy record remains after its chat is deleted'({ openDatabase, restoreCopy, contents }) {
    const name = await restoreCopy();
    const sessions = await openDatabase(name);
    for (const id of Object.keys(contents.chats)) await sessions.delete(id);
    await sessions.memory.clear();
    assertEqual((await readStoredText(name)).match(/tem\d+x|Hold|Weather|base64|Only here|Prefers trains/), null);
  },
};

/** One record of each kind, by its store and a pattern for its key. */
const RECORDS_TO_CORRUPT = [
  ['sessions', /^long$/],
  ['records', /^.long.s$/],
  ['records', /^.long.m\w+p$/],
  ['records', /^.long.m00000041$/],
  ['records', /^.long.f/],
  ['records', /^.long.i/],
  ['records', /^.files.b/],
  ['records', /^.crashed.p-$/],
  ['index', /^.long/],
  ['notes', /^.diary/],
  ['notes', /^..$/],
];

const serializeMessages = (chat) =>
  chat.branches.flatMap(({ messages }) => messages.map(({ id, parts }) => JSON.stringify({ id, parts })));

async function assertLossContained(sessions, contents, [key, value]) {
  const [owner, recordText] = [key.match(/\w+/)?.[0] ?? null, String(value)];
  const { chats, notes } = await readStoreView(sessions);
  const lines = (await exportText(sessions))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const reported = [
    ...new Set(lines.filter(({ type }) => type === 'damage').map(({ sessionId }) => sessionId ?? null)),
  ];
  if (isSearchIndex(value)) return assertEqual([chats, notes, reported], [contents.chats, contents.notes, []]);

  assertEqual(reported, [owner], 'The chats whose loss is reported');
  assertEqual(
    notes,
    contents.notes.filter(({ path }) => !recordText.includes(`{"path":"${path}"`)),
    'The notes',
  );
  for (const [id, chat] of Object.entries(contents.chats)) {
    if (id !== owner) assertEqual(chats[id], chat, `The chat "${id}"`);
    const lost = serializeMessages(chat).filter((row) => !serializeMessages(chats[id]).includes(row));
    assertEqual(
      lost.filter((row) => !recordText.includes(`"id":"${JSON.parse(row).id}"`)),
      [],
      'The messages lost from other records',
    );
  }
}

const branchedUpgradeCases = {
  async 'an export from before a deletion restores no deleted message'({
    openDatabase,
    restoreCopy,
    assertIntact,
    beforeDeletions,
  }) {
    const sessions = await openDatabase(await restoreCopy());
    assertEqual(new Set(beforeDeletions.match(/gone\dx/g)).size, 3);
    assertEqual((await importText(sessions, beforeDeletions)).messages, 0);
    assertEqual((await exportText(sessions)).match(/gone\dx/), null);
    await assertIntact(sessions);
  },

  async 'two connections upgrade at once'({ openDatabase, restoreCopy, assertIntact }) {
    const name = await restoreCopy();
    for (const sessions of await Promise.all([openDatabase(name), openDatabase(name)])) await assertIntact(sessions);
  },

  async 'a corrupt record loses only its own content'({ openDatabase, restoreCopy, database, contents }) {
    const corruptionNames = Object.keys(CORRUPTIONS);
    for (const [index, [store, pattern]] of RECORDS_TO_CORRUPT.entries()) {
      const [record, kind] = [
        getStoreRecords(database, store).find(([key]) => pattern.test(key)),
        corruptionNames[index % corruptionNames.length],
      ];
      try {
        const sessions = await openDatabase(
          await restoreCopy(replaceRecord(database, record, CORRUPTIONS[kind](record[1]))),
        );
        await assertLossContained(sessions, contents, record);
        await sessions.close();
      } catch (error) {
        throw new Error(`With ${kind} in ${JSON.stringify(record[0])} of "${store}": ${error.message}`, {
          cause: error,
        });
      }
    }
  },

  async 'an aborted schema change leaves the database unchanged'({
    openDatabase,
    restoreCopy,
    assertIntact,
    database,
  }) {
    const [name, aborted] = [await restoreCopy(), new Set()];
    function createAndAbort(_, create) {
      const store = create();
      if (!aborted.has(store.transaction)) queueMicrotask(() => store.transaction.abort());
      aborted.add(store.transaction);
      return store;
    }
    const error = await withMethodWrapper(IDBDatabase, 'createObjectStore', createAndAbort, () =>
      openDatabase(name).catch((error) => error),
    );
    assertEqual(/^storage-/.test(error.code), true, `Whether "${error}" is a storage error`);
    assertEqual(await dumpDatabase(name), database);
    await assertIntact(await openDatabase(name));
  },

  async 'a failure at any write of the upgrade loses nothing'({ openDatabase, restoreCopy, assertIntact, contents }) {
    const faults = Object.keys(WRITE_FAULTS);
    const failsAtWrite = (name, fault, writeNumber) => withFailingWrites(fault, writeNumber, () => openDatabase(name));
    let writeNumber = 1;
    for (let name = await restoreCopy(); await failsAtWrite(name, faults[0], writeNumber); name = await restoreCopy()) {
      // The next calls resume at the failed write, so that write is tested with each kind of fault.
      for (const fault of faults.slice(1)) await failsAtWrite(name, fault, 1);
      const sessions = await openDatabase(name);
      await assertIntact(sessions, `After a failure at write ${writeNumber++}, the store contents`);
      await sessions.close();
    }
    assertEqual(
      writeNumber > Object.keys(contents.chats).length,
      true,
      `Whether ${writeNumber - 1} writes are at least one per chat`,
    );
  },
};

const format2Cases = {
  async 'its quotes resolve, also in a fork'({ openDatabase, restoreCopy }) {
    const sessions = await openDatabase(await restoreCopy(), { compactor: 'extractive' });
    const { sessions: quoting } = await sessions.list({ filter: ({ summary }) => /4471/.test(summary) });
    const getFirstQuote = async ({ id }) => (await sessions.get(id)).quotes[0].text;
    assertEqual(await Promise.all(quoting.map(getFirstQuote)), ['My locker code is 4471.', 'My locker code is 4471.']);
  },

  async 'its changes still apply'({ openDatabase, assertIntact, exchange }) {
    const sessions = await openDatabase();
    await sessions.apply(exchange.all);
    await assertIntact(sessions);
  },

  async 'its cursor, tombstone, pending change and pending tool call still work'({
    openDatabase,
    restoreCopy,
    exchange,
  }) {
    const sessions = await openDatabase(await restoreCopy());
    const { changes, restarted } = await sessions.changes({ cursor: exchange.cursor });
    assertEqual([restarted, [...new Set(changes.map(({ sessionId }) => sessionId))]], [false, ['crashed']]);
    await sessions.apply([...exchange.deleted, ...exchange.late]);
    assertEqual(
      [await sessions.get('deleted'), getIds(await readAndVerifyChat(sessions, 'partial'))],
      [null, ['m0', 'm1', 'm2']],
    );
    const paused = await sessions.get('paused');
    assertEqual((await paused.resolveToolCall(paused.pendingToolCalls[0].id, { approved: true })).outcome, 'completed');
  },
};

/** The cases for each fixture directory. */
export const FIXTURE_CASES = {
  'format-1': { ...formatCases, ...upgradeCases },
  'format-1-branched': { ...formatCases, ...upgradeCases, ...branchedUpgradeCases },
  'format-2': { ...formatCases, ...format2Cases },
};
