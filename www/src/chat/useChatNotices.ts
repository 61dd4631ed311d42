import type { ChatfoldError, Message, Session } from 'chatfold';
import { useEffect } from 'react';
import { showNotice } from '../state/notice.js';
import { describeChatError, isModelError } from '../state/error-messages.js';
import { useOfflineQueue } from '../state/offline-queue.js';
import { showMessage } from './navigation.js';

interface ChatNoticeOptions {
  isResolved?: () => boolean;
  /** The message that the notice links to. */
  messageId?: string | undefined;
}

const awaitsSummary = ({ compacted, compactedIntoMessageId }: Message) => compacted && !compactedIntoMessageId;

/** Shows notices for background events in the open chat, and dismisses each when its cause is resolved. */
export function useChatNotices(session: Session) {
  useEffect(() => {
    let dismissCurrentNotice = () => {};
    let isCauseResolved = () => false;

    function showChatNotice(text: string, { isResolved = () => false, messageId }: ChatNoticeOptions = {}) {
      const action = messageId && { label: 'Show', run: () => showMessage(session, messageId) };
      dismissCurrentNotice = showNotice(text, { isPersistent: true, ...(action && { action }) });
      isCauseResolved = isResolved;
    }

    function onError(error: ChatfoldError) {
      const { messageId, code } = error;
      const { messages } = session.getSnapshot();
      const isSkipped = Object(error.details).passedOver;
      // A failed turn has its own banner, which also reports an outage while the message is queued.
      const hasBanner = messageId !== undefined || (isModelError(error) && useOfflineQueue.getState().has(session.id));
      if (hasBanner && !isSkipped) return;
      if (isSkipped) {
        showChatNotice('The model would not summarize one message. Pin it, if the model should still see it.', {
          messageId,
        });
      } else if (code === 'context-overflow' && !error.cause) {
        showChatNotice('The server holds less than the window that is set, so this chat will fold sooner.');
      } else if (isModelError(error) && messages.some(awaitsSummary)) {
        const isResolved = () => !session.getSnapshot().messages.some(awaitsSummary);
        showChatNotice(`Some folded messages still await their summary. ${describeChatError(error)}`, { isResolved });
      } else if (!isModelError(error)) {
        showChatNotice(describeChatError(error));
      }
    }

    function onDiverged() {
      const branchPoint = session.getSnapshot().messages.findLast(({ branch }) => branch.count > 1);
      showChatNotice('This chat went on in two places. Both are kept: the arrows under a message lead to the other.', {
        messageId: branchPoint?.id,
      });
    }

    const unsubscribe = session.onEvent((event) => {
      if (event.type === 'error') onError(event.error);
      if (event.type === 'diverged') onDiverged();
      if (event.type === 'survivedDeletion') {
        showChatNotice('This chat was deleted on another device. The messages that it had not received are kept.');
      }
      if (event.type === 'historyChanged' && isCauseResolved()) dismissCurrentNotice();
    });
    return () => {
      unsubscribe();
      dismissCurrentNotice();
    };
  }, [session]);
}
