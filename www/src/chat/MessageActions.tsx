import type { Message } from 'chatfold';
import { ChevronLeft, ChevronRight, Pencil, Pin, PinOff, RefreshCw, Trash2 } from 'lucide-react';
import { useChatActionProps } from '../state/busy.js';
import { runUserTurn } from '../state/turns.js';
import { showConfirmation } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { CopyButton } from '../ui/CopyButton.js';
import { IconButton } from '../ui/IconButton.js';
import { MessageTime } from './MessageTime.js';

function getStatusTags({ compacted, compactedIntoMessageId, pinned, status, finishReason }: Message) {
  return [
    compacted && (compactedIntoMessageId ? 'Folded' : 'Awaiting summary'),
    pinned && 'Pinned',
    status === 'interrupted' && 'Stopped',
    status === 'failed' && 'Failed',
    finishReason === 'length' && 'Cut off',
  ].filter((tag) => tag !== false);
}

interface Props {
  message: Message;
  onEdit: () => void;
  onSwitch: (index: number) => Promise<void>;
}

export function MessageActions({ message, onEdit, onSwitch }: Props) {
  const { session } = useWorkspace();
  const getActionProps = useChatActionProps();
  const { id, pinned } = message;
  if (message.status === 'streaming') return <div className="message-footer" />;

  const regenerate = () => runUserTurn(session.id, (chat) => chat.regenerate({ messageId: id }));
  const confirmDeleteMessage = () =>
    showConfirmation({
      title: 'Delete this message?',
      detail: 'It will be removed for good, along with any summary that covers it.',
      onConfirm: (signal) => session.deleteMessage(id, { signal }),
    });

  return (
    <div className="message-footer">
      {message.branch.count > 1 && <BranchArrows {...message.branch} onSwitch={onSwitch} />}
      <MessageTime time={message.createdAt} />
      {getStatusTags(message).map((tag) => (
        <span key={tag} className="tag">
          {tag}
        </span>
      ))}
      <div className="message-actions">
        <CopyButton label="Copy" getText={() => message.text} />
        {message.role === 'user' ? (
          <IconButton icon={Pencil} label="Edit" onClick={onEdit} />
        ) : (
          <IconButton icon={RefreshCw} label="Regenerate" {...getActionProps(regenerate)} />
        )}
        <IconButton
          icon={pinned ? PinOff : Pin}
          label={pinned ? 'Unpin' : 'Pin, so that it is never folded'}
          {...getActionProps(() => session.pin(id, !pinned))}
        />
        <IconButton icon={Trash2} label="Delete message" onClick={confirmDeleteMessage} />
      </div>
    </div>
  );
}

function BranchArrows({ index, count, onSwitch }: Message['branch'] & Pick<Props, 'onSwitch'>) {
  const getActionProps = useChatActionProps();
  // `disabled` would drop the focus at the first and last version.
  const getArrowProps = (targetIndex: number) =>
    targetIndex >= 0 && targetIndex < count ? getActionProps(() => onSwitch(targetIndex)) : { 'aria-disabled': true };

  return (
    <div className="branches">
      <IconButton icon={ChevronLeft} label="Previous version" data-repeats {...getArrowProps(index - 1)} />
      {index + 1} / {count}
      <IconButton icon={ChevronRight} label="Next version" data-repeats {...getArrowProps(index + 1)} />
    </div>
  );
}
