const INITIAL_DELAY_MS = 1000;

/** Exponential backoff with jitter, so that devices do not all retry at the same time. */
export class Backoff {
  readonly #maxDelayMs: number;
  #failureCount = 0;
  /** The time of the next retry on the clock of `performance.now()`, or Infinity if none is scheduled. */
  retryAt = Infinity;

  constructor(maxDelayMs: number) {
    this.#maxDelayMs = maxDelayMs;
  }

  scheduleRetry(): void {
    const delayMs = Math.min(INITIAL_DELAY_MS * 2 ** this.#failureCount++, this.#maxDelayMs);
    this.retryAt = performance.now() + delayMs * (1 - Math.random() / 2);
  }

  reset(): void {
    this.#failureCount = 0;
    this.retryAt = Infinity;
  }
}
