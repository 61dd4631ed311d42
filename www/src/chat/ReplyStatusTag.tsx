import type { SessionHeader } from 'chatfold';
import { useCallback } from 'react';
import { isBusy } from '../state/busy.js';
import { findUnansweredMessageId, useTurnFailures } from '../state/turns.js';
import { useOfflineQueue } from '../state/offline-queue.js';
import { useWorkspace } from '../state/workspace.js';
import { useAsyncValue } from '../ui/hooks.js';

/** Returns false once the queued message is deleted or no longer on the active branch. */
function useHasOfflineMessage(header: SessionHeader) {
  const { sessions } = useWorkspace();
  const messageId = useOfflineQueue((queue) => queue.get(header.id));
  const checkStillUnanswered = useCallback(async () => {
    if (messageId === undefined) return undefined;
    const chat = await sessions.get(header.id);
    return !!chat && (isBusy(chat) || findUnansweredMessageId((await chat.getMessages()).messages) === messageId);
  }, [sessions, header, messageId]);
  const { value } = useAsyncValue(checkStillUnanswered);
  return messageId !== undefined && value !== false;
}

/** Shows in the chat list whether the last message is queued for retry or has failed. */
export function ReplyStatusTag({ chat }: { chat: SessionHeader }) {
  const isWaiting = useHasOfflineMessage(chat);
  const failure = useTurnFailures((failures) => failures.get(chat.id));
  if (isWaiting) return <span className="tag reply-status">Waiting</span>;
  return (
    failure && (
      <span className="tag reply-status failed" title={failure.reason}>
        Failed
      </span>
    )
  );
}
