// Listing and clearing chats.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createPausedAnswer } from './model.js';
import {
  createChat,
  exportText,
  hasDatabase,
  waitForEvent,
  openStore,
  createRange,
  assertRejects,
  seedMessages,
} from './support.js';

test('a header has the metadata, and the start of the newest remaining message', async () => {
  const { sessions, session } = await createChat(
    {},
    { metadata: { folder: 'work' }, compaction: { keepRecentMessages: 0 } },
  );
  const readHeaderFields = async () => {
    const [header] = (await sessions.list()).sessions;
    assert.deepEqual(header, Object.fromEntries(Object.keys(header).map((key) => [key, session.getSnapshot()[key]])));
    return [header.metadata, header.preview];
  };
  assert.deepEqual(await readHeaderFields(), [{ folder: 'work' }, null]);
  await session.send('Hello', { replyId: 'reply' });
  await session.updateSettings({ metadata: null });
  await session.compact();
  assert.deepEqual(await readHeaderFields(), [null, 'Reply 1.']);
  await session.updateMessage('reply', { content: `a${'😀'.repeat(200)}` });
  assert.deepEqual(await readHeaderFields(), [null, `a${'😀'.repeat(99)}`]);
  await session.deleteMessage('reply');
  assert.deepEqual(await readHeaderFields(), [null, 'Hello']);
});

test('a header says whether its chat is private', async () => {
  const { sessions, session } = await createChat({}, { private: true });
  const readPrivateFlags = async () => [(await sessions.list()).sessions[0].private, session.private];
  assert.deepEqual(await readPrivateFlags(), [true, true]);
  await session.updateSettings({ private: false });
  assert.deepEqual(await readPrivateFlags(), [false, false]);
});

test('a filter returns full pages, and a cursor only while more chats match', async () => {
  const { sessions } = await openStore();
  await Promise.all(createRange(0, 270).map((number) => sessions.start({ metadata: number })));
  const filter = ({ metadata }) => metadata % 45 === 0;
  const pages = [await sessions.list({ filter, limit: 3 })];
  pages.push(await sessions.list({ filter, limit: 3, cursor: pages[0].cursor }));
  const all = (await sessions.list({ limit: 1000 })).sessions.filter(filter);
  assert.deepEqual([pages.map((page) => page.sessions), pages[1].cursor], [[all.slice(0, 3), all.slice(3)], null]);
  await assertRejects(sessions.list({ filter: 'work' }), 'invalid-argument', /`filter`/);
  await assertRejects(sessions.list({ filter, limit: 0 }), 'invalid-argument', /`limit`/);
  await sessions.clear();
});

test('a filter that throws fails the list with its cause', async () => {
  const { sessions } = await createChat();
  const error = await assertRejects(
    sessions.list({ filter: ({ metadata }) => metadata.folder }),
    'callback-failed',
    /^filter failed/,
  );
  assert.ok(error.cause instanceof TypeError);
});

test('clear deletes every chat and note, aborts running jobs, and assigns a new database id', async () => {
  const { sessions, session, model, getEvents } = await createChat();
  const [empty, { databaseId }] = [await exportText((await openStore()).sessions), sessions];
  await seedMessages(session, 100);
  await sessions.memory.save({ path: 'food', content: 'Likes figs.' });
  const held = createPausedAnswer('Half');
  model.reply(held.answer);
  const ended = assertRejects(session.send('Go'), 'not-found');
  await held.reached;
  const notified = new Promise((resolve) => sessions.subscribe(() => sessions.databaseId !== databaseId && resolve()));
  await sessions.clear();
  assert.match(sessions.databaseId, /^\w{20,}$/);
  await Promise.all([ended, notified]);
  assert.deepEqual(
    [await exportText(sessions), await sessions.search('mark'), getEvents('deleted').length],
    [empty, [], 1],
  );
  assert.equal((await sessions.start({ id: session.id })).messageCount, 0);
});

if (hasDatabase) {
  test('every tab has the same database id, and is notified of a clear', async () => {
    const name = crypto.randomUUID();
    const [one, two] = await Promise.all([openStore({}, name), openStore({}, name)]);
    const { databaseId } = one.sessions;
    assert.equal(two.sessions.databaseId, databaseId);
    const deleted = waitForEvent(await two.sessions.start(), 'deleted');
    const notified = new Promise((resolve) =>
      two.sessions.subscribe(() => two.sessions.databaseId !== databaseId && resolve()),
    );
    await one.sessions.clear();
    await Promise.all([deleted, notified]);
    assert.deepEqual(
      [two.sessions.databaseId, (await one.openTab()).sessions.databaseId],
      Array(2).fill(one.sessions.databaseId),
    );
  });
}
