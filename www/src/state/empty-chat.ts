import type { SessionHeader, Sessions } from 'chatfold';
import { getNewChatSettings, usePreferences } from './preferences.js';

export const isEmptyChat = (chat: Pick<SessionHeader, 'messageCount' | 'title'>) =>
  chat.messageCount === 0 && chat.title === null;

let lockedChat: { id: string; release: () => void } | undefined;

/**
 * Locks an empty chat for this tab, until the tab locks another or closes. Returns false if another tab has the lock.
 */
export async function tryLockEmptyChat(id: string) {
  if (lockedChat?.id === id) return true;
  return new Promise<boolean>((resolve, reject) => {
    const holdLock = (lock: Lock | null) => {
      resolve(lock !== null);
      if (!lock) return;
      lockedChat?.release();
      return new Promise<void>((release) => (lockedChat = { id, release }));
    };
    navigator.locks.request(`chatfold-app:blank:${id}`, { ifAvailable: true }, holdLock).catch(reject);
  });
}

/** Reuses an empty chat if possible, so that empty chats do not accumulate. */
export async function getOrCreateEmptyChat(sessions: Sessions) {
  const { newChatSettingsAt } = usePreferences.getState();
  const ids = (await sessions.list()).sessions
    .filter((chat) => isEmptyChat(chat) && chat.createdAt >= newChatSettingsAt)
    .map(({ id }) => id);
  for (const id of [...ids.filter((id) => id === lockedChat?.id), ...ids]) {
    if (await tryLockEmptyChat(id)) return sessions.start({ id, ...getNewChatSettings() });
  }
  const id = crypto.randomUUID();
  await tryLockEmptyChat(id);
  return sessions.start({ id, ...getNewChatSettings() });
}
