import type { ChatfoldError } from '../error.js';
import type { Checkpoint } from './checkpoint.js';
import type { CouchDbClient } from './couchdb-client.js';
import type { Endpoint } from './endpoint.js';
import type { DatabaseSetup, Keyring } from './keyring.js';
import type { LocalDatabase } from './local-database.js';
import type { RevisionTracker } from './revision-tracker.js';
import type { SyncOptions } from './types.js';

/** The validated arguments of `startSync`. */
export interface SyncConfig {
  local: LocalDatabase;
  endpoint: Endpoint;
  keyring: Keyring;
  filter: SyncOptions['filter'];
}

export interface SyncObserver {
  /** Reports the approximate number of changes that remain in one direction. */
  onProgress: (direction: 'push' | 'pull', remainingCount: number) => void;
  /** Reports a remote document that was skipped. The sync continues. */
  onSkip: (error: ChatfoldError) => void;
}

/** The state that pull and push share for the lifetime of a connection. */
export interface SyncContext extends SyncConfig, DatabaseSetup, SyncObserver {
  client: CouchDbClient;
  checkpoint: Checkpoint;
  tracker: RevisionTracker;
  /** The reason for each document, change or session that could not be uploaded. The next connection retries them. */
  uploadErrors: Map<string, ChatfoldError>;
}
