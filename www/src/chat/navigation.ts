import type { Session, Sessions } from 'chatfold';
import { showNotice } from '../state/notice.js';
import { readTitle } from '../state/titles.js';
import { getChatAfterReload, showChat } from '../state/workspace.js';

/** Returns the id of the chat from whose summary this chat was forked. */
function getParentChatId({ metadata }: Session) {
  const { continues } = Object(metadata) as { continues?: unknown };
  return typeof continues === 'string' ? continues : null;
}

export async function continueInNewChat(sessions: Sessions, chat: Session) {
  const title = `${(await readTitle(chat)).replace(/, continued$/, '')}, continued`;
  const next = await sessions.fork(chat.id, { fromSummary: true, title });
  await next.updateSettings({ metadata: { ...Object(next.metadata), continues: chat.id } });
  showChat(next.id);
}

/** Scrolls to a message of this chat, or of an earlier one that it continues. */
export async function showMessage(start: Session, messageId: string) {
  const visitedIds = new Set<string>();
  for (let chat: Session | null = start; chat && !visitedIds.has(chat.id);) {
    visitedIds.add(chat.id);
    const message = await chat.getMessage(messageId);
    if (message) return showChat(chat.id, { sessionId: chat.id, messageId, sequence: message.sequence });
    const parentId = getParentChatId(chat);
    chat = parentId === null ? null : await getChatAfterReload(parentId);
  }
  showNotice('That message has been deleted, or is in another version of its chat.');
}
