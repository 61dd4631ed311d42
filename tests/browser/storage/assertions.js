// Assertions that run in any browser, and the invariants of a stored chat.
import { openSessions } from 'chatfold';

const sortKeys = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export function assertEqual(actual, expected, label = 'The value') {
  const [actualJson, expectedJson] = [actual, expected].map((value) => String(JSON.stringify(value, sortKeys)));
  if (actualJson === expectedJson) return;
  let mismatchIndex = 0;
  while (actualJson[mismatchIndex] === expectedJson[mismatchIndex]) mismatchIndex++;
  const getExcerpt = (text) => text.slice(Math.max(0, mismatchIndex - 150), mismatchIndex + 150);
  throw new Error(
    `${label} differs at character ${mismatchIndex}.\n     Got: ${getExcerpt(actualJson)}\nExpected: ${getExcerpt(expectedJson)}`,
  );
}

/** Asserts that `promise` rejects with an error that has `code`, and returns the error. */
export async function assertRejects(promise, code) {
  const error = await promise.then(
    () => new Error('The promise resolved.'),
    (error) => error,
  );
  assertEqual(error.code, code, `The code of "${error.message}"`);
  return error;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function waitUntil(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Timed out waiting for: ${condition}`);
  }
}

export const createRange = (from, to) => Array.from({ length: to - from }, (_, offset) => from + offset);
export const getTexts = (messages) => messages.map(({ text }) => text);
export const getIds = (items) => items.map(({ id }) => id);

/** Returns messages of alternating roles, each with a unique id and a unique word. */
export const createMessages = (from, to) =>
  createRange(from, to).map((n) => ({ id: `m${n}`, role: n % 2 ? 'assistant' : 'user', content: `Text item${n}x` }));

export async function getAllMessages(session, limit = 500) {
  const messages = [];
  for (let page = { hasMore: true }; page.hasMore; messages.unshift(...page.messages)) {
    page = await session.getMessages({ before: messages[0]?.sequence, limit });
  }
  return messages;
}

/** Omits `sequence`, which an import reassigns. */
export const omitSequences = (messages) => messages.map(({ sequence, ...rest }) => rest);

/** Returns an idle chat's messages, and asserts that its header, pages, compaction flags, index and export agree. */
export async function readAndVerifyChat(sessions, id) {
  const session = await sessions.get(id);
  const messages = await getAllMessages(session);
  assertEqual(session.messageCount, messages.length, 'The count in the header');
  assertEqual(new Set(getIds(messages)).size, messages.length, 'The count of distinct ids');
  const sequences = messages.map(({ sequence }) => sequence);
  assertEqual(
    sequences,
    [...new Set(sequences)].sort((a, b) => a - b),
    'The order',
  );
  assertEqual(
    messages.filter(({ status }) => status === 'streaming'),
    [],
    'The streaming messages',
  );
  const snapshotMessages = session.getSnapshot().messages;
  assertEqual(snapshotMessages, messages.slice(messages.length - snapshotMessages.length), 'The snapshot');
  assertCompactionFlags(session, messages);
  await assertSearchIndex(sessions, messages);

  const copy = await openSessions({ storage: 'memory' });
  await copy.import(await sessions.export({ sessionIds: [id] }));
  assertEqual(omitSequences(await getAllMessages(await copy.get(id))), omitSequences(messages), 'The exported copy');
  await copy.close();
  return messages;
}

function assertCompactionFlags(session, messages) {
  const summaries = messages.filter(({ role }) => role === 'summary');
  const activeSummaries = summaries.filter(({ compacted }) => !compacted);
  assertEqual(getTexts(activeSummaries), session.summary === null ? [] : [session.summary], 'The active summary');
  const compactedFlags = messages
    .filter(({ role, pinned }) => role !== 'summary' && !pinned)
    .map(({ compacted }) => compacted);
  assertEqual(compactedFlags, compactedFlags.toSorted().reverse(), 'The order of the compacted flags');
  const targets = new Set(messages.map((message) => message.compactedIntoMessageId).filter(Boolean));
  // A fork begins with a summary of messages that it does not have.
  assertEqual(
    [...targets].sort(),
    getIds(summaries.filter((summary) => summary !== messages[0])).sort(),
    'The summaries that messages were compacted into',
  );
}

/** Searches for the oldest, the middle and the newest message that has a word like `item12x`. */
async function assertSearchIndex(sessions, messages) {
  const UNIQUE_WORD = /\bitem\w+x\b/;
  const searchable = messages.filter(({ role, text }) => role !== 'summary' && UNIQUE_WORD.test(text));
  for (const message of [searchable[0], searchable[searchable.length >> 1], searchable.at(-1)].filter(Boolean)) {
    const hits = await sessions.search(UNIQUE_WORD.exec(message.text)[0], { sessionId: message.sessionId });
    assertEqual(
      hits.some(({ messageId }) => messageId === message.id),
      true,
      `Whether search finds "${message.text}"`,
    );
  }
}
