import type { UIMessage } from 'ai';
import type { Message } from '../../types/index.js';
import { withBlobUrl } from './blob-urls.js';
import { hashUIMessage } from './list/content-hash.js';
import { ListTracker } from './list/list-tracker.js';
import { registerLoadedList } from './list/tracker-registry.js';
import { toUIParts } from './ui-parts.js';

/** Converts stored messages to the form that `useChat` had. Summaries are omitted. */
export function toUIMessages<ChatMessage extends UIMessage = UIMessage>(messages: readonly Message[]): ChatMessage[] {
  const list = messages.filter(({ role }) => role !== 'summary').map(toUIMessage<ChatMessage>);
  const tracker = new ListTracker();
  for (const message of list) tracker.add(message, hashUIMessage(message));
  tracker.firstId = list[0]?.id;
  if (messages[0]) registerLoadedList(messages[0].sessionId, list, tracker);
  return list;
}

export function toUIMessage<ChatMessage extends UIMessage>(message: Message): ChatMessage {
  const { id, role, parts, metadata } = message;
  const partsWithUrls = parts.map((part, index) => withBlobUrl(part, message, index));
  const uiParts = toUIParts({ ...message, parts: partsWithUrls }, 'page').map(({ part }) => part);
  return { id, role, parts: uiParts, ...(metadata !== null && { metadata }) } as ChatMessage;
}
