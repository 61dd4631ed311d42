// Replays recorded chats with tool calls through `prepareMessages` in each format, and checks every request.
// Usage: npm run eval:context -- DIR
import { prepareMessages } from 'chatfold/context';
import {
  assertValidPrompt,
  convertMessages,
  countPromptTokens,
  FORMATS,
  toProviderPrompt,
} from '../node/context/support.js';
import { printTable, readData } from './data.js';

const CONTEXT_WINDOW = 4096;
const SUMMARY = `<summary>${'The customer asked about a reservation, and the agent looked it up. '.repeat(15)}</summary>`;

async function replayChat(history, format, totals) {
  let previous = {};
  for (const [index, { role }] of history.entries()) {
    if (role !== 'assistant') continue;
    const messages = convertMessages(history.slice(0, index), format);
    const result = await prepareMessages(messages, {
      format,
      contextWindow: CONTEXT_WINDOW,
      client: () => SUMMARY,
      ...previous,
    });
    const prompt = await toProviderPrompt(result.messages, format);
    const inputTokens = countPromptTokens(prompt);
    try {
      assertValidPrompt(prompt);
    } catch (error) {
      totals.invalid++;
      console.error(`${format}, message ${index}: ${error.message}`);
    }
    totals.requests++;
    if (inputTokens > CONTEXT_WINDOW) totals.tooLong++;
    if (result.compaction) totals.compactions++;
    if (result.clippedIndexes.length > 0) totals.clipped++;
    totals.largest = Math.max(totals.largest, inputTokens);
    previous = { state: result.state, usage: { inputTokens } };
  }
}

const chats = readData('tool-chats.jsonl');
const rows = [];
for (const format of FORMATS) {
  const totals = { requests: 0, invalid: 0, tooLong: 0, compactions: 0, clipped: 0, largest: 0 };
  for (const { messages } of chats) await replayChat(messages, format, totals);
  rows.push([format, ...Object.values(totals)]);
  if (totals.invalid + totals.tooLong > 0) process.exitCode = 1;
}
printTable(['Format', 'Requests', 'Invalid', 'Too long', 'Compactions', 'With an excerpt', 'Largest, tokens'], rows);
