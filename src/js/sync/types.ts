import type { ChatfoldError } from '../error.js';
import type { SessionHeader, Unsubscribe } from '../types/index.js';

export interface SyncOptions {
  /** One user's CouchDB database. A user name and password in it are sent as a header. */
  url: string;
  /** Pass exactly one of `passphrase` and `key`. */
  passphrase?: string | undefined;
  /** A value of `sync.key` from an earlier sync. */
  key?: CryptoKey | undefined;
  /** Added to each request. A function is called for each request. */
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>) | undefined;
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Chats for which it returns false are not uploaded. */
  filter?: ((header: SessionHeader) => boolean | Promise<boolean>) | undefined;
}

export interface SyncStatus {
  /** `offline` and `failed` retry automatically, except after `wrong-passphrase`. */
  state: 'syncing' | 'idle' | 'offline' | 'failed' | 'stopped';
  /** The approximate number of changes to upload or download. Until the server has responded, all local changes count. */
  pending: number;
  /** The time of the last complete sync since `startSync`. */
  lastSyncedAt: number | null;
  /** The cause of `offline` or `failed`. In another state, the error of the last skipped document. */
  error: ChatfoldError | null;
}

export interface Sync {
  /** Not extractable, so an app can keep it in IndexedDB in place of the passphrase. Null until the server has responded, and after `clear()`. */
  readonly key: CryptoKey | null;
  getSnapshot: () => SyncStatus;
  subscribe: (listener: (status: SyncStatus) => void) => Unsubscribe;
  /** Resolves when all changes that existed at the call are on both sides. Rejects if this attempt fails. */
  syncNow(): Promise<void>;
  /** Stops in this tab. Another tab that syncs takes over. */
  stop(): Promise<void>;
}
