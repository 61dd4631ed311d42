import type { FinishReason, Part } from '../../types/index.js';
import type { ParsedChat, TurnStep } from '../chat.js';
import { toReasoningParts, toTextParts } from '../parts.js';
import { asObject, findNonBlank, asId, asArray, asString, type JsonObject } from '../coerce.js';

const FINISH_REASONS = new Map<unknown, FinishReason>([
  ['stop', 'stop'],
  ['end_turn', 'stop'],
  ['length', 'length'],
  ['max_tokens', 'length'],
  ['content_filter', 'contentFilter'],
  ['safety', 'contentFilter'],
]);

export const parseFinishReason = (value: unknown): FinishReason | undefined =>
  FINISH_REASONS.get(asString(value).toLowerCase());

/**
 * Records the model on the reply only. As a session setting, it would be requested from a client that may not offer it.
 */
export const toModelFields = (model: unknown): Pick<TurnStep, 'model' | 'metadata'> =>
  asId(model) ? { model: asId(model), metadata: { model: asId(model) } } : {};

/** Maps each id to its index in the sibling list that contains it. */
export const indexSiblingRanks = (siblingLists: unknown[]): Map<string, number> =>
  new Map(siblingLists.flatMap((siblings) => asArray(siblings).map((sibling, rank) => [asId(sibling), rank] as const)));

/**
 * Splits a reply into reasoning and text at a leading `<think>` element, which is unclosed if the reply was stopped.
 */
export function parseThinkTag(content: string): Part[] {
  const [prefix = '', thoughts] =
    /^\s*<think>([^]*?)<\/think>\s*/.exec(content) ?? /^\s*<think>\n([^]*)/.exec(content) ?? [];
  return [...toReasoningParts(thoughts?.trim()), ...toTextParts(content.slice(prefix.length))];
}

/** Reports the source app's error notice as skipped, since a model would read it as its own output. */
export function reportErrorNotice(error: unknown, chat: ParsedChat): void {
  const message = findNonBlank(error, asObject(error).content, asObject(error).message);
  if (message) chat.addSkipped(`error "${message}"`, 'It is an error notice of the app, not message content.');
}

const PARENT_FIELD = /^(parent|parent_?(message_?)?(id|uuid))$/i;
const CHILDREN_FIELD = /^children(_?ids)?$/i;

/**
 * Whether `messages` has parent or child links that form a tree, whose alternatives a flat import would put in
 * sequence.
 */
export function hasBranches(messages: unknown[]): boolean {
  const parents = new Set<unknown>();
  return messages.map(asObject).some((message, index) => {
    const previous = asObject(messages[index - 1]);
    return Object.entries(message).some(([field, value]) => {
      if (CHILDREN_FIELD.test(field))
        return asArray(value).length > 1 || asArray(value).some((child) => typeof child === 'object');
      if (!PARENT_FIELD.test(field)) return false;
      const parent = asId(value);
      const skipsPrevious =
        parent !== '' && index > 0 && !Object.values(previous).some((previousValue) => asId(previousValue) === parent);
      const isShared = parents.has(parent) && previous.role !== 'system';
      parents.add(parent);
      return skipsPrevious || isShared;
    });
  });
}

const containsProse = (value: unknown, depth = 0): boolean =>
  typeof value === 'object' && value !== null
    ? depth > 8 ||
      Object.entries(value).some(
        ([field, inner]) =>
          (/^(content|text)$/.test(field) && findNonBlank(inner) !== '') || containsProse(inner, depth + 1),
      )
    : /\p{L}[\s.,].*\p{L}|\p{Lo}|^data:/u.test(asString(value).slice(0, 200));

/**
 * Reports each field that is not in `knownFields` and contains prose. Apps extend open formats, for example with other
 * versions of a reply.
 */
export function reportUnknownFields(value: JsonObject, knownFields: RegExp, chat: ParsedChat): void {
  for (const [field, content] of Object.entries(value)) {
    if (!knownFields.test(field) && containsProse(content))
      chat.addSkipped(`field "${field}"`, 'This format does not define the field.');
  }
}
