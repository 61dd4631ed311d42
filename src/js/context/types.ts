import type { ChatfoldError } from '../error.js';
import type { ChatClient, CompactionSettings, Compactor, ContextSnapshot, Json } from '../types/index.js';

/** Opaque JSON without the history's text, apart from the summary. Store it beside the chat, and pass it back. */
export type ContextState = Json;

/** OpenAI Chat Completions messages, the AI SDK's `UIMessage`, or its `ModelMessage`. */
export type MessageFormatName = 'openai' | 'ui' | 'model';

export interface ContextUsage {
  /** The whole prompt, including cached tokens. */
  inputTokens: number | undefined;
  /** Includes reasoning. */
  outputTokens?: number | undefined;
  reasoningTokens?: number | undefined;
}

/** The options that stay the same from call to call. */
export interface ContextSettings {
  /** Null if it is unknown. A refusal that is passed as `error` then reveals it. */
  contextWindow: number | null;
  /** Writes the summary. With neither `client` nor `compactor`, the result has quotes alone. */
  client?: ChatClient | undefined;
  compactor?: Compactor | 'extractive' | undefined;
  compaction?: Partial<CompactionSettings> | undefined;
  maxOutputTokens?: number | null | undefined;
  warningThreshold?: number | undefined;
  criticalThreshold?: number | undefined;
  countTokens?: ((text: string) => number) | undefined;
  /** How long `client` or `compactor` may be silent. The default is 120,000. */
  timeoutMs?: number | undefined;
}

export interface ContextOptions extends ContextSettings {
  format: MessageFormatName;
  /** From any earlier result for this chat. One that does not match the messages is used as far as it is valid. */
  state?: ContextState | null | undefined;
  /** What the provider reported for the request that was made from the result of `state`. */
  usage?: ContextUsage | null | undefined;
  /** What the provider threw for that request. Unless a smaller request can avoid it, the call rejects with it. */
  error?: unknown;
  /** Counted, and not returned. System messages in the history are kept in place. */
  system?: string | undefined;
  /** Counted. An array of tool definitions, or an object of them by name. */
  tools?: Json | object | undefined;
  /** The name of the chat's model. The calibration belongs to it, and `client` receives it. */
  model?: string | undefined;
  signal?: AbortSignal | undefined;
}

export interface ContextCompaction {
  /** True if messages left the request without a summary. A later call summarizes them. */
  wasHardTrim: boolean;
  error: ChatfoldError | null;
  tokensBefore: number;
  tokensAfter: number;
}

export interface ContextResult<Message> {
  /** What to send, in the input's format. An unchanged message is the input's own object. */
  messages: Message[];
  state: ContextState;
  context: ContextSnapshot;
  summary: string | null;
  /** The number of leading input messages that are not sent as they are. System messages among them are still sent. */
  compactedCount: number;
  /** Indexes of input messages that were shortened or lost a file. */
  clippedIndexes: number[];
  /** Null if this call did not compact. */
  compaction: ContextCompaction | null;
  /** The option `maxOutputTokens`, lowered to the room that `messages` leaves in the window. */
  maxOutputTokens: number | null;
}
