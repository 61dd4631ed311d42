// A state machine over an export's lines, which queues each chat for import when its last line is read.

import { checkArgument, checkSignal, isObject } from '../arguments.js';
import { type ChatfoldError, isInvalidFileError, attachReport } from '../error.js';
import { FORMAT_VERSION, type ImportResult, type NoteImportResult } from '../types/generated.js';
import type { ImportReport, ImportSource, Progress } from '../types/index.js';
import type { WasmBridge } from './wasm-bridge.js';
import {
  hasNonMillisecondTimestamp,
  createInvalidFileError,
  type ImportLine,
  parseLine,
  prepareLine,
  readLines,
  normalizeTimestamps,
} from './import-lines.js';
import { ImportQueue } from './import-queue.js';
import { createTimeSlicer } from './scheduler.js';

const UNKNOWN_FORMAT_MESSAGE =
  "It is not a chatfold export in UTF-8. For other apps' files, use importChats from 'chatfold/import'.";

interface PendingChat {
  /** Its `session` line comes first, unless that was unreadable. */
  lines: ImportLine[];
  error?: ChatfoldError;
}

const describeChat = ({ title, id }: ImportLine): string => `The chat "${String(title ?? id).slice(0, 200)}"`;

class Importer {
  readonly report: ImportReport = { sessionIds: [], messages: 0, notes: 0, skipped: [] };
  #position: 'before' | 'inside' | 'after' = 'before';
  #chat: PendingChat | undefined;
  readonly #notes: ImportLine[] = [];
  readonly #queue: ImportQueue;
  /** The report's current entry for each chat id. */
  readonly #reportedChats = new Map<unknown, 'changed' | ImportReport['skipped'][number]>();
  #firstError: ChatfoldError | undefined;
  readonly #importNotes: (lines: ImportLine[]) => Promise<NoteImportResult>;

  constructor(bridge: WasmBridge, signal: AbortSignal | undefined) {
    this.#queue = new ImportQueue(bridge, signal, (session, result) => this.#recordResult(session, result));
    this.#importNotes = (lines) => bridge.run(undefined, { type: 'importNotes', lines }, signal);
  }

  addLine(line: ImportLine, lineNumber: number): Promise<void> | undefined {
    const chat = this.#chat;
    if (this.#position !== 'inside') this.#readFileHeader(line, lineNumber);
    else if (line.type === 'damage') this.#recordDamage(line);
    else if (line.type === 'sessionDeleted') this.#chat = undefined;
    else if (chat && (line.type === 'session' || line.type === 'end')) {
      chat.error ??= createInvalidFileError(
        `Line ${lineNumber} comes before the end of the chat above it, which is truncated.`,
      );
      return this.#endChat(chat).then(() => this.addLine(line, lineNumber));
    } else if (chat) {
      chat.lines.push(line);
      if (line.type === 'sessionEnd') return this.#endChat(chat);
    } else if (line.type === 'session') this.#chat = { lines: [line] };
    else if (line.type === 'note' || line.type === 'pastNotes') this.#notes.push(line);
    else if (line.type === 'end') return this.#endFile();
    else {
      const error = createInvalidFileError(`Line ${lineNumber} is outside a chat, and is no session, note or end.`);
      // The rest of that chat follows. Its notes must not be imported as global notes.
      if (line.type === 'message' || line.type === 'deleted') this.#chat = { lines: [], error };
      else this.#recordSkipped(`Line ${lineNumber}`, error);
    }
    return undefined;
  }

  /** Called instead of `addLine` for a line that could not be parsed. */
  addInvalidLine(error: ChatfoldError, lineNumber: number): void {
    if (this.#position === 'before') throw createInvalidFileError(UNKNOWN_FORMAT_MESSAGE, error);
    if (this.#chat) this.#chat.error ??= error;
    else this.#recordSkipped(`Line ${lineNumber}`, error);
  }

  /** Concatenated export files are read in sequence. */
  #readFileHeader({ type, version }: ImportLine, lineNumber: number): void {
    if (type !== 'chatfold')
      throw createInvalidFileError(
        this.#position === 'before' ? UNKNOWN_FORMAT_MESSAGE : `Line ${lineNumber} comes after the end.`,
      );
    if (version !== 1 && version !== FORMAT_VERSION) {
      throw createInvalidFileError(
        `The file has format version ${JSON.stringify(version)}, and this chatfold reads up to ${FORMAT_VERSION}. Update the app.`,
      );
    }
    this.#position = 'inside';
  }

  #recordDamage({ sessionId, what }: ImportLine): void {
    const owner = sessionId ? `the chat "${String(sessionId)}"` : 'the memory';
    this.report.skipped.push({
      what: `A part of ${owner}`,
      why: `A damaged record had cost it ${String(what)} before the export.`,
    });
  }

  #recordSkipped(what: string, error: ChatfoldError): void {
    this.#firstError ??= error;
    this.report.skipped.push({ what, why: error.message });
  }

