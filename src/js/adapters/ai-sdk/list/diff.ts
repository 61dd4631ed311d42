// Compares a UI list with the active branch.

import type { UIMessage } from 'ai';
import type { Message } from '../../../types/index.js';
import { hashStoredMessage, joinTexts } from './content-hash.js';
import type { ListTracker } from './list-tracker.js';

export interface ListEntry {
  message: UIMessage;
  hash: string;
}

/** A message of the branch that the list describes: either a stored one, or one that only the list has. */
export type BranchItem = Message | ListEntry;

export interface ListDiff {
  /** The first stored message that must leave the active branch, together with all later ones. */
  displaced: Message | undefined;
  /** The messages that must follow the unchanged start of the branch, without the list's last message. */
  additions: BranchItem[];
  /** The stored message with the id of the list's last message. */
  storedLast: Message | undefined;
}

export function isListEntry(item: BranchItem): item is ListEntry {
  return 'hash' in item;
}

/** `branch` is the end of the active branch, and `history` is the list without its last message, `lastId`. */
export function diffList(branch: Message[], history: ListEntry[], lastId: string, tracker: ListTracker): ListDiff {
  const storedLast = branch.find(({ id }) => id === lastId);
  const stored = storedLast ? branch.slice(0, branch.indexOf(storedLast)) : branch;
  const storedById = new Map(stored.map((message) => [message.id, message]));
  const firstSharedIndex = history.findIndex(({ message }) => storedById.has(message.id));
  const wasEmptied = firstSharedIndex < 0 && !storedLast && stored.some(({ id }) => tracker.has(id));
  const listIds = new Set([...history.map(({ message }) => message.id), lastId]);
  const unseenByPredecessor = groupUnseenMessages(wasEmptied ? [] : branch, listIds, tracker);

  const target: BranchItem[] = unseenByPredecessor.get(undefined) ?? [];
  // Messages before the first shared one, such as a greeting above a page of the history, have no position in the chat.
  for (const entry of history.slice(Math.max(firstSharedIndex, 0))) {
    const { id } = entry.message;
    const storedMessage = storedById.get(id);
    if (storedMessage) target.push(isChanged(entry, storedMessage, tracker) ? entry : storedMessage);
    // A tracked message that is no longer stored was deleted, and must not be restored.
    else if (!tracker.has(id)) target.push(entry);
    for (const unseen of unseenByPredecessor.get(id) ?? []) target.push(unseen);
  }

  const mismatchIndex = stored.findIndex((message, index) => message !== target[index]);
  const sharedCount = mismatchIndex < 0 ? stored.length : mismatchIndex;
  return { displaced: stored[sharedCount], additions: target.slice(sharedCount), storedLast };
}

/** Returns the stored messages that the list never had, by the id of the list message that precedes them. */
function groupUnseenMessages(
  branch: Message[],
  listIds: Set<string>,
  tracker: ListTracker,
): Map<string | undefined, Message[]> {
  const groups = new Map<string | undefined, Message[]>();
  let predecessorId: string | undefined;
  let group: Message[] = [];
  for (const message of branch) {
    if (!listIds.has(message.id)) {
      // A reply that was stopped before its first chunk may not have reached the list.
      if (!tracker.has(message.id) || message.parts.length === 0) group.push(message);
      continue;
    }
    // In an untracked list, such as a copy that the app saved, a gap between two messages is a removal.
    if (predecessorId === undefined || tracker.has(message.id)) groups.set(predecessorId, group);
    predecessorId = message.id;
    group = [];
  }
  return groups.set(predecessorId, group);
}

/** Returns true if the app has changed the message. A list that is only out of date has a tracked version. */
function isChanged({ message, hash }: ListEntry, stored: Message, tracker: ListTracker): boolean {
  return !tracker.hasContent(message.id, hash) && hash !== hashStoredMessage(stored) && !isCutShort(message, stored);
}

/** When a stream is stopped or fails, `useChat` drops the chunks that it has not read. */
function isCutShort({ parts }: UIMessage, stored: Message): boolean {
  const storedText = stored.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return stored.status !== 'complete' && storedText.startsWith(joinTexts(parts, 'text'));
}
