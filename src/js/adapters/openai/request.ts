import type { ChatRequest, Json, PromptFilePart, PromptMessage, PromptPart, ToolCallPart } from '../../types/index.js';
import { stringifyToolOutput, getProviderData } from '../shared/client.js';
import {
  getBase64Payload,
  getBaseMediaType,
  formatFileNote,
  extractToolResultFiles,
  isRasterImage,
  hasHttpUrl,
} from '../shared/files.js';

type WireContentPart =
  | { type: 'text'; text: string }
  | { type: 'image_url'; image_url: { url: string } }
  | { type: 'input_audio'; input_audio: { data: string; format: 'wav' | 'mp3' } }
  | { type: 'file'; file: { filename: string; file_data: string } };

interface WireToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
  extra_content?: Json;
}

export type WireMessage =
  | { role: 'system'; content: string }
  | { role: 'user'; content: string | WireContentPart[] }
  | { role: 'assistant'; content: string; tool_calls?: WireToolCall[] }
  | { role: 'tool'; content: string; tool_call_id: string };

interface WireTool {
  type: 'function';
  function: { name: string; description: string; parameters: Json };
}

/** The format in which a server requires earlier assistant messages. */
export interface HistoryDialect {
  reasoning: 'asReceived' | 'onEveryStep' | 'contentList' | 'omitted';
  addsPlaceholderSignatures: boolean;
}

/** Gemini accepts this as the signature of a tool call that another model made. */
const PLACEHOLDER_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };

export function toWireMessages({ system, messages }: ChatRequest, dialect: HistoryDialect): WireMessage[] {
  const conversation = messages.flatMap((message) => convertMessage(message, dialect));
  return system ? [{ role: 'system', content: system }, ...conversation] : conversation;
}

export function toWireTools({ tools }: ChatRequest): WireTool[] {
  return tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }));
}

function convertMessage({ role, parts, text }: PromptMessage, dialect: HistoryDialect): WireMessage[] {
  switch (role) {
    case 'user':
      // Many servers accept only a string for a message that has no files.
      return [{ role, content: parts.some((part) => part.type === 'file') ? toUserContent(parts) : text }];
    case 'assistant': {
      const calls = parts.filter((part) => part.type === 'toolCall').map(toWireToolCall);
      const content =
        text ||
        parts
          .filter((part) => part.type === 'file')
          .map(formatFileNote)
          .join('\n\n');
      if (dialect.addsPlaceholderSignatures && calls[0]) calls[0].extra_content ??= PLACEHOLDER_SIGNATURE;
      const reasoning = toReasoningFields(calls.length > 0 ? parts : [], content, dialect);
      return [{ role, content, ...(calls.length > 0 && { tool_calls: calls }), ...reasoning }];
    }
    case 'tool': {
      const results = parts
        .filter((part) => part.type === 'toolResult')
        .map(({ id, output, isError }) => ({
          role,
          tool_call_id: id,
          // The format has no flag for a failed call.
          content: (isError ? 'Error: ' : '') + stringifyToolOutput(output),
        }));
      const files = extractToolResultFiles(parts);
      return files.length > 0 ? [...results, { role: 'user', content: toUserContent(files) }] : results;
    }
  }
}

function toWireToolCall(call: ToolCallPart): WireToolCall {
  const { extra_content } = getProviderData(call, 'openai');
  return {
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: JSON.stringify(call.input) },
    ...(extra_content !== undefined && { extra_content }),
  };
}

/** A model that reasons between tool calls requires that reasoning in the next request. */
function toReasoningFields(
  parts: PromptPart[],
  replyText: string,
  { reasoning: format }: HistoryDialect,
): Record<string, Json> {
  const reasoning = parts.filter((part) => part.type === 'reasoning');
  const text = reasoning.map((part) => part.text).join('');
  const { field, details } = getProviderData(reasoning.at(-1) ?? {}, 'openai');
  const signedFields: Record<string, Json> = details === undefined ? {} : { reasoning_details: details };

  if (format === 'onEveryStep') return { ...signedFields, reasoning_content: text };
  if (format === 'omitted' || text === '') return signedFields;
  if (format === 'contentList' || field === 'content') {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text }] };
    return { ...signedFields, content: replyText ? [thinking, { type: 'text', text: replyText }] : [thinking] };
  }
  return { ...signedFields, [field === 'reasoning' ? field : 'reasoning_content']: text };
}

function toUserContent(parts: PromptPart[]): string | WireContentPart[] {
  const content = parts.flatMap((part): WireContentPart[] => {
    if (part.type === 'file') return [toFileContent(part)];
    return part.type === 'text' && part.text !== '' ? [{ type: 'text', text: part.text }] : [];
  });
  return content.every((item) => item.type === 'text') ? content.map((item) => item.text).join('\n\n') : content;
}

export function canSendFile(file: PromptFilePart): boolean {
  return toFileContent(file).type !== 'text';
}

function toFileContent(file: PromptFilePart): WireContentPart {
  const type = getBaseMediaType(file);
  const data = getBase64Payload(file);
  if (isRasterImage(file) && (data || hasHttpUrl(file))) {
    return { type: 'image_url', image_url: { url: file.url } };
  }
  if (data && type === 'application/pdf') {
    return { type: 'file', file: { filename: file.name ?? 'document.pdf', file_data: file.url } };
  }
  if (data && /^audio\/(wav|x-wav|mpeg|mp3)$/.test(type)) {
    return { type: 'input_audio', input_audio: { data, format: type.endsWith('wav') ? 'wav' : 'mp3' } };
  }
  return { type: 'text', text: formatFileNote(file) };
}
