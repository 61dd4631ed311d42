import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import { parseContent } from '../content-blocks.js';
import { toAssetParts, toExtractedTextParts, pagesToSourceParts, toReasoningParts, toTextParts } from '../parts.js';
import { asObject, findNonBlank, asId, toStorableJson, asArray, asString, type JsonObject } from '../coerce.js';
import { parseArtifactEdit } from './claude-artifacts.js';
import { createReplacerOutsideCode, extractArtifacts } from './markup.js';
import { parseFinishReason, toModelFields } from './shared.js';

/** Older exports are a flat list. Newer ones have parent ids, and so can have branches. */
export const claudeFormat: ChatFormat = {
  name: 'claude',
  matches: (value) =>
    Array.isArray(value.chat_messages) &&
    !value.chat_messages.some((message) => 'role' in asObject(message) && !asObject(message).sender),
  parse(value, chat) {
    chat.id = asId(value.uuid);
    chat.title = asString(value.name);
    chat.createdAt = chat.readDate(value.created_at);
    chat.updatedAt = chat.readDate(value.updated_at);
    chat.editParser = parseArtifactEdit;
    const messages = asArray(value.chat_messages).map(asObject);
    for (const message of messages) chat.steps.push(parseStep(message, value.model, chat));
    chat.activeStepId = asId(value.current_leaf_message_uuid) || asId(messages.at(-1)?.uuid);
  },
};

/**
 * A large export is a manifest of download links. Returns the error message for a manifest, or '' for any other value.
 */
export function getManifestError(value: JsonObject): string {
  const files = asArray(value.data_files)
    .map(asObject)
    .filter((file) => file.export_url);
  const names = files
    .map((file) => findNonBlank(file.filename, file.file_name))
    .filter((name) => /conversations/i.test(name));
  if (files.length === 0) return '';
  return `This is Claude's list of download links, and contains no chats. Open it, download ${names.join(', ') || 'the zips of the conversations'} by the links under "export_url", and import those files.`;
}

function parseStep(message: JsonObject, model: unknown, chat: ParsedChat): TurnStep {
  const isUser = /^(human|user)$/i.test(asString(message.sender).trim());
  const blocks = parseContent(message.content, chat);
  // `text` repeats the content, with placeholders for its other blocks.
  const content = blocks.length > 0 ? blocks : toTextParts(message.text);
  const attachments = asArray(message.attachments).map(asObject);
  const attached = new Set(attachments.map((file) => file.file_name));
  const files = asArray(asArray(message.files).length > 0 ? message.files : message.files_v2)
    .map(asObject)
    .filter((file) => !attached.has(file.file_name));
  return {
    id: asId(message.uuid),
    parent: asId(message.parent_message_uuid) || undefined,
    role: isUser ? 'user' : 'assistant',
    parts: [
      ...attachments.flatMap((file) => toExtractedTextParts(file.file_name, file.extracted_content)),
      ...files.flatMap((file) => toAssetParts(file.file_uuid, '', file.file_name)),
      ...(isUser ? content : content.flatMap(extractEmbeddedParts)),
    ],
    createdAt: chat.readDate(message.created_at),
    status: message.stop_reason === 'user_canceled' ? 'interrupted' : undefined,
    finishReason: parseFinishReason(message.stop_reason),
    ...(!isUser && toModelFields(message.model ?? model)),
  };
}

const replaceThoughts = createReplacerOutsideCode(/<antThinking>(?<thought>[^<]*)<\/antThinking>/);

/** Returns `part`, with its embedded reasoning, artifacts and sources as separate parts. */
function extractEmbeddedParts(part: Part): Part[] {
  if (part.type === 'toolResult')
    return [part, ...pagesToSourceParts(asArray(part.output).filter((block) => asObject(block).type === 'knowledge'))];
  if (part.type === 'toolCall' && part.name === 'artifacts') {
    // A research report's citations are larger than its text, so only their URLs and titles are kept.
    const { md_citations: citations, ...input } = asObject(part.input);
    const pages = asArray(citations)
      .map(asObject)
      .map(({ url, title, metadata }) => ({ url, title: findNonBlank(asObject(metadata).preview_title, title) }));
    return pages.length > 0 ? [{ ...part, input: toStorableJson(input) }, ...pagesToSourceParts(pages)] : [part];
  }
  if (part.type !== 'text') return [part];
  const { rest, artifacts } = extractArtifacts(part.text);
  const thoughts: Part[] = [];
  const remainingText = replaceThoughts(rest, ({ thought }) => {
    thoughts.push(...toReasoningParts(thought));
    return '';
  });
  return remainingText === part.text ? [part] : [...thoughts, ...toTextParts(remainingText), ...artifacts];
}
