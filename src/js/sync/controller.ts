// The sync of one tab. The leader tab runs the sync loop. The others mirror its status and forward `syncNow` to it.

import { ChatfoldError } from '../error.js';
import type { Sessions } from '../types/index.js';
import type { SyncConfig } from './context.js';
import { CouchDbClient } from './couchdb-client.js';
import { getFailureState, toChatfoldError } from './errors.js';
import { deserializeError, LeaderElection, serializeError, type TabMessage } from './leader-election.js';
import { StatusStore } from './status-store.js';
import { SyncLoop, type RoundCallback } from './sync-loop.js';
import type { SyncStatus } from './types.js';

export class SyncController {
  readonly status = new StatusStore();
  readonly #config: SyncConfig;
  readonly #election: LeaderElection;
  readonly #stopController = new AbortController();
  /** This tab's unsettled calls of `syncNow`, by request id. */
  readonly #requests = new Map<string, RoundCallback>();
  /** Defined while this tab is the leader. */
  #loop: SyncLoop | undefined;
  #isUnlocking = false;
  /** Resolves when this tab's sync loop and its cleanup have ended. */
  #completion: Promise<unknown> = Promise.resolve();

  constructor(config: SyncConfig) {
    this.#config = config;
    const lockName = JSON.stringify(['chatfold-sync', config.local.databaseId, config.endpoint.url]);
    this.#election = new LeaderElection(lockName, {
      onElected: (signal) => {
        this.#completion = this.#runAsLeader(signal);
      },
      onMessage: (message) => this.#handleMessage(message),
      onJoin: () => {
        this.#refreshStatus();
        this.#resendRequests();
      },
    });
  }

  /** Rejects only for a wrong passphrase. */
  async start(sessions: Sessions): Promise<void> {
    const { signal } = this.#stopController;
    const unsubscribe = sessions.subscribe(() =>
      this.#config.local.isCleared ? this.#handleClear() : this.#refreshStatus(),
    );
    signal.addEventListener('abort', unsubscribe);
    const error = await this.#unlock();
    if (error?.code === 'wrong-passphrase') throw error;
    if (signal.aborted) return;
    if (error) this.status.update({ state: getFailureState(error), error });
    globalThis.addEventListener?.('online', () => this.#loop?.requestRound(), { signal });
    this.#election.joinUntil(signal);
  }

  syncNow(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#stopController.signal.throwIfAborted();
      const id = crypto.randomUUID();
      this.#requests.set(id, (error) => {
        this.#requests.delete(id);
        if (error) reject(error);
        else resolve();
      });
      this.#sendRequest(id);
    });
  }

  async stop(): Promise<void> {
    this.#shutDown(null);
    await this.#completion;
  }

  /** Every tab verifies its own passphrase, and has its own `key`. Returns the error, if any. */
  async #unlock(): Promise<ChatfoldError | null> {
    const { keyring, endpoint } = this.#config;
    const { signal } = this.#stopController;
    this.#isUnlocking = true;
    const error = await keyring.unlock(new CouchDbClient(endpoint, signal)).then(() => null, toChatfoldError);
    this.#isUnlocking = false;
    if (error?.code === 'wrong-passphrase' && !signal.aborted) this.#shutDown(error);
    return error;
  }

  async #runAsLeader(signal: AbortSignal): Promise<void> {
    this.#loop = new SyncLoop(this.#config, (patch) => signal.aborted || this.#publishStatus(patch), signal);
    signal.addEventListener('abort', () => (this.#loop = undefined));
    this.#election.broadcast({ type: 'elected' });
    this.#resendRequests();
    try {
      await this.#loop.run();
    } catch (cause) {
      const error = toChatfoldError(cause);
      if (error.code === 'conflict') this.#handleClear();
      else this.#shutDown(error.code === 'closed' ? null : error);
    }
  }

  #publishStatus(patch: Partial<SyncStatus>): void {
    this.status.update(patch);
    const { error, ...status } = this.status.get();
    this.#election.broadcast({ type: 'status', status, error: serializeError(error) });
  }

  /** Leaves `idle` until the leader has counted the local changes and published the status again. */
  #refreshStatus(): void {
    if (this.status.get().state === 'idle') this.status.update({ state: 'syncing' });
    if (this.#loop) this.#loop.invalidateCount();
    else this.#election.broadcast({ type: 'hello' });
  }

  #sendRequest(id: string): void {
    if (this.#loop) this.#loop.requestRound(this.#requests.get(id));
    else this.#election.broadcast({ type: 'request', id });
  }

  #resendRequests(): void {
    for (const id of this.#requests.keys()) this.#sendRequest(id);
  }

  #handleMessage(message: TabMessage): void {
    switch (message.type) {
      case 'hello':
        return this.#loop?.invalidateCount();
      case 'elected':
        return this.#resendRequests();
      case 'request':
        return this.#loop?.requestRound((error) =>
          this.#election.broadcast({ type: 'answer', id: message.id, error: serializeError(error) }),
        );
      case 'answer':
        return this.#requests.get(message.id)?.(deserializeError(message.error));
      case 'status':
        if (!this.#loop) void this.#mirrorStatus({ ...message.status, error: deserializeError(message.error) });
    }
  }

  async #mirrorStatus(status: SyncStatus): Promise<void> {
    this.status.update(status);
    // A tab that started offline has no key, and can derive it once the leader has reached the server.
    if (status.state !== 'idle' || this.#config.keyring.key || this.#isUnlocking) return;
    if (!(await this.#unlock())) this.status.emit();
  }

  #handleClear(): void {
    this.#shutDown(null);
    this.#completion = this.#completion.then(() => this.#config.keyring.deleteSalt());
  }

  #shutDown(error: ChatfoldError | null): void {
    this.status.update({ state: error ? 'failed' : 'stopped', error });
    const reason = error ?? new ChatfoldError('closed', 'The sync has stopped.');
    this.#stopController.abort(reason);
    for (const callback of this.#requests.values()) callback(reason);
  }
}
