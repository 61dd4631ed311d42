// The values that cross between TypeScript and `src/standalone`.

import type { ErrorData, StoredPart, WireRequest } from '../types/generated.js';
import type { ContextSnapshot } from '../types/index.js';
import type { ContextCompaction, ContextState } from './types.js';

export type Operation = 'measure' | 'prepare' | 'compact';

export interface EngineInput {
  operation: Operation;
  messageCount: number;
  settings: unknown;
  tools: { name: string; description: string; inputSchema: unknown }[];
  summarizer: 'model' | 'custom' | 'extractive';
  /** Set if `client` is not the chat's model. */
  summaryClient: { contextWindow: number | undefined } | null;
  hasTokenizer: boolean;
  state: unknown;
  usage: object | null;
  error: object | null;
  now: number;
}

export interface MessageEdits {
  sequence: number;
  /** A null `replacement` omits the part. */
  parts: { partIndex: number; replacement: StoredPart | null }[];
}

/** A request: `background` unless it is empty, then the engine messages from `start` to before `end` with `edits`. */
export interface PromptLayout {
  background: string;
  start: number;
  end: number;
  /** A message may have more than one entry. */
  edits: MessageEdits[];
}

/** The operation 'measure' returns only `context`. */
export interface EngineResult {
  layout: PromptLayout;
  state: ContextState;
  context: ContextSnapshot;
  summary: string | null;
  compaction: (Omit<ContextCompaction, 'error'> & { error: ErrorData | null }) | null;
  maxOutputTokens: number | null;
}

export interface ClientCall {
  request: WireRequest;
  /** The messages before the instruction, if `request.sharesPrefix`. */
  prefix: PromptLayout | null;
}

export interface CompactorCall {
  previous: string | null;
  messages: { sequence: number; id: string; role: 'user' | 'assistant'; createdAt: number; parts: StoredPart[] }[];
  instructions: string;
  maxWords: number;
}
