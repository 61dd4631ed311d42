import { ChatfoldError } from 'chatfold';
import type { SyncStatus } from 'chatfold/sync';
import { describeError, describeUnreachableServer, formatCount, formatShortDateTime } from '../format.js';

const messagesByHttpStatus: Record<number, string> = {
  400: 'The server does not take this address. It must end in the database’s name.',
  401: 'The server did not accept the user name and password.',
  403: 'This user may not use that database.',
  404: 'There is no such database, and this user may not create it. Check the address.',
  413: 'The server refuses some changes as too large. Its owner can raise the limit.',
};

const messagesByReason: Record<string, string> = {
  timeout: 'The server did not answer in time.',
  'not-couchdb': 'No CouchDB database answers at this address. Check it.',
  damaged: 'Something on the server is damaged, and was left out. Your chats here are unharmed.',
  'newer-version': 'Another device has a newer version of the app. Reload this page to update it.',
  changed: 'The database on the server keeps being replaced.',
};

export function describeSyncError(error: unknown) {
  if (!(error instanceof ChatfoldError)) return describeError(error);
  if (error.code === 'wrong-passphrase') return 'This database was set up with another passphrase.';
  const { reason = '', status = 0 } = Object(error.details) as { reason?: string; status?: number };
  if (reason === 'unreachable') return status ? `The server is down (error ${status}).` : describeUnreachableServer();
  return (
    messagesByHttpStatus[status] ??
    messagesByReason[reason] ??
    (status ? `The server answered with error ${status}.` : describeError(error))
  );
}

/** The URL is the only value that can pass the form's validation and still be invalid. */
export const describeSignInError = (error: unknown) =>
  error instanceof ChatfoldError && error.code === 'invalid-argument'
    ? messagesByHttpStatus[400]!
    : describeSyncError(error);

/** Returns true for errors that a retry cannot fix. */
export const needsNewSignIn = ({ error }: SyncStatus) =>
  error?.code === 'wrong-passphrase' || [401, 403].includes(Object(error?.details).status);

export function describeSyncStatus(status: SyncStatus | null) {
  if (!status) return { headline: 'Connecting…', detail: '' };
  const { state, pending, lastSyncedAt } = status;
  // Until the server has answered, `pending` counts all that is on this device.
  const isCounted = state === 'syncing' || lastSyncedAt !== null;
  const pendingText = isCounted && pending > 0 ? `About ${formatCount(pending, 'change')} to go. ` : '';
  const retryText = 'You can chat as usual, and the app keeps trying.';
  switch (state) {
    case 'idle':
      return {
        headline: 'Up to date',
        detail: lastSyncedAt ? `Last synced: ${formatShortDateTime(lastSyncedAt)}.` : '',
      };
    case 'syncing':
      return { headline: 'Syncing…', detail: pendingText };
    case 'offline':
      return { headline: 'Not connected', detail: pendingText + retryText };
    case 'failed':
      return {
        headline: 'Not syncing',
        detail: needsNewSignIn(status) ? 'Sign in again to go on.' : pendingText + retryText,
      };
    case 'stopped':
      return { headline: 'Not syncing', detail: 'Reload the page to go on.' };
  }
}
