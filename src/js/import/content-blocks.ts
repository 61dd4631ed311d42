// Parses the content blocks of OpenAI, Anthropic, the AI SDK and LibreChat. Apps mix them, and their type names are
// distinct.
import type { Part } from '../types/index.js';
import type { ParsedChat } from './chat.js';
import {
  toToolCallParts,
  toDataUrl,
  toFileParts,
  pagesToSourceParts,
  toReasoningParts,
  toToolResultParts,
  toSourceParts,
  toTextParts,
} from './parts.js';
import { markAsContinuation } from './text-separators.js';
import { asObject, findNonBlank, isJsonObject, toStorableJson, asArray, asString, type JsonObject } from './coerce.js';

/** `content` is a string, a block or a list of either. */
export function parseContent(content: unknown, chat: ParsedChat): Part[] {
  const blocks = [content].flat();
  return blocks.flatMap((block, index) => {
    const parts = isJsonObject(block)
      ? parseBlock(block, chat)
      : toTextParts(typeof block === 'number' || typeof block === 'boolean' ? String(block) : block);
    if (parts[0] && isContinuation(asObject(blocks[index - 1]), asObject(block))) markAsContinuation(parts[0]);
    return parts;
  });
}

/** Whether `block` continues the text of `previous`, which was split within a sentence or at a citation. */
function isContinuation(previous: JsonObject, block: JsonObject): boolean {
  const previousText = asString(previous.text);
  const nextText = asString(block.text);
  if (!previousText || !nextText || previous.type !== block.type) return false;
  return (
    asArray(previous.citations).length + asArray(block.citations).length > 0 ||
    previousText.endsWith(' ') ||
    /^[ .,;:!?)]/.test(nextText)
  );
}

/** Converts Anthropic's `citations` and OpenAI's `annotations` to source parts. */
export function parseCitations({ citations, annotations }: JsonObject): Part[] {
  const cited = [...asArray(citations), ...asArray(annotations)].map(asObject);
  const pages = cited.map((citation) => ({
    title: citation.document_title ?? citation.filename,
    ...citation,
    ...asObject(citation.details ?? citation.url_citation),
  }));
  return pagesToSourceParts(pages);
}

export const joinBlockTexts = (blocks: unknown, field = 'text'): string =>
  asArray(blocks)
    .map((block) => asString(asObject(block)[field]))
    .filter(Boolean)
    .join('\n\n');

function parseBlock(block: JsonObject, chat: ParsedChat): Part[] {
  const type = findNonBlank(block.type, 'text' in block ? 'text' : 'unknown');
  switch (type) {
    case 'text':
    case 'input_text':
    case 'output_text':
    case 'voice_note':
    case 'refusal':
      return [
        ...toTextParts(findNonBlank(block.text, asObject(block.text).value, block.refusal)),
        ...parseCitations(block),
      ];
    case 'message':
      return parseContent(block.content, chat);
    case 'reasoning':
    case 'thinking':
    case 'think': {
      const fullText = findNonBlank(block.text, block[type], asObject(block[type]).value);
      const thoughts = findNonBlank(fullText, joinBlockTexts(block.content), joinBlockTexts(block.summary));
      // Claude shows the last of its summaries as the heading.
      const heading = findNonBlank(asObject(asArray(block.summaries).at(-1)).summary);
      return toReasoningParts(heading ? `**${heading}**\n\n${thoughts}` : thoughts);
    }

    case 'image_url':
    case 'input_image':
      return toFileParts(asObject(block.image_url).url ?? block.image_url ?? block.file_id, 'image/*');
    case 'input_audio':
      return toFileParts(
        toDataUrl(`audio/${asString(asObject(block.input_audio).format)}`, asObject(block.input_audio).data),
        '',
      );
    case 'image':
    case 'document':
    case 'file':
    case 'input_file':
    case 'image_file':
      return parseFileBlock({ ...block, ...asObject(block.file ?? block.source ?? block.image_file) }, type);

    case 'function':
      return toToolCallParts(block.id, asObject(block.function).name, asObject(block.function).arguments);
    case 'function_call':
      return toToolCallParts(block.call_id ?? block.id, block.name, block.arguments);
    case 'function_call_output':
      return toToolResultParts(block.call_id, '', block.output);
    case 'tool_use':
    case 'server_tool_use':
    case 'mcp_tool_use':
      return toToolCallParts(block.id, block.name, block.input);
    case 'tool_result':
    case 'web_search_tool_result':
    case 'mcp_tool_result':
      return toToolResultParts(block.tool_use_id, block.name, block.content, block.is_error === true);
    case 'tool_call':
      return parseLibreChatTool(asObject(block.tool_call));
    case 'tool-invocation':
      return parseAiSdkTool(asObject(block.toolInvocation), '');

    case 'source-url':
    case 'source-document':
      return parseAiSdkSource(block);
    case 'source':
      return parseAiSdkSource({ ...block, ...asObject(block.source) });

    case 'step-start':
    case 'token_budget':
      return [];
    default:
      if (type.startsWith('tool-') || type === 'dynamic-tool') return parseAiSdkTool(block, type);
      if (/^data-./.test(type))
        return [{ type: 'data', name: type.slice('data-'.length), data: toStorableJson(block.data) }];
      chat.addSkipped(`"${type}" part`, 'This part type is not supported.');
      return [];
  }
}

