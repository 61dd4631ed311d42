import type { Chunk, FinishReason, Json } from '../../types/index.js';
import { isRecord, createUsageChunk, hasServerToolRequests, UNMETERED_STEP } from '../shared/client.js';
import { assertReplySucceeded, createEarlyEndError } from '../shared/finish-reason.js';
import { isErrorFrame, hasNonEmptyValue, isPossibleErrorFrame } from '../shared/stream-errors.js';
import { InStreamError, findHttpStatus, CONTEXT_WINDOW_EXCEEDED } from '../shared/provider-error.js';
import { CitationCollector } from '../shared/citations.js';
import {
  applyToolCallDelta,
  type PartialToolCall,
  type ToolCallDelta,
  emitInputDeltas,
  hasPartialArguments,
  toToolCallParts,
} from './tool-calls.js';

interface WireChunk {
  choices?: WireChoice[] | null;
  usage?: WireUsage | null;
  x_groq?: { usage?: WireUsage };
}

interface WireChoice {
  index?: number;
  delta?: WireDelta;
  /** A server that does not stream sends this once. */
  message?: WireDelta;
  finish_reason?: string | null;
  /** Sent by OpenRouter. */
  error?: unknown;
}

interface WireDelta {
  /** Mistral's reasoning models send a list. */
  content?: string | { text?: string; thinking?: { text?: string }[] }[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: Record<string, Json>[] | null;
  tool_calls?: ToolCallDelta[] | null;
  annotations?: { url_citation?: { url?: string; title?: string } }[] | null;
  /** Sent by OpenRouter. */
  images?: { image_url?: { url?: string } }[] | null;
  error?: unknown;
}

interface WireUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number } | null;
  completion_tokens_details?: { reasoning_tokens?: number } | null;
  /** Sent by DeepSeek. */
  prompt_cache_hit_tokens?: number;
  /** The number of requests to each server-side tool, from OpenRouter or a gateway to Anthropic. */
  server_tool_use?: Record<string, number> | null;
  /** Sent by WebLLM. */
  extra?: { prefill_tokens_per_s?: number };
}

type ReasoningField = 'reasoning' | 'content';

const FINISH_REASONS = new Map<string, FinishReason>([
  ['stop', 'stop'],
  ['eos', 'stop'],
  ['eos_token', 'stop'],
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['length', 'length'],
  ['max_tokens', 'length'],
  ['model_length', 'length'],
  [CONTEXT_WINDOW_EXCEEDED, 'length'],
  ['tool_calls', 'toolCalls'],
]);
/** Gateways forward each provider's own finish reason for filtered content. */
const CONTENT_FILTER_REASON = /content_filter|sensitive|refusal|safety|prohibited/i;

/** Converts Chat Completions events to chunks. Tool calls come last, since their arguments may interleave. */
export async function* readReply(events: AsyncIterable<unknown>): AsyncGenerator<Chunk> {
  const calls: PartialToolCall[] = [];
  const reasoningDetails: Record<string, Json>[] = [];
  const citations = new CitationCollector();
  let reasoningField: ReasoningField | undefined;
  let wireReason: string | undefined;
  let hasContent = false;
  let usedServerTools = false;
  let unknownFrames: unknown[] = [];
  let hasDoneMarker = false;

  for await (const event of events) {
    hasDoneMarker = typeof event === 'string' && /^\[?DONE\]?$/.test(event.trim());
    if (hasDoneMarker) break;
    const chunk = toWireChunk(event);
    const choice = chunk?.choices?.find(({ index }) => !index);
    const error = choice?.error ?? choice?.delta?.error;
    if (hasNonEmptyValue(error)) throw new InStreamError({ error });
    // An unrecognized frame after the finish reason is trailing metadata.
    const isUnknown = !chunk && wireReason === undefined;
    if (!choice && (isUnknown || isPossibleErrorFrame(event))) unknownFrames.push(event);
    const delta = choice?.delta ?? choice?.message ?? {};

    const content = toContentChunks(delta);
    yield* content.length > 0 ? content : [''];
    hasContent ||= content.some((fragment) =>
      typeof fragment === 'string' ? fragment.trim() !== '' : fragment.type === 'file',
    );
    if (content.length > 0 || delta.tool_calls?.length) unknownFrames = [];
    reasoningField = detectReasoningField(delta) ?? reasoningField;
    for (const detail of delta.reasoning_details ?? []) mergeReasoningDetail(reasoningDetails, detail);
    for (const fragment of delta.tool_calls ?? []) applyToolCallDelta(calls, fragment);
    yield* emitInputDeltas(calls);
    for (const annotation of delta.annotations ?? []) citations.add(annotation.url_citation);
    if (delta.refusal) wireReason = 'refusal';
    const usage = chunk?.usage ?? chunk?.x_groq?.usage;
    if (usage) yield toUsageChunk(usage);
    usedServerTools ||= hasServerToolRequests(usage?.server_tool_use);
    // A gateway may add a "stop" of its own after the provider's reason.
    if (choice?.finish_reason && (!wireReason || choice.finish_reason !== 'stop')) wireReason = choice.finish_reason;
  }
  if (!hasDoneMarker && wireReason === undefined) throw createEarlyEndError(unknownFrames);
  const reason = toFinishReason(wireReason);
  const hasAnswer = hasContent || calls.length > 0;
  const hasOpenPart = wireReason === undefined && calls.some(hasPartialArguments);
  assertReplySucceeded({ wireReason, reason, hasAnswer, hasOpenPart, unknownFrames });

  yield* emitInputDeltas(calls, { isStreamFinished: true });
  if (calls.length > 0 && (reasoningField || reasoningDetails.length > 0)) {
    const openai = {
      ...(reasoningField && { field: reasoningField }),
      ...(reasoningDetails.length > 0 && { details: reasoningDetails }),
    };
    yield { type: 'reasoning', text: '', providerData: { openai } };
  }
  yield* toToolCallParts(calls, reason === 'length');
  yield* citations.getSourceParts();
  if (usedServerTools) yield UNMETERED_STEP;
  // Gemini and Ollama report "stop" after tool calls.
  yield { type: 'finish', reason: reason === 'stop' && calls.length > 0 ? 'toolCalls' : reason };
}

