// Makes the active branch equal to the UI's list, so that the model receives what the user sees. Nothing is deleted.

import type { UIMessage } from 'ai';
import { ChatfoldError } from '../../../error.js';
import type { Json, Message, Part, Session, Sessions } from '../../../types/index.js';
import { hashStoredMessage, hashUIMessage } from './content-hash.js';
import { type BranchItem, diffList, isListEntry, type ListDiff, type ListEntry } from './diff.js';
import type { ListTracker } from './list-tracker.js';
import { type MessageContent, MessageTree } from './message-tree.js';

const READ_PAGE_SIZE = 200;

export interface ListContext {
  sessions: Sessions;
  session: Session;
  tracker: ListTracker;
  toParts: (message: UIMessage) => Part[];
  /** The list is one that a route received and saved, so it lacks the compacted messages. */
  isCompactedCopy: boolean;
}

/** Reconciles the list of one request. */
export class ListReconciler {
  readonly last: ListEntry;
  readonly #context: ListContext;
  readonly #history: ListEntry[];
  readonly #hashesById: Map<string, string>;
  /** The end of the active branch without summaries, back to the oldest message that the list has or had. */
  #branch: Message[] = [];
  #tree: MessageTree | undefined;

  constructor(context: ListContext, history: UIMessage[], last: UIMessage) {
    const toEntry = (message: UIMessage) => ({ message, hash: hashUIMessage(message) });
    this.#context = context;
    this.last = toEntry(last);
    // A list may repeat an id, such as that of a greeting that the app adds to the loaded history.
    const uniqueMessages = new Map(history.map((message) => [message.id, message]));
    uniqueMessages.delete(last.id);
    this.#history = [...uniqueMessages.values()].map(toEntry);
    this.#hashesById = new Map([...this.#history, this.last].map(({ message, hash }) => [message.id, hash]));
  }

  /** Compares the list with the active branch, and changes nothing. */
  async compare(): Promise<ListDiff> {
    await this.#readBranch();
    return this.#diff();
  }

  /**
   * Stores every message but the last, which has to replace `displaced` if that is set. `wasLastStored` is true if the
   * list's branch had the last message with the same content.
   */
  async storeHistory(): Promise<Omit<ListDiff, 'additions'> & { wasLastStored: boolean }> {
    await this.#readBranch();
    await this.#activateListBranch();
    const { storedLast, displaced = storedLast, additions } = this.#diff();
    const wasLastStored = storedLast !== undefined && hashStoredMessage(storedLast) === this.last.hash;
    if (additions.length > 0) {
      if (displaced) await this.#addBranch(displaced, additions);
      else await this.#append(additions.filter(isListEntry));
      await this.#readBranch();
    }
    const diff = this.#diff();
    if (diff.additions.length > 0)
      throw new ChatfoldError(
        'conflict',
        'The active branch changed while the list was stored. Send the request again.',
      );
    this.#updateTracker();
    return { ...diff, wasLastStored };
  }

