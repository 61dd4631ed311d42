// Cases for IndexedDB only: multiple connections, and the connection lifecycle. `open` adds a connection, like another
// tab.
import { suspendAtTransaction } from '../suspended-tab-page.js';
import {
  assertEqual,
  getIds,
  createMessages,
  createRange,
  readAndVerifyChat,
  assertRejects,
  getTexts,
  waitUntil,
} from '../assertions.js';
import { createScriptedModel } from '../model.js';
import { dumpDatabase, awaitRequest } from '../raw-database.js';
import { WRITE_FAULTS, withAbortedReads, withFailingWrites, withMethodWrapper } from '../transaction-faults.js';

/** Returns the `IDBDatabase` that `sessions` uses. */
async function getConnection(sessions) {
  let connection;
  await withMethodWrapper(
    IDBDatabase,
    'transaction',
    (database, begin) => (connection = database) && begin(),
    sessions.list,
  );
  return connection;
}

const countRecords = async (name) => (await dumpDatabase(name)).stores.flatMap(({ records }) => records).length;

export const indexedDbCases = {
  async 'a page that is suspended during any transaction of a turn keeps its message'({ sessions }) {
    for (let [transactionNumber, wasSuspended] = [1, true]; wasSuspended; transactionNumber++) {
      const session = await sessions.start();
      wasSuspended = false;
      const cancel = suspendAtTransaction(transactionNumber, () => {
        wasSuspended = true;
        setTimeout(() => dispatchEvent(new Event('pageshow')));
      });
      const { reply } = await session.send('Hello').finally(cancel);
      assertEqual(getTexts(await readAndVerifyChat(sessions, session.id)), ['Hello', ...(reply ? ['Re: Hello'] : [])]);
    }
  },

  async 'a write is committed by the time its promise resolves'({ sessions, name }) {
    const session = await sessions.start({ id: 'chat' });
    let pendingWriteCount = 0;
    const trackWrites = (_, begin) => {
      const transaction = begin();
      pendingWriteCount += transaction.mode === 'readwrite';
      transaction.addEventListener('complete', () => (pendingWriteCount -= transaction.mode === 'readwrite'));
      return transaction;
    };
    await withMethodWrapper(IDBDatabase, 'transaction', trackWrites, async () => {
      for (const write of [
        () => session.send('Hello'),
        () => session.append(createMessages(0, 70)),
        () => session.compact(),
      ]) {
        await write();
        assertEqual(pendingWriteCount, 0, 'The count of writes not yet committed');
      }
    });
    assertEqual(JSON.stringify(await dumpDatabase(name)).includes('Re: Hello'), true);
  },

  async "two connections serialize their turns, and each sees the other's"({ sessions, open }) {
    const other = await open();
    const both = await Promise.all([sessions, other].map((each) => each.start({ id: 'chat' })));
    await Promise.all(
      both.flatMap((session, connectionIndex) =>
        createRange(0, 10).map((n) => session.send(`${connectionIndex}.${n}`)),
      ),
    );
    await waitUntil(() => both.every((session) => session.messageCount === 40 && session.state === 'idle'));
    const all = getTexts(await readAndVerifyChat(sessions, 'chat'));
    assertEqual(
      all,
      createRange(0, 20).flatMap((turn) => [all[2 * turn], `Re: ${all[2 * turn]}`]),
    );
    for (const connectionIndex of '01')
      assertEqual(
        all.filter((text) => text[0] === connectionIndex),
        createRange(0, 10).map((n) => `${connectionIndex}.${n}`),
      );
    assertEqual(getTexts(await readAndVerifyChat(other, 'chat')), all);
  },

  async 'a change committed while a session opens is not missed'({ sessions, open }) {
    const writer = await sessions.start({ id: 'chat' });
    await writer.append(createMessages(0, 120));
    for (const round of createRange(0, 10)) {
      const reader = await open();
      const [opened] = await Promise.all([reader.get('chat'), writer.setTitle(`Title ${round}`)]);
      await waitUntil(() => opened.title === writer.title);
      await reader.close();
    }
  },

  async 'a reply streams to another connection, which can stop it'({ sessions, open }) {
    const client = createScriptedModel();
    const watcher = await sessions.start({ id: 'chat' });
    const turn = (await (await open({ client })).get('chat')).send('Hold');
    await waitUntil(() => watcher.getSnapshot().messages[1]?.text === 'Begun');
    client.emit(' and more');
    await waitUntil(() => watcher.getSnapshot().messages[1].text === 'Begun and more');
    watcher.stop();
    const { outcome, reply } = await turn;
    assertEqual([outcome, reply.text], ['interrupted', 'Begun and more']);
  },

  async 'deleting a session frees every record'({ sessions, name }) {
    const before = await countRecords(name);
    const session = await sessions.start({ id: 'chat' });
    await session.append(createMessages(0, 100));
    await session.compact();
    await session.regenerate();
    await sessions.memory.save({ path: 'own.md', content: 'Mine', sessionId: 'chat' });
    await sessions.delete('chat');
    assertEqual(await countRecords(name), before);
  },

  async "a client's error is neither stored nor broadcast"({ open, name }) {
    async function* client() {
      yield 'Begun';
      throw Object.assign(new Error('The key sk-secret is wrong.'), { headers: { authorization: 'sk-secret' } });
    }
    const [sessions, posted] = [await open({ client }), []];
    const session = await sessions.start();
    const recordMessage = (_, post, message) => (posted.push(message), post());
    await withMethodWrapper(BroadcastChannel, 'postMessage', recordMessage, async () => {
      await session.append(createMessages(0, 20));
      await assertRejects(session.send('Hello'), 'client-failed');
      assertEqual((await session.compact()).wasHardTrim, true);
    });
    for (const text of [
      JSON.stringify(posted),
      JSON.stringify(await dumpDatabase(name)),
      await (await sessions.export()).text(),
    ]) {
      assertEqual([text.includes('Begun'), text.includes('sk-secret')], [true, false]);
    }
  },

  async 'an aborted write is an error and changes nothing'({ sessions, name }) {
    const session = await sessions.start({ id: 'chat' });
    await session.append(createMessages(0, 60));
    const before = await dumpDatabase(name);
    for (const fault of Object.keys(WRITE_FAULTS)) {
      assertEqual(
        await withFailingWrites(fault, 1, () => session.append(createMessages(60, 70))),
        true,
        `Whether ${fault} occurred`,
      );
      assertEqual([await dumpDatabase(name), session.messageCount], [before, 60]);
    }
    await session.append(createMessages(60, 70));
    assertEqual(getIds(await readAndVerifyChat(sessions, 'chat')), getIds(createMessages(0, 70)));
  },

  async 'a failed read is never treated as an empty store'({ sessions }) {
    const session = await sessions.start({ id: 'chat' });
    await session.append(createMessages(0, 2));
    for (const read of [() => sessions.get('chat'), () => sessions.start({ id: 'chat' }), session.getMessages]) {
      await withAbortedReads(() => assertRejects(read(), 'storage-failed'));
    }
    assertEqual(getIds((await session.getMessages()).messages), ['m0', 'm1']);
  },

  async 'a lost connection is reopened, also in the middle of a reply'({ open }) {
    const client = createScriptedModel();
    const sessions = await open({ client });
    const session = await sessions.start({ id: 'chat' });
    (await getConnection(sessions)).close();
    await Promise.all([sessions.list(), session.send('Hello'), session.getMessages(), session.setTitle('Title')]);
    const turn = session.send('Hold');
    await waitUntil(() => session.getSnapshot().messages[3]?.text === 'Begun');
    (await getConnection(sessions)).close();
    client.finish();
    await turn;
    assertEqual(getTexts(await readAndVerifyChat(sessions, 'chat')), ['Hello', 'Re: Hello', 'Hold', 'Begun']);
  },

  async 'deleting the database under an open session causes not-found, with the reply in the error'({ open, name }) {
    const client = createScriptedModel();
    const sessions = await open({ client });
    const [idle, busy] = [await sessions.start({ id: 'idle' }), await sessions.start({ id: 'busy' })];
    const turn = assertRejects(busy.send('Hold'), 'not-found');
    await waitUntil(() => busy.getSnapshot().messages[1]?.text === 'Begun');
    await awaitRequest(indexedDB.deleteDatabase(name));
    client.finish();
    assertEqual((await turn).reply.text, 'Begun');
    await assertRejects(idle.append(createMessages(0, 1)), 'not-found');
    assertEqual(await countRecords(name), 0);
    assertEqual((await (await sessions.start()).send('Hello')).reply.text, 'Re: Hello');
  },

  async 'a newer database causes storage-too-new and is left unchanged'({ sessions, open, name }) {
    const session = await sessions.start({ id: 'chat' });
    await session.send('Hello');
    (await awaitRequest(indexedDB.open(name, 1000))).close();
    const before = await dumpDatabase(name);
    for (const call of [open, sessions.list, () => session.send('Again'), () => sessions.delete('chat')]) {
      await assertRejects(call(), 'storage-too-new');
    }
    assertEqual(await dumpDatabase(name), before);
  },

  async 'a blocked upgrade causes storage-blocked, and the late connection blocks nothing'({ open, name }) {
    const blockingConnection = await awaitRequest(indexedDB.open(name));
    const upgrade = indexedDB.open(name, 1000);
    upgrade.onupgradeneeded = () => upgrade.transaction.abort();
    await new Promise((resolve) => (upgrade.onblocked = resolve));
    await assertRejects(open({ timeoutMs: 2000 }), 'storage-blocked');
    blockingConnection.close();
    assertEqual((await (await open()).list()).sessions, []);
    await awaitRequest(indexedDB.deleteDatabase(name));
  },

  async "each field of the storage status is the browser's value or null"({ sessions }) {
    const { persisted, usedBytes, quotaBytes } = await sessions.storageStatus();
    const [isKept, estimate] = [await navigator.storage?.persisted?.(), await navigator.storage?.estimate?.()];
    assertEqual([persisted, usedBytes === null, quotaBytes > usedBytes], [isKept ?? null, !estimate, !!estimate]);
  },
};
