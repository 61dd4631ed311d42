import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import { parseContent } from '../content-blocks.js';
import {
  toToolCallParts,
  toExtractedTextParts,
  toFileParts,
  toReasoningParts,
  toToolResultParts,
  toSourceParts,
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
import { toModelFields, indexSiblingRanks, reportErrorNotice, parseThinkTag } from './shared.js';

/** `value` is a database record with the chat in `chat`, or the chat itself. */
const getChatBody = (value: JsonObject) => (isJsonObject(value.chat) ? value.chat : value);

/** `history` has the whole tree. The oldest chats have only `messages`. */
export const openWebUiFormat: ChatFormat = {
  name: 'openwebui',
  matches(value) {
    const messages = asObject(getChatBody(value).history).messages ?? asObject(value.chat).messages;
    if (typeof messages !== 'object' || !messages) return false;
    // Qwen's export derives from this format, but stores its replies in other fields.
    return Object.values(messages)
      .map(asObject)
      .every((message) => !('content_list' in message) && !('parent' in message || 'parent_id' in message));
  },
  parse(value, chat) {
    const body = getChatBody(value);
    const history = asObject(body.history);
    chat.id = asId(value.id) || asId(body.id);
    chat.title = findNonBlank(value.title, body.title);
    chat.createdAt = chat.readDate(value.created_at, body.timestamp);
    chat.updatedAt = chat.readDate(value.updated_at);
    chat.activeStepId = asId(history.currentId);
    chat.addSystemPrompt(findNonBlank(asObject(body.params).system, body.system));

    const tree = Object.entries(asObject(history.messages)).map(([key, message]) => ({
      ...asObject(message),
      id: key,
    }));
    const messages: JsonObject[] = tree.length > 0 ? tree : asArray(body.messages).map(asObject);
    const ranks = indexSiblingRanks(messages.map((message) => message.childrenIds));
    for (const message of messages) chat.steps.push({ ...parseStep(message, chat), rank: ranks.get(asId(message.id)) });
  },
};

function parseStep(message: JsonObject, chat: ParsedChat): TurnStep {
  const { content } = message;
  const step = {
    id: asId(message.id),
    parent: 'parentId' in message ? asId(message.parentId) : undefined,
    createdAt: chat.readDate(message.timestamp),
  };
  const files = asArray(message.files).map(asObject).flatMap(parseAttachment);
  if (message.role === 'system') {
    chat.addSystemPrompt(asString(content));
    return { ...step, role: null, parts: [] };
  }
  if (message.role === 'user') return { ...step, role: 'user', parts: [...files, ...parseContent(content, chat)] };

  // `output` has the turn's items, of which `content` is a rendering.
  const output = parseContent(message.output, chat);
  const rendered = typeof content === 'string' ? parseRenderedReply(content) : parseContent(content, chat);
  const sources = asArray(message.sources ?? message.citations)
    .map(asObject)
    .flatMap(parseSources);
  const runs = asArray(message.code_executions).map(asObject).flatMap(parseCodeExecution);
  const merged = toTextParts(asObject(message.merged).content);
  reportErrorNotice(message.error, chat);
  return {
    ...step,
    role: 'assistant',
    parts: [
      ...(output.length > 0 ? mergeRenderedEdits(output, rendered) : rendered),
      ...runs,
      ...merged,
      ...files,
      ...sources,
    ],
    status: message.error ? 'failed' : message.done === false ? 'interrupted' : undefined,
    ...toModelFields(message.model),
  };
}

const getComparableText = (part: Part): string =>
  part.type === 'text' || part.type === 'reasoning' ? part.text.replace(/\s+/g, '') : '';

/** Prefers the text of `rendered` where it differs from `output`, because the user or a filter may have edited it. */
function mergeRenderedEdits(output: Part[], rendered: Part[]): Part[] {
  const outputText = output.map(getComparableText).join('');
  const isEdited = (kind: Part['type']) =>
    rendered.some((part) => part.type === kind && !outputText.includes(getComparableText(part)));
  const getEditedParts = (kind: Part['type']) => (isEdited(kind) ? rendered.filter(({ type }) => type === kind) : []);
  const kept = isEdited('text') ? output.filter(({ type }) => type !== 'text') : output;
  return [...getEditedParts('reasoning'), ...kept, ...getEditedParts('text')];
}

const parseCodeExecution = ({ id, name, code, result }: JsonObject): Part[] => [
  ...toToolCallParts(id, name, { code }),
  ...toToolResultParts(id, name, result ?? ''),
];

function parseAttachment(file: JsonObject): Part[] {
  const { content } = asObject(asObject(file.file).data);
  if (asString(content)) return toExtractedTextParts(file.name, content);
  return toFileParts(file.url, findNonBlank(file.content_type, file.type === 'image' && 'image/*'), file.name);
}

/** An entry is a file or a search. Its `metadata` has an item for each passage, which names the page it is from. */
function parseSources(entry: JsonObject): Part[] {
  const { url, name } = asObject(entry.source);
  const passages = asArray(entry.metadata).map(asObject);
  const titles = new Map(passages.map((passage) => [passage.source, findNonBlank(passage.title, passage.name)]));
  const cited = [...titles].flatMap(([sourceUrl, title]) => toSourceParts(sourceUrl, title));
  return cited.length > 0 ? cited : toSourceParts(url, name);
}

const DETAILS_OPENING_TAG = /<details\s+type="(reasoning|tool_calls)"([^<>]*)>\s*(?:<summary>[^<]*<\/summary>)?/;
const DETAILS_CLOSING_TAG = '</details>';

/** Parses the reasoning and tool calls that a reply's text has as `<details>` blocks or a leading `<think>` element. */
function parseRenderedReply(content: string): Part[] {
  const initialParts = parseThinkTag(content);
  const parts: Part[] = initialParts.filter(({ type }) => type === 'reasoning');
  let rest = initialParts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  for (let match = DETAILS_OPENING_TAG.exec(rest); match; match = DETAILS_OPENING_TAG.exec(rest)) {
    const [opening, type, attributes = ''] = match;
    const start = match.index + opening.length;
    const end = rest.indexOf(DETAILS_CLOSING_TAG, start);
    if (end < 0) break;
    const inner = unescapeHtml(rest.slice(start, end).trim());
    parts.push(
      ...toTextParts(rest.slice(0, match.index)),
      ...(type === 'reasoning' ? toReasoningParts(inner.replace(/^> ?/gm, '')) : parseToolDetails(attributes, inner)),
    );
    rest = rest.slice(end + DETAILS_CLOSING_TAG.length).trimStart();
  }
  return [...parts, ...toTextParts(rest)];
}

function parseToolDetails(attributes: string, inner: string): Part[] {
  const readAttribute = (name: string) => unescapeHtml(new RegExp(`\\s${name}="([^"]*)"`).exec(attributes)?.[1] ?? '');
  const callId = readAttribute('id');
  const name = readAttribute('name');
  const result = readAttribute('result') || inner;
  const call = toToolCallParts(callId, name, tryParseJson(readAttribute('arguments')));
  return result ? [...call, ...toToolResultParts(callId, name, tryParseJson(result))] : call;
}

/** The entities that Python's `html.escape` produces. */
const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };
const unescapeHtml = (html: string) => html.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);
