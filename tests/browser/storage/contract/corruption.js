// A corrupt record loses only its own content, and the loss is reported. These tests do not depend on the record
// layout.
import { openSessions } from 'chatfold';
import { getMessagesOfAllBranches, excludeSummaries } from '../../../support/branches.js';
import { getAllMessages, assertEqual, getIds, createMessages, waitUntil } from '../assertions.js';
import { CORRUPTIONS, isSearchIndex } from '../corruptions.js';
import { dumpDatabase, restoreDatabase, readStoredText, replaceRecord } from '../raw-database.js';

const CHAT_IDS = ['large', 'small'];
const MAX_LOST_MESSAGES = 64;
const OPTIONS = { memory: true, defaults: { compaction: { flushToMemory: false } } };

async function populateStore(sessions) {
  const large = await sessions.start({ id: 'large', title: 'Large', system: 'Be brief.' });
  const messages = createMessages(0, 130);
  const photo = { type: 'file', mediaType: 'image/png', blob: new Blob(['The bytes of a photo.']) };
  messages[100].content = [{ type: 'text', text: messages[100].content }, photo];
  await large.append(messages);
  for (const id of ['m4', 'm128']) await large.pin(id);
  await large.compact({ throughMessageId: 'm39' });
  await large.edit('m70', 'Text instead', { id: 'instead' });
  await large.switchBranch('instead', 0);
  await large.regenerate();
  await (await sessions.start({ id: 'small', title: 'Small', model: 'tiny' })).append(createMessages(0, 2));
  await sessions.memory.save({ path: 'all', content: 'Global' });
  await sessions.memory.save({ path: 'own', content: 'Own', sessionId: 'large' });
}

const serializeContent = async ({ id, parts }) =>
  JSON.stringify([id, await Promise.all(parts.map((part) => (part.blob ? part.blob.text().catch(() => null) : part)))]);

/** Returns a chat's state, and asserts that search finds every message of the active branch. */
async function readChatState(sessions, session) {
  const { id, title, settings, summary, usage } = session;
  // A completely lost branch is detected by switching to it. Switching back then fails, because the branch is removed.
  await getMessagesOfAllBranches(session).catch((error) => assertEqual(error.code, 'invalid-argument'));
  const activeMessages = await getAllMessages(session);
  const hits = (await sessions.search('text', { limit: 1000 })).filter(({ sessionId }) => sessionId === id);
  const searchable = excludeSummaries(activeMessages).filter(({ text }) => text.includes('Text'));
  assertEqual(hits.map(({ messageId }) => messageId).sort(), getIds(searchable).sort(), `The search hits in "${id}"`);
  return {
    header: { title, settings },
    summary,
    usage,
    flags: activeMessages.map(({ id, pinned, compacted }) => [id, pinned, compacted]),
    messages: await Promise.all((await getMessagesOfAllBranches(session)).map(serializeContent)),
    notes: await sessions.memory.list({ sessionId: id }),
  };
}

/** Reads a whole store, and collects the errors that it reports. */
async function readStoreState(sessions) {
  assertEqual(getIds((await sessions.list()).sessions).sort(), CHAT_IDS, 'The list');
  const [opened, errors, chats] = [await Promise.all(CHAT_IDS.map((id) => sessions.get(id))), [], {}];
  const headers = (await sessions.list()).sessions;
  for (const session of opened) session.on('error', ({ error }) => errors.push(error));
  for (const session of opened) chats[session.id] = await readChatState(sessions, session);
  const file = await sessions.export();
  const lines = (await file.text())
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return {
    chats,
    globalNotes: await sessions.memory.list({ sessionId: null }),
    headers,
    errors,
    file,
    damageLines: lines.filter(({ type }) => type === 'damage'),
  };
}

const isDifferent = (one, other) => JSON.stringify(one) !== JSON.stringify(other);

async function assertLossReported(id, before, { chats, headers, errors, damageLines }) {
  const isReportForChat = ({ sessionId, what }) => sessionId === id && typeof what === 'string';
  assertEqual(damageLines.some(isReportForChat), true, `Whether the export reports the loss in "${id}"`);
  await waitUntil(() => errors.some(({ details }) => details?.sessionId === id));
  const { code, message, details } = errors.find(({ details }) => details?.sessionId === id);
  assertEqual([code, message.includes(id), Boolean(details.damage)], ['storage-failed', true, true], 'The event');
  if (isDifferent(chats[id].header, before.chats[id].header)) {
    assertEqual(typeof headers.find((header) => header.id === id).damage, 'string', 'The type of `damage` in the list');
  }
}

