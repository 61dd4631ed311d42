import { isToolUIPart, type UIMessage } from 'ai';
import type { Chunk, Json } from '../../../types/index.js';
import {
  toToolCall,
  extractContent,
  extractPartMetadata,
  createMetadataPart,
  type PartFields,
  hasEnded,
  toToolResult,
  type UIPart,
  type UIToolPart,
} from '../ui-part-metadata.js';
import type { KeyedPart } from '../ui-parts.js';
import { isReasoning } from './provider-data.js';

interface RecordedPart extends KeyedPart {
  /** The part's fields when it was last recorded. */
  previousFields: PartFields;
}

/** Converts the changes of a UI message to chunks that produce the same message in the session. */
export class ReplyRecorder {
  readonly #reply: UIMessage;
  readonly #recordedParts: RecordedPart[];
  readonly #prefixDigest: string;
  #metadata: unknown;
  #nextKey: number;
  #hasStarted = false;
  /** The part at the end of the stored reply. More text for it needs no `resumes` marker. */
  #lastPart: RecordedPart | undefined;

  /** `storedParts` are the reply's existing parts. None of their keys is greater than `firstKey`. */
  constructor(reply: UIMessage, storedParts: KeyedPart[], firstKey: number, prefixDigest: string) {
    this.#prefixDigest = prefixDigest;
    this.#reply = reply;
    this.#recordedParts = storedParts.map(({ part, key }) => ({ part, key, previousFields: { ...part } }));
    this.#metadata = reply.metadata;
    this.#nextKey = firstKey;
  }

  /** Yields nothing while `messageId` is undefined, because the session accepts an id only before the first part. */
  *recordChanges(messageId: string | undefined): Generator<Chunk> {
    if (messageId === undefined) return;
    if (!this.#hasStarted) yield { type: 'start', messageId };
    this.#hasStarted = true;
    const { parts, metadata } = this.#reply;
    for (const removed of this.#recordedParts.splice(parts.length)) yield* this.#removePart(removed);
    for (const [index, part] of parts.entries()) {
      const recorded = this.#recordedParts[index];
      if (!recorded) yield* this.#addPart(part);
      else if (hasChanged(part, recorded.previousFields)) yield* this.#updatePart(recorded);
    }
    if (metadata !== this.#metadata) yield { type: 'metadata', metadata: metadata as Json };
    this.#metadata = metadata;
  }

  *#addPart(part: UIPart): Generator<Chunk> {
    this.#lastPart = { part, key: String(this.#nextKey++), previousFields: { ...part } };
    this.#recordedParts.push(this.#lastPart);
    yield this.#describePart(part, this.#lastPart.key);
    yield* extractContent(part);
  }

  *#updatePart(recorded: RecordedPart): Generator<Chunk> {
    const { part, key, previousFields } = recorded;
    recorded.previousFields = { ...part };
    if (part.type === 'text' || part.type === 'reasoning') {
      const text = part.text.slice(String(previousFields.text).length);
      if (text !== '' && key !== undefined && this.#lastPart !== recorded) {
        this.#lastPart = recorded;
        yield createMetadataPart({ resumes: key });
      }
      if (text !== '') yield { type: part.type, text };
      if (!hasChanged(part, { ...previousFields, text: part.text })) return;
    } else if (isToolUIPart(part)) {
      this.#lastPart = undefined;
      yield* diffToolPart(part, previousFields as UIToolPart);
    } else yield* extractContent(part);
    // The metadata is written last, so that after a crash it never refers to content that is not stored.
    if (key !== undefined) yield this.#describePart(part, key);
  }

  #describePart(part: UIPart, key: string | undefined): Chunk {
    return createMetadataPart(
      { ...extractPartMetadata(part), ...(isReasoning(part) && { prefixDigest: this.#prefixDigest }) },
      key,
    );
  }

  /** Handles a part that `reset-step` removed. A stored reply is append-only, so the part is marked as removed. */
  *#removePart({ part, key }: RecordedPart): Generator<Chunk> {
    this.#lastPart = undefined;
    const call = isToolUIPart(part) && !hasEnded(part) && toToolCall(part);
    if (call)
      yield { type: 'toolResult', id: call.id, name: call.name, output: 'The call was taken back.', isError: true };
    if (key !== undefined) yield createMetadataPart({ ...extractPartMetadata(part), isRemoved: true }, key);
  }
}

function* diffToolPart(part: UIToolPart, previousFields: UIToolPart): Generator<Chunk> {
  const [call, result] = [toToolCall(part), toToolResult(part)];
  if (call && !hasEnded(previousFields) && JSON.stringify(call) !== JSON.stringify(toToolCall(previousFields)))
    yield call;
  if (result) yield result;
}

/** The SDK replaces a field's value on each change, so a shallow comparison is enough. */
function hasChanged(part: UIPart, previousFields: PartFields): boolean {
  for (const name in part) if ((part as PartFields)[name] !== previousFields[name]) return true;
  return false;
}
