import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import { parseContent } from '../content-blocks.js';
import {
  toToolCallParts,
  toDataUrl,
  toExtractedTextParts,
  toFileParts,
  toReasoningParts,
  toToolResultParts,
  toTextParts,
} from '../parts.js';
import {
  asObject,
  findNonBlank,
  asId,
  isJsonObject,
  asArray,
  tryParseJson,
  asString,
  type JsonObject,
} from '../coerce.js';
import { toModelFields, indexSiblingRanks, parseThinkTag } from './shared.js';

/** As JSON Lines, a chat is a header and then a line for each message. */
export const isLlamaHeader = (value: unknown): boolean =>
  asObject(value).type === 'session' && 'currNode' in asObject(value);
export const isLlamaMessageLine = (value: unknown): boolean => asObject(value).type === 'message';

/** The web UI of llama.cpp's server. Messages are a flat list with parents, under an empty root. */
export const llamaCppFormat: ChatFormat = {
  name: 'llamacpp',
  matches: (value) => isJsonObject(value.conv) && Array.isArray(value.messages),
  parse(value, chat) {
    const conversation = asObject(value.conv);
    const messages = asArray(value.messages).map(asObject);
    chat.id = asId(conversation.id);
    chat.title = asString(conversation.name);
    chat.updatedAt = chat.readDate(conversation.lastModified);
    chat.activeStepId = asId(conversation.currNode);
    chat.splitsTurns = true;
    const ranks = indexSiblingRanks(messages.map((message) => message.children));
    for (const message of messages) {
      chat.steps.push({
        id: asId(message.id),
        parent: 'parent' in message ? asId(message.parent) : undefined,
        rank: ranks.get(asId(message.id)),
        createdAt: chat.readDate(message.timestamp),
        ...parseStep(message, chat),
      });
    }
  },
};

function parseStep(message: JsonObject, chat: ParsedChat): Omit<TurnStep, 'id'> {
  const { role, content } = message;
  const files = asArray(message.extra).map(asObject).flatMap(parseAttachment);
  if (role === 'system' || message.type === 'root') {
    chat.addSystemPrompt(asString(content));
    return { role: null, parts: [] };
  }
  if (role === 'user') return { role, parts: [...files, ...toTextParts(content)] };
  if (role === 'tool')
    return { role: 'assistant', parts: [...toToolResultParts(message.toolCallId, '', content), ...files] };
  const calls = asArray(tryParseJson(message.toolCalls)).map((call) => ({ type: 'function', ...asObject(call) }));
  return {
    role: 'assistant',
    parts: [
      ...toReasoningParts(findNonBlank(message.reasoningContent, message.thinking)),
      ...parseReply(asString(content), parseContent(calls, chat)),
      ...files,
    ],
    ...toModelFields(message.model),
  };
}

const REASONING_MARKUP = /<<<reasoning_content_start>>>(?<thought>[^]*?)(?:<<<reasoning_content_end>>>|$)/;
const TOOL_MARKUP =
  /<<<AGENTIC_TOOL_CALL_START>>>\n<<<TOOL_NAME:(?<name>.+?)>>>\n<<<TOOL_ARGS_START>>>(?<input>[^]*?)(?:<<<TOOL_ARGS_END>>>(?<output>[^]*?))?(?:<<<AGENTIC_TOOL_CALL_END>>>|$)/;
const INLINE_MARKUP = new RegExp(`(?:${REASONING_MARKUP.source}|${TOOL_MARKUP.source})\\n*`, 'g');

/**
 * Some versions embed reasoning and tool calls in the text, between delimiters. A stopped reply lacks the closing
 * delimiter.
 */
function parseReply(content: string, calls: Part[]): Part[] {
  const parts: Part[] = [];
  let offset = 0;
  for (const { 0: markup, index, groups: { thought, name, input, output } = {} } of content.matchAll(INLINE_MARKUP)) {
    parts.push(...toTextParts(content.slice(offset, index)), ...toReasoningParts(thought?.trim()));
    if (name) parts.push(...toToolCallParts('', name, input?.trim()));
    if (output !== undefined) parts.push(...toToolResultParts('', name, output.trim()));
    offset = index + markup.length;
  }
  // Those versions also list the same calls in `toolCalls`.
  const hasCalls = parts.some(({ type }) => type === 'toolCall');
  return [...parts, ...parseThinkTag(content.slice(offset)), ...(hasCalls ? [] : calls)];
}

function parseAttachment({ type, name, content, base64Url, base64Data, mimeType, images }: JsonObject): Part[] {
  const url = findNonBlank(
    base64Url,
    toDataUrl(/^pdf/i.test(asString(type)) ? 'application/pdf' : mimeType, base64Data),
  );
  // Older versions stored a PDF only as images of its pages.
  const files = (url ? [url] : asArray(images)).flatMap((fileUrl) => toFileParts(fileUrl, mimeType, name));
  return [...files, ...(findNonBlank(content) || files.length === 0 ? toExtractedTextParts(name, content) : [])];
}
