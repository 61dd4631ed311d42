// Times `prepareMessages` beside LangChain's summarization middleware and `JSON.stringify`, with instant summaries.
import { AIMessage, HumanMessage } from '@langchain/core/messages';
import { prepareMessages } from 'chatfold/context';
import { summarizationMiddleware } from 'langchain';
import { printTable } from '../eval/data.js';
import { generateMessages, measureMedians, measureMs, SUMMARY } from './utilities.js';

const ROUNDS = 21;
const COMPACTION_ROUNDS = 3;
const MAX_STRINGIFY_RATIO = 5;
/** Each case is a history length and a context window. Null never compacts, so the whole history is sent. */
const CASES = [
  [100, 8000],
  [10_000, 8000],
  [10_000, 128_000],
  [10_000, null],
];

const toLangChain = (messages) =>
  messages.map(({ role, content }) => new (role === 'user' ? HumanMessage : AIMessage)(content));

function createLangChainTurn(contextWindow) {
  const middleware = summarizationMiddleware({
    model: { invoke: async () => new AIMessage(SUMMARY) },
    trigger: { tokens: Math.floor((contextWindow ?? Number.MAX_SAFE_INTEGER) * 0.95) },
    keep: { messages: 10 },
  });
  return (messages) => middleware.beforeModel({ messages }, { context: {} });
}

async function measureCase(length, contextWindow) {
  // The history ends with a user message, and the previous turn has two messages fewer.
  const history = JSON.parse(JSON.stringify(generateMessages(length + 1)));
  const previous = history.slice(0, -2);
  const options = { format: 'openai', contextWindow, client: () => SUMMARY };
  const runLangChain = createLangChainTurn(contextWindow);
  const langChainHistory = toLangChain(history);

  const first = await measureMedians(
    {
      chatfold: () => prepareMessages(previous, options),
      langChain: () => runLangChain(langChainHistory.slice(0, -2)),
    },
    COMPACTION_ROUNDS,
    measureMs,
  );

  const { state } = await prepareMessages(previous, options);
  // LangChain replaces the history with its result, whose first item removes all messages.
  const update = await runLangChain(langChainHistory.slice(0, -2));
  const langChainState = update ? [...update.messages.slice(1), ...langChainHistory.slice(-2)] : langChainHistory;
  const next = await measureMedians(
    {
      async chatfold() {
        const { compaction } = await prepareMessages(history, { ...options, state });
        if (compaction) throw new Error('The timed turn compacted.');
      },
      langChain: () => runLangChain(langChainState),
      stringify: () => JSON.stringify(history),
    },
    ROUNDS,
    measureMs,
  );
  const ratio = next.chatfold / next.stringify;
  if (length === 10_000 && ratio > MAX_STRINGIFY_RATIO) process.exitCode = 1;
  const times = [first.chatfold, first.langChain, next.chatfold, next.langChain, next.stringify];
  return [length, contextWindow ?? 'None', ...times.map((ms) => ms.toFixed(1)), ratio.toFixed(1)];
}

const rows = [];
for (const [length, contextWindow] of CASES) rows.push(await measureCase(length, contextWindow));
console.log(
  'Median milliseconds. The first turn has no state, and compacts if there is a window. The next turn does not.',
);
console.log('LangChain then reads only its compacted list, and chatfold checks the whole history for edits.\n');
printTable(
  [
    'Messages',
    'Window',
    'First turn',
    'LangChain',
    'Next turn',
    'LangChain',
    'JSON.stringify',
    `Ratio (at most ${MAX_STRINGIFY_RATIO})`,
  ],
  rows,
);
