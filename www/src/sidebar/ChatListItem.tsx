import type { SessionHeader } from 'chatfold';
import { Pencil, Trash2 } from 'lucide-react';
import { useId, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { ReplyStatusTag } from '../chat/ReplyStatusTag.js';
import { formatShortDateTime } from '../format.js';
import { reportIfRejected } from '../state/notice.js';
import { useTitle } from '../state/titles.js';
import { showConfirmation, useView } from '../state/view.js';
import { getChatHref, useWorkspace } from '../state/workspace.js';
import { useSync } from '../sync/sync-store.js';
import { IconButton } from '../ui/IconButton.js';
import { stripMarkdown } from './strip-markdown.js';

export function ChatListItem({ chat, current }: { chat: SessionHeader; current: boolean }) {
  const { sessions } = useWorkspace();
  const [renaming, setRenaming] = useState(false);
  const link = useRef<HTMLAnchorElement>(null);
  const detailsId = useId();
  const title = useTitle(chat);

  function renameChat(text: string) {
    setRenaming(false);
    if (text && text !== title) reportIfRejected(sessions.get(chat.id).then((session) => session?.setTitle(text)));
  }

  if (renaming) {
    return (
      <li>
        <input
          aria-label="Chat title"
          defaultValue={title}
          autoFocus
          onFocus={(event) => event.target.select()}
          onBlur={(event) => renameChat(event.target.value.trim())}
          onKeyDown={(event) => {
            if (event.nativeEvent.isComposing || !['Enter', 'Escape'].includes(event.key)) return;
            event.preventDefault();
            if (event.key === 'Escape') event.currentTarget.value = title;
            flushSync(() => event.currentTarget.blur());
            link.current?.focus();
          }}
        />
      </li>
    );
  }

  const confirmDeleteChat = () =>
    showConfirmation({
      title: 'Delete this chat?',
      detail: `“${title}” and its messages will be removed for good, from ${useSync.getState().account ? 'every synced device' : 'this device'}.`,
      onConfirm: () => sessions.delete(chat.id),
    });

  return (
    <li className="chat-item">
      <a
        ref={link}
        href={getChatHref(chat.id)}
        aria-current={current ? 'page' : undefined}
        aria-describedby={detailsId}
        dir="auto"
        onClick={() => useView.setState({ targetMessage: null, sidebarOpen: false })}
      >
        {title}
      </a>
      <ReplyStatusTag chat={chat} />
      <IconButton icon={Pencil} label="Rename chat" onClick={() => setRenaming(true)} />
      <IconButton icon={Trash2} label="Delete chat" onClick={confirmDeleteChat} />
      <small id={detailsId}>
        {chat.messageCount > 0 && (
          <time dateTime={new Date(chat.updatedAt).toJSON()}>{formatShortDateTime(chat.updatedAt)}</time>
        )}
        {chat.preview && ' · '}
        <bdi>{stripMarkdown(chat.preview ?? '').join('')}</bdi>
      </small>
    </li>
  );
}
