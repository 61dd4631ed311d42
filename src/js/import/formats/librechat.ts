import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import { parseContent } from '../content-blocks.js';
import { toExtractedTextParts, toFileParts, pagesToSourceParts, toReasoningParts, toTextParts } from '../parts.js';
import { asObject, findNonBlank, asId, asArray, asString, type JsonObject } from '../coerce.js';
import { parseFinishReason, toModelFields } from './shared.js';

const getMessages = (value: JsonObject) => value.messagesTree ?? value.messages;

const isLibreChatMessage = (message: JsonObject) =>
  !('role' in message) && ['messageId', 'isCreatedByUser', 'sender'].some((field) => field in message);

/** Messages are a flat list with parents, or nested in each other's `children`. */
export const libreChatFormat: ChatFormat = {
  name: 'librechat',
  matches: (value) =>
    'conversationId' in value &&
    Array.isArray(getMessages(value)) &&
    asArray(getMessages(value)).slice(0, 1).map(asObject).every(isLibreChatMessage),
  parse(value, chat) {
    const options = asObject(value.options);
    chat.id = value.conversationId === 'new' ? '' : asId(value.conversationId);
    chat.title = findNonBlank(value.title, options.title);
    chat.addSystemPrompt(findNonBlank(options.promptPrefix, options.system, options.instructions));

    const queue = asArray(getMessages(value)).map((message) => ({ message, parent: undefined as string | undefined }));
    // The loop also visits what it appends.
    for (const { message, parent } of queue) {
      const step = parseStep(asObject(message), chat);
      chat.steps.push(parent ? { ...step, parent } : step);
      for (const child of asArray(asObject(message).children)) queue.push({ message: child, parent: step.id });
    }
  },
};

function parseStep(message: JsonObject, chat: ParsedChat): TurnStep {
  const isUser = message.isCreatedByUser ?? /^user$/i.test(asString(message.sender));
  const content = parseContent(message.content, chat);
  const files = [...asArray(message.files), ...asArray(message.attachments)]
    .map(asObject)
    .filter((file) => file.filename);
  const searches = asArray(message.attachments).map((attachment) => asObject(asObject(attachment).web_search));
  const failed = message.error || asArray(message.content).some((block) => asObject(block).type === 'error');
  return {
    id: asId(message.messageId),
    parent: 'parentMessageId' in message ? asId(message.parentMessageId) : undefined,
    role: isUser ? 'user' : 'assistant',
    parts: [
      ...files.flatMap((file) =>
        file.text
          ? toExtractedTextParts(file.filename, file.text)
          : toFileParts(file.filepath, file.type, file.filename),
      ),
      ...content,
      ...(content.some(({ type }) => type === 'text') ? [] : (isUser ? toTextParts : parseReply)(message.text)),
      ...searches.flatMap(({ organic, topStories }) =>
        pagesToSourceParts([...asArray(organic), ...asArray(topStories)]),
      ),
    ],
    createdAt: chat.readDate(message.createdAt),
    status: isUser ? undefined : failed ? 'failed' : message.unfinished ? 'interrupted' : undefined,
    finishReason: parseFinishReason(message.finish_reason),
    ...(!isUser && toModelFields(message.model)),
  };
}

function parseReply(reply: unknown): Part[] {
  const [prefix = '', thoughts] = /^:::thinking\b([\s\S]*?):::\s*/.exec(asString(reply)) ?? [];
  return [...toReasoningParts(thoughts?.trim()), ...toTextParts(asString(reply).slice(prefix.length))];
}
