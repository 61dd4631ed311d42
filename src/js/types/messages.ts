import type {
  Branch,
  DataPart as StoredDataPart,
  FinishReason,
  TextPart as StoredTextPart,
  Role,
  SourcePart as StoredSourcePart,
  Status,
  ToolCall,
  ToolResult,
  Usage,
} from './generated.js';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export interface TextPart extends StoredTextPart {
  type: 'text';
}
export interface ReasoningPart extends StoredTextPart {
  type: 'reasoning';
}
/** Set `url` or `blob`, not both. A stored part is returned in the form in which it was passed. */
export interface FilePart {
  type: 'file';
  mediaType: string;
  url?: string;
  blob?: Blob;
  name?: string;
  providerData?: Json;
}
/** What a reply cites. Stored, exported and shown, and never sent to a model. */
export interface SourcePart extends StoredSourcePart {
  type: 'source';
}
/** The app's own content. Stored, exported and shown, and never sent to a model. */
export interface DataPart extends StoredDataPart {
  type: 'data';
}
export interface ToolCallPart extends ToolCall {
  type: 'toolCall';
}
export interface ToolResultPart extends Omit<ToolResult, 'files'> {
  type: 'toolResult';
  files?: FilePart[];
}
export type Part = TextPart | ReasoningPart | FilePart | SourcePart | DataPart | ToolCallPart | ToolResultPart;

/** One assistant message holds a whole turn: its text, tool calls and results, in order. */
export interface Message {
  id: string;
  sessionId: string;
  sequence: number;
  role: Role;
  status: Status;
  parts: Part[];
  text: string;
  finishReason: FinishReason | null;
  /** On a reply: the requested model, if known. */
  model: string | null;
  /** On a reply: the sum of what the client reported for its steps. */
  usage: TokenCounts | null;
  /** Milliseconds since the epoch. */
  createdAt: number;
  compacted: boolean;
  /** The id of the summary that covers it. Null if it is not compacted, or only hard-trimmed. */
  compactedIntoMessageId: string | null;
  pinned: boolean;
  /** Its zero-based index among the alternative messages at this position. */
  branch: Branch;
  /** On a finished reply or a summary: the meter's count right after it. */
  contextTokens: number | null;
  metadata: Json;
  /** Set only on a summary that the user edited. Undoing the compaction discards the edit. */
  edited?: true;
}

export type Input = string | (TextPart | FilePart | DataPart)[];

export interface NewMessage {
  role: 'user' | 'assistant';
  content: string | Part[];
  id?: string;
  createdAt?: number;
  metadata?: Json;
  model?: string | null;
  usage?: Partial<TokenCounts> | null;
}

/** Input is the whole prompt, cache included. Output includes reasoning. The other two are subsets. */
export type TokenCounts = Omit<Usage, 'requests'>;
