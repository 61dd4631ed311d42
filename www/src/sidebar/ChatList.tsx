import { useSessionList } from 'chatfold/react';
import { useShallow } from 'zustand/react/shallow';
import { describeError } from '../format.js';
import { isEmptyChat } from '../state/empty-chat.js';
import { useDraftStorage } from '../state/draft-storage.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';
import { ChatListItem } from './ChatListItem.js';

export function ChatList() {
  const { sessions, session } = useWorkspace();
  const { sessions: chats, hasMore, loadMore, error } = useSessionList(sessions);
  const idsWithDrafts = useDraftStorage(useShallow((drafts) => [...drafts.keys()]));
  const emptyChatsInUse = chats.filter(
    (chat) => isEmptyChat(chat) && (chat.id === session.id || idsWithDrafts.includes(chat.id)),
  );
  const visibleChats = [...emptyChatsInUse, ...chats.filter((chat) => !isEmptyChat(chat))];

  return (
    <>
      <ul>
        {visibleChats.map((chat) => (
          <ChatListItem key={chat.id} chat={chat} current={chat.id === session.id} />
        ))}
      </ul>
      {hasMore && (
        <button className="link-button sidebar-note" onClick={loadMore}>
          Show older chats
        </button>
      )}
      <ErrorText>{error && describeError(error)}</ErrorText>
    </>
  );
}
