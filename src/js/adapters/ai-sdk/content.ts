// Converts the content of a UI message to chatfold parts.

import {
  type DynamicToolUIPart,
  type FileUIPart,
  getToolName,
  isDataUIPart,
  isToolUIPart,
  type ToolUIPart,
  type UIMessage,
} from 'ai';
import type { FilePart, Json, Part } from '../../types/index.js';
import { getBlob } from './blob-urls.js';
import { toSourcePart } from './sources.js';
import { toUserTextParts } from './inline-user-message.js';

/** Converts a message for a session with its own client. A user message keeps only text, file and data parts. */
export function toParts({ role, parts }: UIMessage): Part[] {
  const converted = parts.flatMap((part) => (isToolUIPart(part) ? toCallAndResult(part) : toContentParts(part)));
  return role === 'assistant' ? converted : converted.filter(isUserPart);
}

export function isUserPart({ type }: Part): boolean {
  return type === 'text' || type === 'file' || type === 'data';
}

/** Converts any UI part except a tool part. */
export function toContentParts(part: UIMessage['parts'][number]): Part[] {
  if ((part.type === 'text' || part.type === 'reasoning') && part.text) return [{ type: part.type, text: part.text }];
  if (part.type === 'source-url' || part.type === 'source-document') return [toSourcePart(part)];
  if (part.type === 'file') return [toFilePart(part)];
  if (part.type === 'steering-message') return toUserTextParts(part);
  if (!isDataUIPart(part)) return [];
  const { type, id, data = null } = part;
  return [{ type: 'data', name: type.slice('data-'.length), ...(id != null && { id }), data: data as Json }];
}

function toFilePart({ mediaType, url, filename }: FileUIPart): FilePart {
  const blob = getBlob(url);
  return { type: 'file', mediaType, ...(blob ? { blob } : { url }), ...(filename !== undefined && { name: filename }) };
}

function toCallAndResult(part: ToolUIPart | DynamicToolUIPart): Part[] {
  const call = { id: part.toolCallId, name: getToolName(part) };
  const defaultErrorText = part.state === 'output-denied' ? 'The user denied this call.' : 'The call did not finish.';
  const outcome =
    part.state === 'output-available'
      ? { output: (part.output ?? null) as Json }
      : { output: part.errorText ?? defaultErrorText, isError: true };
  const input = (part.input ?? {}) as Json;
  return [
    { type: 'toolCall', ...call, input },
    { type: 'toolResult', ...call, ...outcome },
  ];
}
