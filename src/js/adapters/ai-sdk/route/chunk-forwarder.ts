import { generateId, type UIMessageChunk } from 'ai';
import type { WriteChunk } from '../reply-source.js';

/** Forwards a route's chunks to `useChat`, so that all requests for one reply produce one message. */
export class ChunkForwarder {
  /** The reply's id, after it has been written to `useChat`. */
  replyId: string | undefined;
  /** Used if the route supplies no id. */
  readonly fallbackId = generateId();
  readonly #write: WriteChunk;
  readonly #usedIds: Set<string>;
  #hasWrittenPart = false;
  /** The JSON of the chunks from the last tool chunk through `start-step`. A retry sends them again. */
  #preamble: string[] = [];
  #previousPreamble: string[] = [];
  #isInStep = false;

  constructor(write: WriteChunk, usedIds: string[], continuedId: string | undefined) {
    this.#write = write;
    this.#usedIds = new Set(usedIds);
    this.replyId = continuedId;
  }

  /** On a retry, the session has discarded everything after the last tool chunk, so `useChat` must too. */
  beginRequest(): void {
    // AI SDK 6 ignores this chunk, and has no equivalent.
    if (this.#isInStep) this.#write({ type: 'reset-step' } as unknown as UIMessageChunk);
    this.#previousPreamble = this.#preamble;
    this.#preamble = [];
    this.#isInStep = false;
  }

  forward(chunk: UIMessageChunk): void {
    if (chunk.type === 'start') return this.#forwardStart(chunk);
    // A route may write one data part before `start`. After two, `useChat` treats a new id as a new message.
    if (this.#hasWrittenPart || !chunk.type.startsWith('data-')) this.ensureReplyId();
    this.#hasWrittenPart = true;
    if (!this.#isDuplicate(chunk)) this.#write(chunk);
  }

  /** Writes a `start` chunk with `fallbackId`, unless the reply has an id. */
  ensureReplyId(): void {
    if (this.replyId !== undefined) return;
    this.replyId = this.fallbackId;
    this.#write({ type: 'start', messageId: this.replyId });
  }

  #forwardStart(chunk: Extract<UIMessageChunk, { type: 'start' }>): void {
    if (chunk.messageId && !this.#usedIds.has(chunk.messageId)) this.replyId ??= chunk.messageId;
    this.ensureReplyId();
    this.#write(chunk.messageId == null ? chunk : { ...chunk, messageId: this.replyId as string });
  }

  #isDuplicate(chunk: UIMessageChunk): boolean {
    if (chunk.type.startsWith('tool-')) {
      this.#preamble = [];
      this.#previousPreamble = [];
      this.#isInStep = false;
    }
    if (this.#isInStep || !/^(data-|source-|file$|start-step$)/.test(chunk.type)) return false;
    this.#isInStep = chunk.type === 'start-step';
    const json = JSON.stringify(chunk);
    this.#preamble.push(json);
    const index = this.#previousPreamble.indexOf(json);
    if (index >= 0) this.#previousPreamble.splice(index, 1);
    // A data part with an id replaces its earlier value, so it is always forwarded: it may revert a later update.
    return index >= 0 && !(chunk.type.startsWith('data-') && 'id' in chunk && chunk.id != null);
  }
}
