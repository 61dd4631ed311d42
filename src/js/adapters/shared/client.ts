import { checkArgument, isObject } from '../../arguments.js';
import { ChatfoldError } from '../../error.js';
import type {
  ChatClient,
  ChatRequest,
  Chunk,
  Json,
  PromptFilePart,
  TokenCounts,
  ToolCallPart,
} from '../../types/index.js';
import { listOmittedFiles } from './files.js';

export interface ClientOptions {
  /** The context window in tokens. The session's `contextWindow` overrides it. Null means unknown. */
  contextWindow?: number | null | undefined;
}

/** A chat client whose reply is always a stream. */
export interface StreamingClient extends ChatClient {
  (request: ChatRequest): AsyncIterable<Chunk>;
}

/** `canSendFile` returns false for a file that `streamReply` replaces with a note. */
export function createStreamingClient(
  streamReply: (request: ChatRequest) => AsyncIterable<Chunk>,
  { contextWindow }: ClientOptions,
  canSendFile: (file: PromptFilePart) => boolean,
): StreamingClient {
  async function* stream(request: ChatRequest): AsyncGenerator<Chunk> {
    yield* streamReply(request);
    yield* listOmittedFiles(request.messages, canSendFile);
  }
  if (contextWindow == null) return stream;
  if (!Number.isInteger(contextWindow) || contextWindow <= 0) {
    throw new ChatfoldError(
      'invalid-argument',
      `\`contextWindow\` must be an integer >= 1, got ${JSON.stringify(contextWindow)}.`,
    );
  }
  return Object.assign(stream, { contextWindow });
}

/** Returns the session's model. A request to a separate `summaryClient` has none, and uses `defaultModel`. */
export function resolveModel(request: ChatRequest, defaultModel: string): string {
  return request.model ?? defaultModel;
}

/** Returns the turn's `options`, which override the client's request fields. */
export function getTurnOptions({ options }: ChatRequest): Record<string, Json> {
  checkArgument(options == null || isRecord(options), 'options', 'an object of request fields');
  return isRecord(options) ? options : {};
}

/** Returns true if `request` needs the tools, thinking settings and cache breakpoints of a reply. */
export function usesChatPrompt({ purpose, sharesPrefix = false }: ChatRequest): boolean {
  return purpose === 'reply' || sharesPrefix;
}

/** Returns `sessionTools`, plus `providerTools` if `request` uses the chat's prompt. Undefined if there are none. */
export function mergeTools(
  request: ChatRequest,
  sessionTools: object[] = [],
  providerTools: unknown,
): object[] | undefined {
  const tools = [
    ...sessionTools,
    ...(usesChatPrompt(request) && Array.isArray(providerTools) ? (providerTools as object[]) : []),
  ];
  return tools.length > 0 ? tools : undefined;
}

/** Returns the lowest positive number in `limits`. */
export function getLowestLimit(...limits: unknown[]): number | undefined {
  const definedLimits = limits.filter((limit): limit is number => typeof limit === 'number' && limit > 0);
  return definedLimits.length > 0 ? Math.min(...definedLimits) : undefined;
}

/** Omits the counts that were not reported, so that they do not overwrite earlier ones. */
export function createUsageChunk(counts: { [Name in keyof TokenCounts]?: number | null | undefined }): Extract<
  Chunk,
  { type: 'usage' }
> {
  return {
    type: 'usage',
    ...Object.fromEntries(Object.entries(counts).filter(([, count]) => typeof count === 'number')),
  };
}

/**
 * Ends a reply whose reported usage does not measure the prompt, such as a sum over server-side tool calls.
 * The session bills every step, and meters only the last one. This step has no counts, so the meter estimates.
 */
export const UNMETERED_STEP: Chunk = { type: 'usage', startsStep: true };

/** `requestCounts` is the `server_tool_use` field of a usage report. */
export function hasServerToolRequests(requestCounts: Record<string, number> | null | undefined): boolean {
  return Object.values(requestCounts ?? {}).some((count) => count > 0);
}

/** Returns true if `chunk` is part of the reply. After such a chunk, the request cannot be retried. */
export function isOutputChunk(chunk: Chunk): boolean {
  return typeof chunk === 'string' ? chunk !== '' : chunk.type !== 'usage';
}

/** Empty `json` means `{}`, unless the length limit truncated the reply before the arguments. */
export function parseToolCall(id: string, name: string, json: string, isTruncated: boolean): ToolCallPart {
  try {
    return { type: 'toolCall', id, name, input: json.trim() === '' && !isTruncated ? {} : (JSON.parse(json) as Json) };
  } catch (error) {
    const inputError = isTruncated
      ? 'The reply reached its length limit before the arguments were complete.'
      : `The arguments are not valid JSON: ${(error as Error).message}`;
    return { type: 'toolCall', id, name, input: {}, inputError };
  }
}

export function isRecord(value: unknown): value is Record<string, Json> {
  return isObject(value);
}

/** Returns the entry of `provider` in a part's `providerData`, which may hold other providers' entries too. */
export function getProviderData(part: { providerData?: Json }, provider: string): Record<string, Json> {
  const data = isRecord(part.providerData) ? part.providerData[provider] : undefined;
  return isRecord(data) ? data : {};
}

export function stringifyToolOutput(output: Json): string {
  return typeof output === 'string' ? output : JSON.stringify(output);
}

/** Removes the encrypted fields of a server-side tool's result. Sent back as plain JSON, they only cost tokens. */
export function omitEncryptedFields(output: unknown): Json {
  return JSON.parse(
    JSON.stringify(output ?? null, (key, value: Json) => (/^encrypted[_A-Z]/.test(key) ? undefined : value)),
  ) as Json;
}
