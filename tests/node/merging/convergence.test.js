// Three replicas make random changes and exchange exports, or shuffled changes, in any order. `CHATFOLD_SEEDS=500` runs
// more seeds, and `CHATFOLD_SEEDS=1@77` only the seed 77.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { mapBranches, excludeSummaries } from '../../support/branches.js';
import { MINUTE, YEAR, readAllChanges, listSessionIds, importText, keepNewestPerKey } from '../api/devices.js';
import {
  exportText,
  getMarker,
  findMarkers,
  openStore,
  previewPrompt,
  createRange,
  waitUntilIdle,
  createTool,
} from '../api/support.js';
import { randomChanges, deleteChat } from './random-changes.js';
import { createRng, parseSeeds } from './rng.js';

const SEEDS = parseSeeds(process.env.CHATFOLD_SEEDS ?? '2');
const STEP_COUNT = 80;
const CHAT_IDS = ['shared', 'started by each'];
const CLOCK_SKEWS = [0, 0, MINUTE, -MINUTE, YEAR, -YEAR];

/** `serialize` returns all data of a replica. `merge` applies that data, and returns true if the chats changed. */
const TRANSPORTS = {
  files: {
    serialize: ({ sessions }) => exportText(sessions),
    merge: async ({ sessions }, text) => (await importText(sessions, text)).sessionIds.length > 0,
  },
  changes: {
    async serialize(replica) {
      const { changes, cursor } = await readAllChanges(replica, { cursor: replica.published?.cursor });
      replica.published = { cursor, changes: keepNewestPerKey([...(replica.published?.changes ?? []), ...changes]) };
      return JSON.stringify(replica.published.changes);
    },
    async merge(replica, text, rng) {
      const [{ cursor }, remaining] = [await readAllChanges(replica), JSON.parse(text)];
      const shuffled = createRange(0, remaining.length).map(
        () => remaining.splice(rng.nextInt(remaining.length), 1)[0],
      );
      while (shuffled.length > 0) await replica.sessions.apply(shuffled.splice(0, 1 + rng.nextInt(shuffled.length)));
      return (await readAllChanges(replica, { cursor })).changes.some(({ sessionId }) => CHAT_IDS.includes(sessionId));
    },
  },
};

// An import after a deletion is a restore, so only replicas that exchange changes delete chats.
TRANSPORTS['changes and chat deletions'] = { ...TRANSPORTS.changes, deletesChats: true };

/**
 * Records every text that was written to a message or a note. Each is one marker. Revisions are not recorded, because a
 * concurrent one may win.
 */
function createWriteLog() {
  const texts = [];
  let revisions = 0;
  return {
    texts,
    paid: [],
    createText: () => getMarker(texts.push(getMarker(texts.length)) - 1),
    createRevision: () => `mark${++revisions}r`,
  };
}

/** `removed` contains the texts that this replica has deleted or replaced, or whose deletion it has imported. */
async function createReplica(name, writeLog) {
  const compactor = (previous, messages) => {
    if (compactor.shouldFail) throw new Error('The summarizer is down.');
    return ['Copied:', ...findMarkers([previous, ...messages.map(({ text }) => text)].join()).map(getMarker)].join(' ');
  };
  const tools = { pay: createTool((_, { toolCallId }) => writeLog.paid.push(toolCallId), { needsApproval: true }) };
  const { sessions } = await openStore({
    client: writeLog.createText,
    compactor,
    tools,
    defaults: { compaction: { keepRecentMessages: 1 } },
  });
  return { name, sessions, compactor, removed: new Set(), skew: 0 };
}

/** A file's bytes are in an export as base64. */
function assertNoneIn(text, removed, where) {
  const leaked = [...removed].filter((word) => text.includes(word) || text.includes(btoa(word)));
  assert.deepEqual(leaked, [], `Deleted text is in ${where}: ${leaked}`);
}

async function importFile({ transport, rng }, replica, file) {
  await transport.merge(replica, file.text, rng);
  for (const text of file.removed) replica.removed.add(text);
}

const replicate = async ({ transport, rng }, from, to) => transport.merge(to, await transport.serialize(from), rng);

async function runRandomSteps(simulation) {
  const { transport, rng, writeLog, replicas, clock, log } = simulation;
  await replicas[0].sessions.start({ id: CHAT_IDS[0] });
  for (const replica of replicas) {
    await replicate(simulation, replicas[0], replica);
    replica.skew = rng.pick(CLOCK_SKEWS);
    log.push(`${replica.name}: the clock is off by ${replica.skew}`);
  }
  for (const { sessions } of replicas) await sessions.start({ id: CHAT_IDS[1] });

  const files = [];
  for (const step of createRange(0, STEP_COUNT)) {
    const replica = rng.pick(replicas);
    // Some steps share a millisecond.
    clock.time += rng.nextInt(3);
    clock.skew = replica.skew;
    if (rng.oneIn(4)) {
      const file = rng.oneIn(3) ? rng.pick(files) : files.findLast(({ from }) => from !== replica);
      if (!file) continue;
      log.push(`${step} ${replica.name} imports what ${file.from.name} had after step ${file.step}`);
      await importFile(simulation, replica, file);
    } else {
      const session = await replica.sessions.start({ id: CHAT_IDS[Number(rng.oneIn(4))] });
      const isDeletion = transport.deletesChats && rng.oneIn(15);
      const change = isDeletion
        ? 'deleteChat'
        : rng.pick(['send', 'deleteMessage', 'compact', 'resolveToolCall', ...Object.keys(randomChanges)]);
      const entry = `${step} ${replica.name} in "${session.id}": ${change}`;
      log.push(entry);
      const details = await (isDeletion ? deleteChat : randomChanges[change])({ ...replica, rng, writeLog, session });
      log.splice(-1, 1, ...(details ? [`${entry} ${details}`] : []));
      if (!isDeletion) await waitUntilIdle(session);
    }
    files.push({ from: replica, step, text: await transport.serialize(replica), removed: [...replica.removed] });
    assertNoneIn(files.at(-1).text, replica.removed, `the export of ${replica.name}`);
  }
  return files;
}

