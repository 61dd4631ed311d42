// The same operations in chatfold, Dexie and raw IndexedDB.
import { storeAdapters } from './store-adapters.js';
import {
  assertCount,
  mapSequentially,
  generateMessages,
  computeMedians,
  memoize,
  measureMedians,
  nextRandom,
  SUMMARY,
  sampleInterleaved,
  measureMs,
} from './utilities.js';

const MESSAGE_COUNT = 20_000;
const COMPACTED_COUNT = 2000;
const COMPACTION_COUNT = 100;
const KEPT_COUNT = 10;
const BLOCK_SIZE = 64;

/** For each adapter, creates a database with one chat of 20,000 messages. */
function populateStores(label) {
  const messages = generateMessages(MESSAGE_COUNT);
  return mapSequentially(storeAdapters, async (connect, name) => {
    const reconnect = () => connect(`${label}-${name}`);
    const chat = await (await reconnect()).create('chat');
    await chat.append(messages);
    return { reconnect, chat };
  });
}

const getPopulatedStores = memoize(populateStores);

export async function benchmarkOpen() {
  const samples = await sampleInterleaved(await getPopulatedStores('shared'), 101, async ({ reconnect }) => {
    let store, chat;
    const connecting = await measureMs(async () => (store = await reconnect()));
    const opening = await measureMs(async () => (chat = await store.open('chat')));
    assertCount(chat.messages.length, 50, 'messages');
    await store.close();
    return { opening, both: connecting + opening };
  });
  return [
    { work: 'Open a session', times: computeMedians(samples, 'opening') },
    { work: 'Connect, then open a session', times: computeMedians(samples, 'both') },
  ];
}

/** Like `populateStores`, but compacts each chat as it grows, and then reopens it. */
function populateAndCompact() {
  const batches = Array.from({ length: COMPACTION_COUNT }, () => generateMessages(MESSAGE_COUNT / COMPACTION_COUNT));
  return mapSequentially(storeAdapters, async (connect, name) => {
    const writer = await connect(`compacted-${name}`);
    const chat = await writer.create('chat');
    let stored = 0;
    for (const batch of batches) {
      await chat.append(batch);
      stored += batch.length;
      const lastCompacted = (await chat.getPage(stored - KEPT_COUNT)).at(-1);
      const compactedCount = await chat.compact(lastCompacted, () => SUMMARY);
      assertCount(
        compactedCount,
        batch === batches[0] ? batch.length - KEPT_COUNT : batch.length,
        'compacted messages',
      );
      // The summary is a message too.
      stored += 1;
    }
    await writer.close();
    const reader = await connect(`compacted-${name}`);
    return { chat: await reader.open('chat') };
  });
}

const measurePageReads = (stores, sequences) =>
  measureMedians(stores, sequences.length, ({ chat }, round) =>
    measureMs(async () => assertCount((await chat.getPage(sequences[round])).length, 50, 'messages')),
  );

export async function benchmarkPaging() {
  const randomSequences = Array.from({ length: 501 }, () => 50 + Math.floor(nextRandom() * (MESSAGE_COUNT - 50)));
  const newest = randomSequences.map(() => MESSAGE_COUNT);
  const plain = await getPopulatedStores('shared');
  const compacted = await populateAndCompact();
  return [
    { work: 'A page of 50: the newest', times: await measurePageReads(plain, newest) },
    { work: 'A page of 50: from anywhere, never compacted', times: await measurePageReads(plain, randomSequences) },
    {
      work: `A page of 50: from anywhere, compacted ${COMPACTION_COUNT} times`,
      times: await measurePageReads(compacted, randomSequences),
    },
  ];
}

export async function benchmarkAppend() {
  const rounds = Array.from({ length: 21 }, () => generateMessages(BLOCK_SIZE));
  // The mean over a whole block counts the one append in 64 that packs it.
  const times = await measureMedians(await getPopulatedStores('shared'), rounds.length, async ({ chat }, round) => {
    const total = await measureMs(async () => {
      for (const message of rounds[round]) await chat.append([message]);
    });
    return total / BLOCK_SIZE;
  });
  return [{ work: 'Append one message', times }];
}

export async function benchmarkBulkLoad() {
  const messages = generateMessages(MESSAGE_COUNT);
  const times = await measureMedians(storeAdapters, 5, async (connect, round, name) => {
    const store = await connect(`load-${name}-${round}`);
    const chat = await store.create('chat');
    const time = await measureMs(() => chat.append(messages));
    assertCount((await chat.getPage(MESSAGE_COUNT)).length, 50, 'messages');
    await store.close();
    return time;
  });
  return [{ work: 'Load 20,000 messages', times }];
}

async function timeCompaction(chat, lastSequence) {
  const last = (await chat.getPage(lastSequence + 1)).at(-1);
  let summarizedAt;
  const start = performance.now();
  const count = await chat.compact(last, () => {
    summarizedAt = performance.now();
    return SUMMARY;
  });
  const end = performance.now();
  assertCount(count, COMPACTED_COUNT, 'compacted messages');
  return { commit: end - summarizedAt, whole: end - start };
}

export async function benchmarkCompaction() {
  const stores = await populateStores('compact');
  const rounds = MESSAGE_COUNT / COMPACTED_COUNT - 1;
  const oldest = await sampleInterleaved(stores, rounds, ({ chat }, round) =>
    timeCompaction(chat, (round + 1) * COMPACTED_COUNT - 1),
  );
  await mapSequentially(stores, ({ chat }) => timeCompaction(chat, MESSAGE_COUNT - 1));
  const added = generateMessages(COMPACTED_COUNT);
  const all = await sampleInterleaved(stores, rounds, async ({ chat }, round) => {
    await chat.append(added);
    // Each compaction so far has added its summary.
    return timeCompaction(chat, MESSAGE_COUNT + rounds + round + (round + 1) * COMPACTED_COUNT);
  });
  return [
    { work: 'Commit a compaction of 2,000 messages', times: computeMedians(all, 'commit') },
    { work: 'The whole `compact()` call, with an instant summarizer', times: computeMedians(all, 'whole') },
    { work: 'Commit, when about 10,000 newer messages stay live', times: computeMedians(oldest, 'commit') },
  ];
}
