import type { Json, Message } from './messages.js';
import type { Compaction, Session, TurnResult } from './session.js';

export type { Question } from './generated.js';

/** `messages` is sized to the summarizer's window, so a long backlog means several calls. */
export type Compactor = (
  previousSummary: string | null,
  messages: Message[],
  options: { signal: AbortSignal; focus: string | null; instructions: string; maxWords: number },
) => string | Promise<string>;

/** The parts of a Standard Schema (standardschema.dev) that chatfold uses. */
export interface StandardSchema {
  readonly '~standard': {
    readonly validate: (
      value: unknown,
    ) => Awaitable<{ readonly value?: unknown; readonly issues?: readonly SchemaIssue[] | undefined }>;
    readonly jsonSchema?: { readonly input: (options: { readonly target: 'draft-07' }) => unknown };
  };
}

interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/* eslint-disable @typescript-eslint/no-explicit-any -- Each tool declares its own input, and the AI SDK's their context. */

/** The result of the AI SDK's `tool()` is also a valid Tool. */
export interface Tool {
  description?: string | ((options: any) => string) | undefined;
  /** JSON Schema, or a Standard Schema that can give one (Zod 4), or one of the AI SDK's. The last two also check the input. */
  inputSchema: Json | StandardSchema | { readonly jsonSchema: unknown } | (() => unknown);
  needsApproval?: boolean | ((input: any, context: ToolContext) => boolean | PromiseLike<boolean>) | undefined;
  /** Consecutive calls of parallel tools run concurrently. */
  parallel?: boolean | undefined;
  /** Overrides `Options.timeoutMs`. */
  timeoutMs?: number | undefined;
  /** Without it, the app gives the result through `resolveToolCall`. A Blob, or MCP's image content, becomes a file. */
  execute?: ((input: any, context: ToolContext) => unknown) | undefined;
}

export interface ToolContext {
  sessionId: string;
  toolCallId: string;
  signal: AbortSignal;
  /**
   * The last three fields are for AI SDK tools: an alias of `signal`, an empty message list and an undefined context.
   */
  abortSignal: AbortSignal;
  messages: never[];
  context: any;
}

/* eslint-enable @typescript-eslint/no-explicit-any */

export interface Interceptor {
  /** May add to this turn's system prompt. */
  onBeforeTurn?(context: { sessionId: string; input: Message }): Awaitable<void | { system: string }>;
  onAfterTurn?(context: { session: Session; result: TurnResult }): Awaitable<void>;
  onCompacted?(context: { session: Session } & Compaction): Awaitable<void>;
}

type Awaitable<T> = T | Promise<T>;
