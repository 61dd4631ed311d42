// Groups the JSON values of a file into entries, each of which may be a chat. Some files have one value per message.
import { detectFormat } from './formats/index.js';
import { isLlamaHeader, isLlamaMessageLine } from './formats/llama-cpp.js';
import { isMessage } from './formats/message-list.js';
import { isShareGptMessage } from './formats/sharegpt.js';
import { readJsonValues, UnreadableEntry } from './json-stream.js';
import type { InputReader, InputFile } from './input-reader.js';
import { END_OF_ARRAY } from './json-splitter.js';
import { asObject, isJsonObject, asArray, type JsonObject } from './coerce.js';

export type FileEntry = JsonObject | UnreadableEntry;

/** Grok's export is a single object, which is too large to parse at once. */
const GROK_WRAPPER = /^\{\s*"conversations"\s*:\s*\[\s*\{\s*"(conversation|responses)"/;

export async function* readEntries(input: InputFile, inputReader: InputReader): AsyncGenerator<FileEntry, void> {
  const values = readJsonValues(
    inputReader.readChunks(input),
    input.name,
    GROK_WRAPPER.test(await inputReader.readHead(input)),
  );
  let messages: unknown[] = [];
  let header: JsonObject | undefined;
  let hasChats = false;
  function* flushMessages(): Generator<FileEntry, void> {
    const unreadable = messages.filter((message) => message instanceof UnreadableEntry);
    const readable = messages.filter((message) => !(message instanceof UnreadableEntry));
    if (header) yield { conv: header, messages: readable.map((line) => asObject(line).message) };
    else if (readable.length > 0) yield wrapMessages(readable);
    yield* unreadable;
    messages = [];
    header = undefined;
  }

  for await (const value of values) {
    const chats = value instanceof UnreadableEntry ? [] : extractChats(value);
    if (chats.length > 0 || value === END_OF_ARRAY || isLlamaHeader(value)) {
      yield* flushMessages();
      yield* chats;
      hasChats ||= chats.length > 0;
      if (isLlamaHeader(value)) header = asObject(value);
    } else if (
      header
        ? isLlamaMessageLine(value)
        : messages.length > 0 || (!hasChats && (isMessage(value) || isShareGptMessage(value)))
    ) {
      // After a complete chat, a single message is a fragment of a corrupt chat, so it starts no message list.
      messages.push(value);
    } else {
      yield value instanceof UnreadableEntry ? value : Array.isArray(value) ? wrapMessages(value) : asObject(value);
    }
  }
  yield* flushMessages();
}

const wrapMessages = (messages: unknown[]): JsonObject =>
  messages.some(isShareGptMessage) ? { conversations: messages } : { messages };

/** Returns `value` if it is a chat, or else the chats in its `conversations`. */
function extractChats(value: unknown): JsonObject[] {
  const chat = Array.isArray(value) ? wrapMessages(value) : asObject(value);
  if (detectFormat(chat)) return [chat];
  const wrapped = asArray(chat.conversations).filter(isJsonObject);
  return wrapped.some(detectFormat) ? wrapped : [];
}
