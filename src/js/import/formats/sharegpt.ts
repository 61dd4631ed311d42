import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat } from '../chat.js';
import { toToolCallParts, toFileParts, toReasoningParts, toToolResultParts, toTextParts } from '../parts.js';
import { asObject, findNonBlank, asId, asArray, tryParseJson, asString, type JsonObject } from '../coerce.js';
import { hasBranches, toModelFields, reportUnknownFields, parseThinkTag } from './shared.js';

export const isShareGptMessage = (value: unknown): boolean =>
  typeof asObject(value).from === 'string' && typeof asObject(value).value === 'string';

/** ShareGPT's site named the messages `items`, and data sets derived from it `conversations`. */
const getMessages = (value: JsonObject) =>
  asArray(value.conversations ?? value.conversation ?? value.items ?? value.messages);

const CHAT_FIELDS = /^(conversations?|items|messages|id|title|system(_prompt)?|model|tools|images?)$/;
const USER_ROLES = /^(human|user)$/;
const ASSISTANT_ROLES = /^(gpt|chatgpt|assistant|model|bard|bing)$/;

export const shareGptFormat: ChatFormat = {
  name: 'sharegpt',
  matches: (value) =>
    getMessages(value).some(
      (message) =>
        isShareGptMessage(message) &&
        [USER_ROLES, ASSISTANT_ROLES].some((names) => names.test(getRole(asObject(message)))),
    ) && !hasBranches(getMessages(value)),
  parse(value, chat) {
    // A data set's ids are unique only within its file.
    chat.localId = asId(value.id);
    chat.title = asString(value.title);
    chat.splitsTurns = true;
    chat.hasStableIds = false;
    reportUnknownFields(value, CHAT_FIELDS, chat);
    chat.addSystemPrompt(findNonBlank(value.system, value.system_prompt));
    for (const message of getMessages(value).map(asObject)) addMessage(message, value.model, chat);
    const images = [value.image, value.images].flat().filter(Boolean);
    chat.steps
      .find(({ role }) => role === 'user')
      ?.parts.unshift(...images.flatMap((image) => toFileParts(image, 'image/*')));
  },
};

const getRole = ({ from }: JsonObject): string => asString(from).trim().toLowerCase();

function addMessage(message: JsonObject, model: unknown, chat: ParsedChat): void {
  const sender = getRole(message);
  const { value } = message;
  const addReply = (parts: Part[]) => chat.steps.push({ id: '', role: 'assistant', parts, ...toModelFields(model) });
  reportUnknownFields(message, /^(from|value|reasoning|markdown|text)$/, chat);
  if (sender === 'system') chat.addSystemPrompt(asString(value));
  else if (USER_ROLES.test(sender)) chat.steps.push({ id: '', role: 'user', parts: toTextParts(value) });
  else if (ASSISTANT_ROLES.test(sender))
    addReply([...toReasoningParts(message.reasoning), ...parseThinkTag(asString(value))]);
  else if (sender === 'function_call')
    addReply(
      [tryParseJson(value)]
        .flat()
        .flatMap((call) => toToolCallParts('', asObject(call).name, asObject(call).arguments ?? call)),
    );
  else if (/^(observation|tool|function)/.test(sender)) addReply(toToolResultParts('', '', value));
  else chat.addSkipped(`message from "${sender}"`, 'This role is not supported.');
}