async function assertLossContained(before, after) {
  const affectedIds = CHAT_IDS.filter((id) => isDifferent(after.chats[id], before.chats[id]));
  const reportedIds = [...after.damageLines, ...after.errors.map(({ details }) => details ?? {})].map(
    ({ sessionId }) => sessionId,
  );
  assertEqual(
    CHAT_IDS.every((id) => affectedIds.includes(id) || reportedIds.includes(id)),
    false,
    'Whether both chats are affected',
  );
  for (const id of affectedIds) {
    const lost = before.chats[id].messages.filter((message) => !after.chats[id].messages.includes(message));
    assertEqual(lost.length <= MAX_LOST_MESSAGES, true, `Whether the ${lost.length} lost messages fit one record`);
    await assertLossReported(id, before, after);
  }
  if (isDifferent(after.globalNotes, before.globalNotes)) {
    assertEqual(
      [affectedIds, after.damageLines.length > 0],
      [[], true],
      'The affected chats and the report of lost global notes',
    );
  }
}

function assertNoLoss(before, { chats, globalNotes, headers, errors, damageLines }) {
  assertEqual([chats, globalNotes], [before.chats, before.globalNotes], 'The store contents');
  assertEqual(
    [errors.map(String), damageLines, headers.filter(({ damage }) => damage)],
    [[], [], []],
    'The reported errors',
  );
}

/** Asserts that the export imports with all remaining messages, and reports what is missing. */
async function assertExportImports({ file, chats, damageLines }) {
  const copy = await openSessions({ storage: 'memory' });
  const { skipped } = await copy.import(file);
  assertEqual(skipped.length, damageLines.length, 'The count of skipped items');
  for (const id of CHAT_IDS) {
    assertEqual(
      getIds(await getMessagesOfAllBranches(await copy.get(id))).length,
      chats[id].messages.length,
      `The exported count of "${id}"`,
    );
  }
  await copy.close();
}

async function assertChatsUsable(sessions, name) {
  for (const id of CHAT_IDS) {
    const session = await sessions.get(id);
    const { reply } = await session.send('Hello');
    assertEqual((await session.getMessage(reply.id)).text, 'Re: Hello');
    await sessions.delete(id);
  }
  assertEqual(
    [(await sessions.list()).sessions, (await readStoredText(name)).match(/item\d+x/)],
    [[], null],
    'The data left after deletion',
  );
}

/** Returns the dump of a populated database, and `testCorruption`, which tests a copy with one record overwritten. */
async function prepareDatabase({ open, name }) {
  await populateStore(await open(OPTIONS));
  const database = await dumpDatabase(name);
  let [before, count] = [null, 0];
  async function withCopy(contents, callback) {
    const copyName = `${name} ${count++}`;
    await restoreDatabase(copyName, contents);
    const sessions = await open({ ...OPTIONS, name: copyName });
    await callback(sessions, copyName).finally(() => sessions.close());
  }
  await withCopy(database, async (sessions) => assertNoLoss((before = await readStoreState(sessions)), before));

  const testCorruption = (record, corruptValue, what) =>
    withCopy(replaceRecord(database, record, corruptValue), async (sessions, copyName) => {
      const after = await readStoreState(sessions);
      await (isSearchIndex(record[1]) ? assertNoLoss : assertLossContained)(before, after);
      await assertExportImports(after);
      await assertChatsUsable(sessions, copyName);
    }).catch((error) => {
      throw new Error(`With ${what} in the record ${JSON.stringify(record[0])}: ${error.message}\n${error.stack}`);
    });
  return { database, testCorruption };
}

export const corruptionCases = {
  async 'any corrupt record loses only its own content, and the loss is reported'(helpers) {
    const { database, testCorruption } = await prepareDatabase(helpers);
    const kinds = Object.keys(CORRUPTIONS);
    for (const { name, records } of database.stores) {
      for (const [index, record] of records.entries()) {
        // The first record of a store gets every kind of corruption. The others get one kind each, in rotation.
        for (const kind of index === 0 ? kinds : [kinds[index % kinds.length]]) {
          await testCorruption(record, CORRUPTIONS[kind](record[1]), `${kind} in "${name}",`);
        }
      }
    }
  },

  async 'a chat whose header has lost its sort key is still listed'(helpers) {
    const { database, testCorruption } = await prepareDatabase(helpers);
    const headers = database.stores.flatMap(({ records }) => records).filter(([, value]) => value.order);
    assertEqual(headers.length, CHAT_IDS.length);
    for (const header of headers) await testCorruption(header, 42, 'a number');
  },
};
