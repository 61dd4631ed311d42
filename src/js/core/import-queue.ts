// Sends imported chats to the engine in batches, so that parsing overlaps with database writes.

import { type ChatfoldError, isInvalidFileError } from '../error.js';
import { MIB } from '../limits.js';
import type { ImportResult } from '../types/generated.js';
import type { WasmBridge } from './wasm-bridge.js';
import { type ImportLine, getParts } from './import-lines.js';

/** A batch is indexed and written without yielding, so a larger one would block the page. */
const MAX_BATCH_COST = MIB / 2;
/** A chat above this cost is stored before more input is read, and an abort does not wait for it. */
const LARGE_CHAT_COST = 4 * MIB;
const MAX_BATCHES_IN_FLIGHT = 3;
const LINE_COST = 300;
const CHAT_COST = 8000;

interface ImportBatch {
  chats: ImportLine[][];
  /** For each chat, the import result, or null if the chat already exists and needs a merge. */
  results: Promise<(ImportResult | null)[]>;
}

type ResultListener = (session: ImportLine, result: ImportResult | ChatfoldError) => void;

/** Estimates the cost of importing a line, in bytes of text. */
function estimateLineCost(line: ImportLine): number {
  const getPartSize = ({ text, url, blob, ...rest }: ImportLine): number =>
    (blob as Blob | undefined)?.size ?? String(text ?? url ?? JSON.stringify(rest)).length;
  return getParts(line).reduce(
    (sum, part) => sum + getPartSize(part),
    LINE_COST + (typeof line.parts === 'string' ? line.parts.length : 0),
  );
}

export class ImportQueue {
  #nextBatch: ImportLine[][] = [];
  #nextBatchCost = 0;
  readonly #inFlight: ImportBatch[] = [];
  readonly #bridge: WasmBridge;
  readonly #signal: AbortSignal | undefined;
  readonly #onResult: ResultListener;

  /** `onResult` is called for each chat, in file order. */
  constructor(bridge: WasmBridge, signal: AbortSignal | undefined, onResult: ResultListener) {
    this.#bridge = bridge;
    this.#signal = signal;
    this.#onResult = onResult;
  }

  async add(chat: ImportLine[]): Promise<void> {
    const cost = chat.reduce((sum, line) => sum + estimateLineCost(line), CHAT_COST);
    if (this.#nextBatchCost + cost > MAX_BATCH_COST) this.#sendBatch();
    this.#nextBatch.push(chat);
    this.#nextBatchCost += cost;
    if (cost > LARGE_CHAT_COST) return this.drain();
    if (this.#inFlight.length === MAX_BATCHES_IN_FLIGHT) await this.#awaitBatches(1);
  }

  drain(): Promise<void> {
    this.#sendBatch();
    return this.#awaitBatches(this.#inFlight.length);
  }

  #sendBatch(): void {
    const chats = this.#nextBatch;
    const signal = this.#nextBatchCost > LARGE_CHAT_COST ? this.#signal : undefined;
    this.#nextBatch = [];
    this.#nextBatchCost = 0;
    if (chats.length === 0) return;
    // If the batch fails, its chats are retried one by one, which isolates the invalid one.
    const results = this.#bridge
      .run<(ImportResult | null)[]>(undefined, { type: 'importNewSessions', chats }, signal)
      .catch(() => []);
    this.#inFlight.push({ chats, results });
  }

  /** Waits for the oldest `count` batches, and reports every stored chat even if another fails. */
  async #awaitBatches(count: number): Promise<void> {
    let failure: unknown;
    for (const { chats, results } of this.#inFlight.splice(0, count)) {
      const stored = await results;
      for (const [index, lines] of chats.entries()) {
        const merge = (): Promise<ImportResult> =>
          this.#bridge.run(undefined, { type: 'importSession', lines }, this.#signal);
        const result = stored[index] ?? failure ?? (await merge().catch((error: unknown) => error));
        if (result instanceof Error && !isInvalidFileError(result)) failure = result;
        else this.#onResult(lines[0] as ImportLine, result as ImportResult | ChatfoldError);
      }
    }
    if (failure) throw failure;
  }
}
