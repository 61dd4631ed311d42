import type { ChatfoldError } from '../error.js';
import type { ChatClient, ChatRequest } from './client.js';
import type {
  Activity,
  ContextSnapshot,
  CoreEvent,
  PendingToolCall,
  QueuedMessage,
  Quote,
  SessionHeader,
  Usage,
  WireCompaction,
  WirePreview,
  WireTurnResult,
} from './generated.js';
import type { FilePart, Input, Json, Message, NewMessage, Part, ToolCallPart, ToolResultPart } from './messages.js';
import type { Question } from './plugins.js';
import type { Unsubscribe } from './sessions.js';
import type { Settings, SettingsInput } from './settings.js';

export type { ContextSnapshot, PendingToolCall, Quote, SessionHeader };

export interface SessionStatus extends SessionHeader {
  settings: Settings;
  state: Activity;
  context: ContextSnapshot;
  /** Billing: the sum over every request, whatever its purpose. */
  usage: Usage;
  pendingQuestions: Question[];
  /** While there are any, the state is `awaitingUser`. */
  pendingToolCalls: PendingToolCall[];
  /** Verbatim excerpts of compacted messages that are sent to the model, oldest first. */
  quotes: Quote[];
}

/** Immutable, and the same object until something changes. Unchanged messages keep their identity. */
export interface Snapshot extends SessionStatus {
  /** The newest page of history and any pages loaded since, with the streaming reply. */
  messages: readonly Message[];
  hasEarlier: boolean;
  /** What `send` has accepted and not yet started. */
  queued: readonly QueuedMessage[];
}

/** The header's `preview` is only in the snapshot, because `preview` is a method here. */
export interface Session extends Readonly<Omit<SessionStatus, 'preview'>> {
  /** Queued. Resolves once the reply is stored, before any compaction that follows. Rejects if the turn fails. */
  send(input: Input, options?: TurnOptions): Promise<TurnResult>;
  /** Interrupts the running turn or compaction. */
  stop(): void;
  /** Queued. Resolves to null if there was nothing to compact. Rejects with `aborted` when stopped. */
  compact(options?: { focus?: string; throughMessageId?: string; signal?: AbortSignal }): Promise<Compaction | null>;
  /** Stores messages without calling a model. */
  append(messages: NewMessage[], options?: Abortable): Promise<void>;
  /** The newest `limit` (50) messages before the sequence number `before`, oldest first, compacted ones too. */
  getMessages(page?: { before?: number; limit?: number }): Promise<{ messages: Message[]; hasMore: boolean }>;
  /** The stored message with this id on the active branch. */
  getMessage(messageId: string): Promise<Message | null>;
  setTitle(title: string): Promise<void>;
  updateSettings(change: Partial<SettingsInput>): Promise<void>;

  /** Generates a new reply, by default to the last user message. Also retries a failed turn. */
  regenerate(options?: TurnOptions & { messageId?: string }): Promise<TurnResult>;
  edit(messageId: string, input: Input, options?: TurnOptions): Promise<TurnResult>;
  /** Queued. Once no call is pending, the turn resumes in the same reply, unless `resume` is false. */
  resolveToolCall(
    id: string,
    answer: ToolAnswer,
    options?: ReplyOptions & { resume?: boolean | undefined },
  ): Promise<TurnResult>;
  /** Queued. Makes the model continue the last reply. */
  continueReply(options?: ReplyOptions): Promise<TurnResult>;
  /** Permanently removes a queued message. Its `send` rejects with `aborted`. */
  cancelQueued(id: string): Promise<void>;
  /** Creates no branch. New `metadata` is not queued. New `content` is, and invalidates summaries that cover it. */
  updateMessage(
    id: string,
    change: { metadata?: Json; content?: string | Part[]; status?: 'complete' | 'interrupted' },
    options?: Abortable,
  ): Promise<Message>;
  switchBranch(messageId: string, index: number, options?: Abortable): Promise<void>;
  deleteMessage(messageId: string, options?: Abortable): Promise<void>;
  pin(messageId: string, pinned?: boolean, options?: Abortable): Promise<void>;
  /** With `summaryId`, both reject with `conflict` unless that is the active summary. */
  editSummary(text: string, options?: Abortable & { summaryId?: string | undefined }): Promise<void>;
  undoCompaction(options?: Abortable & { summaryId?: string | undefined }): Promise<void>;
  /** Stops quoting the message permanently. */
  dropQuote(messageId: string, options?: Abortable): Promise<void>;
  /** Returns the next request, before any compaction that it would trigger. Calls no model. */
  preview(draft?: Input): Promise<PromptPreview>;

