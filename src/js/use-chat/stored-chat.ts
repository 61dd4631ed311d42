import { Chat } from '@ai-sdk/react';
import type { ChatTransport, UIMessage } from 'ai';
import { releaseFiles } from '../adapters/ai-sdk/blob-urls.js';
import { createTransport, type TransportOptions } from '../adapters/ai-sdk/transport.js';
import type { Compaction, ContextSnapshot, Session, Sessions, Snapshot, Unsubscribe } from '../types/index.js';
import { ListMerger } from './list-merger.js';

export type StoredChatOptions<ChatMessage extends UIMessage> = TransportOptions<ChatMessage> &
  Omit<ConstructorParameters<typeof Chat<ChatMessage>>[0], 'id' | 'messages' | 'transport'>;

export interface StoredChatState {
  /** Null while it loads, and until the first message of a new chat. */
  session: Session | null;
  isLoading: boolean;
  context: ContextSnapshot | null;
  hasEarlier: boolean;
  /** The messages of which the model received only an excerpt, or not every file, in the last turn. */
  clippedMessageIds: string[];
  loadError: Error | undefined;
}

const INITIAL_STATE: StoredChatState = {
  session: null,
  isLoading: true,
  context: null,
  hasEarlier: false,
  clippedMessageIds: [],
  loadError: undefined,
};

/** An AI SDK `Chat` whose list follows a session. It holds messages only while it has a subscriber or a request. */
export class StoredChat<ChatMessage extends UIMessage> {
  readonly chat: Chat<ChatMessage>;
  readonly #sessions: Sessions;
  readonly #listeners = new Set<() => void>();
  #options: StoredChatOptions<ChatMessage>;
  #state = INITIAL_STATE;
  #merger = new ListMerger<ChatMessage>();
  /** Set while the chat is open. Aborting it ends the subscriptions. */
  #connection: AbortController | undefined;

  constructor(sessions: Sessions, id: string, options: StoredChatOptions<ChatMessage>) {
    this.#sessions = sessions;
    this.#options = options;
    const getTransport = () => this.#createTransport();
    this.chat = new Chat<ChatMessage>({
      ...options,
      id,
      messages: [],
      transport: {
        get resumeStreamIsReplay() {
          return getTransport().resumeStreamIsReplay === true;
        },
        sendMessages: (request) => {
          this.#updateState({ clippedMessageIds: INITIAL_STATE.clippedMessageIds });
          return getTransport().sendMessages(request);
        },
        reconnectToStream: (request) => getTransport().reconnectToStream(request),
      },
      onData: (part) => {
        if (part.type === 'data-clippedMessageIds') this.#updateState({ clippedMessageIds: part.data as string[] });
        this.#options.onData?.(part);
      },
      onToolCall: (call) => this.#options.onToolCall?.(call),
      onFinish: (result) => this.#options.onFinish?.(result),
      onError: (error) => this.#options.onError?.(error),
      sendAutomaticallyWhen: (chat) => this.#options.sendAutomaticallyWhen?.(chat) ?? false,
    });
    this.chat['~registerStatusCallback'](() => {
      const snapshot = this.#state.session?.getSnapshot();
      if (snapshot && !this.#isBusy) this.#applySnapshot(snapshot, this.chat.lastMessage?.id);
      this.#updateConnection();
    });
  }

  readonly getState = (): StoredChatState => this.#state;

  readonly subscribe = (listener: () => void): Unsubscribe => {
    this.#listeners.add(listener);
    this.#updateConnection();
    return () => {
      this.#listeners.delete(listener);
      this.#updateConnection();
    };
  };

  readonly compact = async (options?: Parameters<Session['compact']>[0]): Promise<Compaction | null> => {
    // A click handler may pass its event, so only known options are forwarded.
    const { focus, throughMessageId, signal } = options ?? {};
    const knownOptions = { focus, throughMessageId, signal } as typeof options;
    return (await this.#state.session?.compact(knownOptions)) ?? null;
  };

  readonly loadEarlier = async (): Promise<void> => {
    await this.#state.session?.loadEarlier();
  };

  setOptions(options: StoredChatOptions<ChatMessage>): void {
    this.#options = options;
  }

  get #isBusy(): boolean {
    return this.chat.status === 'submitted' || this.chat.status === 'streaming';
  }

  #createTransport(): ChatTransport<ChatMessage> {
    const { via, usage } = this.#options;
    return createTransport(this.#sessions, { via, usage }, () => this.#merger.tracker);
  }

  #updateConnection(): void {
    if (this.#listeners.size > 0 || this.#isBusy) {
      if (!this.#connection) this.#open();
    } else if (this.#connection) {
      // React may subscribe again at once, and `sendAutomaticallyWhen` may start another request.
      setTimeout(() => {
        if (this.#listeners.size === 0 && !this.#isBusy) this.#close();
      });
    }
  }

  #open(): void {
    this.#connection = new AbortController();
    const { signal } = this.#connection;
    // A chat that is not stored yet may be created by a first message here, in another tab or on another device.
    const unsubscribe = this.#sessions.subscribe(() => {
      if (!this.#state.session) void this.#loadSession(signal);
    });
    signal.addEventListener('abort', unsubscribe);
    void this.#loadSession(signal);
  }

  #close(): void {
    this.#connection?.abort();
    this.#connection = undefined;
    this.#merger = new ListMerger();
    this.chat.messages = [];
    releaseFiles(this.chat.id);
    this.#updateState(INITIAL_STATE);
  }

  async #loadSession(signal: AbortSignal): Promise<void> {
    try {
      const session = await this.#sessions.get(this.chat.id);
      if (signal.aborted || this.#state.session) return;
      if (session) this.#watchSession(session, signal);
      this.#updateState({ session, isLoading: false, loadError: undefined });
    } catch (error) {
      if (!signal.aborted) this.#updateState({ isLoading: false, loadError: error as Error });
    }
  }

  #watchSession(session: Session, signal: AbortSignal): void {
    const subscriptions = [
      session.subscribe((snapshot) => this.#applySnapshot(snapshot)),
      session.on('deleted', () => {
        void this.chat.stop();
        this.#close();
        this.#open();
      }),
    ];
    for (const unsubscribe of subscriptions) signal.addEventListener('abort', unsubscribe);
  }

  #applySnapshot(snapshot: Snapshot, ownReplyId?: string): void {
    const list = this.chat.messages;
    const merged = this.#isBusy
      ? this.#merger.mergeEarlier(list, snapshot)
      : this.#merger.merge(list, snapshot, ownReplyId);
    if (merged.length !== list.length || merged.some((message, index) => message !== list[index]))
      this.chat.messages = merged;
    this.#updateState({ context: snapshot.context, hasEarlier: snapshot.hasEarlier });
  }

  #updateState(change: Partial<StoredChatState>): void {
    if (Object.entries(change).every(([key, value]) => this.#state[key as keyof StoredChatState] === value)) return;
    this.#state = { ...this.#state, ...change };
    for (const listener of this.#listeners) listener();
  }
}
