// Replays recorded chats with tool calls in a small window, against a model that rejects any invalid or long request.
// Usage: npm run eval:tools -- DIR
import assert from 'node:assert/strict';
import { openSessions } from 'chatfold';
import { countTokens } from 'gpt-tokenizer/encoding/cl100k_base';
import { printTable, readData } from './data.js';

const CONTEXT_WINDOW = 4096;
const TOKENS_PER_MESSAGE = 4;
const SUMMARY_CHARACTERS = 1200;

const totals = { turns: 0, failed: 0, invalid: 0, calls: 0, rejected: 0, summaries: 0, clipped: 0, largest: 0 };

const serializePart = (part) =>
  part.text ?? part.name + JSON.stringify(part.type === 'toolCall' ? part.input : part.output);

const countRequestTokens = ({ system, tools, messages }) =>
  countTokens(system + JSON.stringify(tools)) +
  messages.reduce((sum, { parts }) => sum + TOKENS_PER_MESSAGE + countTokens(parts.map(serializePart).join('\n')), 0);

function assertValidRequest(messages) {
  const getPartIds = (message, type) => (message?.parts ?? []).filter((part) => part.type === type).map(({ id }) => id);
  assert.equal(messages[0].role, 'user', 'starts with the user');
  assert.notEqual(messages.at(-1).role, 'assistant', 'does not end with the assistant');
  messages.forEach((message, index) => {
    assert.notEqual(message.role, messages[index - 1]?.role, 'alternates');
    assert.ok(
      message.parts.some((part) => serializePart(part).trim()),
      'has no empty message',
    );
    assert.deepEqual(
      getPartIds(message, 'toolResult'),
      getPartIds(messages[index - 1], 'toolCall'),
      'answers each call',
    );
  });
  const callIds = messages.flatMap((message) => getPartIds(message, 'toolCall'));
  assert.equal(new Set(callIds).size, callIds.length, 'has unique call ids');
}

/** `replies` holds the recorded assistant messages of the running turn. */
function createStrictModel(replies) {
  return (request) => {
    try {
      assertValidRequest(request.messages);
    } catch (error) {
      totals.invalid += 1;
      throw error;
    }
    const inputTokens = countRequestTokens(request);
    if (inputTokens + (request.maxOutputTokens ?? 1) > CONTEXT_WINDOW) {
      totals.rejected += 1;
      throw new Error(
        `The maximum context length is ${CONTEXT_WINDOW} tokens, but the prompt has ${inputTokens} tokens.`,
      );
    }
    totals.largest = Math.max(totals.largest, inputTokens);
    if (request.purpose !== 'reply') {
      totals.summaries += 1;
      const summary = request.messages[0].text.replaceAll(/<\/?summary>/g, '').slice(0, SUMMARY_CHARACTERS);
      return request.sharesPrefix ? `<summary>${summary}</summary>` : summary;
    }
    // A recording may end on a question or a tool result.
    const { content, tool_calls: calls } = replies.shift() ?? { content: 'Goodbye.' };
    const parts = [
      ...(content ? [{ type: 'text', text: content }] : []),
      ...(calls ?? []).map(({ id, function: call }) => ({
        type: 'toolCall',
        id,
        name: call.name,
        input: JSON.parse(call.arguments),
      })),
    ];
    return [...parts, { type: 'usage', inputTokens, outputTokens: countTokens(parts.map(serializePart).join('\n')) }];
  };
}

async function replayChat(messages) {
  const [replies, results] = [[], []];
  const execute = () => {
    totals.calls += 1;
    return results.shift().content;
  };
  const names = messages.flatMap((message) => message.tool_calls ?? []).map((call) => call.function.name);
  const tools = Object.fromEntries(
    names.map((name) => [name, { description: name.replaceAll('_', ' '), inputSchema: { type: 'object' }, execute }]),
  );
  const sessions = await openSessions({ storage: 'memory', client: createStrictModel(replies), tools });
  const session = await sessions.start({ system: messages[0].content, contextWindow: CONTEXT_WINDOW, maxSteps: 50 });

  const starts = messages.flatMap(({ role }, index) => (role === 'user' ? [index] : []));
  for (const [turnIndex, start] of starts.entries()) {
    const turn = messages.slice(start, starts[turnIndex + 1]);
    replies.splice(0, Infinity, ...turn.filter(({ role }) => role === 'assistant'));
    results.splice(0, Infinity, ...turn.filter(({ role }) => role === 'tool'));
    totals.turns += 1;
    try {
      const { outcome, clippedMessageIds } = await session.send(turn[0].content);
      assert.deepEqual([outcome, replies.length, results.length], ['completed', 0, 0]);
      if (clippedMessageIds.length > 0) totals.clipped += 1;
    } catch (error) {
      totals.failed += 1;
      console.error(`Turn ${totals.turns}: ${error.message}`);
    }
  }
  await sessions.close();
}

const chats = readData('tool-chats.jsonl');
for (const { messages } of chats) await replayChat(messages);
printTable(
  ['Measure', 'Count'],
  [
    ['Chats', chats.length],
    ['Turns', totals.turns],
    ['Tool calls', totals.calls],
    ['Failed turns', totals.failed],
    ['Invalid requests', totals.invalid],
    ['Requests refused as too long', totals.rejected],
    ['Summary requests', totals.summaries],
    ['Turns with an excerpt', totals.clipped],
    ['Largest accepted request, tokens', totals.largest],
  ],
);
process.exitCode = totals.failed + totals.invalid > 0 ? 1 : 0;