  /** Emits `error` as an 'error' event in this tab. An adapter reports with it a problem that fails no turn. */
  reportError(error: ChatfoldError): void;
  /** The first event of every subscription is 'snapshot'. */
  onEvent(listener: (event: SessionEvent) => void): Unsubscribe;
  on<T extends SessionEvent['type']>(
    type: T,
    listener: (event: Extract<SessionEvent, { type: T }>) => void,
  ): Unsubscribe;
  events(options?: { signal?: AbortSignal }): AsyncIterable<SessionEvent>;
  /** The store contract of React's useSyncExternalStore and of Svelte. Both work detached. */
  subscribe: (listener: (snapshot: Snapshot) => void) => Unsubscribe;
  getSnapshot: () => Snapshot;
  /** Adds a page to the start of the snapshot, or all pages back to the sequence number `through`. */
  loadEarlier(page?: { through?: number }): Promise<void>;
}

/** If `signal` aborts while the call is queued, the call changes nothing. */
export interface Abortable {
  signal?: AbortSignal | undefined;
}

/** Read when the call is made, and applied to this turn only. */
export interface ReplyOptions extends Abortable {
  model?: string | undefined;
  /** Becomes `request.options` of this turn's replies. */
  options?: Json | undefined;
  /** The names of the tools to offer. Default: all. */
  tools?: string[] | undefined;
  /** Retrieved text that is inserted before the message. It is counted and truncated to fit, and is not stored. */
  context?: string | undefined;
  /** Overrides `Options.client` for this turn's replies. It is not used for summaries or titles. */
  client?: ChatClient | undefined;
}

/** `id` and `metadata` are the user message's. */
export interface TurnOptions extends ReplyOptions {
  id?: string;
  replyId?: string;
  metadata?: Json;
}

export type ToolAnswer =
  | { approved: boolean; reason?: string | undefined }
  /** With `files`, the output is stored as it is. Otherwise its Blobs and images become files. */
  | { output: unknown; files?: FilePart[] | undefined; providerData?: Json }
  | { error: string; providerData?: Json };

export interface TurnResult extends Omit<WireTurnResult, 'reply'> {
  reply: Message | null;
}

export interface Compaction extends Omit<WireCompaction, 'summary' | 'error'> {
  /** The new summary message. Null when summarizing failed. */
  summary: Message | null;
  /** Why summarizing failed. */
  error: ChatfoldError | null;
}

/** An engine event that is forwarded to the app unchanged. */
type ForwardedEvent<Type extends CoreEvent['type']> = Extract<CoreEvent, { type: Type }>;

export type SessionEvent =
  | ({ type: 'snapshot' } & Snapshot)
  | { type: 'messageAdded'; message: Message }
  | { type: 'messageUpdated'; message: Message }
  | { type: 'textDelta'; messageId: string; text: string }
  | { type: 'reasoningDelta'; messageId: string; text: string }
  | { type: 'toolCallStarted'; messageId: string; call: ToolCallPart }
  | { type: 'toolCallCompleted'; messageId: string; result: ToolResultPart }
  | { type: 'partUpdated'; messageId: string; index: number; part: Part }
  | ({ type: 'contextCompacted' } & Compaction)
  | { type: 'error'; error: ChatfoldError }
  | ForwardedEvent<
      | 'stateChanged'
      | 'historyChanged'
      | 'diverged'
      | 'survivedDeletion'
      | 'questionsAsked'
      | 'memoryChanged'
      | 'titleChanged'
      | 'deleted'
    >
  | ForwardedEvent<
      'contextChanged' | 'contextPressureChanged' | 'compactionProgress' | 'toolInputDelta' | 'toolCallsPending'
    >;

export interface PromptPreview extends Omit<WirePreview, 'request'> {
  request: Omit<ChatRequest, 'signal'>;
}
