import { checkArgument } from '../arguments.js';
import { callSafely } from '../core/listeners.js';
import type { Unsubscribe } from '../types/index.js';
import type { SyncStatus } from './types.js';

/** Stores the status as an immutable snapshot, which is replaced only when a field changes. */
export class StatusStore {
  readonly #listeners = new Set<(status: SyncStatus) => void>();
  #snapshot: SyncStatus = Object.freeze({ state: 'syncing', pending: 0, lastSyncedAt: null, error: null });

  readonly get = (): SyncStatus => this.#snapshot;
  readonly subscribe = (listener: (status: SyncStatus) => void): Unsubscribe => {
    checkArgument(typeof listener === 'function', 'listener', 'a function', listener);
    const entry = (status: SyncStatus) => callSafely(listener, status);
    this.#listeners.add(entry);
    return () => this.#listeners.delete(entry);
  };

  update(patch: Partial<SyncStatus>): void {
    const previous = this.#snapshot;
    const next = { ...previous, ...patch };
    if (next.error?.message === previous.error?.message) next.error = previous.error;
    if (Object.entries(next).some(([field, value]) => value !== previous[field as keyof SyncStatus])) this.emit(next);
  }

  /** Notifies the listeners. Without `snapshot` it emits a copy of the current one, as when only `key` has changed. */
  emit(snapshot = { ...this.#snapshot }): void {
    this.#snapshot = Object.freeze(snapshot);
    for (const entry of this.#listeners) queueMicrotask(() => this.#listeners.has(entry) && entry(snapshot));
  }
}
