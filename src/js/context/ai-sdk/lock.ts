/** For each key, a promise that settles when its last queued task has ended. */
const queueTails = new Map<string, Promise<unknown>>();

/** Runs `task` after the earlier tasks of `key` in this process. Rejects at once if `signal` aborts before that. */
export function runExclusive<T>(key: string, signal: AbortSignal | undefined, task: () => Promise<T>): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const abort = (): void => reject(signal?.reason);
  signal?.addEventListener('abort', abort);
  const tail = Promise.resolve(queueTails.get(key))
    .then(task)
    .then(resolve, reject)
    .finally(() => {
      signal?.removeEventListener('abort', abort);
      if (queueTails.get(key) === tail) queueTails.delete(key);
    });
  queueTails.set(key, tail);
  return promise;
}
