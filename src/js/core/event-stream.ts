import type { SessionEvent, Unsubscribe } from '../types/index.js';

/** Iterates over events until one of `signals` aborts. Events that are buffered by then are still delivered. */
export function createEventStream(
  subscribe: (listener: (event: SessionEvent) => void) => Unsubscribe,
  signals: (AbortSignal | undefined)[],
): AsyncIterableIterator<SessionEvent> {
  const cancellation = new AbortController();
  const endSignal = AbortSignal.any([cancellation.signal, ...signals.filter((signal) => signal != null)]);
  const reader = new ReadableStream<SessionEvent>({
    start(controller) {
      const unsubscribe = subscribe((event) => controller.enqueue(event));
      const endStream = (): void => {
        unsubscribe();
        // A cancelled stream is already closed.
        if (!cancellation.signal.aborted) controller.close();
      };
      if (endSignal.aborted) endStream();
      else endSignal.addEventListener('abort', endStream, { once: true });
    },
    cancel: () => cancellation.abort(),
  }).getReader();
  return {
    next: () => reader.read() as Promise<IteratorResult<SessionEvent>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
