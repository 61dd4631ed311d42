// Coordinates the tabs that sync one database with one server. A Web Lock elects the leader, and a channel links the tabs.

import { watchPageLifecycle } from '../core/page-lifecycle.js';
import { ChatfoldError } from '../error.js';
import type { SyncStatus } from './types.js';

type SerializedError = Pick<ChatfoldError, 'code' | 'message' | 'details'> | null;

/** `hello` asks the leader for its status. `request` forwards a `syncNow`, and `answer` has its result. */
export type TabMessage =
  | { type: 'hello' | 'elected' }
  | { type: 'status'; status: Omit<SyncStatus, 'error'>; error: SerializedError }
  | { type: 'request'; id: string }
  | { type: 'answer'; id: string; error: SerializedError };

/** A structured clone of an error would lose `code` and `details`. */
export const serializeError = (error: ChatfoldError | null): SerializedError =>
  error && { code: error.code, message: error.message, details: error.details };
export const deserializeError = (error: SerializedError): ChatfoldError | null =>
  error && new ChatfoldError(error.code, error.message, { details: error.details });

interface ElectionCallbacks {
  /** This tab is the leader until `signal` is aborted. */
  onElected(signal: AbortSignal): void;
  onMessage(message: TabMessage): void;
  /** This tab has joined, or has resumed and may have missed messages. */
  onJoin(): void;
}

export class LeaderElection {
  readonly #name: string;
  readonly #callbacks: ElectionCallbacks;
  #channel: BroadcastChannel | undefined;
  #leaveController: AbortController | undefined;

  constructor(name: string, callbacks: ElectionCallbacks) {
    this.#name = name;
    this.#callbacks = callbacks;
  }

  /** Takes part until `signal` is aborted. A frozen or unloaded page releases the lock, so that another tab can lead. */
  joinUntil(signal: AbortSignal): void {
    watchPageLifecycle(this.#leave, this.#join, signal);
    signal.addEventListener('abort', this.#leave);
    this.#join();
  }

  broadcast(message: TabMessage): void {
    this.#channel?.postMessage(message);
  }

  readonly #join = (): void => {
    if (this.#leaveController) return;
    const { signal } = (this.#leaveController = new AbortController());
    // The lock is released on abort, because a frozen page cannot finish the database calls that are in progress.
    const becomeLeader = async (): Promise<void> => {
      if (signal.aborted) return;
      this.#callbacks.onElected(signal);
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
    };
    this.#channel = new BroadcastChannel(this.#name);
    this.#channel.onmessage = ({ data }: MessageEvent<TabMessage>) => this.#callbacks.onMessage(data);
    // If the browser denies the lock, every tab leads. That is safe, but duplicates requests.
    void navigator.locks.request(this.#name, { signal }, becomeLeader).catch(becomeLeader);
    this.#callbacks.onJoin();
  };

  readonly #leave = (): void => {
    this.#leaveController?.abort();
    this.#channel?.close();
    this.#leaveController = this.#channel = undefined;
  };
}
