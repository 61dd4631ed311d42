// Every tab starts a sync for the stored account, and `chatfold/sync` elects one of them as the leader.
import type { SessionHeader, Sessions } from 'chatfold';
import { startSync, type Sync, type SyncStatus } from 'chatfold/sync';
import { create } from 'zustand';
import { withBackgroundSessions } from '../state/background.js';
import { isEmptyChat } from '../state/empty-chat.js';
import { reportIfRejected } from '../state/notice.js';
import { readAccount, buildAuthenticatedUrl, writeAccount, type SyncAccount, type SyncCredentials } from './account.js';

interface SyncState {
  account: SyncAccount | null;
  /** Both are null until the server has answered, or failed to. */
  sync: Sync | null;
  status: SyncStatus | null;
}

const disabledState: SyncState = { account: null, sync: null, status: null };
export const useSync = create(() => disabledState);

const channel = new BroadcastChannel('chatfold-app:sync');
let syncController = new AbortController();

/** Empty chats are not uploaded, because another device would reuse them as its own new chat. */
const createChatFilter = (uploadsPrivateChats: boolean) => (chat: SessionHeader) =>
  !isEmptyChat(chat) && (uploadsPrivateChats || !chat.private);

async function runSync(sessions: Sessions, account: SyncAccount, signal: AbortSignal) {
  useSync.setState({ ...disabledState, account });
  const { url, key, uploadsPrivateChats } = account;
  const sync = await startSync(sessions, { url, key, filter: createChatFilter(uploadsPrivateChats) });
  if (signal.aborted) return sync.stop();
  const unsubscribe = sync.subscribe((status) => useSync.setState({ status }));
  useSync.setState({ sync, status: sync.getSnapshot() });
  await waitForAbort(signal);
  unsubscribe();
  await sync.stop();
}

const waitForAbort = (signal: AbortSignal) => new Promise((resolve) => signal.addEventListener('abort', resolve));

async function restartSync() {
  syncController.abort();
  const { signal } = (syncController = new AbortController());
  const account = await readAccount();
  if (signal.aborted) return;
  if (!account) return useSync.setState(disabledState);
  await withBackgroundSessions(async (sessions) => {
    if (signal.aborted) return;
    if (sessions.databaseId !== account.databaseId) return setAccount(null);
    await runSync(sessions, account, signal).catch((error: SyncStatus['error']) => {
      if (!signal.aborted) useSync.setState({ status: { state: 'failed', pending: 0, lastSyncedAt: null, error } });
    });
  });
}

async function setAccount(account: SyncAccount | null) {
  await writeAccount(account);
  channel.postMessage(null);
  reportIfRejected(restartSync());
}

export function resumeSync() {
  channel.onmessage = () => reportIfRejected(restartSync());
  reportIfRejected(restartSync());
}

/** Stores the account only after the server has accepted the credentials and the passphrase. */
export function signIn(
  credentials: SyncCredentials,
  passphrase: string,
  uploadsPrivateChats: boolean,
  signal: AbortSignal,
) {
  const url = buildAuthenticatedUrl(credentials);
  const abortableFetch = (address: string, init: RequestInit) =>
    fetch(address, { ...init, signal: AbortSignal.any([signal, init.signal!]) });
  return withBackgroundSessions(async (sessions) => {
    const { databaseId } = sessions;
    const testSync = await startSync(sessions, {
      url,
      passphrase,
      fetch: abortableFetch,
      filter: createChatFilter(uploadsPrivateChats),
    });
    const { key } = testSync;
    const { error } = testSync.getSnapshot();
    await testSync.stop();
    signal.throwIfAborted();
    if (!key) throw error;
    await setAccount({ url, key, uploadsPrivateChats, databaseId });
  });
}

export const stopSyncing = () => setAccount(null);

export async function setUploadsPrivateChats(uploadsPrivateChats: boolean) {
  useSync.setState(({ account }) => ({ account: account && { ...account, uploadsPrivateChats } }));
  const account = await readAccount();
  if (account) await setAccount({ ...account, uploadsPrivateChats });
}
