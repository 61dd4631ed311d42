/** An interruptible sleep. If `wake` is called while nothing sleeps, the next `sleepUntil` returns immediately. */
export class WakeSignal {
  #wakeUp = Promise.withResolvers<void>();

  readonly wake = (): void => this.#wakeUp.resolve();

  /** Resolves on `wake`, or at `time` on the clock of `performance.now()`. */
  async sleepUntil(time: number): Promise<void> {
    const timer = time < Infinity ? setTimeout(this.wake, time - performance.now()) : undefined;
    await this.#wakeUp.promise;
    clearTimeout(timer);
    this.#wakeUp = Promise.withResolvers();
  }
}
