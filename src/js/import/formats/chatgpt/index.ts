import type { Part } from '../../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../../chat.js';
import {
  toAssetParts,
  toToolCallParts,
  toReasoningParts,
  toToolResultParts,
  toTextFileParts,
  toTextParts,
} from '../../parts.js';
import {
  asObject,
  findNonBlank,
  asId,
  isJsonObject,
  asArray,
  tryParseJson,
  asString,
  type JsonObject,
} from '../../coerce.js';
import { parseCanvasEdit, readUserCanvases } from './canvas.js';
import { convertComponents } from './components.js';
import { convertDirectives } from './directives.js';
import { indexSearchResults, type SearchResults, parseSources, replaceMarkers } from './markers.js';
import { parseFinishReason, toModelFields, indexSiblingRanks } from '../shared.js';

/** `mapping` is a tree with a node for each thought, tool call, result and reply. */
export const chatGptFormat: ChatFormat = {
  name: 'chatgpt',
  matches(value) {
    const messages = Object.values(asObject(value.mapping)).map((node) => asObject(node).message);
    return (
      messages.some((message) => isJsonObject(asObject(message).author)) ||
      (isJsonObject(value.mapping) && 'current_node' in value && !messages.some(Boolean))
    );
  },
  parse(value, chat) {
    chat.id = asId(value.conversation_id) || asId(value.id);
    chat.title = asString(value.title);
    chat.createdAt = chat.readDate(value.create_time);
    chat.updatedAt = chat.readDate(value.update_time);
    chat.activeStepId = asId(value.current_node);
    chat.splitsTurns = true;
    chat.editParser = parseCanvasEdit;
    const nodes = Object.entries(asObject(value.mapping)).map(([key, node]) => [asId(key), asObject(node)] as const);
    const ranks = indexSiblingRanks(nodes.map(([, node]) => node.children));
    const searchResults = indexSearchResults(nodes.map(([, node]) => asObject(asObject(node.message).metadata)));
    for (const [key, node] of nodes) {
      const step = parseStep(asObject(node.message), searchResults, chat);
      chat.steps.push({ id: key, parent: asId(node.parent), rank: ranks.get(key), ...step });
    }
  },
};

function parseStep(message: JsonObject, searchResults: SearchResults, chat: ParsedChat): Omit<TurnStep, 'id'> {
  const { role } = asObject(message.author);
  const metadata = asObject(message.metadata);
  const { type: finish } = asObject(metadata.finish_details);
  const messageParts = parseParts(message, searchResults, chat);
  const report = parseResearchReport(metadata, chat);
  const parts = report.length > 0 ? [...(messageParts ?? []), ...report] : messageParts;
  return {
    // Empty assistant steps are common, and get no role so that they are not reported.
    role: role === 'user' && parts ? 'user' : parts?.length ? 'assistant' : null,
    parts: parts ?? [],
    createdAt: chat.readDate(message.create_time),
    status: finish === 'interrupted' || (!finish && message.status === 'in_progress') ? 'interrupted' : undefined,
    finishReason: parseFinishReason(finish),
    userDocuments: readUserCanvases(metadata),
    ...(role !== 'user' && toModelFields(metadata.model_slug)),
  };
}

/** Returns null for a node that ChatGPT does not show as a message. */
function parseParts(message: JsonObject, searchResults: SearchResults, chat: ParsedChat): Part[] | null {
  const { role, name } = asObject(message.author);
  const content = asObject(message.content);
  const metadata = asObject(message.metadata);
  const body = getContentText(content);
  const recipient = findNonBlank(message.recipient, 'all');

  switch (content.content_type) {
    case 'user_editable_context':
      chat.addSystemPrompt(asString(content.user_profile));
      chat.addSystemPrompt(asString(content.user_instructions));
      return null;
    case 'model_editable_context':
      if (findNonBlank(content.model_set_context)) chat.addSkipped('saved memories', 'They belong to the account.');
      return null;
    case 'thoughts':
      return toReasoningParts(asArray(content.thoughts).map(asObject).map(formatThought).filter(Boolean).join('\n\n'));
    case 'reasoning_recap':
      return null;
  }
  if (role === 'tool') {
    const result = toToolResultParts('', name, body, content.content_type === 'system_error');
    return [...result, ...parseFiles(content, metadata), ...parseSources(metadata)];
  }
  if (role === 'assistant' && recipient !== 'all') {
    const input = tryParseJson(body);
    return toToolCallParts('', recipient, isJsonObject(input) ? input : { input: body });
  }
  if (role === 'system' && (metadata.is_user_system_message || !metadata.is_visually_hidden_from_conversation)) {
    const { about_user_message, about_model_message } = asObject(metadata.user_context_message_data);
    for (const prompt of body ? [body] : [about_user_message, about_model_message])
      chat.addSystemPrompt(asString(prompt));
    return null;
  }
  if (metadata.is_visually_hidden_from_conversation || (role !== 'user' && role !== 'assistant')) {
    if (body) chat.addSkipped('hidden message', 'ChatGPT does not show it in the chat.');
    return null;
  }
  const markdown = content.content_type === 'code' ? formatCodeContent(body, content.language) : body;
  const textParts = role === 'user' ? toTextParts(markdown) : convertReply(markdown, metadata, searchResults, chat);
  const canvases = readUserCanvases(metadata).flatMap((canvas) =>
    toTextFileParts(canvas.name, canvas.mediaType, canvas.text),
  );
  const parts = [...textParts, ...parseFiles(content, metadata), ...canvases];
  if (parts.length === 0 && content.content_type !== 'text') {
    chat.addSkipped(`"${asString(content.content_type)}" message`, 'It has no text.');
  }
  for (const { content_type: type } of asArray(content.parts).map(asObject)) {
    if (type && !/asset_pointer|transcription/.test(asString(type)))
      chat.addSkipped(`"${asString(type)}" part`, 'This part type is not supported.');
  }
  if (role === 'user') return parts.length > 0 ? [...parseQuotedText(metadata), ...parts] : parts;
  return parts.length > 0 ? [...parts, ...parseSources(metadata)] : parts;
}

