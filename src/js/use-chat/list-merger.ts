import type { UIMessage } from 'ai';
import { hashUIMessage } from '../adapters/ai-sdk/list/content-hash.js';
import { ListTracker } from '../adapters/ai-sdk/list/list-tracker.js';
import { toUIMessage } from '../adapters/ai-sdk/ui-messages.js';
import { isDeepEqual } from '../core/to-json.js';
import type { Message, Snapshot } from '../types/index.js';

/** Applies the changes of a session to a UI list, and keeps the app's own changes, which the next request stores. */
export class ListMerger<ChatMessage extends UIMessage> {
  readonly tracker = new ListTracker();
  /** The stored messages at the last merge. */
  #baseById = new Map<string, Message>();
  /** Messages that were added during a request. If they were tracked, that request would treat them as removed. */
  readonly #untrackedMessages: ChatMessage[] = [];

  /** Returns the merged list, in which unchanged messages keep their identity. */
  merge(
    list: ChatMessage[],
    snapshot: Pick<Snapshot, 'messages' | 'pendingToolCalls'>,
    ownReplyId?: string,
  ): ChatMessage[] {
    for (const message of this.#untrackedMessages.splice(0)) this.#track(message);
    const stored = snapshot.messages.filter(({ role }) => role !== 'summary');
    const storedById = new Map(stored.map((message) => [message.id, message]));
    const listById = new Map(list.map((message) => [message.id, message]));
    const unstoredByPredecessor = this.#groupUnstoredMessages(list, storedById);

    const merged = stored.flatMap((message) => {
      const { id } = message;
      const base = this.#baseById.get(id);
      const current = listById.get(id);
      if (!current) return base ? [] : [this.#convert(message)];
      // The list may have tool answers that it has not sent yet.
      const mayHaveAnswers = id === ownReplyId && snapshot.pendingToolCalls.some(({ messageId }) => messageId === id);
      const isCurrent = mayHaveAnswers || (base !== undefined && hasSameContent(base, message));
      return [isCurrent ? current : this.#convert(message), ...(unstoredByPredecessor.get(id) ?? [])];
    });
    // The app has not removed these, so their absence must not count as a removal.
    for (const { id } of list) if (this.#baseById.has(id) && !storedById.has(id)) this.tracker.delete(id);
    this.#baseById = storedById;
    return [...(unstoredByPredecessor.get(undefined) ?? []), ...merged];
  }

  /** Adds only earlier pages, because a running request owns the end of the list. */
  mergeEarlier(list: ChatMessage[], { messages }: Snapshot): ChatMessage[] {
    const listIds = new Set(list.map(({ id }) => id));
    const firstKnownIndex = messages.findIndex(({ id }) => this.#baseById.has(id) || listIds.has(id));
    const earlier = messages.slice(0, Math.max(firstKnownIndex, 0)).filter(({ role }) => role !== 'summary');
    const added = earlier.map(toUIMessage<ChatMessage>);
    for (const message of earlier) this.#baseById.set(message.id, message);
    for (const message of added) this.#untrackedMessages.push(message);
    return [...added, ...list];
  }

  /** Returns the messages that were never stored, such as a rejected one, by the id of the stored one before them. */
  #groupUnstoredMessages(
    list: ChatMessage[],
    storedById: Map<string, Message>,
  ): Map<string | undefined, ChatMessage[]> {
    const groups = new Map<string | undefined, ChatMessage[]>();
    let group: ChatMessage[] = [];
    groups.set(undefined, group);
    for (const message of list) {
      if (storedById.has(message.id)) {
        group = [];
        groups.set(message.id, group);
      } else if (!this.#baseById.has(message.id)) group.push(message);
    }
    return groups;
  }

  #convert(message: Message): ChatMessage {
    const uiMessage = toUIMessage<ChatMessage>(message);
    this.#track(uiMessage);
    return uiMessage;
  }

  #track(message: ChatMessage): void {
    this.tracker.add(message, hashUIMessage(message));
  }
}

function hasSameContent(left: Message, right: Message): boolean {
  return (
    left.status === right.status && isDeepEqual(left.parts, right.parts) && isDeepEqual(left.metadata, right.metadata)
  );
}
