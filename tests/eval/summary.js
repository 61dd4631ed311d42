// How many planted facts are left in the summary and the quotes after five compactions.
// Usage: npm run eval:summary -- [--set tuning] [--model NAME] [--only extractive] [--show]
import { parseArgs } from 'node:util';
import { openSessions } from 'chatfold';
import { openAiClient } from 'chatfold/openai';
import { startLlamaServer } from '../support/llama.js';
import { createCachedClient } from './summary/cached-client.js';
import { isStale, readChats, isRetained } from './summary/chats.js';

const CONTEXT_WINDOW = 4096;
const TARGET_RETENTION = 0.85;

const { values: flags } = parseArgs({
  options: {
    set: { type: 'string', default: 'held-out' },
    model: { type: 'string', default: 'SmolLM2-1.7B-Instruct' },
    only: { type: 'string' },
    show: { type: 'boolean' },
  },
});

let server;
const client = createCachedClient(flags.model, async () => {
  // Node's fetch times out after five idle minutes, so the server reports progress after each small batch.
  server ??= await startLlamaServer({
    model: flags.model,
    contextWindow: CONTEXT_WINDOW,
    args: ['--batch-size', '256'],
  });
  return openAiClient({ baseUrl: server.baseUrl, model: flags.model, body: { temperature: 0, return_progress: true } });
});

const summarizers = {
  'the summary alone': { client, defaults: { compaction: { quoteTokens: 0 } } },
  default: { client },
  extractive: { compactor: 'extractive' },
};

async function summarizeChat(chat, options) {
  const sessions = await openSessions({ storage: 'memory', timeoutMs: 3_600_000, ...options });
  const session = await sessions.start({
    contextWindow: CONTEXT_WINDOW,
    compaction: { keepRecentMessages: 0 },
  });
  let hardTrims = 0;
  for (const messages of chat.batches) {
    await session.append(messages);
    const { wasHardTrim, error } = await session.compact();
    if (wasHardTrim) {
      hardTrims += 1;
      console.warn(`${chat.name}: ${error.message}`);
    }
  }
  const written = options.compactor === 'extractive' ? [] : [session.summary ?? ''];
  const summary = [...written, ...session.quotes.map(({ text }) => text)].join('\n');
  await sessions.close();
  return { summary, hardTrims };
}

async function evaluateSummarizer(name, chats) {
  const row = {};
  const totals = { kept: 0, facts: 0, stale: 0, mentioned: 0, words: 0, hardTrims: 0 };
  for (const chat of chats) {
    const { summary, hardTrims } = await summarizeChat(chat, summarizers[name]);
    const lost = chat.facts.filter((fact) => !isRetained(fact, summary));
    row[chat.name] = `${chat.facts.length - lost.length}/${chat.facts.length}`;
    totals.kept += chat.facts.length - lost.length;
    totals.facts += chat.facts.length;
    totals.stale += chat.facts.filter((fact) => isStale(fact, summary)).length;
    totals.mentioned += chat.facts.filter((fact) => fact.oldValue?.test(summary)).length;
    totals.words += summary.split(/\s+/).length;
    totals.hardTrims += hardTrims;
    if (flags.show) {
      console.log(`## ${name}, ${chat.name}\n${summary}\nLost: ${lost.map((fact) => fact.value.source).join(', ')}\n`);
    }
  }
  if (name === 'default' && totals.kept < TARGET_RETENTION * totals.facts) process.exitCode = 1;
  return {
    ...row,
    kept: `${Math.round((100 * totals.kept) / totals.facts)}%`,
    'old values as current': totals.stale,
    'old values anywhere': totals.mentioned,
    'mean words': Math.round(totals.words / chats.length),
    'hard trims': totals.hardTrims,
  };
}

try {
  const chats = readChats(flags.set);
  const table = {};
  for (const name of flags.only?.split(',') ?? Object.keys(summarizers))
    table[name] = await evaluateSummarizer(name, chats);
  console.table(table);
} finally {
  await server?.stop();
}
