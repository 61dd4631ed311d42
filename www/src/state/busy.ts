import type { Session, Snapshot } from 'chatfold';
import { useSyncExternalStore } from 'react';
import { reportIfRejected, dismissLastError } from './notice.js';
import { useWorkspace } from './workspace.js';

/** An action on a busy chat would be queued invisibly, and then apply to a history that the user has not seen. */
export const isBusy = ({ state }: Pick<Snapshot, 'state'>) => state !== 'idle' && state !== 'awaitingUser';

/** Chats with an action that has started, which `state` only reflects a moment later. */
const chatsWithPendingAction = new Set<string>();

/** Runs `action` immediately, or drops it if the chat is busy. */
function runActionIfIdle(chat: Session, action: () => Promise<unknown>) {
  if (isBusy(chat) || chatsWithPendingAction.has(chat.id)) return;
  chatsWithPendingAction.add(chat.id);
  dismissLastError();
  reportIfRejected(action().finally(() => chatsWithPendingAction.delete(chat.id)));
}

export function useIsChatBusy() {
  const { session } = useWorkspace();
  return useSyncExternalStore(session.subscribe, () => isBusy(session));
}

/**
 * Returns a factory for the props of a button that modifies the open chat. During a reply the button is inactive but
 * keeps the focus.
 */
export function useChatActionProps() {
  const { session } = useWorkspace();
  const busy = useIsChatBusy();
  return (action: () => Promise<unknown>) => ({
    'aria-disabled': busy || undefined,
    onClick: () => runActionIfIdle(session, action),
  });
}
