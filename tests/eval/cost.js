// The input that a long chat costs, as a multiple of the length of its own messages.
// Usage: npm run eval:cost -- DIR, where DIR contains beam.jsonl
import { openSessions } from 'chatfold';
import { printTable, readData } from './data.js';

const WINDOWS = [8192, 32_768];
/** The price of cached input, relative to other input. */
const CACHED_PRICE = 0.1;
const SUMMARY = Array(28).fill('The user and the assistant worked on one long project.').join(' ');

const formatMessage = ({ role, text }) => `<${role}>${text}`;
const formatPrompt = ({ system, tools, messages }) =>
  JSON.stringify(tools) + system + messages.map(formatMessage).join('');

function getCommonPrefixLength(left, right) {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return length;
}

/** Replays `messages` with `send`, and adds the lengths of all requests to `totals`. */
async function replayChat(messages, contextWindow, totals) {
  let reply;
  let previousExchange = '';
  let previousReplyPrompt = '';

  function client(request) {
    const prompt = formatPrompt(request);
    const isSummary = request.purpose === 'summary';
    const output = isSummary ? `<summary>${SUMMARY}</summary>` : reply;
    // A local server with one slot keeps only the previous request. A hosted cache also has the last reply request.
    const slotLength = getCommonPrefixLength(prompt, previousExchange);
    const cachedLength = Math.max(slotLength, getCommonPrefixLength(prompt, previousReplyPrompt));
    const billed = prompt.length - cachedLength * (1 - CACHED_PRICE);
    totals.billed += billed;
    totals.prefill += prompt.length - slotLength;
    if (isSummary) {
      totals.summaryBilled += billed;
      totals.summaryInput += prompt.length;
      totals.summaryCached += cachedLength;
    } else {
      previousReplyPrompt = prompt;
    }
    previousExchange = prompt + formatMessage({ role: 'assistant', text: output });
    return output;
  }

  const sessions = await openSessions({ storage: 'memory', client });
  const session = await sessions.start({ contextWindow });
  for (const [index, { role, content }] of messages.entries()) {
    if (role !== 'user' || messages[index + 1]?.role !== 'assistant') continue;
    reply = messages[index + 1].content;
    totals.chat += content.length + reply.length;
    await session.send(content);
  }
  await sessions.close();
}

const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

const chats = readData('beam.jsonl');
const rows = [];
for (const contextWindow of WINDOWS) {
  const totals = { chat: 0, billed: 0, prefill: 0, summaryBilled: 0, summaryInput: 0, summaryCached: 0 };
  for (const { messages } of chats) await replayChat(messages, contextWindow, totals);
  rows.push([
    contextWindow.toLocaleString('en-US'),
    formatPercent(totals.summaryCached / totals.summaryInput),
    (totals.billed / totals.chat).toFixed(2),
    (totals.prefill / totals.chat).toFixed(2),
    formatPercent(totals.summaryBilled / totals.billed),
  ]);
}
printTable(['Window', 'Summary input that is cached', 'Billed', 'Prefill', 'Summaries in the bill'], rows);
