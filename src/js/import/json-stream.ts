import type { ChatfoldError } from '../error.js';
import { MIB } from '../limits.js';
import { createInvalidFileError, MAX_CHAT_BYTES, createTooLargeError } from './limits.js';
import { type JsonSlice, END_OF_ARRAY, JsonSplitter } from './json-splitter.js';
import { tryParseJson, asString } from './coerce.js';

/** Represents an entry that is too large or is not valid JSON. */
export class UnreadableEntry {
  readonly error: ChatfoldError;
  /** The title found in the entry's first bytes, or ''. */
  readonly title: string;

  constructor(error: ChatfoldError, { chunks }: JsonSlice) {
    const prefixes = chunks.slice(0, 2).map((chunk) => new TextDecoder().decode(chunk.subarray(0, 2000)));
    this.error = error;
    this.title = asString(tryParseJson(/"(?:title|name)"\s*:\s*("(?:[^"\\]|\\.)*")/.exec(prefixes.join(''))?.[1]));
  }
}

/**
 * Streams JSON or JSON Lines. Yields each top-level value; for an array, each element and then `END_OF_ARRAY`. If
 * `isWrapped`, it yields the elements of the arrays in a top-level object.
 */
export async function* readJsonValues(
  chunks: AsyncIterable<Uint8Array>,
  name: string,
  isWrapped: boolean,
): AsyncGenerator<unknown, void> {
  const splitter = new JsonSplitter(isWrapped ? 1 : 0);
  function* drainValues(): Generator<unknown, void> {
    for (const slice of splitter.slices.splice(0)) yield slice === END_OF_ARRAY ? slice : parseSlice(slice, name);
  }
  let byteCount = 0;
  for await (const chunk of chunks) {
    splitter.write(byteCount === 0 ? stripByteOrderMark(chunk) : chunk);
    byteCount += chunk.length;
    if (splitter.slices.length > 0) yield* drainValues();
  }
  if (!splitter.end()) throw createInvalidFileError(`The JSON in ${name} is truncated after ${byteCount} bytes.`);
  yield* drainValues();
}

const stripByteOrderMark = (bytes: Uint8Array) => (bytes[0] === 0xef ? bytes.subarray(3) : bytes);

const decoder = new TextDecoder('utf-8', { fatal: true });

function parseSlice(slice: JsonSlice, name: string): unknown {
  if (slice.length > MAX_CHAT_BYTES)
    return new UnreadableEntry(
      createTooLargeError(
        `A chat in ${name} has ${slice.length} bytes, over the limit of ${MAX_CHAT_BYTES / MIB} MiB.`,
      ),
      slice,
    );
  const bytes = new Uint8Array(slice.length);
  let offset = 0;
  for (const chunk of slice.chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  try {
    return JSON.parse(decoder.decode(bytes));
  } catch (cause) {
    return new UnreadableEntry(
      createInvalidFileError(
        `The JSON in ${name} has a syntax error or invalid UTF-8 in the entry from byte ${slice.offset}.`,
        cause,
      ),
      slice,
    );
  }
}
