import { ChatfoldError, type ErrorCode } from '../error.js';

/** The `details` of an error with the code `sync-failed`. */
type SyncErrorDetails = {
  reason: 'unreachable' | 'timeout' | 'busy' | 'refused' | 'not-couchdb' | 'damaged' | 'newer-version' | 'changed';
  /** The HTTP status. */
  status?: number;
};

/** A message may quote the server, whose text has no limit. */
const MAX_MESSAGE_LENGTH = 500;

export const createSyncError = (message: string, details: SyncErrorDetails, cause?: unknown): ChatfoldError =>
  new ChatfoldError('sync-failed', message.slice(0, MAX_MESSAGE_LENGTH), { details, cause });

/** The connection's view of the remote database is outdated, and the device must reconnect. */
export const createDatabaseChangedError = (): ChatfoldError =>
  createSyncError('The database on the server has changed.', { reason: 'changed' });

export const createCallbackError = (name: string, cause: unknown): ChatfoldError =>
  new ChatfoldError('callback-failed', `${name} failed: ${cause}`, { cause });

export const toChatfoldError = (cause: unknown): ChatfoldError =>
  cause instanceof ChatfoldError ? cause : new ChatfoldError('sync-failed', `The sync failed: ${cause}`, { cause });

export const hasErrorCode = (error: unknown, ...codes: ErrorCode[]): error is ChatfoldError =>
  error instanceof ChatfoldError && codes.includes(error.code);

export const getErrorDetails = (error: unknown): Partial<SyncErrorDetails> =>
  (hasErrorCode(error, 'sync-failed') && (error.details as SyncErrorDetails)) || {};

export const hasErrorReason = (error: unknown, ...reasons: SyncErrorDetails['reason'][]): boolean =>
  reasons.includes(getErrorDetails(error).reason!);

export const getFailureState = (error: ChatfoldError): 'offline' | 'failed' =>
  hasErrorReason(error, 'unreachable', 'timeout', 'busy') ? 'offline' : 'failed';

/** Returns true if the connection is still valid, so that a retry can keep what it has downloaded. */
export const isResumableError = (error: unknown): boolean =>
  hasErrorCode(error, 'storage-full') || hasErrorReason(error, 'busy');

/** Returns true if no retry can succeed. `conflict` means that the local database was cleared, `internal` that the wasm trapped. */
export const isFatalError = (error: unknown): boolean =>
  hasErrorCode(error, 'wrong-passphrase', 'conflict', 'closed', 'internal');
