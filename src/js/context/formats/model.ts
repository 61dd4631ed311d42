// The AI SDK's `ModelMessage`, in versions 6 and 7. The prompt that a middleware receives is a subset of it.

import { stringifyToolOutput } from '../../adapters/shared/client.js';
import { isObject } from '../../arguments.js';
import type { FilePart, Json, Part, ToolResultPart } from '../../types/index.js';
import {
  createFilePart,
  createReasoningPart,
  editContentPart,
  type Fields,
  type KeyedPart,
  type MessageFormat,
  omitItemIds,
  type PartEdits,
  requireObject,
  requireObjects,
  requireString,
  UNKNOWN_MEDIA_TYPE,
} from './format.js';

/** Returns a URL for any form of file data. A provider's file reference has no content, so its JSON identifies it. */
function toFileUrl(data: unknown, mediaType: string): string {
  const toDataUrl = (base64: string): string => `data:${mediaType};base64,${base64}`;
  // Base64 has no colon.
  if (typeof data === 'string') return /^[a-z][\w+.-]{0,20}:/i.test(data) ? data : toDataUrl(data);
  if (data instanceof URL) return data.href;
  if (data instanceof Uint8Array) return toDataUrl(data.toBase64());
  if (data instanceof ArrayBuffer) return toDataUrl(new Uint8Array(data).toBase64());
  const tagged = requireObject(data, 'data');
  if (tagged.type === 'text')
    return toFileUrl(new TextEncoder().encode(requireString(tagged.text, 'data.text')), mediaType);
  return tagged.type === 'data' || tagged.type === 'url'
    ? toFileUrl(tagged[tagged.type], mediaType)
    : JSON.stringify(tagged);
}

function readFile(part: Fields): FilePart {
  const data = part.image ?? part.data ?? part.url ?? { fileId: part.fileId, reference: part.providerReference };
  const defaultMediaType = String(part.type).startsWith('image') ? 'image/*' : UNKNOWN_MEDIA_TYPE;
  const declaredMediaType = typeof part.mediaType === 'string' ? part.mediaType : defaultMediaType;
  const mediaType = isObject(data) && (data as Fields).type === 'text' ? 'text/plain' : declaredMediaType;
  return createFilePart(toFileUrl(data, mediaType), mediaType, part.filename);
}

const isFileItem = ({ type }: Fields): boolean => type !== 'text' && type !== 'custom';

function readToolOutput({ type, value, reason }: Fields): Pick<ToolResultPart, 'output' | 'isError' | 'files'> {
  if (type === 'execution-denied') return { output: (reason ?? 'The user denied this call.') as Json, isError: true };
  if (type !== 'content') return { output: (value ?? null) as Json, isError: String(type).startsWith('error') };
  const items = requireObjects(value, 'output.value');
  const texts = items.flatMap((item) =>
    item.type === 'text' ? [requireString(item.text, 'output.value[].text')] : [],
  );
  return { output: texts.join('\n'), files: items.filter(isFileItem).map(readFile) };
}

function readPart(part: Fields, key: number): KeyedPart | undefined {
  const type = requireString(part.type, 'content[].type');
  if (type === 'text') return { key, type, text: requireString(part.text, 'content[].text') };
  if (type === 'reasoning' || type === 'reasoning-file')
    return createReasoningPart(key, part.text, part.providerOptions);
  if (type === 'image' || type === 'file') return { key, ...readFile(part) };
  if (type !== 'tool-call' && type !== 'tool-result') return undefined;
  const id = requireString(part.toolCallId, 'content[].toolCallId');
  const name = requireString(part.toolName, 'content[].toolName');
  if (type === 'tool-call') return { key, type: 'toolCall', id, name, input: (part.input ?? {}) as Json };
  return { key, type: 'toolResult', id, name, ...readToolOutput(requireObject(part.output, 'content[].output')) };
}

function readParts({ content }: Fields): KeyedPart[] {
  if (typeof content === 'string') return [{ key: 0, type: 'text', text: content }];
  const parts = requireObjects(content, 'content', 'a string or an array of parts');
  return parts.map(readPart).filter((part) => part !== undefined);
}

function editToolOutput(output: Fields, { output: excerpt, isError, files = [] }: ToolResultPart): Fields {
  const text = stringifyToolOutput(excerpt);
  if (files.length === 0) return { type: isError ? 'error-text' : 'text', value: text };
  const isKept = (item: Fields): boolean => isFileItem(item) && files.some(({ url }) => url === readFile(item).url);
  return { ...output, value: [{ type: 'text', text }, ...(output.value as Fields[]).filter(isKept)] };
}

function editPart(part: Fields, edit: Part | null | undefined): Fields[] {
  if (edit?.type === 'toolCall') return [{ ...part, input: edit.input }];
  if (edit?.type === 'toolResult') return [{ ...part, output: editToolOutput(part.output as Fields, edit) }];
  // The engine reads a result without a call as text.
  if (edit?.type === 'text' && part.type === 'tool-result')
    return [{ ...part, output: { type: 'text', value: edit.text } }];
  return editContentPart(part, edit);
}

function applyEdits(message: Fields, edits: PartEdits): Fields | null {
  if (typeof message.content === 'string') {
    const edit = edits.get(0);
    return edit?.type === 'text' ? { ...message, content: edit.text } : null;
  }
  const content = (message.content as Fields[]).flatMap((part, key) => editPart(part, edits.get(key)));
  return content.length > 0 ? { ...message, content: content.map(omitItemIds) } : null;
}

/** Removes the approval requests and responses of the tool calls that were omitted. */
function removeOrphans(messages: Fields[]): Fields[] {
  const keptIds = new Set<unknown>();
  function isKept({ type, toolCallId, approvalId }: Fields): boolean {
    if (type === 'tool-call') keptIds.add(toolCallId);
    if (type === 'tool-approval-request' && keptIds.has(toolCallId)) keptIds.add(approvalId);
    return approvalId === undefined || keptIds.has(approvalId);
  }
  return messages.flatMap((message) => {
    if (!Array.isArray(message.content)) return [message];
    const content = (message.content as Fields[]).filter(isKept);
    if (content.length === message.content.length) return [message];
    return content.length > 0 ? [{ ...message, content }] : [];
  });
}

export const modelFormat: MessageFormat = {
  roles: ['system', 'user', 'assistant', 'tool'],
  readParts,
  applyEdits,
  removeOrphans,
  createUserMessage: (text) => ({ role: 'user', content: [{ type: 'text', text }] }),
};