  async #endChat({ lines, error }: PendingChat): Promise<void> {
    this.#chat = undefined;
    const [session = {}] = lines;
    if (error)
      return this.#recordSkipped(
        session.type === 'session' ? describeChat(session) : 'A chat with no first line',
        error,
      );
    this.#fixTimestampUnits(session, lines);
    await this.#queue.add(lines);
  }

  /**
   * If the session's `createdAt` is in milliseconds, other units came from the app, and a backup must restore them
   * unchanged.
   */
  #fixTimestampUnits(session: ImportLine, lines: ImportLine[]): void {
    if (!lines.some(hasNonMillisecondTimestamp)) return;
    if (session.createdAt == null || hasNonMillisecondTimestamp({ createdAt: session.createdAt }))
      return lines.forEach(normalizeTimestamps);
    const why = 'Unlike its start, they do not look like milliseconds since the epoch. They were kept as they are.';
    this.report.skipped.push({ what: `${describeChat(session)}: the unit of some times`, why });
  }

  #recordResult(session: ImportLine, result: ImportResult | ChatfoldError): void {
    if (result instanceof Error) return this.#recordSkipped(describeChat(session), result);
    this.report.messages += result.newMessages;
    this.report.notes += result.newNotes;
    // A chat may occur twice, for example in concatenated files.
    const { sessionIds, skipped } = this.report;
    const previous = this.#reportedChats.get(session.id);
    if (previous === 'changed' || (previous && !result.isChanged)) return;
    const entry = {
      what: describeChat(session),
      why: 'It is already stored, apart from any messages that were deleted.',
    };
    this.#reportedChats.set(session.id, result.isChanged ? 'changed' : entry);
    if (previous) skipped.splice(skipped.lastIndexOf(previous), 1);
    if (result.isChanged) sessionIds.push(String(session.id));
    else skipped.push(entry);
  }

  /** Stores the chats that were complete before a failure, so that the report is accurate. */
  async flushAfterError(): Promise<void> {
    await this.#queue.drain().catch(() => undefined);
  }

  async #endFile(): Promise<void> {
    this.#position = 'after';
    await this.#queue.drain();
    this.#notes.forEach(normalizeTimestamps);
    const { newNotes, faults } = await this.#importNotes(this.#notes.splice(0));
    this.report.notes += newNotes;
    for (const error of faults) this.#recordSkipped('A note', createInvalidFileError(error));
  }

  finish(): void {
    if (this.#position === 'before') throw createInvalidFileError('The file is empty.');
    if (this.#position === 'inside')
      throw createInvalidFileError('The file is truncated: it has no end line. Only complete chats are imported.');
    if (this.#firstError && this.#reportedChats.size === 0 && this.report.notes === 0) throw this.#firstError;
  }
}

export async function importSessions(
  bridge: WasmBridge,
  file: ImportSource,
  progress: Progress,
): Promise<ImportReport> {
  const isReadable = isObject(file) && ('stream' in file || ('getReader' in file && !file.locked));
  checkArgument(isReadable, 'file', 'a Blob, or a ReadableStream that is not locked', file);
  checkSignal(progress.signal);
  const importer = new Importer(bridge, progress.signal);
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const yieldIfNeeded = createTimeSlicer();
  let lineNumber = 0;
  try {
    for await (const lines of readLines(file, progress)) {
      for (const raw of lines) {
        lineNumber += 1;
        let line: ImportLine | undefined;
        try {
          line = parseLine(raw, lineNumber, decoder);
          line &&= await prepareLine(line, lineNumber);
        } catch (error) {
          if (!isInvalidFileError(error)) throw error;
          importer.addInvalidLine(error, lineNumber);
          continue;
        }
        if (line) await importer.addLine(line, lineNumber);
        await yieldIfNeeded();
      }
    }
    importer.finish();
    return importer.report;
  } catch (error) {
    await importer.flushAfterError();
    throw attachReport(error, importer.report);
  }
}
