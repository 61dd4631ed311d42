// An app's own chat route on `streamText`, with a scripted model. It is bundled once for each version of the AI SDK.
import {
  APICallError,
  convertToModelMessages,
  createUIMessageStream,
  createUIMessageStreamResponse,
  stepCountIs,
  streamText,
  tool,
  validateUIMessages,
} from 'ai';
import { z } from 'zod';

const estimateTokens = (value) => Math.ceil(JSON.stringify(value).length / 4);
const createBlockParts = (type, id, ...deltas) => [
  { type: `${type}-start`, id },
  ...deltas.map((delta) => ({ type: `${type}-delta`, id, delta })),
  { type: `${type}-end`, id, providerMetadata: { test: { signature: id } } },
];
const createToolCallParts = (toolName, toolCallId, input) => [
  { type: 'tool-input-start', id: toolCallId, toolName },
  { type: 'tool-input-delta', id: toolCallId, delta: JSON.stringify(input) },
  { type: 'tool-input-end', id: toolCallId },
  { type: 'tool-call', toolCallId, toolName, input: JSON.stringify(input) },
];

/**
 * For a message such as "Use weather and pay 3", calls those tools. Otherwise, and after their results, replies with
 * text.
 */
function createResponseParts(prompt) {
  const userText =
    prompt.findLast(({ role }) => role === 'user').content.findLast(({ type }) => type === 'text')?.text ?? '';
  const number = Number(/\d+$/.exec(userText)?.[0] ?? 0);
  const toolNames = userText.startsWith('Use ') ? userText.match(/weather|pay|locate|screenshot/g) : null;
  if (toolNames && prompt.at(-1).role === 'user') {
    return [
      ...createBlockParts('reasoning', 'r', 'A tool ', 'will help.'),
      ...toolNames.flatMap((name) => createToolCallParts(name, `${name}-${number}`, { number })),
    ];
  }
  const text = createBlockParts('text', 't', `Reply ${number}: `, 'and then the story goes on for a while '.repeat(12));
  return text.toSpliced(2, 0, {
    type: 'source',
    sourceType: 'url',
    id: `s${number}`,
    url: `https://example.com/${number}`,
    title: 'A page',
  });
}

async function* streamParts(parts, gate) {
  for (const part of parts) {
    yield part;
    if (part.type === 'text-delta') await gate;
  }
}

/**
 * `state.window` may be changed between requests. While `state.streamGate` is a pending promise, a reply pauses after its
 * first text delta. `state.runs` has an entry for each run of a tool.
 */
export function createScriptedApp({ window = Infinity, systemTokens = 6000 } = {}) {
  const state = { window, runs: [], rejectedCount: 0, reported: 0, inputs: [], prompts: [] };
  const model = {
    specificationVersion: 'v3',
    provider: 'test',
    modelId: 'm',
    supportedUrls: { '*/*': [/./] },
    async doStream({ prompt, tools }) {
      const input = estimateTokens([prompt, tools]);
      if (input > state.window) {
        state.rejectedCount++;
        const message = `This model's maximum context length is ${state.window} tokens. However, your messages resulted in ${input} tokens.`;
        throw new APICallError({ message, statusCode: 400, url: '/', requestBodyValues: {} });
      }
      const parts = createResponseParts(prompt);
      const output = estimateTokens(parts.map(({ delta }) => delta ?? '').join(''));
      const unified = parts.at(-1).type === 'tool-call' ? 'tool-calls' : 'stop';
      const usage = { inputTokens: { total: input }, outputTokens: { total: output } };
      state.reported = input + output;
      state.inputs.push(input);
      state.prompts.push(prompt);
      const finish = { type: 'finish', finishReason: { unified, raw: unified }, usage };
      return { stream: ReadableStream.from(streamParts([...parts, finish], state.streamGate)) };
    },
    async doGenerate({ prompt }) {
      state.prompts.push(prompt);
      return {
        content: [{ type: 'text', text: 'They shared a story.' }],
        finishReason: { unified: 'stop', raw: 'stop' },
        usage: { inputTokens: { total: estimateTokens(prompt) }, outputTokens: { total: 5 } },
        warnings: [],
      };
    },
  };
  const inputSchema = z.object({ number: z.number() });
  const createExecutor =
    (name, output) =>
    async ({ number }) => {
      state.runs.push(`${name}-${number}`);
      await state.onRun?.(name);
      return output();
    };
  const tools = {
    weather: tool({
      inputSchema,
      outputSchema: z.object({ degrees: z.number(), notes: z.string() }),
      execute: createExecutor('weather', () => ({ degrees: 3, notes: state.notes ?? 'Cold' })),
    }),
    pay: tool({ inputSchema, needsApproval: true, execute: createExecutor('pay', () => 'Paid') }),
    locate: tool({ inputSchema }),
    screenshot: tool({
      inputSchema,
      execute: createExecutor('screenshot', () => ({
        content: [{ type: 'image', mimeType: 'image/png', data: 'iVBO'.repeat(50_000) }],
      })),
      toModelOutput: ({ output }) => ({
        type: 'text',
        value: `An image of ${output.content[0].data.length} characters`,
      }),
    }),
  };
  return { state, model, tools, system: 'Keep to it. '.repeat(systemTokens / 3) };
}

export function createChatRoute(options) {
  const { state, model, tools, system } = createScriptedApp(options);
  const requests = [];
  async function POST(request) {
    const body = await request.json();
    requests.push({ ...body, headers: request.headers });
    const messages = await validateUIMessages({ messages: body.messages, tools });
    const userMessage = messages.findLast(({ role }) => role === 'user');
    const onError = (error) => error.message;
    const stream = createUIMessageStream({
      originalMessages: messages,
      generateId: () => `${userMessage.id}-reply`,
      onError,
      async execute({ writer }) {
        writer.write({ type: 'data-status', id: 'status', data: 'Looking' });
        const result = streamText({
          model,
          system,
          tools,
          messages: await convertToModelMessages(messages, { tools }),
          stopWhen: stepCountIs(5),
          onError() {},
          _internal: { generateId: () => `${userMessage.id}-approval` },
        });
        const messageMetadata = ({ part }) => (part.type === 'finish-step' ? { usage: part.usage } : undefined);
        for await (const chunk of result.toUIMessageStream({ sendSources: true, messageMetadata, onError }))
          writer.write(chunk);
        writer.write({ type: 'data-status', id: 'status', data: 'Done' });
      },
    });
    return createUIMessageStreamResponse({ stream });
  }
  return { POST, requests, state };
}
