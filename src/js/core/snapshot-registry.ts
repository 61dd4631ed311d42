// Weakly holds the snapshot stores of open sessions, and releases a session once its store is garbage collected.

import { ChatfoldError } from '../error.js';
import { SnapshotStore } from './snapshot-store.js';

export class SnapshotRegistry {
  readonly #stores = new Map<string, WeakRef<SnapshotStore>>();
  readonly #retained = new Set<SnapshotStore>();
  readonly #finalizer = new FinalizationRegistry<string>((id) => this.#releaseIfUnused(id));
  readonly #release: (id: string) => void;
  /** Descriptions of corrupt data that no listener has received yet, by session id. */
  readonly #corruptionReports = new Map<string, string[]>();
  /** While any session is being opened, no store is dropped and no session is released. */
  readonly #pendingOpens = new Set<Promise<unknown>>();

  constructor(release: (id: string) => void) {
    this.#release = release;
  }

  get(id: string): SnapshotStore | undefined {
    return this.#stores.get(id)?.deref();
  }

  create(id: string): SnapshotStore {
    const store: SnapshotStore = new SnapshotStore(id, () => this.updateRetention(id));
    this.#stores.set(id, new WeakRef(store));
    this.#finalizer.register(store, id);
    this.#retained.add(store);
    return store;
  }

  delete(id: string): void {
    this.#retained.delete(this.get(id) as SnapshotStore);
    this.#stores.delete(id);
  }

  forEach(visit: (store: SnapshotStore, id: string) => void): void {
    for (const id of [...this.#stores.keys()]) {
      const store = this.get(id);
      if (store) visit(store, id);
    }
  }

  async retainWhileOpening<T>(opening: Promise<T>): Promise<T> {
    this.#pendingOpens.add(opening);
    return opening.finally(() => {
      this.#pendingOpens.delete(opening);
      [...this.#retained].forEach((store) => this.updateRetention(store.status.id));
    });
  }

  /** Holds a strong reference to a store while it is in use, and delivers pending corruption reports. */
  updateRetention(id: string): void {
    const store = this.get(id);
    if (!store) return;
    if (store.isInUse) this.#retained.add(store);
    else if (this.#pendingOpens.size === 0) this.#retained.delete(store);
    // Deferred, so that all listeners added in the same task receive the report.
    if (store.events.hasListeners && this.#corruptionReports.size > 0)
      queueMicrotask(() => this.#emitCorruptionReports(store, id));
  }

  /** An empty `id` means the global notes, whose corruption is reported through any session. */
  addCorruptionReport(id: string, description: string): void {
    this.#corruptionReports.set(id, [...(this.#corruptionReports.get(id) ?? []), description]);
    this.forEach((_, openId) => this.updateRetention(openId));
  }

  #emitCorruptionReports(store: SnapshotStore, sessionId: string): void {
    for (const id of store.events.hasListeners ? [sessionId, ''] : []) {
      for (const damage of this.#corruptionReports.get(id) ?? []) {
        const message = `A stored record was damaged, and ${id ? `the session "${id}"` : 'the memory'} lost ${damage}.`;
        const error = new ChatfoldError('storage-failed', message, { details: { sessionId: id || null, damage } });
        store.events.emit({ type: 'error', error });
      }
      this.#corruptionReports.delete(id);
    }
  }

  async #releaseIfUnused(id: string): Promise<void> {
    while (this.#pendingOpens.size > 0) await Promise.allSettled(this.#pendingOpens);
    if (!this.get(id) && this.#stores.delete(id)) this.#release(id);
  }
}
