// Adapts a running callback of the app to the handle that the wasm polls.

import { ChatfoldError } from '../error.js';
import type { ChatReply, Chunk } from '../types/index.js';
import { flattenError, getErrorMessage } from './serialize-error.js';
import { toJson } from './to-json.js';

/** A host resource owned by the engine, which awaits `next` for each value and calls `release` when done. */
export interface HostHandle {
  next(): Promise<unknown>;
  release(): void;
}

/** Yields the client's chunks as JSON, and rejoins a surrogate pair that was split across two chunks. */
export async function* normalizeChunks(reply: ChatReply): AsyncGenerator<unknown> {
  const source = typeof reply === 'string' ? [reply] : reply;
  if (!(Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source))) {
    throw new TypeError(
      `it must return a string or an iterable of chunks, not ${reply === null ? 'null' : typeof reply}`,
    );
  }
  const pendingSurrogates = { text: '', reasoning: '' };
  for await (const rawChunk of source) {
    let chunk: Chunk = typeof rawChunk === 'string' ? { type: 'text', text: rawChunk } : rawChunk;
    if ((chunk?.type === 'text' || chunk?.type === 'reasoning') && typeof chunk.text === 'string') {
      const text: string = pendingSurrogates[chunk.type] + chunk.text;
      const end = chunk.providerData == null && /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
      pendingSurrogates[chunk.type] = text.slice(end);
      chunk = { ...chunk, text: text.slice(0, end) };
    }
    yield toJson(chunk);
  }
  for (const [type, text] of Object.entries(pendingSurrogates)) if (text) yield toJson({ type, text });
}

/** Converts a thrown value to the fields of Rust's `CallbackError`. */
export function toCallbackError(cause: unknown, isOverflow?: boolean): object {
  return {
    cause,
    message: getErrorMessage(cause),
    description: flattenError(cause),
    isOverflow,
    isTooLarge: cause instanceof ChatfoldError && cause.code === 'too-large',
    retryHint: (Object(cause) as { retryHint?: unknown }).retryHint,
  };
}

interface CallbackHandleOptions {
  /** False if the callback is finished after its first value. */
  isStream: boolean;
  isOverflow?: (error: unknown) => boolean | undefined;
}

/** Releasing the handle before the callback has finished aborts the `signal` that `run` receives. */
export function createCallbackHandle(
  run: (signal: AbortSignal) => AsyncGenerator<unknown>,
  { isStream, isOverflow }: CallbackHandleOptions,
): HostHandle {
  const controller = new AbortController();
  const values = run(controller.signal);
  let isFinished = false;
  return {
    // The app's code runs from a microtask, never under a wasm frame.
    next: () =>
      Promise.resolve()
        .then(() => values.next())
        .then(
          ({ done, value }) => {
            isFinished = done === true || !isStream;
            return value;
          },
          (cause: unknown) => {
            isFinished = true;
            throw toCallbackError(cause, isOverflow?.(cause));
          },
        ),
    release() {
      queueMicrotask(() => {
        if (!isFinished) controller.abort();
        values.return(undefined).catch(() => undefined);
      });
    },
  };
}
