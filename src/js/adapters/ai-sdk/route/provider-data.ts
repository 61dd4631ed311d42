// Omits from a route's request the provider data that the provider has rejected, or would reject.

import type { UIMessage } from 'ai';
import type { Json, PromptMessage } from '../../../types/index.js';
import { computeDigest } from '../../shared/signed-data.js';
import type { PartFields, UIPart } from '../ui-part-metadata.js';

/** A message of the request, with all of its provider data. */
export interface RequestEntry {
  message: UIMessage;
  /** False for text that chatfold inserted, and for a message that it shortened. */
  isOriginal: boolean;
  /** For each reasoning part that has one: the digest of the messages that preceded its reply. */
  prefixDigests?: Map<UIPart, string | undefined>;
}

export interface RouteRequest {
  messages: UIMessage[];
  /** The digest of the messages that precede the reply. */
  prefixDigest: string;
}

const METADATA_FIELDS = ['providerMetadata', 'callProviderMetadata', 'resultProviderMetadata'];
/** Fields of other parts that are valid only together with the reasoning of their message. */
const REASONING_REFERENCES = ['itemId', 'reasoning_details'];

/** A provider binds signed reasoning to the messages before it, so it is sent only after the same messages. */
export function buildRequest(entries: RequestEntry[], rejectedDigests: string[]): RouteRequest {
  const rejectedSet = new Set(rejectedDigests);
  const messages: UIMessage[] = [];
  let prefixDigest = '';
  let isPrefixOriginal = true;

  for (const entry of entries) {
    const { message, isOriginal, prefixDigests } = entry;
    const isStale = (part: UIPart) => {
      const recordedDigest = prefixDigests?.get(part);
      return !isOriginal || (recordedDigest === undefined ? !isPrefixOriginal : recordedDigest !== prefixDigest);
    };
    const isReply = message.role === 'assistant';
    const parts = isReply ? omitInvalidData(message.parts, isStale, rejectedSet) : message.parts;
    if (parts.length > 0 || message.parts.length === 0) messages.push({ ...message, parts });
    const isRunningReply = isReply && entry === entries.at(-1);
    if (!isRunningReply) prefixDigest = computeDigest([prefixDigest, message.role, parts as Json]);
    isPrefixOriginal &&= isOriginal;
  }
  return { messages, prefixDigest };
}

/** Returns the provider data of `entries` in the form that the dialect fallbacks read. */
export function toPromptMessages(entries: RequestEntry[]): PromptMessage[] {
  return entries.map(({ message: { role, parts } }) => ({
    role: role === 'assistant' ? role : 'user',
    text: '',
    parts: parts.map((part) => ({ type: 'text', text: '', providerData: getMetadata(part) })),
  }));
}

export function isReasoning({ type }: UIPart): boolean {
  return type === 'reasoning' || type === 'reasoning-file';
}

function omitInvalidData(parts: UIPart[], isStale: (part: UIPart) => boolean, rejectedSet: Set<string>): UIPart[] {
  const isRejected = (part: UIPart) => rejectedSet.size > 0 && rejectedSet.has(computeDigest(getMetadata(part)));
  const isOmitted = (part: UIPart) => {
    if (isReasoning(part)) return getMetadata(part) !== null && (isStale(part) || isRejected(part));
    return part.type === 'custom' && isRejected(part);
  };
  const keptParts = parts.filter((part) => !isOmitted(part));
  const hasOmissions = keptParts.length < parts.length;
  return keptParts.map((part) => {
    if (isRejected(part)) return omitKeys(part, METADATA_FIELDS) as UIPart;
    return hasOmissions && !isReasoning(part) ? omitReasoningReferences(part) : part;
  });
}

function omitReasoningReferences(part: UIPart): UIPart {
  const result: PartFields = { ...part };
  for (const [name, metadata] of Object.entries(getMetadata(part) ?? {})) {
    const providers = Object.entries(metadata as Record<string, object>);
    result[name] = Object.fromEntries(
      providers.map(([provider, fields]) => [provider, omitKeys(fields, REASONING_REFERENCES)]),
    );
  }
  return result as UIPart;
}

/** Returns null if `part` has no provider metadata. */
function getMetadata(part: UIPart): Record<string, Json> | null {
  const fields = Object.entries(part).filter(([name, value]) => METADATA_FIELDS.includes(name) && value != null);
  return fields.length > 0 ? (Object.fromEntries(fields) as Record<string, Json>) : null;
}

function omitKeys(record: object, keys: string[]): object {
  return Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => !keys.includes(key)));
}
