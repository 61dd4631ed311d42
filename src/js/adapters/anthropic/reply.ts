import type { Chunk, FinishReason, Json } from '../../types/index.js';
import { CitationCollector } from '../shared/citations.js';
import { isRecord, omitEncryptedFields, parseToolCall, UNMETERED_STEP } from '../shared/client.js';
import { assertReplySucceeded, createEarlyEndError } from '../shared/finish-reason.js';
import { CONTEXT_WINDOW_EXCEEDED, InStreamError } from '../shared/provider-error.js';
import { parseJson } from '../shared/sse.js';
import { isErrorFrame } from '../shared/stream-errors.js';
import { getCompactionUsageChunks, hasMultipleModelCalls, mergeUsage, toUsageChunk, type WireUsage } from './usage.js';

type WireEvent =
  | { type: 'message_start'; message: { usage?: WireUsage } }
  | { type: 'content_block_start'; index: number; content_block: ResponseBlock }
  | { type: 'content_block_delta'; index: number; delta: BlockDelta }
  | { type: 'content_block_stop'; index: number; incomplete?: boolean }
  | { type: 'message_delta'; delta: { stop_reason?: string | null }; usage?: WireUsage }
  | { type: 'message_stop' | 'ping' | 'unknown' };

interface BlockDelta {
  type?: string;
  text?: string;
  thinking?: string;
  signature?: string;
  partial_json?: string;
  citation?: { url?: string; title?: string | null };
}

interface ResponseBlock extends BlockDelta {
  type: string;
  id?: string;
  name?: string;
  input?: Json;
  data?: string;
  /** This field and the next two are in the result of a server-side tool. */
  tool_use_id?: string;
  content?: Json;
  is_error?: boolean;
}

const FINISH_REASONS = new Map<string | undefined, FinishReason>([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['max_tokens', 'length'],
  [CONTEXT_WINDOW_EXCEEDED, 'length'],
  ['tool_use', 'toolCalls'],
  ['refusal', 'contentFilter'],
]);

/** Converts Messages API events to chunks. `hasCompactedPrompt` is true if the request has a `compaction` block. */
export async function* readReply(events: AsyncIterable<unknown>, hasCompactedPrompt: boolean): AsyncGenerator<Chunk> {
  const blocks = new Map<number, ResponseBlock>();
  const openIndexes = new Set<number>();
  const citations = new CitationCollector();
  let usage: WireUsage = {};
  let stopReason: string | undefined;
  let hasAnswer = false;
  let endsWithIncompleteBlock = false;
  let unknownFrames: unknown[] = [];
  /** The last tool call. Only the next event shows whether the length limit truncated its arguments. */
  let pendingCall: ResponseBlock | undefined;

  function* flushPendingCall(): Generator<Chunk> {
    // An incomplete call that another block follows was abandoned for a fallback model.
    if (pendingCall && !endsWithIncompleteBlock) yield toToolCall(pendingCall, false);
    pendingCall = undefined;
  }

  for await (const frame of events) {
    const event = toWireEvent(frame);
    switch (event.type) {
      case 'message_start':
        usage = mergeUsage(usage, event.message.usage);
        yield toUsageChunk(usage);
        break;
      case 'content_block_start': {
        const block = event.content_block;
        yield* flushPendingCall();
        endsWithIncompleteBlock = false;
        blocks.set(event.index, block);
        openIndexes.add(event.index);
        if (isOpaqueBlock(block)) {
          yield '';
          break;
        }
        hasAnswer ||= block.type === 'tool_use' || Boolean(block.text?.trim());
        yield toContentChunk(block);
        break;
      }
      case 'content_block_delta': {
        const block = blocks.get(event.index);
        const { partial_json, text, citation } = event.delta;
        if (block) applyBlockDelta(block, event.delta);
        hasAnswer ||= Boolean(text?.trim());
        unknownFrames = [];
        citations.add(citation);
        const isToolInput = block?.type === 'tool_use' && partial_json;
        yield isToolInput ? toInputDelta(block, partial_json) : toContentChunk(event.delta);
        break;
      }
      case 'content_block_stop': {
        const block = blocks.get(event.index);
        yield* flushPendingCall();
        openIndexes.delete(event.index);
        endsWithIncompleteBlock = event.incomplete === true;
        if (block?.type === 'tool_use') pendingCall = block;
        else if (block && !event.incomplete) yield* closeBlock(block, blocks);
        break;
      }
      case 'message_delta':
        stopReason = event.delta.stop_reason ?? stopReason;
        usage = mergeUsage(usage, event.usage);
        yield toUsageChunk(usage);
        break;
      case 'message_stop': {
        const reason = FINISH_REASONS.get(stopReason) ?? 'other';
        const hasOpenPart = openIndexes.size > 0 || endsWithIncompleteBlock;
        // With `pause_after_compaction`, the compaction block is the whole reply.
        hasAnswer ||= stopReason === 'compaction';
        yield* getCompactionUsageChunks(usage);
        assertReplySucceeded({ wireReason: stopReason, reason, hasAnswer, hasOpenPart, unknownFrames });
        if (pendingCall && reason === 'length') yield toToolCall(pendingCall, true);
        else yield* flushPendingCall();
        yield* citations.getSourceParts();
        const ranOnServer = blocks.values().some((block) => block.tool_use_id || block.type === 'compaction');
        if (ranOnServer || hasCompactedPrompt || hasMultipleModelCalls(usage)) yield UNMETERED_STEP;
        yield { type: 'finish', reason };
        return;
      }
      case 'ping':
        yield '';
        break;
      default:
        unknownFrames.push(frame);
        yield '';
    }
  }
  throw createEarlyEndError(unknownFrames);
}