  /** Stores the last message in place of the reply `displaced`, which `session.edit` does not accept. */
  async storeLast(displaced: Message): Promise<void> {
    const tree = await this.#loadTree();
    await tree.addBranch(displaced.id, [this.#toContent(this.last.message)]);
    this.#track(this.last);
  }

  #diff(): ListDiff {
    const storedIds = this.#listStoredIds();
    const history = this.#history.filter((entry) => storedIds.has(entry.message.id) || this.#hasContent(entry));
    const diff = diffList(this.#branch, history, this.last.message.id, this.#context.tracker);
    return { ...diff, additions: diff.additions.filter((item) => !isListEntry(item) || this.#hasContent(item)) };
  }

  async #readBranch(): Promise<void> {
    const { session, tracker } = this.#context;
    const soughtEntries = this.#history.filter((entry) => !tracker.searchedDifferences.has(toDifferenceKey(entry)));
    const soughtIds = new Set(soughtEntries.map(({ message }) => message.id));
    if (tracker.firstId !== undefined) soughtIds.add(tracker.firstId);
    const snapshot = session.getSnapshot();
    const pages: (readonly Message[])[] = [];
    let page = { messages: snapshot.messages, hasMore: snapshot.hasEarlier };
    let hasShared = false;
    let hasTracked = false;
    for (;;) {
      pages.push(page.messages);
      for (const { id } of page.messages) {
        soughtIds.delete(id);
        hasShared ||= this.#hashesById.has(id);
        hasTracked ||= tracker.has(id);
      }
      // An emptied list replaces the chat from its first message.
      const mayBeEmptied = hasTracked && !hasShared;
      if (!page.hasMore || (soughtIds.size === 0 && !mayBeEmptied)) break;
      page = await session.getMessages({ before: page.messages[0]?.sequence, limit: READ_PAGE_SIZE });
    }
    this.#branch = pages.reverse().flatMap((messages) => messages.filter(({ role }) => role !== 'summary'));
    this.#excuseDifferences();
  }

  /** Updates the tracker for the differences that the app has not caused. */
  #excuseDifferences(): void {
    const { tracker, isCompactedCopy } = this.#context;
    const storedIds = this.#listStoredIds();
    for (const entry of this.#history)
      if (storedIds.has(entry.message.id) && tracker.takeInexactMark(entry.message.id)) this.#track(entry);
    if (!isCompactedCopy) return;
    for (const message of this.#branch) {
      const isInList = this.#hashesById.has(message.id);
      if (isInList) tracker.addStored(message);
      else tracker.delete(message.id);
      if (isInList && !message.pinned) break;
    }
  }

  /** The app may have returned to an earlier list, or another tab or device may have switched the branch. */
  async #activateListBranch(): Promise<void> {
    const { tracker } = this.#context;
    const isLastTracked = tracker.hasContent(this.last.message.id, this.last.hash);
    const differences = this.#listDifferences(isLastTracked ? [...this.#history, this.last] : this.#history);
    if (differences.every((key) => tracker.searchedDifferences.has(key))) return;
    const tree = await this.#loadTree();
    const activeIds = this.#listStoredIds();
    // A deleted message may have a copy on an inactive branch, which must not make that branch the best match.
    const restorableHashes = [...this.#hashesById].filter(([id]) => activeIds.has(id) || !tree.isDeleted(id));
    if (await tree.activateBestMatch(new Map(restorableHashes))) {
      this.#tree = undefined;
      await this.#readBranch();
    }

    const storedHashes = this.#mapStoredHashes();
    for (const entry of this.#history) {
      const { id } = entry.message;
      if (!storedHashes.has(id) && tree.isDeleted(id)) this.#track(entry);
      // The list combines several branches, so this message is stored again as if it were new.
      else if (storedHashes.get(id) !== entry.hash && tree.listHashes(id).includes(entry.hash)) tracker.delete(id);
    }
  }

  /** Returns a key for each difference between `entries` and the active branch that an inactive branch might explain. */
  #listDifferences(entries: ListEntry[]): string[] {
    const storedHashes = this.#mapStoredHashes();
    const mismatches = entries
      .filter((entry) => storedHashes.get(entry.message.id) !== entry.hash && this.#hasContent(entry))
      .map((entry) => toDifferenceKey(entry, storedHashes.get(entry.message.id)));
    const isInList = ({ id }: Message) => this.#hashesById.has(id);
    const skippedForks = this.#branch
      .slice(this.#branch.findIndex(isInList), this.#branch.findLastIndex(isInList))
      .filter((message) => message.branch.count > 1 && !isInList(message));
    return [...mismatches, ...skippedForks.map(({ id }) => id)];
  }

  /** A message that the session rejects stays in the list, so it is omitted, and does not fail every request. */
  async #addBranch(displaced: Message, items: BranchItem[]): Promise<void> {
    const tree = await this.#loadTree();
    const entries = items.filter(isListEntry);
    const exclusions: BranchItem[][] = [[], ...entries.map((entry) => [entry]), entries];
    for (const excluded of exclusions) {
      const contents = items
        .filter((item) => !excluded.includes(item))
        .map((item) => (isListEntry(item) ? this.#toContent(item.message) : item.id));
      try {
        if (contents.length > 0) await tree.addBranch(displaced.id, contents);
        break;
      } catch (error) {
        if (!isInvalidMessageError(error) || excluded === entries) throw error;
      }
    }
    this.#tree = undefined;
    for (const entry of entries) this.#track(entry);
  }

  /** Bisects `entries` to omit those that the session rejects. */
  async #append(entries: ListEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const contents = entries.map(({ message }) => this.#toContent(message));
    try {
      await this.#context.session.append(contents.map(({ parts, ...fields }) => ({ ...fields, content: parts })));
    } catch (error) {
      if (!isInvalidMessageError(error)) throw error;
      if (entries.length > 1) {
        const middle = entries.length >> 1;
        await this.#append(entries.slice(0, middle));
        await this.#append(entries.slice(middle));
      }
    }
    for (const entry of entries) this.#track(entry);
  }

  #updateTracker(): void {
    const { tracker } = this.#context;
    const storedIds = this.#listStoredIds();
    const sharedEntries = this.#history.filter(({ message }) => storedIds.has(message.id));
    for (const entry of sharedEntries) this.#track(entry);
    tracker.firstId = (sharedEntries[0] ?? this.last).message.id;
    for (const key of this.#listDifferences(this.#history)) tracker.searchedDifferences.add(key);
  }

  #track({ message, hash }: ListEntry): void {
    this.#context.tracker.add(message, hash);
  }

  async #loadTree(): Promise<MessageTree> {
    return (this.#tree ??= await MessageTree.load(this.#context.sessions, this.#context.session));
  }

  #listStoredIds(): Set<string> {
    return new Set(this.#branch.map(({ id }) => id));
  }

  #mapStoredHashes(): Map<string, string> {
    return new Map(this.#branch.map((message) => [message.id, hashStoredMessage(message)]));
  }

  #hasContent({ message }: ListEntry): boolean {
    return this.#context.toParts(message).length > 0;
  }

  #toContent(message: UIMessage): MessageContent & { role: 'user' | 'assistant' } {
    return {
      id: message.id,
      role: message.role === 'user' ? 'user' : 'assistant',
      parts: this.#context.toParts(message),
      metadata: (message.metadata ?? null) as Json,
    };
  }
}

function toDifferenceKey({ message, hash }: ListEntry, storedHash = ''): string {
  return `${message.id}:${hash}:${storedHash}`;
}

function isInvalidMessageError(error: unknown): boolean {
  return error instanceof ChatfoldError && ['too-large', 'invalid-argument', 'invalid-file'].includes(error.code);
}
