// A part's `providerData` holds signatures, which only the server and model that made them can verify.

import type { Chunk, Json, PromptMessage, PromptPart } from '../../types/index.js';
import { isRecord } from './client.js';
import { INVALID_REQUEST_STATUSES, type Fallback } from './dialect.js';

export interface SignedDataDialect {
  /** Digests of the rejected data. Other data of the same kind, such as later signatures, is still sent. */
  rejectedDigests: string[];
}

/** Returns a digest, so that an export does not reveal the server's address. */
export function getOrigin(server: string, model: string): string {
  return computeDigest([server, model]);
}

export async function* tagWithOrigin(chunks: AsyncIterable<Chunk>, origin: string): AsyncGenerator<Chunk> {
  for await (const chunk of chunks) {
    const isSigned = typeof chunk !== 'string' && 'providerData' in chunk && isRecord(chunk.providerData);
    yield isSigned ? { ...chunk, providerData: { ...(chunk.providerData as object), origin } } : chunk;
  }
}

/** Data without an `origin` is sent until it is rejected. */
export function omitForeignData(
  messages: PromptMessage[],
  origin: string,
  rejectedDigests: string[] = [],
): PromptMessage[] {
  function stripPart(part: PromptPart): PromptPart {
    const data = getSignedData(part);
    if (!data) return part;
    const isForeign = data.origin !== undefined && data.origin !== origin;
    const wasRejected = rejectedDigests.length > 0 && rejectedDigests.includes(computeDigest(data));
    return isForeign || wasRejected ? ({ ...part, providerData: null } as PromptPart) : part;
  }

  return messages.map((message) => ({ ...message, parts: message.parts.map(stripPart) }));
}

export function isSignedDataError(errorText: string): boolean {
  const mentionsSignedData = /signature|extra_content|reasoning_details|redacted_thinking|encrypted.content/i.test(
    errorText,
  );
  return mentionsSignedData && !isMissingSignatureError(errorText);
}

export function isMissingSignatureError(errorText: string): boolean {
  return /missing\W+(\w+\W+)?thought.?signature/i.test(errorText);
}

/** OpenAI's Responses API refuses the id of an item that it no longer stores, or that lacks its reasoning item. */
export function isItemIdError(errorText: string): boolean {
  return /\bitems?\b.{0,160}(not (be )?found|expired|not persisted|not exist|without its required)/i.test(errorText);
}

/** The first fallback omits only the data of earlier turns, because a model may require that of the current turn. */
export function createSignedDataFallbacks(
  matches: Fallback<SignedDataDialect>['matches'],
): Fallback<SignedDataDialect>[] {
  return [
    {
      matches,
      isForAnyStatus: true,
      apply: ({ dialect, messages }) => markRejected(dialect, getEarlierTurns(messages)),
    },
    { matches, isForAnyStatus: true, apply: ({ dialect, messages }) => markRejected(dialect, messages) },
  ];
}

export const SIGNED_DATA_FALLBACKS = createSignedDataFallbacks(
  (errorText, status) =>
    (INVALID_REQUEST_STATUSES.includes(status) && isSignedDataError(errorText)) || isItemIdError(errorText),
);

function getEarlierTurns(messages: PromptMessage[]): PromptMessage[] {
  return messages.slice(0, messages.findLastIndex(({ role }) => role === 'user') + 1);
}

function markRejected({ rejectedDigests }: SignedDataDialect, messages: PromptMessage[]): SignedDataDialect {
  const data = messages.flatMap(({ parts }) => parts.flatMap((part) => getSignedData(part) ?? []));
  return { rejectedDigests: [...new Set([...rejectedDigests, ...data.map(computeDigest)])] };
}

function getSignedData(part: PromptPart): Record<string, Json> | undefined {
  return 'providerData' in part && isRecord(part.providerData) ? part.providerData : undefined;
}

/** FNV-1a. The digest only distinguishes values, and `crypto.subtle` is unavailable on plain HTTP. */
export function computeDigest(value: Json): string {
  const text = JSON.stringify(value);
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(36);
}
