import type { ChatRequest, Json, PromptFilePart, PromptMessage, PromptPart } from '../../types/index.js';
import { isRecord, stringifyToolOutput, getProviderData } from '../shared/client.js';
import { getBase64Payload, getBaseMediaType, formatFileNote, hasHttpUrl } from '../shared/files.js';
import { getOpaqueBlock, type OpaqueBlock } from './opaque-blocks.js';

type FileSource = { type: 'base64'; media_type: string; data: string } | { type: 'url'; url: string };

type RequestBlock = { cache_control?: { type: 'ephemeral' } } & (
  | { type: 'text'; text: string }
  | { type: 'image' | 'document'; source: FileSource }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'tool_use'; id: string; name: string; input: Json }
  | { type: 'tool_result'; tool_use_id: string; content: string | RequestBlock[]; is_error?: true }
  | OpaqueBlock
);

export interface WireMessage {
  role: 'user' | 'assistant';
  content: RequestBlock[];
}

const CACHEABLE_TYPES = ['text', 'image', 'document', 'tool_use', 'tool_result'];

/** Returns the system prompt, tools and messages of a Messages API request. */
export function toWirePrompt(
  request: ChatRequest,
  usesCache: boolean,
): { system?: RequestBlock[]; tools: object[]; messages: WireMessage[] } {
  const system = toTextBlocks(request.system);
  const messages = toWireMessages(request.messages);
  const tools = request.tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: { type: 'object', ...(isRecord(inputSchema) && inputSchema) },
  }));
  if (usesCache) {
    // The first breakpoint survives a compaction. The second survives a change of the newest message by recall.
    const lastReply = messages.findLast(({ role }) => role === 'assistant');
    for (const breakpoint of [
      system[0] ?? tools.at(-1),
      findLastCacheableBlock(lastReply),
      findLastCacheableBlock(messages.at(-1)),
    ]) {
      if (breakpoint) Object.assign(breakpoint, { cache_control: { type: 'ephemeral' } });
    }
  }
  return { ...(system.length > 0 && { system }), tools, messages };
}

/** Returns true in a tool loop whose thinking blocks were omitted, as they are after a mid-turn compaction. */
export function isToolLoopWithoutThinking(messages: PromptMessage[]): boolean {
  const firstStep = messages[messages.findLastIndex(({ role }) => role === 'user') + 1];
  return (
    firstStep !== undefined && !firstStep.parts.flatMap((part) => toBlocks(part, 'assistant')).some(isThinkingBlock)
  );
}

function toWireMessages(messages: PromptMessage[]): WireMessage[] {
  const wireMessages: WireMessage[] = [];
  for (const message of messages) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    const content = message.parts.flatMap((part) => toBlocks(part, role));
    const last = wireMessages.at(-1);
    if (last?.role === role) last.content.push(...content);
    else if (content.length > 0) wireMessages.push({ role, content });
  }
  return wireMessages;
}

function toBlocks(part: PromptPart, role: WireMessage['role']): RequestBlock[] {
  switch (part.type) {
    case 'text': {
      const opaqueBlock = getOpaqueBlock(part);
      return [...toTextBlocks(part.text), ...(opaqueBlock ? [opaqueBlock] : [])];
    }
    case 'file':
      return [(role === 'user' ? toMediaBlock(part) : undefined) ?? { type: 'text', text: formatFileNote(part) }];
    case 'reasoning': {
      // The API refuses reasoning without a signature, which was cut off or comes from another provider.
      const { signature, redactedData } = getProviderData(part, 'anthropic');
      if (typeof redactedData === 'string') return [{ type: 'redacted_thinking', data: redactedData }];
      return typeof signature === 'string' ? [{ type: 'thinking', thinking: part.text, signature }] : [];
    }
    case 'toolCall': {
      const input = isRecord(part.input) ? part.input : {};
      return [{ type: 'tool_use', id: part.id, name: part.name, input }];
    }
    case 'toolResult': {
      const text = stringifyToolOutput(part.output) || (part.isError ? 'The tool failed.' : '');
      const files = (part.files ?? []).flatMap((file) => toBlocks(file, 'user'));
      const content = files.length > 0 ? [...toTextBlocks(text), ...files] : text;
      return [{ type: 'tool_result', tool_use_id: part.id, content, ...(part.isError && { is_error: true }) }];
    }
  }
}

/** The API refuses a blank text block. */
function toTextBlocks(text: string): RequestBlock[] {
  return text.trim() === '' ? [] : [{ type: 'text', text }];
}

export function canSendFile(file: PromptFilePart): boolean {
  return toMediaBlock(file) !== undefined;
}

function toMediaBlock(file: PromptFilePart): RequestBlock | undefined {
  const mediaType = getBaseMediaType(file).replace('image/jpg', 'image/jpeg');
  if (!/^(image\/(jpeg|png|gif|webp)|application\/pdf)$/.test(mediaType)) return undefined;
  const type = mediaType === 'application/pdf' ? 'document' : 'image';
  const data = getBase64Payload(file);
  if (data) return { type, source: { type: 'base64', media_type: mediaType, data } };
  return hasHttpUrl(file) ? { type, source: { type: 'url', url: file.url } } : undefined;
}

/** The server ignores the messages before a `compaction` block, so its input count is not the prompt's size. */
export function hasCompactionBlock(messages: WireMessage[]): boolean {
  return messages.some(({ content }) => content.some(({ type }) => type === 'compaction'));
}

function isThinkingBlock({ type }: RequestBlock): boolean {
  return type === 'thinking' || type === 'redacted_thinking';
}

function findLastCacheableBlock(message: WireMessage | undefined): RequestBlock | undefined {
  return message?.content.findLast(({ type }) => CACHEABLE_TYPES.includes(type));
}