function parseFileBlock(file: JsonObject, type: string): Part[] {
  if (file.type === 'text') return toTextParts(file.data);
  const mediaType = findNonBlank(file.mediaType, file.media_type, file.mimeType, type.startsWith('image') && 'image/*');
  const data = findNonBlank(file.file_data, file.data, file.image);
  const embedded = /^\w+:/.test(data) ? data : toDataUrl(mediaType, data);
  return toFileParts(findNonBlank(file.url, file.file_url, embedded, file.file_id), mediaType, file.filename);
}

/** Stores the other fields in `providerData.aiSdk`, where `toUIMessages` reads them. */
function parseAiSdkSource({
  url,
  title,
  id,
  sourceId = id,
  mediaType,
  filename,
  providerMetadata,
}: JsonObject): Part[] {
  return toSourceParts(
    url,
    findNonBlank(title, filename),
    toStorableJson({ aiSdk: { sourceId, mediaType, filename, providerMetadata } }),
  );
}

/** A UI part holds a call and its result. A model message has a part for each. */
export function parseAiSdkTool(tool: JsonObject, type: string): Part[] {
  const { toolCallId, state } = tool;
  const name = findNonBlank(tool.toolName, type.slice('tool-'.length));
  if (type === 'tool-result' && !state) {
    const { type: kind, value = tool.output ?? tool.result } = asObject(tool.output);
    return toToolResultParts(toolCallId, name, value, asString(kind).startsWith('error') || tool.isError === true);
  }
  const call = toToolCallParts(toolCallId, name, tool.input ?? tool.rawInput ?? tool.args);
  if (state === 'output-error' || state === 'output-denied') {
    const errorText = findNonBlank(tool.errorText, asObject(tool.approval).reason, 'The call was denied.');
    return [...call, ...toToolResultParts(toolCallId, name, errorText, true)];
  }
  const isDone = state === 'output-available' || state === 'result';
  return isDone ? [...call, ...toToolResultParts(toolCallId, name, tool.output ?? tool.result)] : call;
}

/** LibreChat's agents store the fields on `call`, and its assistants in `call[call.type]`. */
function parseLibreChatTool(call: JsonObject): Part[] {
  const tool = { ...call, ...asObject(call[asString(call.type)]) };
  const name = findNonBlank(tool.name, call.type);
  const output = tool.output ?? tool.outputs;
  const result = output === undefined ? [] : toToolResultParts(call.id, name, output);
  return [...toToolCallParts(call.id, name, tool.args ?? tool.arguments ?? tool.input), ...result];
}
