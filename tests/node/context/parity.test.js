// A session and `prepareMessages` get the same seeded chats, and must send the same requests.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openSessions } from 'chatfold';
import { prepareMessages } from 'chatfold/context';
import { createRng, parseSeeds } from '../merging/rng.js';
import { convertMessages, createText, createToolStep, FORMATS } from './support.js';

const TURN_COUNT = 14;
const TOOL = { name: 'lookup', description: 'Looks something up.', inputSchema: { type: 'object' } };

function createChat(rng) {
  const createRandomText = (label) => createText(label, rng.oneIn(15) ? 250 : rng.nextInt(20));
  return Array.from({ length: TURN_COUNT }, (_, turn) => ({
    input: createRandomText(`My order ${turn} must cost under ${rng.nextInt(900)} EUR`),
    results: Array.from({ length: rng.oneIn(3) ? 1 + rng.nextInt(3) : 0 }, () => createRandomText('Result')),
    reply: createRandomText(`Reply ${turn}`),
  }));
}

/** Reduces a request to its content in order. A session joins the texts of consecutive messages of one role. */
const normalizeText = (texts) => texts.join('').replaceAll(/\s+/g, '');

const getSessionText = ({ messages }) =>
  normalizeText(
    messages.flatMap(({ parts }) => parts.map((part) => part.text ?? part.output ?? JSON.stringify(part.input))),
  );

const getMessageTexts = {
  openai: ({ content, tool_calls: calls = [] }) => [content ?? '', ...calls.map((call) => call.function.arguments)],
  model: ({ content }) => content.map((part) => part.text ?? part.output?.value ?? JSON.stringify(part.input)),
  ui: ({ parts }) => parts.map((part) => part.text ?? (part.input ? JSON.stringify(part.input) + part.output : '')),
};

/** The model's count is `scale` times the usual estimate, and a summary depends on its whole request. */
const getUsage = (text, scale) => ({ inputTokens: Math.ceil((text.length / 4) * scale) + 20 });
const summarize = (request) => `<summary>The request had ${getSessionText(request).length} characters.</summary>`;

async function replayInSession(chat, settings, scale) {
  const requests = [];
  const results = chat.flatMap((turn) => turn.results);
  const answers = chat.flatMap(({ results: outputs, reply }, turn) => [
    ...outputs.map((_, step) => ({ type: 'toolCall', id: `c${turn}-${step}`, name: TOOL.name, input: { step } })),
    reply,
  ]);
  function client(request) {
    const text = getSessionText(request);
    requests.push({ purpose: request.purpose, text });
    return request.purpose === 'reply'
      ? [answers.shift(), { type: 'usage', ...getUsage(text, scale) }]
      : summarize(request);
  }
  const { name, ...tool } = TOOL;
  const sessions = await openSessions({
    storage: 'memory',
    client,
    tools: { [name]: { ...tool, execute: () => results.shift() } },
  });
  const session = await sessions.start(settings);
  for (const { input } of chat) await session.send(input);
  await sessions.close();
  return requests.slice(0, requests.findLastIndex(({ purpose }) => purpose === 'reply') + 1);
}

async function replayStandalone(chat, settings, scale, format) {
  const requests = [];
  const history = [];
  let previous = {};
  function client(request) {
    requests.push({ purpose: request.purpose, text: getSessionText(request) });
    return summarize(request);
  }
  async function sendRequest() {
    const messages = convertMessages(history, format).map((message) => ({ ...message, createdAt: Date.now() }));
    const result = await prepareMessages(messages, { ...settings, ...previous, format, client, tools: [TOOL] });
    const text = normalizeText(result.messages.flatMap(getMessageTexts[format]));
    requests.push({ purpose: 'reply', text });
    previous = { state: JSON.parse(JSON.stringify(result.state)), usage: getUsage(text, scale) };
  }
  for (const [turn, { input, results, reply }] of chat.entries()) {
    history.push({ role: 'user', content: input });
    for (const [step, output] of results.entries()) {
      await sendRequest();
      history.push(...createToolStep(`c${turn}-${step}`, { step }, output));
    }
    await sendRequest();
    history.push({ role: 'assistant', content: reply });
  }
  return requests;
}

for (const seed of parseSeeds(process.env.CHATFOLD_SEEDS ?? '12')) {
  test(`seed ${seed}: a session and prepareMessages send the same requests`, async () => {
    const rng = createRng(seed);
    const chat = createChat(rng);
    const scale = rng.pick([1, 1.3, 1.8]);
    const settings = {
      system: 'Be brief.',
      contextWindow: rng.pick([1500, 2500, 4000]),
      compaction: { keepRecentMessages: rng.pick([2, 10]), maxMessages: rng.pick([null, null, 12]) },
    };
    const expected = await replayInSession(chat, settings, scale);
    assert.ok(expected.some(({ purpose }) => purpose === 'summary'));
    const actual = await replayStandalone(chat, settings, scale, FORMATS[seed % FORMATS.length]);
    expected.forEach((request, index) => assert.deepEqual(actual[index], request, `request ${index}`));
    assert.equal(actual.length, expected.length);
  });
}
