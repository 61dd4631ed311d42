// Histories in the three formats, and a provider that is as strict as any about size and tool pairs.
import assert from 'node:assert/strict';
import { countTokens } from 'gpt-tokenizer/encoding/cl100k_base';

const TOKENS_PER_MESSAGE = 4;
const SENTENCES = [
  'The garden plan needs a second look before the spring.',
  'We could move the tomato beds closer to the south wall.',
  'A drip line would save water during the dry weeks.',
  'Compost from the kitchen should be ready by then.',
];

export const FORMATS = ['openai', 'ui', 'model'];

/** Returns `label` followed by `sentenceCount` sentences of about 11 tokens. */
export const createText = (label, sentenceCount = 6) =>
  [`${label}.`, ...Array.from({ length: sentenceCount }, (_, index) => SENTENCES[index % SENTENCES.length])].join(' ');

/** Returns alternating OpenAI messages whose texts start with `${label} ${index}.` */
export const createHistory = (length, label = 'Message', sentenceCount = 6) =>
  Array.from({ length }, (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: createText(`${label} ${index}`, sentenceCount),
  }));

/** Returns the two OpenAI messages of a tool call. */
export const createToolStep = (id, input, output) => [
  {
    role: 'assistant',
    content: null,
    tool_calls: [{ id, type: 'function', function: { name: 'lookup', arguments: JSON.stringify(input) } }],
  },
  { role: 'tool', tool_call_id: id, content: output },
];

const toTextParts = (content) => (content ? [{ type: 'text', text: content }] : []);

function toModelMessages(messages) {
  const toolNames = new Map();
  return messages.map(({ role, content, tool_calls: calls, tool_call_id: toolCallId }) => {
    if (role === 'system') return { role, content };
    if (role === 'tool') {
      const output = { type: 'text', value: content };
      return { role, content: [{ type: 'tool-result', toolCallId, toolName: toolNames.get(toolCallId), output }] };
    }
    const callParts = (calls ?? []).map(({ id, function: { name, arguments: json } }) => {
      toolNames.set(id, name);
      return { type: 'tool-call', toolCallId: id, toolName: name, input: JSON.parse(json) };
    });
    return { role, content: [...toTextParts(content), ...callParts] };
  });
}

function toUIMessages(messages) {
  const converted = [];
  messages.forEach(({ role, content, tool_calls: calls, tool_call_id: toolCallId }, index) => {
    if (role === 'tool') {
      const part = converted.at(-1).parts.find((call) => call.toolCallId === toolCallId && !('output' in call));
      Object.assign(part, { state: 'output-available', output: content });
      return;
    }
    if (role !== 'assistant' || messages[index - 1]?.role !== 'tool')
      converted.push({ id: `m${index}`, role, parts: [] });
    const callParts = (calls ?? []).map(({ id, function: { name, arguments: json } }) => ({
      type: `tool-${name}`,
      toolCallId: id,
      state: 'input-available',
      input: JSON.parse(json),
    }));
    converted
      .at(-1)
      .parts.push(...(role === 'assistant' ? [{ type: 'step-start' }] : []), ...toTextParts(content), ...callParts);
  });
  return converted;
}

/** Converts OpenAI messages with string contents to `format`. */
export const convertMessages = (messages, format) =>
  ({ openai: () => messages, ui: toUIMessages, model: toModelMessages })[format](messages);

/** Converts a request in `format` to `ModelMessage`s whose content is an array. */
export async function toProviderPrompt(messages, format) {
  const { convertToModelMessages } = format === 'ui' ? await import('ai') : {};
  const prompt = await { openai: toModelMessages, ui: convertToModelMessages, model: () => messages }[format](messages);
  return prompt.map(({ role, content }) => ({
    role,
    content: Array.isArray(content) ? content : toTextParts(content),
  }));
}

const getPartText = (part) => part.text ?? `${part.toolName} ${JSON.stringify(part.input ?? part.output?.value)}`;
const getMessageText = ({ content }) => (Array.isArray(content) ? content.map(getPartText).join('\n') : content);

export const getPromptText = (prompt) => prompt.map(getMessageText).join('\n');
export const countPromptTokens = (prompt) => countTokens(getPromptText(prompt)) + prompt.length * TOKENS_PER_MESSAGE;

export function assertValidPrompt(prompt) {
  assert.equal(prompt.find(({ role }) => role !== 'system').role, 'user', 'starts with the user');
  const openIds = [];
  for (const { role, content } of prompt) {
    assert.ok(content.length > 0, 'has no empty message');
    if (role !== 'tool') assert.deepEqual(openIds, [], 'answers each call');
    for (const { type, toolCallId } of content) {
      if (type === 'tool-call') openIds.push(toolCallId);
      if (type === 'tool-result') assert.equal(openIds.shift(), toolCallId, 'has a call for each result');
    }
  }
  assert.deepEqual(openIds, [], 'answers the last call');
}

export const createOverflowError = (window, tokens) =>
  Object.assign(
    new Error(
      `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,
    ),
    { status: 400 },
  );

/** Returns a chat client that answers with `Summary N.` and records its requests. */
export function createSummaryClient() {
  const client = (request) => `<summary>Summary ${client.requests.push(request)}.</summary>`;
  client.requests = [];
  return client;
}

export function freezeDeeply(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freezeDeeply);
  return value;
}
