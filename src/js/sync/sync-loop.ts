// The loop of the leader tab: schedules rounds and retries, and computes the status.

import type { ChatfoldError } from '../error.js';
import { Backoff } from './backoff.js';
import { openConnection, type Connection } from './connection.js';
import type { SyncConfig, SyncObserver } from './context.js';
import { getFailureState, hasErrorReason, isFatalError, isResumableError, toChatfoldError } from './errors.js';
import type { SyncStatus } from './types.js';
import { WakeSignal } from './wake-signal.js';

const MAX_RETRY_DELAY_MS = 30_000;
/** Retrying a rejected upload rescans all later changes, so it happens less often. */
const MAX_UPLOAD_RETRY_DELAY_MS = 3_600_000;

/** Receives the result of the first round that starts after it was registered. */
export type RoundCallback = (error: ChatfoldError | null) => void;

export class SyncLoop {
  readonly #config: SyncConfig;
  readonly #stopSignal: AbortSignal;
  readonly #publishStatus: (patch: Partial<SyncStatus>) => void;
  readonly #wakeSignal = new WakeSignal();
  readonly #roundBackoff = new Backoff(MAX_RETRY_DELAY_MS);
  readonly #uploadBackoff = new Backoff(MAX_UPLOAD_RETRY_DELAY_MS);
  readonly #callbacks: RoundCallback[] = [];
  #connection: Connection | undefined;
  #connectionController: AbortController | undefined;
  #isRoundRequested = true;
  /** A commit may have added a local change since the last count started. */
  #isCountStale = false;
  /** The local changes after this cursor count as pending. */
  #cursor: string | undefined;
  #remainingCounts = { push: 0, pull: 0 };
  /** The error that ended the last round. */
  #roundError: ChatfoldError | null = null;
  /** The error of the last remote document that was skipped. */
  #skipError: ChatfoldError | null = null;

  readonly #observer: SyncObserver = {
    onProgress: (direction, remainingCount) => {
      this.#remainingCounts[direction] = remainingCount;
      const pending = this.#remainingCounts.push + this.#remainingCounts.pull;
      this.#publishStatus({ state: 'syncing', pending, error: this.#skipError });
    },
    onSkip: (error) => (this.#skipError = error),
  };

  constructor(config: SyncConfig, publishStatus: (patch: Partial<SyncStatus>) => void, stopSignal: AbortSignal) {
    this.#config = config;
    this.#stopSignal = stopSignal;
    this.#publishStatus = publishStatus;
    stopSignal.addEventListener('abort', () => {
      this.#disconnect();
      this.#wakeSignal.wake();
    });
  }

  /** Makes the loop count the local changes and publish the status again. */
  invalidateCount(): void {
    this.#isCountStale = true;
    this.#wakeSignal.wake();
  }

  requestRound(callback?: RoundCallback): void {
    if (callback) this.#callbacks.push(callback);
    this.#isRoundRequested = true;
    this.#wakeSignal.wake();
  }

  /** Runs until the stop signal is aborted. Rejects with a fatal error. */
  async run(): Promise<void> {
    for (let unsentCount = 0; ;) {
      const callbacks = this.#callbacks.splice(0);
      const retryAt = Math.min(this.#roundBackoff.retryAt, this.#roundError ? Infinity : this.#uploadBackoff.retryAt);
      if (this.#isRoundRequested || performance.now() >= retryAt || (unsentCount > 0 && !this.#roundError))
        await this.#attemptRound(callbacks.length > 0);
      else await this.#wakeSignal.sleepUntil(retryAt);
      if (this.#stopSignal.aborted) return;
      unsentCount = await this.#countUnsentChanges();
      if (this.#stopSignal.aborted) return;

      const uploadErrors = [...(this.#connection?.uploadErrors.values() ?? [])];
      const error = this.#roundError ?? uploadErrors[0] ?? null;
      const pending = unsentCount + uploadErrors.length + this.#remainingCounts.pull;
      const state = pending > 0 || this.#isCountStale ? 'syncing' : 'idle';
      this.#publishStatus({ state: error ? getFailureState(error) : state, pending, error: error ?? this.#skipError });
      for (const callback of callbacks) callback(error);
    }
  }

  async #countUnsentChanges(): Promise<number> {
    this.#isCountStale = false;
    try {
      const { changes, remaining } = await this.#config.local.readChanges({ cursor: this.#cursor, limit: 1 });
      return changes.length + remaining;
    } catch (error) {
      if (isFatalError(error)) throw error;
      // This starts a round, which gets the same error and reports it.
      return 1;
    }
  }

  /** Runs a round, and schedules a retry if it fails. `isManual` is true for `syncNow`. */
  async #attemptRound(isManual: boolean): Promise<void> {
    this.#isRoundRequested = false;
    if (isManual) this.#config.endpoint.wrongPassword = undefined;
    try {
      await this.#runRound(isManual).catch((error: unknown) => {
        // A server that was emptied or restored only needs a new connection.
        if (!hasErrorReason(error, 'changed')) throw error;
        this.#disconnect();
        return this.#runRound(isManual);
      });
      this.#roundError = null;
    } catch (error) {
      if (isFatalError(error)) throw error;
      if (!isResumableError(error)) this.#disconnect();
      this.#roundError = toChatfoldError(error);
      this.#roundBackoff.scheduleRetry();
    }
  }

  async #runRound(isManual: boolean): Promise<void> {
    this.#stopSignal.throwIfAborted();
    const isUploadRetryDue = isManual || performance.now() >= this.#uploadBackoff.retryAt;
    if (this.#connection?.uploadErrors.size && isUploadRetryDue) this.#disconnect();
    const isNewConnection = !this.#connection;
    const { signal } = (this.#connectionController ??= new AbortController());
    const connection = (this.#connection ??= await openConnection(this.#config, this.#observer, signal));
    await connection.runRound(isNewConnection || isManual).finally(() => (this.#cursor = connection.checkpoint.cursor));
    this.#roundBackoff.reset();
    this.#remainingCounts = { push: 0, pull: 0 };
    connection.watchFeed(
      () => this.requestRound(),
      () => {
        if (signal.aborted) return;
        this.#roundBackoff.scheduleRetry();
        this.#wakeSignal.wake();
      },
    );

    if (connection.uploadErrors.size === 0) {
      this.#uploadBackoff.reset();
      this.#publishStatus({ lastSyncedAt: Date.now() });
    } else if (isNewConnection || this.#uploadBackoff.retryAt === Infinity) {
      this.#uploadBackoff.scheduleRetry();
    }
  }

  #disconnect(): void {
    this.#connectionController?.abort();
    this.#connection = this.#connectionController = undefined;
  }
}
