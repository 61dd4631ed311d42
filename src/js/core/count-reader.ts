import { ChatfoldError } from '../error.js';
import { getErrorMessage } from './serialize-error.js';

const MAX_TOKEN_COUNT = 2 ** 30;

/**
 * Returns a function that reads a token count from a callback of the app. It never throws, because the wasm calls it
 * synchronously and no exception may unwind through wasm frames. `reportError` gets the first of consecutive failures.
 */
export function createCountReader(
  reportError: (error: ChatfoldError) => void,
): (name: string, read: () => unknown) => number | undefined {
  const failingCallbacks = new Set<string>();
  return (name, read) => {
    try {
      const value = read();
      if (value === undefined) return undefined;
      if (typeof value !== 'number' || !(value >= 0))
        throw new TypeError(`it must return a number >= 0, got ${String(value)}`);
      failingCallbacks.delete(name);
      return Math.min(Math.ceil(value), MAX_TOKEN_COUNT);
    } catch (cause) {
      if (!failingCallbacks.has(name))
        reportError(new ChatfoldError('callback-failed', `${name} failed: ${getErrorMessage(cause)}`, { cause }));
      failingCallbacks.add(name);
      return undefined;
    }
  };
}
