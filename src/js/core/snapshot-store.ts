// Holds a session's snapshot, updates it from engine events, and emits the matching public events.

import type { CoreEvent, MessageView } from '../types/generated.js';
import type { Compaction, Message, Part, SessionEvent, SessionStatus, Snapshot } from '../types/index.js';
import { toPart } from './files.js';
import { Listeners } from './listeners.js';
import { isDeepEqual } from './to-json.js';
import { joinTextParts, toCompaction, toError, toMessage } from './to-public.js';

type StatusEvent = Extract<CoreEvent, { type: 'status' }>;

export class SnapshotStore {
  readonly events: Listeners<SessionEvent>;
  readonly subscribers: Listeners<Snapshot>;
  /** Called after the app's listeners have received a compaction. */
  onCompacted: ((compaction: Compaction) => void) | undefined;
  /** Aborted when no more events can be emitted. */
  readonly closeController = new AbortController();
  /** The engine sends every field before the app receives the session. */
  status = {} as Omit<Snapshot, 'messages'>;
  /** The state of this tab's own job, ignoring other tabs. */
  localState: SessionStatus['state'] = 'idle';
  /** True if the draft is streamed by the tab that generates it, and false if it was read from a checkpoint. */
  isDraftLive = false;
  readonly #id: string;
  #stored: Message[] = [];
  #draft: Message | null = null;
  #draftView: MessageView | null = null;
  #messages: readonly Message[] | null = null;
  #snapshot: Snapshot | null = null;

  constructor(id: string, onListenersChange: () => void) {
    this.#id = id;
    this.events = new Listeners(onListenersChange);
    this.subscribers = new Listeners(onListenersChange);
  }

  /** True if the store must stay alive even when the app holds no reference to its session. */
  get isInUse(): boolean {
    return this.events.hasListeners || this.subscribers.hasListeners || this.localState !== 'idle';
  }

  readonly getSnapshot = (): Snapshot => {
    this.#messages ??= Object.freeze(this.#draft ? [...this.#stored, this.#draft] : [...this.#stored]);
    return (this.#snapshot ??= Object.freeze({ ...this.status, messages: this.#messages }));
  };

  /** The partial reply, for a tab that has just opened the session. */
  get draft(): MessageView | null {
    return (
      this.#draft &&
      this.#draftView && { ...this.#draftView, record: { ...this.#draftView.record, parts: this.#draft.parts } }
    );
  }

  apply(
    event: Exclude<CoreEvent, { type: 'committed' | 'cleared' | 'damaged' | 'diverged' | 'survivedDeletion' }>,
  ): void {
    switch (event.type) {
      case 'status':
        return this.#setStatus(event);
      case 'settings':
        return this.#updateStatus({ settings: event.settings });
      case 'quotes':
        return this.#updateStatus({ quotes: event.quotes });
      case 'page':
        return this.#replaceRange(event.from, event.to, event.messages, event.hasEarlier);
      case 'stored':
        return this.#addStoredMessage(event.message);
      case 'draft':
        this.isDraftLive = event.message !== null;
        return this.#setDraft(event.message);
      case 'checkpoint':
        this.isDraftLive &&= event.message !== null;
        return this.isDraftLive ? undefined : this.#setDraft(event.message);
      case 'delta':
        return this.#appendText(event.index, event.isReasoning ? 'reasoning' : 'text', event.text);
      case 'partSet':
        return this.#setPart(event.index, toPart(event.part));
      case 'messageUpdated':
        return this.events.emit({ type: event.type, message: toMessage(this.#id, event.message) });
      case 'contextCompacted':
        return this.#emitCompaction(toCompaction(this.#id, event.compaction));
      case 'error':
        return this.events.emit({ type: event.type, error: toError(this.#id, event.error) });
      default:
        return this.events.emit(event);
    }
  }

  #emitCompaction(compaction: Compaction): void {
    this.events.emit({ type: 'contextCompacted', ...compaction });
    queueMicrotask(() => this.onCompacted?.(compaction));
  }

  #invalidateSnapshot(includeMessages: boolean): void {
    if (includeMessages) this.#messages = null;
    this.#snapshot = null;
    this.subscribers.notify(this.getSnapshot);
  }

  /** A field that is deeply equal to its previous value keeps its identity. */
  #updateStatus(fields: Partial<SnapshotStore['status']>): void {
    const changes = Object.entries(fields).filter(
      ([key, value]) => !isDeepEqual(value, this.status[key as keyof typeof fields]),
    );
    if (changes.length === 0) return;
    Object.assign(this.status, Object.fromEntries(changes));
    this.#invalidateSnapshot(false);
  }

  #setStatus({
    header,
    state,
    ownState: localState,
    context,
    usage,
    questions,
    pendingCalls,
    queued,
  }: StatusEvent): void {
    this.localState = localState;
    this.#updateStatus({
      ...header,
      state,
      context,
      usage,
      pendingQuestions: questions,
      pendingToolCalls: pendingCalls,
      queued,
    });
  }

