// Splits an export into lines and parses them. An invalid line does not affect the others.

import { isObject } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { MIB } from '../limits.js';
import { MAX_MESSAGE_MIB } from '../types/generated.js';
import type { FilePart, ImportSource, Progress } from '../types/index.js';
import { throwIfAborted, reportProgress } from './export.js';
import { base64ToBlob, mapFiles } from './files.js';
import { toJson } from './to-json.js';
import { getErrorMessage } from './serialize-error.js';

/** The size of the largest message when every character is escaped. */
const MAX_LINE_BYTES = 6 * (MAX_MESSAGE_MIB + 1) * MIB;
const NEWLINE = 10;

export type ImportLine = Record<string, unknown>;
/** A line's bytes or its parsed value, or null if it exceeds `MAX_LINE_BYTES`. */
type RawLine = Uint8Array | object | null;

export const createInvalidFileError = (message: string, cause?: unknown): ChatfoldError =>
  new ChatfoldError('invalid-file', message, { cause });

class LineSplitter {
  #chunks: Uint8Array[] = [];
  #length = 0;

  split(bytes: Uint8Array): RawLine[] {
    const lines: RawLine[] = [];
    let start = 0;
    for (let end; (end = bytes.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      this.#append(bytes.subarray(start, end));
      lines.push(this.flush());
    }
    this.#append(bytes.slice(start));
    return lines;
  }

  flush(): RawLine {
    const line = this.#length > MAX_LINE_BYTES ? null : new Uint8Array(this.#length);
    let offset = 0;
    for (const chunk of this.#chunks.splice(0)) {
      line?.set(chunk, offset);
      offset += chunk.length;
    }
    this.#length = 0;
    return line;
  }

  #append(chunk: Uint8Array): void {
    this.#length += chunk.length;
    if (this.#length <= MAX_LINE_BYTES) this.#chunks.push(chunk);
  }
}

export async function* readLines(file: ImportSource, progress: Progress): AsyncGenerator<RawLine[]> {
  const size = 'size' in file ? file.size : 0;
  const reader = ('stream' in file ? file.stream() : file).getReader();
  const cancel = (): void => void reader.cancel().catch(() => undefined);
  const splitter = new LineSplitter();
  let done = 0;
  progress.signal?.addEventListener('abort', cancel);
  try {
    for (;;) {
      throwIfAborted(progress.signal);
      const { value } = await reader.read();
      throwIfAborted(progress.signal);
      if (!value) return yield [splitter.flush()];
      yield Array.isArray(value) ? value : splitter.split(value);
      done += value.length;
      reportProgress(progress, done, Math.max(size, done));
    }
  } catch (error) {
    throw error instanceof ChatfoldError
      ? error
      : createInvalidFileError(`The file could not be read: ${getErrorMessage(error)}`, error);
  } finally {
    progress.signal?.removeEventListener('abort', cancel);
    cancel();
  }
}

/** Returns undefined for a blank line. */
export function parseLine(raw: RawLine, lineNumber: number, decoder: TextDecoder): ImportLine | undefined {
  if (raw === null)
    throw new ChatfoldError('too-large', `Line ${lineNumber} is longer than a ${MAX_MESSAGE_MIB} MiB message can be.`);
  let line: unknown = raw;
  try {
    if (raw instanceof Uint8Array) {
      const text = decoder.decode(raw).trim();
      if (!text) return undefined;
      line = JSON.parse(text);
    }
  } catch (cause) {
    throw createInvalidFileError(
      `Line ${lineNumber} is not JSON in UTF-8, so the file is damaged or truncated.`,
      cause,
    );
  }
  if (!isObject(line)) throw createInvalidFileError(`Line ${lineNumber} is not a JSON object.`);
  return line as ImportLine;
}

export const getParts = ({ parts }: ImportLine): ImportLine[] => (Array.isArray(parts) ? parts.filter(isObject) : []);

/** Converts a line to the engine's input: base64 files become Blobs. */
export async function prepareLine(line: ImportLine, lineNumber: number): Promise<ImportLine> {
  if (!getParts(line).some((part) => 'base64' in part || 'files' in part)) return toJson(line) as ImportLine;
  const parts = await mapFiles(line.parts as unknown[], async (file) => {
    const { base64, ...rest } = file as FilePart & { base64?: unknown };
    if (typeof base64 !== 'string') return file;
    const blob = await base64ToBlob(base64, String(file.mediaType)).catch(() => null);
    if (!blob) throw createInvalidFileError(`Line ${lineNumber} has a file that is not base64.`);
    return { ...rest, blob };
  });
  return toJson({ ...line, parts }) as ImportLine;
}

/**
 * Converts a timestamp in seconds, microseconds or nanoseconds that falls between 2001 and 2286. Read as milliseconds,
 * none of these is a plausible date for a chat.
 */
function toMilliseconds(time: unknown): unknown {
  if (typeof time !== 'number') return time;
  const scaled = [time * 1e3, time / 1e3, time / 1e6].find((candidate) => candidate >= 1e12 && candidate < 1e13);
  return scaled === undefined ? time : Math.round(scaled);
}

const TIMESTAMP_FIELDS = ['createdAt', 'updatedAt'];

export const hasNonMillisecondTimestamp = (line: ImportLine): boolean =>
  TIMESTAMP_FIELDS.some((field) => toMilliseconds(line[field]) !== line[field]);

export function normalizeTimestamps(line: ImportLine): void {
  for (const field of TIMESTAMP_FIELDS) if (field in line) line[field] = toMilliseconds(line[field]);
}
