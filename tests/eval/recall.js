// Scores search and automatic recall on long chats whose questions name their evidence, against MiniSearch.
// Usage: npm run eval:recall -- DIR
import { resolve } from 'node:path';
import { openSessions } from 'chatfold';
import MiniSearch from 'minisearch';
import { stemmer } from 'stemmer';
import { readChats } from './recall-data.js';

const MAX_HITS = 10;
const CONTEXT_WINDOW = 4096;
const KEPT_TURNS = 10;
const TARGETS = { recall: 74, prompt: 82 };
const STOP_WORDS = new Set(
  `a about an and are as at be been but by can could did do does for from had has have he her his how i if in is it
  its me my of on or s she so t that the their them they this to was we were what when where which who why will with
  would you your`.split(/\s+/),
);

// A retriever takes a chat, and returns a function from a question to the ids of its hits and the prompt text.

async function createChatfoldRetriever(messages) {
  const session = await sessions.start({ contextWindow: CONTEXT_WINDOW });
  await session.append(messages);
  await session.compact();
  return async (question) => {
    const hits = await sessions.search(question, { sessionId: session.id, limit: MAX_HITS });
    const { request } = await session.preview(question);
    return { ids: hits.map((hit) => hit.messageId), prompt: request.messages.map(({ text }) => text).join('\n') };
  };
}

/** Its prompt is the newest turns plus hits up to a quarter of the window, without labels or dates. */
const createMiniSearchFactory = (options) => (messages) => {
  const index = new MiniSearch({ fields: ['content'], storeFields: ['content'], ...options });
  index.addAll(messages);
  const kept = messages.slice(-KEPT_TURNS).map(({ content }) => content);
  return (question) => {
    const hits = index.search(question);
    const excerpts = [];
    let remainingTokens = CONTEXT_WINDOW / 4;
    for (const { content } of hits.filter((hit) => !kept.includes(hit.content))) {
      remainingTokens -= sessions.estimateTokens(content);
      if (remainingTokens < 0) break;
      excerpts.push(content);
    }
    return { ids: hits.slice(0, MAX_HITS).map((hit) => hit.id), prompt: [...excerpts, ...kept].join('\n') };
  };
};

function stemOrDrop(term) {
  const word = term.toLowerCase();
  return STOP_WORDS.has(word) ? null : stemmer(word);
}

async function scoreRetriever(createRetriever, chats) {
  const getFoundFraction = (evidence, isFound) => evidence.filter(isFound).length / evidence.length;
  let [recall, inPrompt, count] = [0, 0, 0];
  for (const { messages, questions } of chats) {
    const retrieve = await createRetriever(messages);
    for (const { question, evidence } of questions) {
      const { ids, prompt } = await retrieve(question);
      recall += getFoundFraction(evidence, ({ id }) => ids.includes(id));
      inPrompt += getFoundFraction(evidence, ({ content }) => prompt.includes(content.trim()));
      count++;
    }
  }
  return { recall: (100 * recall) / count, prompt: (100 * inPrompt) / count, count };
}

const [, , path] = process.argv;
if (!path) {
  console.error('Usage: npm run eval:recall -- DIR, where DIR contains locomo*.json');
  process.exit(2);
}
const chats = readChats(resolve(process.env.INIT_CWD ?? '.', path));
// The summary is a fixed sentence, so that only recall can bring evidence into the prompt.
const sessions = await openSessions({ storage: 'memory', recall: { auto: true }, compactor: () => 'They talked.' });
const chatfoldScore = await scoreRetriever(createChatfoldRetriever, chats);
const rows = {
  chatfold: chatfoldScore,
  MiniSearch: await scoreRetriever(createMiniSearchFactory({}), chats),
  'MiniSearch with stemming and stop words': await scoreRetriever(
    createMiniSearchFactory({ processTerm: stemOrDrop }),
    chats,
  ),
  Target: TARGETS,
};
await sessions.close();

console.log(`${chats.length} chats, ${chatfoldScore.count} questions\n`);
console.log(`| | Recall@${MAX_HITS} | Evidence in the prompt |\n| --- | --- | --- |`);
for (const [name, { recall, prompt }] of Object.entries(rows)) {
  console.log(`| ${name} | ${recall.toFixed(1)} | ${prompt.toFixed(1)} |`);
}
if (chatfoldScore.recall < TARGETS.recall || chatfoldScore.prompt < TARGETS.prompt) process.exitCode = 1;
