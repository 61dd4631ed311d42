import type { FinishReason, PromptRole, WireRequest, WireTranscriptEntry } from './generated.js';
import type { Json, Part, ReasoningPart, TextPart, TokenCounts, ToolCallPart, ToolResultPart } from './messages.js';

export type { FinishReason };

export interface ChatClient {
  (request: ChatRequest): ChatReply | Promise<ChatReply>;
  /** Read for each request. The session's own `contextWindow` takes precedence. */
  contextWindow?: number;
  /** The server runs the tools and the tool loop. The session then offers no tools, and makes one request per turn. */
  runsTools?: boolean;
}

export interface ChatRequest extends Omit<WireRequest, 'messages' | 'transcript'> {
  messages: PromptMessage[];
  /** Set if the client has `runsTools`: the same request in the form of stored messages. */
  transcript?: TranscriptEntry[];
  signal: AbortSignal;
}

export interface TranscriptEntry extends Omit<WireTranscriptEntry, 'parts'> {
  parts: Part[];
}

/** An assistant message with tool calls is followed by one 'tool' message with their results. */
export interface PromptMessage {
  role: PromptRole;
  parts: PromptPart[];
  /** Its text parts joined, so that a plain client can map to `{ role, content: text }`. */
  text: string;
}

/** A file that is stored as a Blob comes as a data URL. */
export interface PromptFilePart {
  type: 'file';
  mediaType: string;
  url: string;
  name?: string;
}
export interface PromptToolResultPart extends ToolResultPart {
  files?: PromptFilePart[];
}
export type PromptPart = TextPart | ReasoningPart | PromptFilePart | ToolCallPart | PromptToolResultPart;

export type ChatReply = string | Iterable<Chunk> | AsyncIterable<Chunk>;

/** Text and reasoning chunks join into one part. A chunk with `providerData` closes its part. */
export type Chunk =
  | string
  | Part
  | { type: 'start'; messageId?: string | undefined; model?: string | undefined }
  | { type: 'toolInputDelta'; id: string; name: string; text: string }
  | { type: 'omittedFile'; index: number }
  | { type: 'metadata'; metadata: Json }
  | ({ type: 'usage'; startsStep?: boolean } & Partial<TokenCounts>)
  | { type: 'finish'; reason: FinishReason | 'interrupted' };
