import type { Sessions } from 'chatfold';
import { sampleChatId } from '../sample/load.js';
import { isEmptyChat } from './empty-chat.js';
import { reportIfRejected } from './notice.js';
import { createCrossTabStore } from './cross-tab-store.js';
import { useWorkspaceStatus } from './workspace.js';

interface PersistenceState {
  /** The result of the last request. Some browsers prompt the user, so the app requests automatically only once. */
  answer: 'unasked' | 'granted' | 'refused';
  adviceDismissed: boolean;
}

const [usePersistence, updatePersistence] = createCrossTabStore<PersistenceState>(
  { answer: 'unasked', adviceDismissed: false },
  { name: 'chatfold-app:persistence' },
);
export { usePersistence };

export const dismissStorageWarning = () => updatePersistence(() => ({ adviceDismissed: true }));

export async function requestPersistentStorage(sessions: Sessions) {
  const granted = await sessions.requestPersistence();
  updatePersistence(() => ({ answer: granted ? 'granted' : 'refused' }));
  return granted;
}

/** Requests persistent storage once the user has a non-empty chat, and again when the app is installed. */
export function requestPersistentStorageWhenNeeded() {
  const getSessions = () => useWorkspaceStatus.getState().workspace?.sessions;
  let hasRequested = false;
  async function requestIfNeeded() {
    const sessions = getSessions();
    const shouldRequest = () => !hasRequested && usePersistence.getState().answer === 'unasked';
    if (!sessions || !shouldRequest()) return;
    const userChats = await sessions.list({
      limit: 1,
      filter: (chat) => !isEmptyChat(chat) && chat.id !== sampleChatId,
    });
    if (userChats.sessions.length === 0 || !shouldRequest()) return;
    hasRequested = true;
    await requestPersistentStorage(sessions);
  }
  // If listing fails here, it also fails in the sidebar, which reports it.
  const onChange = () => void requestIfNeeded().catch(() => {});

  useWorkspaceStatus.subscribe(({ workspace }, previous) => {
    if (workspace?.sessions === previous.workspace?.sessions) return;
    workspace?.sessions.subscribe(onChange);
    onChange();
  });
  addEventListener('appinstalled', () => {
    const sessions = getSessions();
    if (sessions) reportIfRejected(requestPersistentStorage(sessions));
  });
}
