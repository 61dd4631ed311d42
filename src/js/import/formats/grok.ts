import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import {
  toAssetParts,
  toToolCallParts,
  formatCitation,
  formatMarkdownLink,
  pagesToSourceParts,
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
import { getAttribute, extractArtifacts } from './markup.js';
import { toModelFields, reportErrorNotice } from './shared.js';

/** An entry of `conversations` in xAI's `prod-grok-backend.json`. */
export const grokFormat: ChatFormat = {
  name: 'grok',
  matches: (value) => isJsonObject(value.conversation) && Array.isArray(value.responses),
  parse(value, chat) {
    const conversation = asObject(value.conversation);
    const responses = asArray(value.responses).map((entry) => asObject(asObject(entry).response ?? entry));
    // Older chats have no parent ids. After the first parent id, a user message without one is a root.
    const firstChildIndex = responses.findIndex((response) => asId(response.parent_response_id));
    chat.id = asId(conversation.id);
    chat.title = asString(conversation.title);
    chat.createdAt = chat.readDate(conversation.create_time);
    chat.updatedAt = chat.readDate(conversation.modify_time);
    chat.addSystemPrompt(asString(conversation.system_prompt));
    responses.forEach((response, index) => {
      const step = parseStep(response, chat);
      const isRoot = firstChildIndex >= 0 && step.role === 'user' && index > firstChildIndex;
      chat.steps.push({
        ...step,
        linkId: asId(response.response_id),
        parent: asId(response.parent_response_id) || (isRoot ? '' : undefined),
      });
    });
    chat.activeStepId = asId(conversation.leaf_response_id) || (chat.steps.at(-1)?.id ?? '');
  },
};

function parseStep(response: JsonObject, chat: ParsedChat): TurnStep {
  const step = {
    id: asId(asObject(response._id).$oid ?? response._id),
    createdAt: chat.readDate(response.create_time),
  };
  const files = [
    ...asArray(response.file_attachments).flatMap((file) => toAssetParts(file, '')),
    // The URL is a path on Grok's server, in which the asset id precedes the file name.
    ...asArray(response.generated_image_urls).flatMap((url) => toAssetParts(asString(url).split('/').at(-2), '', url)),
  ];
  if (/^(human|user)$/i.test(asString(response.sender)))
    return { ...step, role: 'user', parts: [...files, ...toTextParts(response.message)] };

  const steps = asArray(response.steps).map(asObject);
  const traces = [response, ...asArray(response.agent_thinking_traces)].flatMap((entry) =>
    toReasoningParts(asObject(entry).thinking_trace),
  );
  const posts = asArray(response.xpost_ids).map((post) => `https://x.com/i/status/${asId(post)}`);
  const pages = [
    response.cited_web_search_results,
    response.web_search_results,
    response.webpage_urls,
    posts,
    ...steps.map((entry) => entry.web_search_results),
  ];
  reportErrorNotice(response.error, chat);
  return {
    ...step,
    role: 'assistant',
    parts: [
      ...traces,
      ...steps.flatMap(parseAgentStep),
      ...parseReply(response, chat),
      ...files,
      ...pages.flatMap(pagesToSourceParts),
    ],
    status: response.error ? 'failed' : response.partial ? 'interrupted' : undefined,
    ...toModelFields(response.model),
  };
}

const getElementText = (name: string, xml: string): string =>
  new RegExp(`<xai:${name}>(?:<!\\[CDATA\\[)?([^]*?)(?:\\]\\]>)?</xai:${name}>`).exec(xml)?.[1] ?? '';

/**
 * Parses an entry of `steps`. `tagged_text` maps tags to reasoning text, and `tool_usage_card` to the XML of its tool
 * calls.
 */
function parseAgentStep({ tagged_text: tagged, tool_usage_results: results }: JsonObject): Part[] {
  const { tool_usage_card: cards, ...thoughts } = asObject(tagged);
  const outputs = new Map(
    asArray(results)
      .map(asObject)
      .map((entry) => [entry.tool_usage_card_id, entry.result]),
  );
  const tools = asString(cards)
    .split('<xai:tool_usage_card>')
    .slice(1)
    .flatMap((card) => {
      const callId = getElementText('tool_usage_card_id', card);
      const name = getElementText('tool_name', card);
      return [
        ...toToolCallParts(callId, name, getElementText('tool_args', card)),
        ...toToolResultParts(callId, name, outputs.get(callId) ?? ''),
      ];
    });
  return [...toReasoningParts(Object.values(thoughts).map(asString).filter(Boolean).join('\n\n')), ...tools];
}

const RENDER_TAG = /<grok:render\b([^<>]*)>(?:\s*<argument\b[^<>]*>[^<]*<\/argument>)*\s*<\/grok:render>/g;

/** Converts the tags in a reply that represent citations, images and artifacts. */
function parseReply(response: JsonObject, chat: ParsedChat): Part[] {
  const cards = new Map(
    asArray(response.card_attachments_json)
      .map((card) => asObject(tryParseJson(card)))
      .map((card) => [card.id, card]),
  );
  const { rest, artifacts } = extractArtifacts(asString(response.message));
  const reply = rest.replace(RENDER_TAG, (_, attributes: string) => {
    const card = cards.get(getAttribute('card_id', attributes)) ?? {};
    const image = { ...asObject(card.image), ...asObject(card.image_chunk) };
    const link =
      formatCitation(card) ||
      formatMarkdownLink(
        findNonBlank(image.title, 'Picture'),
        findNonBlank(image.original, image.imageUrl, image.link),
      );
    if (!link)
      chat.addSkipped(
        `"${getAttribute('card_type', attributes)}" card`,
        'The export does not say what Grok showed for it.',
      );
    return link;
  });
  return [...toTextParts(reply), ...artifacts];
}
