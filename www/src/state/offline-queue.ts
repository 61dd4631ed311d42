import { create } from 'zustand';

const keyPrefix = 'chatfold-app:waiting:';

function readOfflineQueue(): ReadonlyMap<string, string> {
  const entries = Object.entries<string>(localStorage).filter(([key]) => key.startsWith(keyPrefix));
  return new Map(entries.map(([key, messageId]) => [key.slice(keyPrefix.length), messageId]));
}

/**
 * Maps a chat id to the message that was sent offline and will be retried. It is stored outside the chat, so that no
 * other device retries it too. Each chat has its own key, so that tabs never overwrite each other.
 */
export const useOfflineQueue = create(readOfflineQueue);

const reloadOfflineQueue = () => useOfflineQueue.setState(readOfflineQueue(), true);
addEventListener('storage', reloadOfflineQueue);

export function setOfflineMessage(chatId: string, messageId: string | null) {
  if (messageId === null) localStorage.removeItem(keyPrefix + chatId);
  else localStorage.setItem(keyPrefix + chatId, messageId);
  reloadOfflineQueue();
}
