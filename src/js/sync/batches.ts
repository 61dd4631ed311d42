import { yieldNow } from '../core/scheduler.js';

/** Yields consecutive items whose sizes sum to at most `maxSize`. A larger item is a batch by itself. */
export function* splitIntoBatches<T>(items: T[], maxSize: number, getSize: (item: T) => number): Generator<T[]> {
  let batch: T[] = [];
  let batchSize = 0;
  for (const item of items) {
    const size = getSize(item);
    if (batch.length > 0 && batchSize + size > maxSize) {
      yield batch;
      batch = [];
      batchSize = 0;
    }
    batch.push(item);
    batchSize += size;
  }
  if (batch.length > 0) yield batch;
}

/** WebCrypto completes this many calls in a few milliseconds. */
const MAX_CONCURRENT_CALLS = 100;

/** Maps `items` concurrently in batches, and yields to the event loop between two batches. */
export async function mapInBatches<T, U>(items: T[], transform: (item: T) => Promise<U>): Promise<U[]> {
  const results: U[] = [];
  for (const batch of splitIntoBatches(items, MAX_CONCURRENT_CALLS, () => 1)) {
    // Chromium resolves a small WebCrypto call within the same task, so awaiting it does not yield.
    if (results.length > 0) await yieldNow();
    results.push(...(await Promise.all(batch.map(transform))));
  }
  return results;
}
