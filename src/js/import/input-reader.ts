import { reportProgress } from '../core/export.js';
import { yieldNow } from '../core/scheduler.js';
import { ChatfoldError } from '../error.js';
import type { Progress } from '../types/index.js';
import { toInvalidFileError } from './limits.js';

export interface InputFile {
  /** For error messages. */
  name: string;
  /** The original name of a top-level file. */
  fileName?: string;
  size: number;
  /** True if the file was passed to `importChats`, and false for a zip entry. */
  isTopLevel: boolean;
  open(): Promise<ReadableStream<Uint8Array>>;
}

/** The `name` of the input when `importChats` gets a single file. */
export const SINGLE_FILE_NAME = 'the file';

const HEAD_LENGTH = 200;
const MAX_CHUNK_BYTES = 64 * 1024;
const TIME_SLICE_MS = 12;

/** Reads input files in chunks. It reports progress, checks the abort signal and yields to the event loop. */
export class InputReader {
  readonly #options: Progress;
  readonly #totalBytes: number;
  #bytesRead = 0;
  #lastYieldTime = performance.now();

  constructor(inputs: InputFile[], options: Progress) {
    this.#options = options;
    this.#totalBytes = inputs.reduce((bytes, { size }) => bytes + size, 0);
  }

  async *readChunks(input: InputFile): AsyncGenerator<Uint8Array, void> {
    const throwReadError = (error: unknown): never => {
      throw toInvalidFileError(error, `Could not read ${input.name}`);
    };
    const reader = (await input.open().catch(throwReadError)).getReader();
    try {
      for (;;) {
        const { done, value } = await reader.read().catch(throwReadError);
        if (done) return this.#emitProgress();
        for (let start = 0; start < value.length; start += MAX_CHUNK_BYTES) {
          const slice = value.subarray(start, start + MAX_CHUNK_BYTES);
          yield slice;
          this.#bytesRead += slice.length;
          await this.yieldIfNeeded();
        }
      }
    } finally {
      // Cancelling a failed stream only repeats its error.
      reader.cancel().catch(() => {});
    }
  }

  /** Reads `input` to its end and discards the bytes. */
  async drain(input: InputFile): Promise<void> {
    const chunks = this.readChunks(input);
    while (!(await chunks.next()).done);
  }

  /** Returns the first characters of `input`, without leading whitespace. Reports no progress. */
  async readHead(input: InputFile): Promise<string> {
    const decoder = new TextDecoder();
    let head = '';
    for await (const bytes of new InputReader([], { signal: this.#options.signal } as Progress).readChunks(input)) {
      head = (head + decoder.decode(bytes, { stream: true })).trimStart();
      if (head.length >= Math.min(HEAD_LENGTH, input.size)) break;
    }
    return head;
  }

  /** Yields to the event loop if the time slice has elapsed. Throws if the signal is aborted. */
  async yieldIfNeeded(): Promise<void> {
    if (performance.now() - this.#lastYieldTime > TIME_SLICE_MS) {
      this.#emitProgress();
      await yieldNow();
      this.#lastYieldTime = performance.now();
    }
    const { signal } = this.#options;
    if (signal?.aborted) throw new ChatfoldError('aborted', 'The import was aborted.', { cause: signal.reason });
  }

  #emitProgress(): void {
    reportProgress(this.#options, this.#bytesRead, this.#totalBytes);
  }
}