/** Throws if `frame` reports an error. */
function toWireEvent(frame: unknown): WireEvent {
  if (frame === '') return { type: 'ping' };
  if (isErrorFrame(frame)) throw new InStreamError(frame);
  return isRecord(frame) ? (frame as WireEvent) : { type: 'unknown' };
}

/** Returns true for a block that has no equivalent part, such as `compaction` or `fallback`. */
function isOpaqueBlock({ type, tool_use_id }: ResponseBlock): boolean {
  return !/^(text|thinking|redacted_thinking)$|tool_use$/.test(type) && !tool_use_id;
}

/** Accumulates the fields that are needed when `block` closes. Text and thinking are emitted as they arrive. */
function applyBlockDelta(block: ResponseBlock, delta: BlockDelta): void {
  const { type, signature, partial_json, ...otherFields } = delta;
  if (signature) block.signature = signature;
  if (partial_json) block.partial_json = (block.partial_json ?? '') + partial_json;
  if (!isOpaqueBlock(block)) return;
  for (const [name, value] of Object.entries(otherFields)) {
    const previous: unknown = Reflect.get(block, name);
    Reflect.set(block, name, typeof previous === 'string' && typeof value === 'string' ? previous + value : value);
  }
}

function toContentChunk({ text, thinking }: BlockDelta): Chunk {
  return thinking ? { type: 'reasoning', text: thinking } : (text ?? '');
}

/** Returns the chunks that can be emitted only when `block` is complete. */
function closeBlock(block: ResponseBlock, blocks: Map<number, ResponseBlock>): Chunk[] {
  if (block.tool_use_id) return toServerToolChunks(block, blocks);
  if (isOpaqueBlock(block)) return [toOpaqueBlockChunk(block)];
  const { type, signature, data } = block;
  if (type === 'redacted_thinking' && data) return [toSignatureChunk({ redactedData: data })];
  return [signature ? toSignatureChunk({ signature }) : ''];
}

/** Closes a reasoning part with the data that the API needs to accept it in a later request. */
function toSignatureChunk(anthropic: Json): Chunk {
  return { type: 'reasoning', text: '', providerData: { anthropic } };
}

/** The block is stored on a text part, because a reasoning part is sent back only within its turn. */
function toOpaqueBlockChunk({ partial_json, ...fields }: ResponseBlock): Chunk {
  const block = { ...fields, ...(partial_json && { input: parseJson(partial_json) }) } as Json;
  return { type: 'text', text: '', providerData: { anthropic: { block } } };
}

function toToolCall({ id = '', name = '', input, partial_json }: ResponseBlock, isTruncated: boolean): Chunk {
  return parseToolCall(id, name, partial_json ?? (isTruncated ? '' : JSON.stringify(input ?? {})), isTruncated);
}

function toInputDelta({ id = '', name = '' }: ResponseBlock, text: string): Chunk {
  return { type: 'toolInputDelta', id, name, text };
}

/** A server-side call is emitted only together with its result, so that the session never tries to run it. */
function toServerToolChunks(result: ResponseBlock, blocks: Map<number, ResponseBlock>): Chunk[] {
  const { tool_use_id: id = '', content = null, is_error } = result;
  const call = blocks.values().find((block) => block.id === id);
  if (!call) return [];
  const isError = is_error === true || (isRecord(content) && 'error_code' in content);
  const output = omitEncryptedFields(content);
  return [
    toToolCall(call, false),
    { type: 'toolResult', id, name: call.name ?? '', output, ...(isError && { isError }) },
  ];
}
