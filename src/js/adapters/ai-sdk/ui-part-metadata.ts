// A route's UI part is stored as a metadata part followed by content parts. The content is counted, searched and
// summarized. The metadata holds all other fields, so unknown part types and fields survive a round trip.

import { type DynamicToolUIPart, getToolName, isToolUIPart, type ToolUIPart, type UIMessage } from 'ai';
import type { DataPart, Json, Part, ToolCallPart, ToolResultPart } from '../../types/index.js';
import { isUserPart, toContentParts } from './content.js';
import { extractImages } from './result-images.js';
import { omitTexts } from './inline-user-message.js';

export type UIPart = UIMessage['parts'][number];
export type UIToolPart = ToolUIPart | DynamicToolUIPart;
export type PartFields = Record<string, unknown> & { type: string };

export type PartMetadata =
  /** `held` lists the fields that are in the content parts. `prefixDigest` identifies the messages before reasoning. */
  | { fields: PartFields; held: string[]; isRemoved?: true; prefixDigest?: string }
  /** The following text is appended to the part whose key is `resumes`. */
  | { resumes: string };

const METADATA_PART_NAME = 'ai-sdk:part';

export function createMetadataPart(metadata: PartMetadata, key?: string): DataPart {
  return { type: 'data', name: METADATA_PART_NAME, ...(key !== undefined && { id: key }), data: metadata as Json };
}

/** Returns undefined unless `part` is a valid metadata part. An import may store any value under this name. */
export function parsePartMetadata(part: Part): PartMetadata | undefined {
  if (part.type !== 'data' || part.name !== METADATA_PART_NAME) return undefined;
  const { fields, held, resumes } = Object(part.data) as {
    fields?: Partial<PartFields>;
    held?: unknown;
    resumes?: unknown;
  };
  const isValid = typeof resumes === 'string' || (typeof fields?.type === 'string' && Array.isArray(held));
  return isValid ? (part.data as PartMetadata) : undefined;
}

export function extractPartMetadata(part: UIPart): Extract<PartMetadata, { fields: PartFields }> {
  if (part.type === 'steering-message') return { fields: { ...part, parts: omitTexts(part) }, held: [] };
  const held = listContentFields(part).filter((name) => (part as PartFields)[name] !== undefined);
  const fields = Object.entries(part).filter(([name, value]) => value !== undefined && !held.includes(name));
  return { fields: Object.fromEntries(fields) as PartFields, held };
}

function listContentFields(part: UIPart): string[] {
  if (isToolUIPart(part))
    return [...(toToolCall(part) ? ['input'] : []), ...(hasEnded(part) ? ['output', 'errorText'] : [])];
  if (part.type === 'text' || part.type === 'reasoning') return ['text'];
  if (part.type === 'file') return ['url'];
  return part.type.startsWith('data-') ? ['data'] : [];
}

/** Returns stored parts from which `toUIMessages` restores every field of the message. */
export function toLosslessParts({ role, parts }: UIMessage): Part[] {
  return parts.flatMap((part, index) => {
    const content = extractContent(part).filter((contentPart) => role !== 'user' || isUserPart(contentPart));
    const metadata = content.length > 0 ? extractPartMetadata(part) : { fields: part, held: [] };
    const isPlain =
      role === 'user' &&
      content.length > 0 &&
      Object.keys(metadata.fields).every((name) => PLAIN_FIELDS.includes(name));
    return isPlain ? content : [createMetadataPart(metadata, String(index)), ...content];
  });
}

const PLAIN_FIELDS = ['type', 'mediaType', 'filename'];

export function extractContent(part: UIPart): Part[] {
  return isToolUIPart(part) ? [toToolCall(part) ?? [], toToolResult(part) ?? []].flat() : toContentParts(part);
}

export function hasEnded(part: UIToolPart): boolean {
  return part.state.startsWith('output-') && !('preliminary' in part && part.preliminary);
}

/**
 * Returns undefined while the input streams, or while a provider-executed call has no result: the app cannot supply it.
 */
export function toToolCall(part: UIToolPart): ToolCallPart | undefined {
  const { toolCallId: id, state, input, approval, providerExecuted } = part;
  if (state === 'input-streaming' || (providerExecuted && !approval && !hasEnded(part))) return undefined;
  return {
    type: 'toolCall',
    id,
    name: getToolName(part),
    input: (input === undefined ? {} : input) as Json,
    ...(approval && { approval: toApproval(approval) }),
  };
}

function toApproval({ approved, reason }: { approved?: boolean | undefined; reason?: string | undefined }): object {
  return { ...(approved !== undefined && { approved }), ...(reason !== undefined && { reason }) };
}

export function toToolResult(part: UIToolPart): ToolResultPart | undefined {
  if (!hasEnded(part)) return undefined;
  const result = { type: 'toolResult', id: part.toolCallId, name: getToolName(part) } as const;
  if (part.state === 'output-available') return { ...result, ...extractImages((part.output ?? null) as Json) };
  return { ...result, output: part.errorText ?? part.approval?.reason ?? 'The user denied this call.', isError: true };
}
