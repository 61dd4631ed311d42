import type { AssistantContent, ModelMessage, ProviderMetadata, ToolResultPart, UserContent } from 'ai';
import type { Json, PromptFilePart, PromptMessage, PromptPart } from '../../types/index.js';
import { isRecord, stringifyToolOutput, getProviderData } from '../shared/client.js';
import {
  getBase64Payload,
  getBaseMediaType,
  formatFileNote,
  extractToolResultFiles,
  isRasterImage,
  hasHttpUrl,
} from '../shared/files.js';

type UserPart = Exclude<UserContent, string>[number];
type AssistantPart = Exclude<AssistantContent, string>[number];

export function toModelMessages(messages: PromptMessage[]): ModelMessage[] {
  return messages.flatMap(({ role, parts }): ModelMessage[] => {
    if (role === 'user') return [{ role, content: parts.flatMap(toUserPart) }];
    if (role === 'tool') {
      // Chat Completions providers would serialize a file inside a tool result as base64 text.
      const files = extractToolResultFiles(parts).flatMap(toUserPart);
      const results: ModelMessage = { role, content: parts.flatMap(toResultPart) };
      return files.length > 0 ? [results, { role: 'user', content: files }] : [results];
    }
    const hasReasoning = parts.some(({ type }) => type === 'reasoning');
    return [{ role, content: parts.flatMap((part) => toAssistantPart(part, hasReasoning)) }];
  });
}

function toUserPart(part: PromptPart): UserPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text }];
  if (part.type !== 'file') return [];
  if (!canSendFile(part)) return [{ type: 'text', text: formatFileNote(part) }];
  return [{ type: 'file', mediaType: getBaseMediaType(part), data: part.url, filename: part.name }];
}

export function canSendFile(file: PromptFilePart): boolean {
  const isMedia = isRasterImage(file) || /^(audio\/|video\/|application\/pdf$)/.test(getBaseMediaType(file));
  return isMedia && Boolean(getBase64Payload(file) || hasHttpUrl(file));
}

function toAssistantPart(part: PromptPart, hasReasoning: boolean): AssistantPart[] {
  if (part.type === 'toolResult' || (part.type === 'text' && part.text.trim() === '')) return [];
  if (part.type === 'file') return [{ type: 'text', text: formatFileNote(part) }];
  const options = toProviderOptions(getProviderData(part, 'aiSdk'), hasReasoning);
  if (part.type !== 'toolCall') return [{ type: part.type, text: part.text, ...options }];
  return [{ type: 'tool-call', toolCallId: part.id, toolName: part.name, input: part.input, ...options }];
}

/** OpenAI's Responses API refuses a stored item's id without the reasoning item that led to it. */
function toProviderOptions(
  metadata: Record<string, Json>,
  hasReasoning: boolean,
): { providerOptions?: ProviderMetadata } {
  const providerEntries = Object.entries(metadata).map(([provider, fields]) => {
    const { itemId, ...otherFields } = isRecord(fields) ? fields : {};
    return [provider, hasReasoning && itemId ? { itemId, ...otherFields } : otherFields] as const;
  });
  return providerEntries.length > 0 ? { providerOptions: Object.fromEntries(providerEntries) } : {};
}

function toResultPart(part: PromptPart): ToolResultPart[] {
  if (part.type !== 'toolResult') return [];
  const { id, name, output: value, isError } = part;
  const output: ToolResultPart['output'] = isError
    ? { type: 'error-text', value: stringifyToolOutput(value) }
    : typeof value === 'string'
      ? { type: 'text', value }
      : { type: 'json', value };
  return [{ type: 'tool-result', toolCallId: id, toolName: name, output }];
}
