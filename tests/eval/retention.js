// How much of the evidence for later questions is still in the prompt after a long chat was compacted.
// Usage: npm run eval:remember -- DIR, where DIR contains beam.jsonl, prefeval.jsonl and locomo*.json
import { resolve } from 'node:path';
import { openSessions } from 'chatfold';
import { printTable, readData } from './data.js';
import { readChats } from './recall-data.js';
import { keepNewestMessages, keepNewestUserMessages } from './retention/baselines.js';
import { scoreStrategy } from './retention/score.js';

const BATCH_COUNT = 10;
const beam = readData('beam.jsonl');
const DATA_SETS = [
  { name: 'BEAM', chats: beam, window: 8192 },
  { name: 'BEAM', chats: beam, window: 32_768 },
  { name: 'PrefEval', chats: readData('prefeval.jsonl'), window: 8192 },
];

// The summary is a fixed sentence, so the score is what chatfold keeps by itself.
const openMemoryStore = (options) => openSessions({ storage: 'memory', client: () => 'They talked.', ...options });
const [plain, recalling] = [await openMemoryStore(), await openMemoryStore({ recall: { auto: true } })];

async function createCompactedSession(sessions, messages, contextWindow) {
  const session = await sessions.start({ contextWindow });
  for (let batchIndex = 0; batchIndex < BATCH_COUNT; batchIndex++) {
    const [from, to] = [batchIndex, batchIndex + 1].map((end) => Math.round((messages.length * end) / BATCH_COUNT));
    await session.append(messages.slice(from, to));
    await session.compact();
  }
  return session;
}

/**
 * A strategy takes a chat and a window, and returns a function from a question to the prompt's text and token count.
 */
const createChatfoldStrategy = (sessions) => async (messages, window) => {
  const session = await createCompactedSession(sessions, messages, window);
  return async (question) => {
    const { request, context } = await session.preview(question);
    return { text: request.messages.map(({ text }) => text).join('\n'), tokens: context.currentTokens };
  };
};

const STRATEGIES = {
  chatfold: createChatfoldStrategy(plain),
  'With `recall.auto`': createChatfoldStrategy(recalling),
  'The newest quarter (pi, opencode)': keepNewestMessages(plain.estimateTokens),
  "The user's newest (Codex)": keepNewestUserMessages(plain.estimateTokens),
};

/** Returns the mean tokens that recall adds on BEAM's chats, for their own questions and for unrelated ones. */
async function measureRecalledTokens(window) {
  const unrelated = readChats(resolve(process.env.INIT_CWD ?? '.', process.argv[2])).flatMap((chat) => chat.questions);
  const added = { own: [], unrelated: [] };
  for (const [chatIndex, { messages, questions }] of beam.entries()) {
    const session = await createCompactedSession(recalling, messages, window);
    const questionsByKind = {
      own: questions,
      unrelated: unrelated.filter((_, questionIndex) => questionIndex % beam.length === chatIndex),
    };
    for (const [kind, list] of Object.entries(questionsByKind)) {
      for (const { question } of list) added[kind].push((await session.preview(question)).tokens.recall);
    }
  }
  return Object.values(added).map((tokens) => tokens.reduce((sum, each) => sum + each) / tokens.length);
}

const results = [];
for (const { name, chats, window } of DATA_SETS) {
  const scores = [];
  for (const strategy of Object.values(STRATEGIES)) scores.push(await scoreStrategy(strategy, chats, window));
  results.push({ cell: `${name} at ${window.toLocaleString('en')}`, scores });
}
const METRICS = { evidence: 'Evidence in the prompt, %', stale: 'Stale updates, %', used: 'Window used, %' };
for (const [metric, heading] of Object.entries(METRICS)) {
  const rows = results.map(({ cell, scores }) => [cell, ...scores.map((each) => each[metric]?.toFixed(1) ?? '')]);
  printTable([heading, ...Object.keys(STRATEGIES)], rows);
  console.log();
}
const rows = [];
for (const window of [8192, 32_768]) {
  const [own, unrelated] = await measureRecalledTokens(window);
  rows.push([
    `BEAM at ${window.toLocaleString('en')}`,
    own.toFixed(0),
    unrelated.toFixed(0),
    (unrelated / own).toFixed(2),
  ]);
}
printTable(['Tokens recalled', 'For its own questions', "For LoCoMo's", 'Ratio'], rows);
await Promise.all([plain.close(), recalling.close()]);
