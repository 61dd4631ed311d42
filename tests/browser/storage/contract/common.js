// Cases for every storage type. Each gets `sessions`, and `reopen`, which reconnects if the storage is persistent.
import {
  getAllMessages,
  assertEqual,
  getIds,
  createMessages,
  omitSequences,
  createRange,
  readAndVerifyChat,
  assertRejects,
  getTexts,
} from '../assertions.js';

async function createChat(sessions, count, id = 'chat') {
  const session = await sessions.start({ id });
  await session.append(createMessages(0, count));
  return session;
}

const searchMessageIds = async (sessions, query) => (await sessions.search(query)).map(({ messageId }) => messageId);

export const commonCases = {
  async 'an empty store returns empty results'({ sessions }) {
    assertEqual(await sessions.list(), { sessions: [], cursor: null });
    assertEqual([await sessions.latest(), await sessions.get('none')], [null, null]);
    assertEqual([await sessions.search('word'), await sessions.memory.list()], [[], []]);
    await sessions.delete('none');
  },

  async 'every kind of part and value round-trips unchanged'({ sessions, reopen }) {
    const content = [
      { type: 'reasoning', text: 'Hm.', providerData: { signature: 'a/b==' } },
      { type: 'toolCall', id: 'c', name: 'find', input: { list: [1.5, -2e-7, null, {}], '': false } },
      { type: 'toolResult', id: 'c', name: 'find', output: 'none', isError: true },
      { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AAAA', name: 'a.png' },
      { type: 'text', text: '\ufeff"\\ \0 \u2028 👩‍👩‍👧 日本語 \r\n' },
    ];
    const input = { id: 'a', role: 'assistant', createdAt: 1_700_000_000_123, metadata: { big: 2 ** 53 - 1 } };
    await (await sessions.start({ id: 'chat' })).append([{ ...input, content }]);
    const [{ id, role, createdAt, metadata, parts }] = await readAndVerifyChat(await reopen(), 'chat');
    assertEqual({ id, role, createdAt, metadata, parts }, { ...input, parts: content });
  },

  async 'titles and settings are kept, and starting an existing id changes nothing'({ sessions, reopen }) {
    const session = await sessions.start({ id: 'chat', system: 'Be brief.', metadata: { tag: 1 } });
    await session.setTitle('Plans');
    await session.updateSettings({ contextWindow: 4096, compaction: { keepRecentMessages: 2 } });
    const { settings } = session;
    const reopened = await (await reopen()).start({ id: 'chat', title: 'Other', system: 'Other' });
    assertEqual([reopened.title, reopened.settings, reopened.settings.contextWindow], ['Plans', settings, 4096]);
  },

  async 'pages join without gap or overlap, however the messages were added'({ sessions, reopen }) {
    const session = await sessions.start({ id: 'chat' });
    let count = 0;
    for (const size of [1, 62, 1, 1, 63, 130, 1]) await session.append(createMessages(count, (count += size)));
    const reopened = await (await reopen()).get('chat');
    for (const limit of [7, 64, 1000])
      assertEqual(getIds(await getAllMessages(reopened, limit)), getIds(createMessages(0, count)));
    for (const before of [0, 1, 63, 64, 65, 128, count, count + 99]) {
      const { messages, hasMore } = await reopened.getMessages({ before, limit: 3 });
      const end = Math.min(before, count);
      assertEqual([getIds(messages), hasMore], [getIds(createMessages(Math.max(0, end - 3), end)), end > 3]);
    }
  },

  async 'large messages keep their order among small ones'({ sessions, reopen }) {
    const messages = createMessages(0, 140);
    for (const index of [0, 30, 63, 139]) messages[index].content += ' long'.repeat(index === 30 ? 400_000 : 4000);
    await (await sessions.start({ id: 'chat' })).append(messages);
    assertEqual(
      getTexts(await readAndVerifyChat(await reopen(), 'chat')),
      messages.map(({ content }) => content),
    );
  },

  async 'a rejected append stores none of its messages'({ sessions, reopen }) {
    const session = await createChat(sessions, 200);
    await assertRejects(session.append([...createMessages(200, 300), ...createMessages(3, 4)]), 'conflict');
    await assertRejects(
      session.append([...createMessages(200, 300), { role: 'robot', content: 'Hi' }]),
      'invalid-argument',
    );
    await session.append(createMessages(200, 201));
    assertEqual(getIds(await readAndVerifyChat(await reopen(), 'chat')), getIds(createMessages(0, 201)));
  },

  async 'calls that are not awaited are applied in call order'({ sessions, reopen }) {
    const session = await sessions.start({ id: 'chat' });
    await Promise.all(
      createRange(0, 70).flatMap((n) => [session.append(createMessages(n, n + 1)), session.setTitle(`Title ${n}`)]),
    );
    const reopened = await reopen();
    assertEqual(getIds(await readAndVerifyChat(reopened, 'chat')), getIds(createMessages(0, 70)));
    assertEqual((await reopened.get('chat')).title, 'Title 69');
  },

  async 'the list is ordered by activity, in pages'({ sessions, reopen }) {
    for (const id of 'abcde') await sessions.start({ id });
    await (await sessions.get('b')).append(createMessages(0, 2));
    const [reopened, pages] = [await reopen(), []];
    for (let cursor; cursor !== null;) {
      const page = await reopened.list({ limit: 2, cursor });
      pages.push(getIds(page.sessions).join(''));
      cursor = page.cursor;
    }
    assertEqual(pages, ['be', 'dc', 'a']);
    assertEqual((await reopened.latest()).messageCount, 2);
  },

  async 'sessions with similar ids stay isolated, also when one is deleted'({ sessions, reopen }) {
    const names = ['a', 'am', 'a/', 'a~', 'a ', 'A', '/', 'é', '😀', '\uffff', '__proto__'];
    for (const [index, id] of names.entries()) await createChat(sessions, 64 + index, id);
    await sessions.delete('a');
    const reopened = await reopen();
    assertEqual(getIds((await reopened.list()).sessions), names.slice(1).reverse());
    for (const id of names.slice(1))
      assertEqual((await readAndVerifyChat(reopened, id)).length, 64 + names.indexOf(id));
  },

  async 'a session that reuses a deleted id inherits no data'({ sessions, reopen }) {
    const session = await createChat(sessions, 100);
    await session.compact();
    await session.regenerate();
    await sessions.memory.save({ path: 'own.md', content: 'Mine', sessionId: 'chat' });
    await sessions.delete('chat');
    await assertRejects(session.append(createMessages(100, 101)), 'not-found');
    await createChat(sessions, 2);
    const reopened = await reopen();
    assertEqual(getIds(await readAndVerifyChat(reopened, 'chat')), ['m0', 'm1']);
    assertEqual([await searchMessageIds(reopened, 'item40x'), await reopened.memory.list()], [[], []]);
  },

  async 'each compaction marks its own messages, and can be undone'({ sessions, reopen }) {
    const session = await createChat(sessions, 200);
    const first = (await session.compact({ throughMessageId: 'm69' })).summary.id;
    const second = (await session.compact({ throughMessageId: 'm149' })).summary.id;
    const getSummaryIds = async (store) =>
      (await readAndVerifyChat(store, 'chat')).map((message) => message.compactedIntoMessageId);
    const reopened = await reopen();
    assertEqual(await getSummaryIds(reopened), [
      ...createRange(0, 200).map((n) => (n < 70 ? first : n < 150 ? second : null)),
      second,
      null,
    ]);
    await (await reopened.get('chat')).undoCompaction();
    assertEqual(
      await getSummaryIds(await reopen()),
      createRange(0, 201).map((n) => (n < 70 ? first : null)),
    );
  },

  async 'the meter counts the messages that remain after a partial compaction'({ sessions }) {
    const session = await createChat(sessions, 700);
    for (const throughMessageId of ['m99', 'm199']) {
      assertEqual((await session.compact({ throughMessageId })).compactedCount, 100);
      assertEqual(session.context, (await session.preview()).context);
    }
  },

  async 'pins, summary edits and deletions apply to old messages'({ sessions, reopen }) {
    const session = await createChat(sessions, 200);
    await session.deleteMessage('m10');
    await session.pin('m5');
    await session.compact();
    await session.editSummary('Edited.');
    const reopened = await reopen();
    const messages = await readAndVerifyChat(reopened, 'chat');
    assertEqual(getIds(messages.filter(({ pinned, compacted }) => pinned && !compacted)), ['m5']);
    assertEqual(
      [messages[10].id, messages.at(-1).text, await searchMessageIds(reopened, 'item10x')],
      ['m11', 'Edited.', []],
    );
  },

  async 'an edit of an old message keeps the whole previous branch'({ sessions, reopen }) {
    const session = await createChat(sessions, 200);
    await session.compact();
    const before = await getAllMessages(session);
    await session.edit('m70', 'Instead', { id: 'other' });
    const reopened = await reopen();
    assertEqual(getTexts((await readAndVerifyChat(reopened, 'chat')).slice(69)), [
      'Text item69x',
      'Instead',
      'Re: Instead',
    ]);
    assertEqual(await searchMessageIds(reopened, 'item150x'), []);
    await (await reopened.get('chat')).switchBranch('other', 0);
    before[70].branch = { index: 0, count: 2 };
    assertEqual(await readAndVerifyChat(await reopen(), 'chat'), before);
  },

  async 'notes are kept by scope'({ sessions, reopen }) {
    await sessions.start({ id: 'chat' });
    await Promise.all(['a', 'b', 'c'].map((path) => sessions.memory.save({ path, content: `All ${path}` })));
    await sessions.memory.save({ path: 'a', content: 'Own', sessionId: 'chat' });
    await sessions.memory.delete('b');
    const { memory } = await reopen();
    const listContents = async (filter) => (await memory.list(filter)).map(({ content }) => content).sort();
    assertEqual(
      [await listContents({ sessionId: null }), await listContents({ sessionId: 'chat' })],
      [['All a', 'All c'], ['Own']],
    );
    await memory.clear();
    assertEqual(await listContents(), []);
  },

  async 'an export restores a deleted chat, once'({ sessions, reopen }) {
    const session = await createChat(sessions, 150);
    await session.compact();
    await session.regenerate();
    const [before, file] = [await getAllMessages(session), await sessions.export()];
    await sessions.delete('chat');
    assertEqual((await sessions.import(file)).sessionIds, ['chat']);
    assertEqual((await sessions.import(file.stream())).messages, 0);
    const reopened = await reopen();
    assertEqual(omitSequences(await readAndVerifyChat(reopened, 'chat')), omitSequences(before));
    assertEqual(await (await reopened.export()).text(), await file.text());
  },

  async 'a truncated file imports its complete chats and nothing of the last'({ sessions, reopen }) {
    for (const id of ['first', 'second']) await createChat(sessions, 100, id);
    const file = await sessions.export();
    for (const id of ['first', 'second']) await sessions.delete(id);
    await assertRejects(sessions.import(file.slice(0, -500)), 'invalid-file');
    assertEqual(
      (await (await reopen()).list()).sessions.map(({ id, messageCount }) => [id, messageCount]),
      [['first', 100]],
    );
  },

  async 'closed sessions reject calls'({ sessions }) {
    const session = await createChat(sessions, 2);
    await sessions.close();
    await assertRejects(sessions.list(), 'closed');
    await assertRejects(session.send('Hello'), 'closed');
  },
};
