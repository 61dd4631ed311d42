import { checkOptions } from '../../arguments.js';
import { ChatfoldError } from '../../error.js';
import type { ChatRequest, Chunk } from '../../types/index.js';
import {
  type ClientOptions,
  getLowestLimit,
  isOutputChunk,
  createStreamingClient,
  type StreamingClient,
  getTurnOptions,
} from '../shared/client.js';
import { extractErrorMessage } from '../shared/provider-error.js';
import { tagWithOrigin, omitForeignData } from '../shared/signed-data.js';
import { convertToolHistoryToText } from '../shared/tool-history.js';
import { readReply } from './reply.js';
import { canSendFile, toWireMessages, toWireTools, type WireMessage } from './request.js';

/**
 * A streaming Chat Completions request, typed as narrowly as both wllama and WebLLM accept.
 * A user message with an image holds OpenAI's list of content parts in place of the string.
 */
export interface EngineRequest {
  messages: (Exclude<WireMessage, { role: 'user' }> | { role: 'user'; content: string })[];
  tools?: {
    type: 'function';
    function: {
      name: string;
      description: string;
      parameters: { type: 'object'; properties: Record<string, { type: string }> };
    };
  }[];
  max_tokens?: number;
  stream: true;
  stream_options: { include_usage: true };
  /** Has only `aborted`. The second argument holds the real signal. */
  abortSignal: AbortSignal;
}

export type CreateChatCompletion = (
  request: EngineRequest,
  options: { signal: AbortSignal },
) => AsyncIterable<unknown> | PromiseLike<AsyncIterable<unknown>>;

const MAX_CHUNKS_AFTER_ABORT = 8;
const ENGINE_ORIGIN = 'engine';

/** Returns a chat client for an in-page engine that yields OpenAI's chunks, such as wllama or WebLLM. */
export function engineClient(createChatCompletion: CreateChatCompletion, options: ClientOptions = {}): StreamingClient {
  if (typeof createChatCompletion !== 'function') {
    throw new ChatfoldError(
      'invalid-argument',
      `\`createChatCompletion\` must be a function, got ${typeof createChatCompletion}.`,
    );
  }
  checkOptions(options, ['contextWindow']);

  async function* sendRequest(request: ChatRequest): AsyncGenerator<Chunk> {
    const { signal } = request;
    const chunks = await createChatCompletion(toEngineRequest(request), { signal });
    yield* tagWithOrigin(readReply(readUntilAborted(chunks, signal)), ENGINE_ORIGIN);
  }

  // A refusal is not remembered: it is immediate, and the engine may load another model at any time.
  return createStreamingClient(
    async function* (request): AsyncGenerator<Chunk> {
      let hasOutput = false;
      try {
        for await (const chunk of sendRequest(request)) {
          hasOutput ||= isOutputChunk(chunk);
          yield chunk;
        }
      } catch (error) {
        if (hasOutput || request.signal.aborted || !usesTools(request) || !isToolRefusal(error)) throw error;
        yield* sendRequest(removeTools(request));
      }
    },
    options,
    canSendFile,
  );
}

function usesTools({ tools, messages }: ChatRequest): boolean {
  return tools.length > 0 || messages.some(({ role }) => role === 'tool');
}

/** WebLLM throws an `Error`, or a string if it runs in a worker. */
function isToolRefusal(error: unknown): boolean {
  const message = extractErrorMessage(error);
  return /\btools?\b|tool_|function.call/i.test(message) && /support|cannot|not allowed|requires/i.test(message);
}

function removeTools(request: ChatRequest): ChatRequest {
  const { tools, tool_choice, parallel_tool_calls, ...options } = getTurnOptions(request);
  return { ...request, tools: [], messages: convertToolHistoryToText(request.messages), options };
}

async function* readUntilAborted(chunks: AsyncIterable<unknown>, signal: AbortSignal): AsyncGenerator<unknown> {
  const iterator = chunks[Symbol.asyncIterator]();
  try {
    for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
      signal.throwIfAborted();
      yield next.value;
    }
  } finally {
    drainAndClose(iterator).catch(() => {});
  }
}

/**
 * wllama stops by failing its stream a chunk or two later, which is an unhandled rejection unless it is read.
 * WebLLM stops when its iterator is closed.
 */
async function drainAndClose(iterator: AsyncIterator<unknown>): Promise<void> {
  for (let count = 0; count < MAX_CHUNKS_AFTER_ABORT; count++) if ((await iterator.next()).done) return;
  await iterator.return?.();
}

function toEngineRequest(request: ChatRequest): EngineRequest {
  const messages = omitForeignData(request.messages, ENGINE_ORIGIN);
  const wireMessages = toWireMessages(
    { ...request, messages },
    { reasoning: 'asReceived', addsPlaceholderSignatures: false },
  );
  const tools = toWireTools(request);
  const fields = getTurnOptions(request);
  const limit = getLowestLimit(request.maxOutputTokens, fields.max_tokens);
  return {
    ...fields,
    ...({ messages: wireMessages, ...(tools.length > 0 && { tools }) } as Pick<EngineRequest, 'messages' | 'tools'>),
    ...(limit !== undefined && { max_tokens: limit }),
    stream: true,
    stream_options: { include_usage: true },
    // wllama polls `aborted`. WebLLM posts the request to its worker, and an AbortSignal cannot be cloned.
    abortSignal: {
      get aborted() {
        return request.signal.aborted;
      },
    } as AbortSignal,
  };
}
