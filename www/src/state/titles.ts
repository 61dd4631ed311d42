// An untitled chat shows its first user message as the title. That is never stored, so it reflects edits and deletions.
import type { Session, SessionHeader } from 'chatfold';
import { useCallback } from 'react';
import { getTitleOrDefault } from '../format.js';
import { useAsyncValue } from '../ui/hooks.js';
import { useWorkspace } from './workspace.js';

const maxTitleLength = 60;

function truncateTitle(text: string) {
  const line = text.slice(0, 1000).replace(/\s+/g, ' ').trim();
  const graphemes = Array.from(new Intl.Segmenter().segment(line), ({ segment }) => segment);
  return graphemes.length > maxTitleLength ? `${graphemes.slice(0, maxTitleLength).join('').trimEnd()}…` : line;
}

async function readFirstUserMessage(chat: Session) {
  // Sequence numbers have gaps, so the first message may have any number.
  const newest = (await chat.getMessages({ limit: 1 })).messages[0]?.sequence ?? -1;
  for (let before = 4; ; before *= 2) {
    const { messages } = await chat.getMessages({ before, limit: before });
    const first = messages.find(({ role }) => role === 'user');
    if (first) return first.text || first.parts.find((part) => part.type === 'file')?.name;
    if (before > newest) return undefined;
  }
}

export const readTitle = async (chat: Session) =>
  chat.title ?? (truncateTitle((await readFirstUserMessage(chat)) ?? '') || getTitleOrDefault(chat));

export function useTitle(chat: SessionHeader) {
  const { sessions } = useWorkspace();
  const { id, title, messageCount, preview } = chat;
  // A new `preview` may mean that the first message was edited.
  const loadTitle = useCallback(async () => {
    const session = title === null && messageCount > 0 ? await sessions.get(id) : null;
    return session ? { id, text: await readTitle(session) } : null;
  }, [sessions, id, title, messageCount, preview]);
  const { value } = useAsyncValue(loadTitle);
  if (title !== null || messageCount === 0) return getTitleOrDefault(chat);
  return value?.id === id ? value.text : '…';
}
