import { ChatfoldError, isInvalidFileError } from '../error.js';
import { FORMAT_VERSION } from '../types/generated.js';
import type { AssetIndex } from './assets.js';
import { ParsedChat, type ChatFormat } from './chat.js';
import { readEntries } from './entries.js';
import { getManifestError } from './formats/claude.js';
import { detectFormat, SUPPORTED_FORMATS } from './formats/index.js';
import type { SessionIdResolver, ChatWithoutId } from './derive-ids.js';
import { UnreadableEntry } from './json-stream.js';
import { toInvalidFileError, createInvalidFileError, MAX_CHAT_BYTES, createTooLargeError } from './limits.js';
import { toExportLines } from './export-lines.js';
import type { ReportBuilder } from './report.js';
import { type InputReader, type InputFile, SINGLE_FILE_NAME } from './input-reader.js';
import { buildTurns, type ParsedTurn } from './turns.js';
import { findNonBlank, type JsonObject } from './coerce.js';

/** A file that starts with more unrecognized entries than this is not a chat export. */
const MAX_LEADING_UNKNOWN_ENTRIES = 100;
/** A fork within a turn duplicates the earlier steps, so a converted chat can be much larger than its JSON. */
const MAX_PART_COUNT = MAX_CHAT_BYTES / 100;

export const createNoChatsError = (name: string): ChatfoldError =>
  createInvalidFileError(
    `${name === SINGLE_FILE_NAME ? 'The file' : name} contains no chats. Expected ${SUPPORTED_FORMATS}.`,
  );

/** Reads `input` only up to its first chat. */
export async function containsChats(input: InputFile, inputReader: InputReader): Promise<boolean> {
  if (!/^[[{]/.test(await inputReader.readHead(input))) return false;
  let unknownCount = 0;
  for await (const entry of readEntries(input, inputReader)) {
    if (!(entry instanceof UnreadableEntry) && detectFormat(entry)) return true;
    if (++unknownCount > MAX_LEADING_UNKNOWN_ENTRIES) break;
  }
  return false;
}

export interface ConvertedChat extends ChatWithoutId {
  /** Identifies the chat in the report. */
  name: string;
}

/** Converts other apps' files to the lines of one chatfold export, one chat at a time. */
export class ExportConverter {
  readonly #assets: AssetIndex;
  readonly #idResolver: SessionIdResolver<ConvertedChat>;
  readonly #inputReader: InputReader;
  readonly #reportBuilder: ReportBuilder;

  constructor(
    assets: AssetIndex,
    idResolver: SessionIdResolver<ConvertedChat>,
    inputReader: InputReader,
    reportBuilder: ReportBuilder,
  ) {
    this.#assets = assets;
    this.#idResolver = idResolver;
    this.#inputReader = inputReader;
    this.#reportBuilder = reportBuilder;
  }

  async *convertFiles(inputs: InputFile[]): AsyncGenerator<object[], void> {
    yield [{ type: 'chatfold', version: FORMAT_VERSION }];
    for (const input of inputs) {
      try {
        yield* this.#convertFile(input);
      } catch (error) {
        if (!isInvalidFileError(error)) throw error;
        this.#reportBuilder.addFatalError(input.name, error);
      }
    }
    for (const [converted, sessionId] of this.#idResolver.resolveDeferredIds())
      yield* this.#emitChat(converted, sessionId);
    yield [{ type: 'end' }];
  }

  async *#convertFile(input: InputFile): AsyncGenerator<object[], void> {
    const reportBuilder = this.#reportBuilder;
    const head = await this.#inputReader.readHead(input);
    if (!/^[[{]/.test(head)) {
      const problem = head ? `is neither a zip nor JSON in UTF-8. Expected ${SUPPORTED_FORMATS}` : 'is empty';
      return reportBuilder.addRecoverableError(
        input.name,
        createInvalidFileError(`This is not a chat export: ${input.name} ${problem}.`),
      );
    }
    let entryCount = 0;
    let chatCount = 0;
    for await (const entry of readEntries(input, this.#inputReader)) {
      const location = `entry ${++entryCount} of ${input.name}`;
      const format = entry instanceof UnreadableEntry ? undefined : detectFormat(entry);
      if (entry instanceof UnreadableEntry)
        reportBuilder.addRecoverableError(entry.title ? `chat "${entry.title}"` : location, entry.error);
      else if (format) yield* this.#convertEntry(entry, format, input, location);
      else this.#reportUnknownEntry(entry, location);
      if (format) chatCount += 1;
      if (chatCount === 0 && entryCount > MAX_LEADING_UNKNOWN_ENTRIES) break;
    }
    if (chatCount === 0) reportBuilder.addRecoverableError(input.name, createNoChatsError(input.name));
  }

  #reportUnknownEntry(entry: JsonObject, location: string): void {
    const advice = getManifestError(entry);
    const title = findNonBlank(entry.title, entry.name).slice(0, 200);
    if (advice) this.#reportBuilder.addRecoverableError(location, createInvalidFileError(advice));
    else
      this.#reportBuilder.addSkipped(title ? `${location}, "${title}"` : location, `It is not ${SUPPORTED_FORMATS}.`);
  }

  async *#convertEntry(
    entry: JsonObject,
    format: ChatFormat,
    input: InputFile,
    location: string,
  ): AsyncGenerator<object[], void> {
    const chat = new ParsedChat();
    const describeChat = () =>
      `chat ${findNonBlank(chat.title && `"${chat.title.slice(0, 200)}"`, chat.id, `at ${location}`)}`;
    let turns: ParsedTurn[];
    try {
      format.parse(entry, chat, (input.fileName ?? input.name).replace(/^.*\//, ''));
      await this.#inputReader.yieldIfNeeded();
      this.#assets.resolveFileParts(chat);
      turns = collectTurns(buildTurns(chat));
    } catch (error) {
      if (error instanceof ChatfoldError && !isInvalidFileError(error)) throw error;
      return this.#reportBuilder.addRecoverableError(describeChat(), toInvalidFileError(error, 'The chat is corrupt'));
    }
    this.#reportBuilder.hasChats = true;
    if (turns.length === 0) {
      const omissions = chat.listSkipped('it').filter(({ what }) => !what.startsWith('empty '));
      return this.#reportBuilder.addSkipped(
        describeChat(),
        ['It has no messages with content.', ...omissions.map(({ what }) => `Skipped: ${what}.`)].join(' '),
      );
    }
    const converted = { format: format.name, chat, turns, name: describeChat() };
    const sessionId = chat.id ? `${format.name}-${chat.id}` : await this.#idResolver.resolveId(converted);
    if (sessionId) yield* this.#emitChat(converted, sessionId);
  }

  async *#emitChat({ chat, turns, name }: ConvertedChat, sessionId: string): AsyncGenerator<object[], void> {
    yield* toExportLines(sessionId, chat, turns, this.#assets);
    for (const { what, why } of chat.listSkipped(name)) this.#reportBuilder.addSkipped(what, why);
  }
}

function collectTurns(turns: Iterable<ParsedTurn>): ParsedTurn[] {
  const collected: ParsedTurn[] = [];
  let partCount = 0;
  for (const turn of turns) {
    partCount += turn.parts.length;
    if (partCount > MAX_PART_COUNT)
      throw createTooLargeError(`The chat has more than ${MAX_PART_COUNT} parts over all its branches.`);
    collected.push(turn);
  }
  return collected;
}