  #findIndex(sequence: number): number {
    return this.#stored.findLastIndex((message) => message.sequence < sequence) + 1;
  }

  #replaceRange(from: number, to: number, views: MessageView[], hasEarlier: boolean | null): void {
    const start = this.#findIndex(from);
    const end = this.#findIndex(to);
    const previous = new Map(this.#stored.slice(start, end).map((message) => [message.id, message]));
    const messages = views.map((view) => {
      const message = toMessage(this.#id, view);
      const old = previous.get(message.id);
      return old && isDeepEqual(old, message) ? old : message;
    });
    this.#stored = this.#stored.slice(0, start).concat(messages, this.#stored.slice(end));
    if (messages.some(({ id }) => id === this.#draft?.id)) this.#draft = null;
    if (hasEarlier !== null) this.#updateStatus({ hasEarlier });
    this.#invalidateSnapshot(true);
  }

  #addStoredMessage(view: MessageView): void {
    const message = toMessage(this.#id, view);
    const endsDraft = message.id === this.#draft?.id;
    this.#stored.splice(this.#findIndex(message.sequence), Infinity, message);
    if (endsDraft) this.#draft = null;
    this.#invalidateSnapshot(true);
    this.events.emit({ type: endsDraft ? 'messageUpdated' : 'messageAdded', message });
  }

  #setDraft(view: MessageView | null): void {
    // Another tab's messages can arrive after this tab has already read the commit.
    const isStored = view && this.#stored.slice(this.#findIndex(view.sequence)).some(({ id }) => id === view.record.id);
    const previous = this.#draft;
    const message = view && !isStored ? toMessage(this.#id, view) : null;
    if (isDeepEqual(previous, message)) return;
    this.#draft = message;
    this.#draftView = view;
    this.#invalidateSnapshot(true);
    if (!message) return this.events.emit({ type: 'historyChanged' });
    // A reply that resumes after pending tool calls was already stored once.
    const isKnown = previous?.id === message.id || view?.record.lineage.edited !== undefined;
    this.events.emit({ type: isKnown ? 'messageUpdated' : 'messageAdded', message });
  }

  #appendText(index: number, type: 'text' | 'reasoning', text: string): void {
    const part = this.#draft?.parts[index];
    this.#setPart(index, { type, text: (part?.type === type ? part.text : '') + text });
    if (this.#draft && this.isDraftLive) this.events.emit({ type: `${type}Delta`, messageId: this.#draft.id, text });
  }

  #setPart(index: number, part: Part): void {
    if (!this.#draft || !this.isDraftLive) return;
    const messageId = this.#draft.id;
    const isNew = index >= this.#draft.parts.length;
    const parts = this.#draft.parts.toSpliced(index, 1, part);
    this.#draft = { ...this.#draft, parts, text: joinTextParts(parts) };
    this.#invalidateSnapshot(true);
    if (part.type !== 'text' && part.type !== 'reasoning')
      this.events.emit({ type: 'partUpdated', messageId, index, part });
    if (part.type === 'toolCall' && isNew) this.events.emit({ type: 'toolCallStarted', messageId, call: part });
    if (part.type === 'toolResult') this.events.emit({ type: 'toolCallCompleted', messageId, result: part });
  }
}
