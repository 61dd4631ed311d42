// A scripted model, and request validation as strict as the strictest provider's.
import assert from 'node:assert/strict';

export const createUsage = (inputTokens, outputTokens = 0, overrides = {}) => ({
  type: 'usage',
  inputTokens,
  outputTokens,
  ...overrides,
});
export const createToolCall = (name, input = {}, overrides = {}) => ({
  type: 'toolCall',
  id: 'call',
  name,
  input,
  ...overrides,
});
export const neverResolve = () => new Promise(() => undefined);
export const createFailure =
  (error = Object.assign(new Error('The model is down.'), { status: 503 })) =>
  () =>
    Promise.reject(error);

/** Returns the system prompt and all parts of a request as one string. */
export const getRequestText = ({ system, messages }) =>
  [system, ...messages.flatMap(({ parts }) => parts.map((part) => part.text ?? JSON.stringify(part)))].join('\n');

export const getRequestParts = ({ messages }, type) =>
  messages.flatMap(({ parts }) => parts).filter((part) => part.type === type);

const ALLOWED_NEXT_ROLES = { start: ['user'], user: ['assistant'], assistant: ['user', 'tool'], tool: ['assistant'] };

export function assertValidRequest(request) {
  const getPartIds = (message, type) =>
    message ? getRequestParts({ messages: [message] }, type).map(({ id }) => id) : [];
  request.messages.forEach((message, index, messages) => {
    const before = messages[index - 1]?.role ?? 'start';
    assert.ok(ALLOWED_NEXT_ROLES[before].includes(message.role), `${message.role} follows ${before}`);
    assert.ok(
      message.parts.some(({ type, text }) => (type === 'text' ? text.trim() : type !== 'reasoning')),
      'a message is empty',
    );
    assert.deepEqual(getPartIds(message, 'toolResult'), getPartIds(messages[index - 1], 'toolCall'));
  });
  assert.ok(
    ['user', 'tool'].includes(request.messages.at(-1)?.role),
    'the last message is not from the user or a tool',
  );
  const ids = getRequestParts(request, 'toolCall').map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length, 'a call id is used twice');
}

/** Wraps `text` in `<summary>` tags if `request` asks for them. */
export const formatAnswer = ({ purpose, sharesPrefix }, text) =>
  purpose === 'summary' && sharesPrefix ? `<summary>${text}</summary>` : text;

/**
 * `model.reply(...answers)` queues the next replies. `model.summary`, `model.memoryFlush` and `model.title` do the same
 * for those purposes. An answer is a reply, or a function that takes the request and returns one.
 */
export function createScriptedModel() {
  const defaultReplies = { reply: 'Reply', summary: 'Summary', memoryFlush: 'Nothing', title: 'Title' };
  const scripts = {};
  const model = (request) => {
    model.requests.push(request);
    const { purpose } = request;
    const answer =
      scripts[purpose].length > 0
        ? scripts[purpose].shift()
        : `${defaultReplies[purpose]} ${model.getRequests(purpose).length}.`;
    if (typeof answer === 'function') return answer(request);
    return typeof answer === 'string' ? formatAnswer(request, answer) : answer;
  };
  model.requests = [];
  model.getRequests = (purpose = 'reply') => model.requests.filter((request) => request.purpose === purpose);
  model.getLastRequest = (purpose) => model.getRequests(purpose).at(-1);
  for (const purpose of Object.keys(defaultReplies)) {
    scripts[purpose] = [];
    model[purpose] = (...answers) => void scripts[purpose].push(...answers);
  }
  return model;
}

/** Returns an `answer` that yields `before`, then waits for `release(...rest)` and ignores its abort signal. */
export function createPausedAnswer(...before) {
  const held = {};
  const released = new Promise((resolve) => (held.release = (...rest) => resolve(rest)));
  held.reached = new Promise((resolve) => {
    held.answer = async function* (request) {
      yield* before;
      resolve(request);
      yield* await released;
    };
  });
  return held;
}