function toFinishReason(wireReason = ''): FinishReason {
  if (CONTENT_FILTER_REASON.test(wireReason)) return 'contentFilter';
  return FINISH_REASONS.get(wireReason.toLowerCase()) ?? 'other';
}

/** Throws if `event` reports an error. Returns undefined for an unrecognized frame. */
function toWireChunk(event: unknown): WireChunk | undefined {
  if (event === '') return {};
  if (isErrorFrame(event)) throw new InStreamError(event);
  if (!isRecord(event)) return undefined;
  if (!hasNonEmptyValue(event.choices) && findHttpStatus(event)) throw new InStreamError(event);
  if (Array.isArray(event.choices)) return event;
  const isKeepAlive = event.type === 'ping' || Object.keys(event).length === 0;
  return isKeepAlive || event.usage || event.x_groq ? { ...event, choices: [] } : undefined;
}

/** Returns the field that holds the reasoning, unless it is `reasoning_content`. */
function detectReasoningField({ content, reasoning, reasoning_content }: WireDelta): ReasoningField | undefined {
  if (reasoning_content) return undefined;
  if (reasoning) return 'reasoning';
  return Array.isArray(content) && content.some((item) => item.thinking) ? 'content' : undefined;
}

function toContentChunks({ content, refusal, reasoning_content, reasoning, images }: WireDelta): Chunk[] {
  const items = Array.isArray(content) ? content : [{ text: content ?? '' }];
  const reasoningText =
    reasoning_content ||
    reasoning ||
    items
      .flatMap((item) => item.thinking ?? [])
      .map(getText)
      .join('');
  const text = items.map(getText).join('') + (refusal ?? '');
  const files = (images ?? []).flatMap(({ image_url }) => (image_url?.url ? [toImageChunk(image_url.url)] : []));
  return [
    ...(reasoningText ? [{ type: 'reasoning', text: reasoningText } as const] : []),
    ...(text ? [text] : []),
    ...files,
  ];
}

function toImageChunk(url: string): Chunk {
  return { type: 'file', mediaType: /^data:([^;,]+)/.exec(url)?.[1] ?? 'image/*', url };
}

function getText({ text }: { text?: string }): string {
  return text ?? '';
}

/** OpenRouter streams each signed reasoning block in fragments, and requires the whole block back. */
function mergeReasoningDetail(reasoningDetails: Record<string, Json>[], fragment: Record<string, Json>): void {
  const last = reasoningDetails.at(-1);
  const key = fragment.type === 'reasoning.summary' ? 'summary' : 'text';
  if (!last || last.type !== fragment.type || last.index !== fragment.index || last.signature || 'data' in fragment) {
    reasoningDetails.push({ ...fragment });
  } else {
    Object.assign(last, fragment, { [key]: [last[key], fragment[key]].join('') });
  }
}

function toUsageChunk(usage: WireUsage): Chunk {
  const { prompt_tokens: input, completion_tokens: output, total_tokens: total } = usage;
  // After a cache hit WebLLM counts only the newest message, which is not the prompt's size.
  const countsWholePrompt = usage.extra?.prefill_tokens_per_s === undefined;
  return createUsageChunk({
    inputTokens: countsWholePrompt ? input : undefined,
    // xAI and Gemini count reasoning only in `total_tokens`.
    outputTokens: input && total ? Math.max(output ?? 0, total - input) : output,
    cachedInputTokens: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens,
    reasoningTokens: usage.completion_tokens_details?.reasoning_tokens,
  });
}
