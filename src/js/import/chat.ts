import type { ImportReport, Json, Message, Part } from '../types/index.js';
import { parseDate } from './dates.js';
import type { TextDocument, DocumentEditParser } from './document-edits.js';
import { isBlank, type JsonObject } from './coerce.js';

export type SkippedItem = ImportReport['skipped'][number];

/** A message as the source app stores it: a whole turn, or one step of a turn such as a tool call. */
export interface TurnStep {
  /** The source app's message id, or ''. */
  id: string;
  /** The id that parent links use, if the export has it in another field than `id`. It is never stored. */
  linkId?: string | undefined;
  /** The parent's id, or '' for a root. If it is undefined, the parent is the previous step. */
  parent?: string | undefined;
  /** Null for a structural node without content, such as an empty root. */
  role: 'user' | 'assistant' | null;
  parts: Part[];
  /** The index among its siblings, if the export lists them. */
  rank?: number | undefined;
  createdAt?: number | undefined;
  status?: Message['status'] | undefined;
  finishReason?: Message['finishReason'] | undefined;
  metadata?: Json | undefined;
  model?: string | undefined;
  /** The documents that the user wrote, which later tool calls may edit. */
  userDocuments?: TextDocument[] | undefined;
}

/** The intermediate representation that every format's parser fills. */
export class ParsedChat {
  /** The app's own id, if it is unique across files. */
  id = '';
  /** An id that is unique only within the chat's file. */
  localId = '';
  title = '';
  createdAt: number | undefined;
  updatedAt: number | undefined;
  readonly systemPrompts = new Set<string>();
  readonly steps: TurnStep[] = [];
  /** The id of a step on the active branch. */
  activeStepId = '';
  /** Whether consecutive assistant steps are merged into one turn. */
  splitsTurns = false;
  /** Whether step ids are the source app's own, and not possibly indexes. */
  hasStableIds = true;
  /** Parses the source app's tool calls that edit documents. */
  editParser: DocumentEditParser | undefined;
  readonly #skipped = new Map<string, SkippedItem & { count: number }>();

  addSystemPrompt(prompt: string): void {
    if (!isBlank(prompt)) this.systemPrompts.add(prompt);
  }

  addSkipped(what: string, why: string): void {
    const entry = this.#skipped.get(what) ?? { what: what.slice(0, 300), why, count: 0 };
    entry.count += 1;
    this.#skipped.set(what, entry);
  }

  /** Parses the first truthy candidate as a date. Reports it and returns undefined if it is invalid. */
  readDate(...candidates: unknown[]): number | undefined {
    const value = candidates.find(Boolean);
    if (value === undefined) return undefined;
    const time = parseDate(value);
    if (!Number.isNaN(time)) return time;
    const formatted = typeof value === 'object' ? 'that is not a string or a number' : JSON.stringify(value);
    this.addSkipped(
      `date ${formatted}`,
      'It is not a valid date, or its day and month are ambiguous. Write it as YYYY-MM-DD.',
    );
    return undefined;
  }

  listSkipped(chatName: string): SkippedItem[] {
    return [...this.#skipped.values()].map(({ what, why, count }) => ({
      what: `${what}${count > 1 ? ` (${count} times)` : ''} in ${chatName}`,
      why,
    }));
  }
}

export interface ChatFormat {
  /** The prefix of this format's session ids. */
  name: string;
  matches(value: JsonObject): boolean;
  /** Fills `chat` from `value`. `fileName` is '' if it is unknown. */
  parse(value: JsonObject, chat: ParsedChat, fileName: string): void;
}
