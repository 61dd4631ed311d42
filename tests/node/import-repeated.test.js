// A second import into the same store.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importChats } from 'chatfold/import';
import {
  chatGpt,
  createClaudeChat,
  createClaudeToolBlocks,
  createMessages,
  createJsonFile,
  toJsonLines,
  createLinearChatGptChat,
  START_TIME,
  createZipFile,
} from './import/fixtures.js';
import { textPart } from './import/parts.js';
import {
  openEmptyStore,
  exportText,
  readFiles,
  listSessionIds,
  importIntoNewStore,
  recordExportLines,
  getMessages,
  getTexts,
} from './import/setup.js';

const isLinear = (messages) => messages.every(({ branch }) => branch.count === 1);

/** Stores `value` as 0.1.0's importer did: in format 1, with `transformText` applied to each text. */
async function importAsVersion1(t, value, transformText, session) {
  const [, first, ...rest] = await recordExportLines(value);
  const older = rest.map(({ parts, ...line }) => ({
    ...line,
    stableId: undefined,
    parts: parts?.map((part) => (part.text ? textPart(transformText(part.text)) : part)),
  }));
  const sessions = await openEmptyStore(t);
  await sessions.import(
    new Blob([toJsonLines([{ type: 'chatfold', version: 1 }, { ...first, ...session }, ...older])]),
  );
  return { sessions, id: first.id };
}

test('messages that an earlier version parsed differently are updated, with or without dates, after the chat was continued', async (t) => {
  for (const chat of [
    createLinearChatGptChat('x', 'Ask Ann', 'Ann knows'),
    createClaudeChat('x', 'Ask Ann', 'Ann knows'),
  ]) {
    const { sessions, id } = await importAsVersion1(t, chat, (content) => content.replace('Ann', ''), {
      updatedAt: START_TIME + 1e9,
    });
    assert.equal((await importChats(sessions, createJsonFile(chat))).messages, 0);
    const messages = await getMessages(sessions, id);
    assert.deepEqual([getTexts(messages), isLinear(messages)], [['Ask Ann', 'Ann knows'], true]);
    assert.deepEqual((await importChats(sessions, createJsonFile(chat))).sessionIds, []);
  }
});

test('separating the text parts of a reply without ids or dates adds no branch', async (t) => {
  const chat = createMessages('Q', [textPart('One.'), ...createClaudeToolBlocks('look', {}), textPart('Two.')]);
  const { sessions, id } = await importAsVersion1(t, chat, (content) => content.trim());
  await importChats(sessions, createJsonFile(chat));
  const messages = await getMessages(sessions, id);
  assert.deepEqual(
    [await listSessionIds(sessions), getTexts(messages), isLinear(messages)],
    [[id], ['Q', 'One.\n\nTwo.'], true],
  );
});

test('a zip adds images to chats imported from JSON, and importing the JSON again keeps them', async (t) => {
  const zip = createZipFile({ 'conversations.json': JSON.stringify(chatGpt), 'file_7-recipe.jpg': 'Flour' });
  const { sessions } = await importIntoNewStore(t, chatGpt);
  assert.equal((await importChats(sessions, zip)).messages, 0);
  const before = await exportText(sessions);
  for (const file of [createJsonFile(chatGpt), zip])
    assert.deepEqual((await importChats(sessions, file)).sessionIds, []);
  assert.equal(await exportText(sessions), before);
  assert.deepEqual(await readFiles((await getMessages(sessions, 'chatgpt-bread'))[0]), [['recipe.jpg', 'Flour']]);
});

test('a message without a date and with a large image is unchanged by a second import', async (t) => {
  const chat = createMessages(
    [{ type: 'image_url', image_url: { url: `data:image/png;base64,${'QUJD'.repeat(2000)}` } }],
    'A cat.',
  );
  const { sessions } = await importIntoNewStore(t, chat);
  assert.deepEqual((await importChats(sessions, createJsonFile(chat))).sessionIds, []);
});

const getPermutations = (items) =>
  items.length < 2
    ? [items]
    : items.flatMap((item, n) => getPermutations(items.toSpliced(n, 1)).map((rest) => [item, ...rest]));
const createChatsWithSamePrefix = (suffixes) => suffixes.map((rest) => createMessages('Hi', 'Hello', ...rest));

test('chats without ids with the same first turns keep their ids in any file order, also after they grow', async (t) => {
  const first = ['C', 'D', 'CE', ''];
  for (const second of [first, ['CF', 'DG', 'CEH', 'X']]) {
    for (const order of getPermutations(second)) {
      const { sessions, report } = await importIntoNewStore(t, createChatsWithSamePrefix(first));
      await importChats(sessions, createJsonFile(createChatsWithSamePrefix(order)));
      const chats = await Promise.all(report.sessionIds.map((id) => getMessages(sessions, id)));
      assert.deepEqual(
        chats.map((messages) => getTexts(messages).slice(2).join('')),
        second,
        order.join(),
      );
      assert.deepEqual([(await listSessionIds(sessions)).length, chats.every(isLinear)], [4, true], order.join());
    }
  }
});

test('a new chat with the same first turns as a stored one gets a new id, even if it comes first', async (t) => {
  const { sessions, session } = await importIntoNewStore(t, createChatsWithSamePrefix(['CD']));
  await importChats(sessions, createJsonFile(createChatsWithSamePrefix(['X', 'CDE'])));
  assert.deepEqual(
    [
      getTexts(await getMessages(sessions, session.id))
        .slice(2)
        .join(''),
      (await listSessionIds(sessions)).length,
    ],
    ['CDE', 2],
  );
});

test('an imported chat can be changed and continued, and a second import keeps local edits and deletions', async (t) => {
  const chat = createLinearChatGptChat('x', 'One', 'Secret', 'Three', 'Four');
  const { sessions, session } = await importIntoNewStore(t, chat);
  await session.append(createMessages('Five', 'Six'));
  await session.pin('m3');
  await session.deleteMessage('m1');
  await session.append(createMessages(...Array.from({ length: 70 }, (_, n) => `More ${n}`)));
  await importChats(sessions, createJsonFile(chat));
  const messages = await getMessages(sessions, session.id);
  assert.deepEqual(
    [getTexts(messages).slice(0, 6), messages.length, messages[2].pinned],
    [['One', 'Three', 'Four', 'Five', 'Six', 'More 0'], 75, true],
  );
  assert.doesNotMatch(await exportText(sessions), /Secret/);
});

test('a chat that comes twice in one file is merged with itself', async (t) => {
  const { sessions, report } = await importIntoNewStore(t, [
    createLinearChatGptChat('x', 'A'),
    createLinearChatGptChat('y', 'B'),
    createLinearChatGptChat('x', 'A', 'C'),
  ]);
  assert.deepEqual(report, { sessionIds: ['chatgpt-x', 'chatgpt-y'], messages: 3, notes: 0, skipped: [] });
  assert.deepEqual(getTexts(await getMessages(sessions, 'chatgpt-x')), ['A', 'C']);
});