async function readMessageView({ sequence, parts, ...message }) {
  for (const { blob } of parts.filter(({ type }) => type === 'file')) assert.equal(await blob.text(), message.text);
  return { ...message, parts: parts.map(({ type }) => type) };
}

/** Returns everything that a replica's API shows, with the text of its messages and notes in `texts`. */
async function readReplicaView({ sessions }) {
  const [chats, notes] = [[], await sessions.memory.list()];
  const texts = notes.map(({ content }) => content);
  for (const id of await listSessionIds(sessions)) {
    const session = await sessions.get(id);
    const { title, createdAt, updatedAt, settings, usage } = session;
    const branches = await mapBranches(session, async (messages, shared) => {
      const written = excludeSummaries(messages).map(({ text }) => text);
      const hits = await sessions.search('mark', { sessionId: id, limit: 10_000 });
      assert.equal(hits.length, written.length, 'Search finds the messages of the active branch');
      texts.push(...written.slice(shared));
      return {
        messages: await Promise.all(messages.map(readMessageView)),
        summary: session.summary,
        prompt: await previewPrompt(session),
      };
    });
    chats.push({ title, createdAt, updatedAt, settings, usage, branches });
  }
  return { chats, notes, texts };
}

const omitHeaders = (text) => text.split('\n').filter((line) => !line.startsWith('{"type":"session",'));

async function assertConvergence(simulation, files) {
  const { transport, rng, writeLog, replicas, log } = simulation;
  log.push('all exchange their files');
  const pairs = replicas.flatMap((from) => replicas.filter((to) => to !== from).map((to) => [from, to]));
  for (const [from, to] of [...pairs, ...pairs]) await replicate(simulation, from, to);

  const removed = new Set(replicas.flatMap((replica) => [...replica.removed]));
  const exportChats = async ({ sessions }) => exportText(sessions, { sessionIds: await listSessionIds(sessions) });
  const expected = await exportChats(replicas[0]);
  for (const replica of replicas) {
    assert.deepEqual((await exportChats(replica)).split('\n'), expected.split('\n'));
    const stale = rng.pick(files);
    log.push(`${replica.name} imports what ${stale.from.name} had after step ${stale.step}`);
    const hasChanged = await transport.merge(replica, stale.text, rng);
    if (transport.deletesChats) {
      // A replica answers deleted changes with tombstones. It may also learn a setting that it dropped with an empty chat.
      assert.deepEqual(omitHeaders(await exportChats(replica)), omitHeaders(expected));
    } else {
      assert.equal(hasChanged, false);
      assert.equal(await exportChats(replica), expected);
    }
    assertNoneIn(await exportText(replica.sessions), removed, `the export of ${replica.name}`);
  }

  if (transport.deletesChats) for (const [from, to] of pairs) await replicate(simulation, from, to);
  const view = await readReplicaView(replicas[0]);
  assert.equal(new Set(writeLog.paid).size, writeLog.paid.length, 'A call ran twice');
  assert.deepEqual(
    view.texts.filter((text) => findMarkers(text).length > 0).sort(),
    writeLog.texts.filter((text) => !removed.has(text)).sort(),
  );
  assertNoneIn(JSON.stringify(view), removed, 'what the chats show');
  for (const replica of replicas.slice(1)) assert.deepEqual(await readReplicaView(replica), view);
}

for (const [name, seed] of Object.keys(TRANSPORTS).flatMap((name) => SEEDS.map((seed) => [name, seed]))) {
  test(`three replicas converge, and keep exactly the text that was not deleted: ${name}, seed ${seed}`, async (t) => {
    const [writeLog, clock, { now }] = [createWriteLog(), { time: Date.UTC(2026, 0, 1), skew: 0 }, Date];
    Date.now = () => clock.time + clock.skew;
    t.after(() => (Date.now = now));
    const replicas = await Promise.all([...'ABC'].map((name) => createReplica(name, writeLog)));
    const simulation = { transport: TRANSPORTS[name], rng: createRng(seed), writeLog, replicas, clock, log: [] };
    try {
      await assertConvergence(simulation, await runRandomSteps(simulation));
    } catch (error) {
      console.error([`CHATFOLD_SEEDS=1@${seed} repeats this:`, ...simulation.log].join('\n'));
      throw error;
    }
  });
}
