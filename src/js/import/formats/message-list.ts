import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat } from '../chat.js';
import { parseAiSdkTool, parseCitations, parseContent, joinBlockTexts } from '../content-blocks.js';
import { toToolCallParts, toFileParts, toReasoningParts, toToolResultParts, toTextParts } from '../parts.js';
import {
  asObject,
  findNonBlank,
  asId,
  isJsonObject,
  toStorableJson,
  asArray,
  asString,
  type JsonObject,
} from '../coerce.js';
import { hasBranches, reportUnknownFields } from './shared.js';

/** The items of OpenAI's Responses API that have no role. */
const RESPONSES_ITEM_TYPES = new Set<unknown>(['function_call', 'function_call_output', 'reasoning']);

const CHAT_FIELDS =
  /^(messages|title|name|topic|system|instructions|tools|functions|model|id|(created|updated)(_?at)?)$/i;
const MESSAGE_FIELDS =
  /^(role|content|parts|metadata|name|model|id|type|summary|output|arguments|refusal|thinking|reasoning(_content)?|annotations|tool_?calls|tool_call_id|function_call|toolInvocations|experimental_attachments|created(_?at)?|timestamp|date)$/i;

export function isMessage(value: unknown): boolean {
  const message = asObject(value);
  return typeof message.role === 'string' && ['content', 'parts', 'tool_calls'].some((field) => field in message);
}

const getRole = ({ role }: JsonObject): string => asString(role).trim().toLowerCase();

/**
 * Rejects a list whose replies have another role, such as Gemini's `model`, since only its user messages would be
 * imported.
 */
function hasSupportedRoles(messages: unknown[]): boolean {
  const roles = messages.filter(isMessage).map(asObject).map(getRole);
  return (
    roles.includes('assistant') ||
    (roles.length > 0 && roles.every((role) => /^(user|system|developer|tool|function)$/.test(role)))
  );
}

/** OpenAI messages and the AI SDK's UI messages, alone or as the `messages` of an object. */
export const messageListFormat: ChatFormat = {
  name: 'chat',
  matches: (value) => hasSupportedRoles(asArray(value.messages)) && !hasBranches(asArray(value.messages)),
  parse(value, chat) {
    const messages = asArray(value.messages).map(asObject);
    chat.localId = asId(value.id);
    chat.title = findNonBlank(value.title, value.name, value.topic);
    chat.hasStableIds = false;
    reportUnknownFields(value, CHAT_FIELDS, chat);
    chat.createdAt = chat.readDate(value.createdAt, value.created_at, value.created);
    chat.updatedAt = chat.readDate(value.updatedAt, value.updated_at);
    // A UI message is a whole turn already.
    chat.splitsTurns = !messages.some((message) => 'parts' in message);
    chat.addSystemPrompt(findNonBlank(value.system, joinBlockTexts(value.system), value.instructions));
    for (const message of messages) addMessage(message, chat);
  },
};

function addMessage(message: JsonObject, chat: ParsedChat): void {
  const role = RESPONSES_ITEM_TYPES.has(message.type) ? 'item' : getRole(message);
  const { createdAt, created_at, timestamp, created } = { ...asObject(message.metadata), ...message };
  const step = {
    id: asId(message.id),
    createdAt: chat.readDate(createdAt, created_at, timestamp, created),
    metadata: toStorableJson(message.metadata),
  };
  const model = asId(message.model ?? asObject(message.metadata).model) || undefined;
  const addReply = (parts: Part[]) => chat.steps.push({ ...step, role: 'assistant', parts, model });
  reportUnknownFields(message, MESSAGE_FIELDS, chat);

  switch (role) {
    case 'system':
    case 'developer':
      return chat.addSystemPrompt(joinBlockTexts(parseContent(message.parts ?? message.content, chat)));
    case 'user': {
      // Anthropic's format puts tool results in user messages.
      const parts = parseParts(message, chat);
      const userParts = parts.filter(({ type }) => type !== 'toolResult');
      const results = parts.filter(({ type }) => type === 'toolResult');
      if (results.length > 0) addReply(results);
      if (userParts.length > 0 || results.length === 0) chat.steps.push({ ...step, role, parts: userParts });
      return;
    }
    case 'assistant':
      return void addReply(parseParts(message, chat));
    case 'item':
      return void addReply(parseContent(message, chat));
    case 'tool':
    case 'function': {
      const hasResults = asArray(message.content).some((block) => asObject(block).type === 'tool-result');
      const { tool_call_id, name, content } = message;
      return void addReply(hasResults ? parseContent(content, chat) : toToolResultParts(tool_call_id, name, content));
    }
    default:
      chat.addSkipped(role ? `message of the role "${role}"` : 'entry without a role', 'This role is not supported.');
  }
}

function parseParts(message: JsonObject, chat: ParsedChat): Part[] {
  // `experimental_attachments`, `toolInvocations` and `reasoning` are version 4 of the AI SDK.
  const attachments = asArray(message.experimental_attachments)
    .map(asObject)
    .flatMap((file) => toFileParts(file.url, file.contentType, file.name));
  if (asArray(message.parts).length > 0) return [...attachments, ...parseContent(message.parts, chat)];

  const { function_call: legacyCall } = message;
  return [
    ...attachments,
    ...toReasoningParts(findNonBlank(message.reasoning_content, message.reasoning, message.thinking)),
    ...asArray(message.toolInvocations).flatMap((tool) => parseAiSdkTool(asObject(tool), '')),
    ...parseContent(message.content, chat),
    ...toTextParts(message.refusal),
    ...parseCitations(message),
    ...parseContent(
      asArray(message.tool_calls).map((call) => ({ type: 'function', ...asObject(call) })),
      chat,
    ),
    ...(isJsonObject(legacyCall) ? toToolCallParts('', legacyCall.name, legacyCall.arguments) : []),
  ];
}
