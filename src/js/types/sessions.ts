import type { SearchHit } from './generated.js';
import type { Memory } from './memory.js';
import type { Json } from './messages.js';
import type { Session, SessionHeader } from './session.js';
import type { SettingsInput } from './settings.js';

export type { SearchHit };

export interface Sessions {
  start(settings?: Partial<SettingsInput> & { id?: string; title?: string }): Promise<Session>;
  get(id: string): Promise<Session | null>;
  latest(): Promise<Session | null>;
  /** Most recently active first. Reads no messages. */
  list(page?: ListOptions): Promise<SessionPage>;
  delete(id: string): Promise<void>;
  /**
   * Creates a session with the same settings and a copy of the active branch up to a message. With `fromSummary`, it
   * gets a summary and quotes instead of those messages. The original is unchanged.
   */
  fork(
    id: string,
    options?: { throughMessageId?: string; fromSummary?: boolean; title?: string; signal?: AbortSignal },
  ): Promise<Session>;
  /** Removes every chat, note and file from this device, as for a sign-out. It deletes nothing on other devices. */
  clear(): Promise<void>;
  /** A random id, generated with the database and again by `clear()`. */
  readonly databaseId: string;
  /** Best first. `limit` defaults to 20. */
  search(query: string, options?: { sessionId?: string; limit?: number; signal?: AbortSignal }): Promise<SearchHit[]>;
  export(options?: { sessionIds?: string[] } & Progress): Promise<Blob>;
  /** The same bytes as a stream, for a history that is too large for a Blob. */
  exportStream(options?: { sessionIds?: string[] } & Progress): ReadableStream<Uint8Array>;
  /** Reads the format that `export` writes. `chatfold/import` turns other apps' files into it. */
  import(file: ImportSource, options?: Progress): Promise<ImportReport>;
  /** Returns a page of the changes since `cursor`, or since the beginning. */
  changes(page?: ChangesOptions): Promise<ChangePage>;
  /** Merges another device's changes. Applying twice, or in any order, gives the same result. */
  apply(changes: readonly Change[], options?: Pick<ChangesOptions, 'databaseId'>): Promise<void>;
  readonly memory: Memory;
  estimateTokens(text: string): number;
  storageStatus(): Promise<{ persisted: boolean | null; usedBytes: number | null; quotaBytes: number | null }>;
  requestPersistence(): Promise<boolean>;
  /** Fires when the list of sessions or the memory changes, in this tab or another. */
  subscribe(listener: () => void): Unsubscribe;
  close(): Promise<void>;
}

export interface ListOptions {
  limit?: number;
  cursor?: string;
  /** A page holds up to `limit` matching sessions. */
  filter?: ((header: SessionHeader) => boolean) | undefined;
}
export interface SessionPage {
  sessions: SessionHeader[];
  cursor: string | null;
}
export interface Progress {
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
}
/** A stream gives the file's bytes, or arrays of its lines as objects. */
export type ImportSource = Blob | ReadableStream<Uint8Array | object[]>;
/** The chats that changed, how many messages are new, and how many notes are new or changed. */
export interface ImportReport {
  sessionIds: string[];
  messages: number;
  notes: number;
  skipped: { what: string; why: string }[];
}
/** The latest state of one entity: a message, a header, a scope of notes or a file chunk. It is JSON-serializable. */
export interface Change {
  key: string;
  sessionId: string | null;
  data: Json;
}
export interface ChangesOptions {
  cursor?: string | undefined;
  /** Default: 500. */
  limit?: number | undefined;
  /** Only this chat's changes. */
  sessionId?: string | undefined;
  /** The call rejects with `conflict` if the database has been cleared since it had this id. */
  databaseId?: string | undefined;
}
export interface ChangePage {
  changes: Change[];
  cursor: string;
  hasMore: boolean;
  /** About how many changes come after this page. */
  remaining: number;
  /** The cursor was not this database's, so the page starts from the beginning. */
  restarted: boolean;
}
export type Unsubscribe = () => void;