/** Converts the components, markers and directives of a reply. Its own search results take precedence over the chat's. */
function convertReply(reply: string, metadata: JsonObject, chatResults: SearchResults, chat: ParsedChat): Part[] {
  const ownResults = indexSearchResults([metadata]);
  const searchResults = { get: (id: string) => ownResults.get(id) ?? chatResults.get(id) };
  const { markdown, files } = convertComponents(reply, metadata, searchResults, chat);
  const resolved = replaceMarkers(markdown, metadata, searchResults, chat);
  const parts = [...convertDirectives(resolved, metadata, chat), ...files];
  // A reply that is only an unresolved directive keeps it, because a turn takes its id from its last non-empty step.
  return parts.length > 0 ? parts : toTextParts(resolved);
}

const formatThought = ({ summary, content }: JsonObject): string =>
  [findNonBlank(summary) && `**${asString(summary)}**`, asString(content)].filter(Boolean).join('\n\n');

/** Returns the excerpt of a reply that the user's message quotes, as a blockquote. */
function parseQuotedText(metadata: JsonObject): Part[] {
  const quote = findNonBlank(asObject(metadata.targeted_reply).text, metadata.targeted_reply);
  return toTextParts(quote && `${quote.replace(/^/gm, '> ')}\n\n`);
}

/** Deep Research stores its report in its widget's state. */
function parseResearchReport(metadata: JsonObject, chat: ParsedChat): Part[] {
  const widget = asObject(metadata.chatgpt_sdk);
  const state = asObject(
    tryParseJson(widget.widget_state ?? asObject(widget.tool_response_metadata).venus_widget_state),
  );
  if (!isJsonObject(state.report_message)) return [];
  const reportMetadata = asObject(state.report_message.metadata);
  const report = replaceMarkers(
    getContentText(asObject(state.report_message.content)),
    reportMetadata,
    indexSearchResults([reportMetadata]),
    chat,
  );
  return [
    ...toTextFileParts(findNonBlank(asObject(state.plan).title, 'Deep Research report'), 'text/markdown', report),
    ...parseSources(reportMetadata),
  ];
}

/** Returns the text of a message's `content`, including the transcript of a voice message. */
function getContentText(content: JsonObject): string {
  const texts = asArray(content.parts).map((part) => findNonBlank(part, asObject(part).text));
  const isWebPage = content.content_type === 'tether_quote' || content.content_type === 'sonic_webpage';
  const lines = isWebPage ? [content.title, content.url, content.text] : texts;
  return findNonBlank(lines.map(asString).filter(Boolean).join('\n'), content.text, content.result, content.content);
}

const formatCodeContent = (code: string, language: unknown) =>
  code && `\`\`\`${language === 'unknown' ? '' : asString(language)}\n${code}\n\`\`\``;

/** An upload appears twice: as an attachment with the file name, and as a part with an asset pointer. */
function parseFiles(content: JsonObject, metadata: JsonObject): Part[] {
  const files = new Map(
    asArray(metadata.attachments)
      .map(asObject)
      .map((file) => [asString(file.id), file]),
  );
  const charts = asArray(asObject(metadata.aggregate_result).messages).map((output) => asObject(output).image_url);
  const pointers = asArray(content.parts)
    .map(asObject)
    .map((part) => findNonBlank(part.asset_pointer, asObject(part.audio_asset_pointer).asset_pointer));
  for (const pointer of [...pointers, ...charts]) {
    const fileId = asString(pointer).replace(/^[\w-]+:\/\//, '');
    if (fileId && !files.has(fileId)) files.set(fileId, {});
  }
  return [...files].flatMap(([fileId, file]) =>
    toAssetParts(fileId, findNonBlank(file.mime_type, file.mimeType), file.name),
  );
}
