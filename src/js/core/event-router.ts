// Routes events between the engine, the open sessions' snapshots and other tabs.

import type { ChatfoldError } from '../error.js';
import type { CoreEvent, SessionCommand } from '../types/generated.js';
import type { SessionEvent } from '../types/index.js';
import { WasmBridge } from './wasm-bridge.js';
import type { AppContext } from './callbacks.js';
import { createHost, type Host } from './host.js';
import { Listeners } from './listeners.js';
import type { SnapshotStore } from './snapshot-store.js';
import { SnapshotRegistry } from './snapshot-registry.js';
import {
  singleTabCoordinator,
  createTabCoordinator,
  type TabListener,
  type TabMessage,
  type TabCoordinator,
} from './tab-coordinator.js';
import { isLiveEvent } from './to-public.js';

export class EventRouter {
  readonly bridge = new WasmBridge((error) => this.#handleTrap(error));
  /** Notified when the session list or the memory changes. */
  readonly subscribers = new Listeners<void>();
  readonly tabs: TabCoordinator;
  readonly host: Host;
  readonly snapshots = new SnapshotRegistry(
    (id) => void this.bridge.run(undefined, { type: 'release', id }).catch(() => undefined),
  );
  databaseId = '';
  /** The tail of each session's queue of tab messages, which are handled in the order received. */
  readonly #messageQueues = new WeakMap<SnapshotStore, Promise<unknown>>();

  constructor(app: AppContext, database: string | undefined) {
    const listener: TabListener = {
      onMessage: (message) => this.#handleTabMessage(message),
      onSuspend: () => this.bridge.suspend(),
      onResume: () => {
        this.bridge.resume();
        this.#refreshAll();
      },
    };
    this.tabs = database === undefined ? singleTabCoordinator : createTabCoordinator(database, listener);
    const emit = (sessionId: string, event: CoreEvent): void => this.#handleEngineEvent(sessionId, event);
    this.host = createHost(app, this.tabs, emit, (error) => this.#emitToAllSessions({ type: 'error', error }));
  }

  async readDatabaseId(): Promise<void> {
    this.databaseId = await this.bridge.run(undefined, { type: 'getDatabaseId' });
  }

  close(): void {
    this.tabs.close();
    this.snapshots.forEach((store, id) => {
      store.closeController.abort();
      this.snapshots.delete(id);
    });
  }

  #refreshAll(): void {
    // A failure here surfaces in the app's next call.
    void this.readDatabaseId()
      .catch(() => undefined)
      .then(() => this.subscribers.notify(() => undefined));
    this.snapshots.forEach((store, sessionId) => {
      // Deltas of another tab's reply may have been missed.
      if (store.localState === 'idle') store.isDraftLive = false;
      this.#handleTabMessage({ type: 'committed', sessionId });
      this.tabs.post({ type: 'hello', sessionId });
    });
  }

  #handleTrap(error: ChatfoldError): void {
    this.host.releaseAll();
    this.#emitToAllSessions({ type: 'error', error });
    queueMicrotask(() => this.close());
  }

  #emitToAllSessions(event: SessionEvent): void {
    this.snapshots.forEach((store) => store.events.emit(event));
  }

  #emitMemoryChange(event: Extract<SessionEvent, { type: 'memoryChanged' }>): void {
    if (event.note.sessionId === null) this.#emitToAllSessions(event);
    else this.snapshots.get(event.note.sessionId)?.events.emit(event);
    this.subscribers.notify(() => undefined);
  }

  #handleEngineEvent(sessionId: string, event: CoreEvent): void {
    if (event.type === 'committed') {
      this.subscribers.notify(() => undefined);
      return this.tabs.post({ type: 'committed', sessionId });
    }
    if (event.type === 'cleared') {
      queueMicrotask(() => this.#refreshAll());
      return this.tabs.post({ type: 'cleared', sessionId });
    }
    if (event.type === 'memoryChanged') {
      this.#emitMemoryChange(event);
      return this.tabs.post({ type: 'memory', sessionId, event });
    }
    if (event.type === 'diverged' || event.type === 'survivedDeletion') {
      this.snapshots.get(sessionId)?.events.emit(event);
      return this.tabs.post({ type: event.type, sessionId });
    }
    if (event.type === 'damaged') return this.snapshots.addCorruptionReport(sessionId, event.what);
    // `settings` is the first event that the engine emits for a session.
    const store = this.snapshots.get(sessionId) ?? (event.type === 'settings' && this.snapshots.create(sessionId));
    if (!store) return;
    if (event.type === 'status' && event.ownState !== store.localState) {
      this.tabs.post({ type: 'state', sessionId, state: event.ownState });
      // A busy tab ignores other tabs' replies, and one may have started while this page was suspended.
      if (event.ownState === 'idle') this.tabs.post({ type: 'hello', sessionId });
    }
    store.apply(event);
    if (event.type === 'status') this.snapshots.updateRetention(sessionId);
    if (isLiveEvent(event)) {
      this.tabs.post({ type: 'live', sessionId, event });
    } else if (event.type === 'deleted') {
      this.snapshots.delete(sessionId);
      queueMicrotask(() => store.closeController.abort());
    }
  }

  #handleTabMessage(message: TabMessage): void {
    const { sessionId } = message;
    if (message.type === 'cleared') return this.#refreshAll();
    if (message.type === 'memory') return this.#emitMemoryChange(message.event);
    if (message.type === 'committed') this.subscribers.notify(() => undefined);
    // A failure here surfaces in the app's next call.
    const run = (command: SessionCommand): Promise<unknown> =>
      this.bridge.run(sessionId, command).catch(() => undefined);
    const store = this.snapshots.get(sessionId);
    if (!store) return void (message.type === 'committed' && run({ type: 'refresh' }));
    const enqueue = (task: () => unknown): void => {
      this.#messageQueues.set(store, (this.#messageQueues.get(store) ?? Promise.resolve()).then(task));
    };
    switch (message.type) {
      case 'committed':
        return enqueue(() => run({ type: 'refresh' }));
      case 'state':
        return enqueue(() => run({ type: 'observe', state: message.state }));
      case 'live':
        return enqueue(() => store.localState === 'idle' && store.apply(message.event));
      case 'diverged':
      case 'survivedDeletion': {
        const { type } = message;
        return enqueue(() => store.events.emit({ type }));
      }
      case 'stop':
        return void run({ type: 'stop', fromAnotherTab: true });
      case 'ping':
        return void run({ type: 'isAtWork' }).then(
          (isAtWork) => isAtWork && this.tabs.post({ type: 'pong', sessionId }),
        );
      case 'pong':
        return;
      case 'hello':
        if (store.localState === 'idle') return;
        this.tabs.post({ type: 'state', sessionId, state: store.localState });
        if (store.draft) this.tabs.post({ type: 'live', sessionId, event: { type: 'draft', message: store.draft } });
    }
  }
}
