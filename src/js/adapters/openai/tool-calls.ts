// Assembles tool calls from the deltas of a stream.

import type { Chunk, Json, ToolCallPart } from '../../types/index.js';
import { isRecord, parseToolCall } from '../shared/client.js';
import { parseJson } from '../shared/sse.js';

export interface ToolCallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: Json };
  /** Gemini's thought signature. */
  extra_content?: Json;
}

export interface PartialToolCall {
  index: number | undefined;
  id: string;
  name: string;
  argumentsJson: string;
  extraContent?: Json | undefined;
  /** The length of `argumentsJson` that was emitted as `toolInputDelta` chunks. Undefined before the first one. */
  emittedLength?: number;
}

const EMPTY_OBJECT = /^\s*\{\s*\}\s*$/;

/** Appends `delta` to the call in `calls` that it continues, or adds a new call. */
export function applyToolCallDelta(calls: PartialToolCall[], delta: ToolCallDelta): void {
  const fragment = normalizeDelta(delta);
  const current = calls.findLast(({ index }) => fragment.index === undefined || index === fragment.index);
  if (current && replacesPlaceholder(current, fragment)) {
    current.argumentsJson = fragment.argumentsJson;
  } else if (!current || startsAnotherCall(current, fragment)) {
    calls.push({ ...fragment, name: fragment.name || (current?.name ?? '') });
    return;
  } else if (!isDuplicate(current, fragment)) {
    current.argumentsJson += fragment.argumentsJson;
  }
  current.id ||= fragment.id;
  current.name ||= fragment.name;
  current.extraContent = fragment.extraContent ?? current.extraContent;
}

function normalizeDelta({ index, id, function: wireFunction, extra_content }: ToolCallDelta): PartialToolCall {
  const input = wireFunction?.arguments ?? '';
  const argumentsJson = typeof input === 'string' ? input : JSON.stringify(input);
  return { index, id: id ?? '', name: wireFunction?.name ?? '', argumentsJson, extraContent: extra_content };
}

/** A gateway may start a call with the arguments `{}`, and stream the real arguments in later deltas. */
function replacesPlaceholder(current: PartialToolCall, fragment: PartialToolCall): boolean {
  if (!EMPTY_OBJECT.test(current.argumentsJson) || !fragment.argumentsJson.trimStart().startsWith('{')) return false;
  if (fragment.name === '') return fragment.id === '' || fragment.id === current.id;
  // If the server gives no call an id, a repeated name is a second call.
  return fragment.name === current.name && fragment.id === '' && current.id !== '';
}

/** Some servers give every call the index 0 or no index, and some give every call the same id or no id. */
function startsAnotherCall(current: PartialToolCall, fragment: PartialToolCall): boolean {
  if (fragment.name && current.name) {
    const hasOtherId = fragment.id ? fragment.id !== current.id : fragment.index === undefined;
    if (hasOtherId || fragment.name !== current.name) return true;
  }
  const startsObject = fragment.argumentsJson.trimStart().startsWith('{');
  return startsObject && isCompleteObject(current.argumentsJson) && !isDuplicate(current, fragment);
}

/** A server may send a complete call a second time. It must not run twice. */
function isDuplicate(current: PartialToolCall, fragment: PartialToolCall): boolean {
  const isSameCall = fragment.id ? fragment.id === current.id : !fragment.name;
  return isSameCall && fragment.argumentsJson === current.argumentsJson && isCompleteObject(current.argumentsJson);
}

export function hasPartialArguments({ argumentsJson }: PartialToolCall): boolean {
  return argumentsJson.trim() !== '' && !isCompleteObject(argumentsJson);
}

function isCompleteObject(json: string): boolean {
  return json.trimEnd().endsWith('}') && isRecord(parseJson(json));
}

/**
 * Yields the argument text that was not emitted yet. Skips a call that will get a generated id,
 * and holds back `{}` until `isStreamFinished`, since it may be a placeholder.
 */
export function* emitInputDeltas(calls: PartialToolCall[], { isStreamFinished = false } = {}): Generator<Chunk> {
  for (const call of calls) {
    const { id, name, argumentsJson, emittedLength } = call;
    if (emittedLength === argumentsJson.length || name === '' || !hasUniqueId(call, calls)) continue;
    if (!isStreamFinished && EMPTY_OBJECT.test(argumentsJson)) continue;
    call.emittedLength = argumentsJson.length;
    yield { type: 'toolInputDelta', id, name, text: argumentsJson.slice(emittedLength) };
  }
}

function hasUniqueId(call: PartialToolCall, calls: PartialToolCall[]): boolean {
  return call.id !== '' && calls.find(({ id }) => id === call.id) === call;
}

export function toToolCallParts(calls: PartialToolCall[], reachedLengthLimit: boolean): ToolCallPart[] {
  return calls.map((call, index) => {
    const { id, name, argumentsJson, extraContent } = call;
    const isTruncated = reachedLengthLimit && index === calls.length - 1;
    const part = parseToolCall(hasUniqueId(call, calls) ? id : `call_${index}`, name, argumentsJson, isTruncated);
    return extraContent ? { ...part, providerData: { openai: { extra_content: extraContent } } } : part;
  });
}
