// How time and memory grow with the length of a chat.
import { openSessions } from 'chatfold';
import { measureWasmMegabytes } from './store-probes.js';
import {
  assertCount,
  mapSequentially,
  generateMessages,
  computeMedian,
  computeMedians,
  memoize,
  generateText,
  measureMedians,
  REPLY,
  SUMMARY,
  sampleInterleaved,
  measureMs,
} from './utilities.js';

const openDatabaseOfSize = (size) =>
  openSessions({ name: `sized-${size}`, client: () => REPLY, compactor: () => SUMMARY });

/** Creates a chat of `size` messages that was compacted as it grew, once for each size. */
const ensureChatOfSize = memoize(async (size) => {
  const sessions = await openDatabaseOfSize(size);
  const session = await sessions.start({ id: 'chat', contextWindow: 128_000 });
  const messages = generateMessages(Math.min(size, 2000));
  for (let stored = 0; stored < size; stored += messages.length) {
    await session.append(messages);
    await session.compact();
  }
  await sessions.close();
  return size;
});

async function withChatOfSize(size, callback) {
  const sessions = await openDatabaseOfSize(await ensureChatOfSize(size));
  return callback(sessions).finally(() => sessions.close());
}

const prepareSizes = (small) => mapSequentially({ small, large: 200_000 }, ensureChatOfSize);

export async function benchmarkGrowth() {
  const chatSizes = await prepareSizes(2000);
  const opening = await measureMedians(chatSizes, 101, (size) =>
    withChatOfSize(size, (sessions) => measureMs(() => sessions.get('chat'))),
  );
  const samples = await sampleInterleaved(chatSizes, 21, (size) =>
    withChatOfSize(size, async (sessions) => {
      const session = await sessions.get('chat');
      const timeSend = (options) => measureMs(() => session.send(generateText(500), options));
      const first = await timeSend();
      const later = computeMedian([await timeSend(), await timeSend(), await timeSend()]);
      const timeSendWithId = () => timeSend({ id: crypto.randomUUID() });
      return { first, later, firstWithId: await timeSendWithId(), laterWithId: await timeSendWithId() };
    }),
  );
  return [
    { work: 'Open a session, 2,000 to 200,000', ...opening },
    { work: 'A turn, 2,000 to 200,000', ...computeMedians(samples, 'later') },
    { work: 'The first turn after opening, 2,000 to 200,000', ...computeMedians(samples, 'first') },
    { work: "A turn with the app's own message id, 2,000 to 200,000", ...computeMedians(samples, 'laterWithId') },
    { work: 'The first such turn after opening, 2,000 to 200,000', ...computeMedians(samples, 'firstWithId') },
  ];
}

export async function benchmarkRegenerate() {
  const times = await measureMedians(await prepareSizes(200), 21, (size) =>
    withChatOfSize(size, async (sessions) => {
      const session = await sessions.get('chat');
      await session.send(generateText(500));
      const timeRegenerate = () => measureMs(() => session.regenerate());
      return computeMedian([await timeRegenerate(), await timeRegenerate(), await timeRegenerate()]);
    }),
  );
  return [{ work: 'Regenerate the newest reply, 200 to 200,000', ...times }];
}

/** Creates a chat with two branches: `followingCount` messages follow 'original', and only a reply follows 'edited'. */
async function createBranchedChat(sessions, followingCount) {
  const session = await sessions.start();
  // With these, each branch fills the newest page, however short it is.
  await session.append(generateMessages(100));
  const [question, ...rest] = generateMessages(1 + followingCount);
  await session.append([{ ...question, id: 'original' }, ...rest]);
  await session.edit('original', generateText(500), { id: 'edited' });
  return { session, followingCount };
}

export async function benchmarkBranchSwitch() {
  const sessions = await openSessions({ name: 'branch', client: () => REPLY });
  const chats = await mapSequentially({ small: 10, large: 10_000 }, (followingCount) =>
    createBranchedChat(sessions, followingCount),
  );
  const samples = await sampleInterleaved(chats, 21, async ({ session, followingCount }) => {
    const countOnEditedBranch = session.messageCount;
    const to = await measureMs(() => session.switchBranch('edited', 0));
    assertCount(session.messageCount, countOnEditedBranch - 1 + followingCount, 'messages');
    const away = await measureMs(() => session.switchBranch('original', 1));
    assertCount(session.messageCount, countOnEditedBranch, 'messages');
    return { to, away };
  });
  await sessions.close();
  return [
    { work: 'Switch to a branch, 10 to 10,000 messages after it', ...computeMedians(samples, 'to') },
    { work: 'Switch away from that branch', ...computeMedians(samples, 'away') },
  ];
}

export async function benchmarkMemory() {
  await ensureChatOfSize(200_000);
  const scenarios = {
    'open, chat, page and search in 200,000': async (sessions) => {
      const session = await sessions.get('chat');
      for (let turn = 0; turn < 20; turn++) await session.send(generateText(500), { id: crypto.randomUUID() });
      for (let before = 50; before < 200_000; before += 1000) await session.getMessages({ before });
      assertCount((await sessions.search(generateText(30))).length, 20, 'hits');
    },
    'export 200,000': (sessions) => sessions.export(),
    'append 20,000 in one call': async (sessions) => {
      const session = await sessions.start();
      await session.append(generateMessages(20_000));
      await sessions.delete(session.id);
    },
  };
  const values = await mapSequentially(scenarios, (scenario) =>
    measureWasmMegabytes(() => withChatOfSize(200_000, scenario)),
  );
  return Object.entries(values).map(([scenario, value]) => ({
    work: `Wasm memory: ${scenario}`,
    limit: 32,
    value,
    unit: 'MB',
  }));
}
