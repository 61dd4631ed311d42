// The app's messages as the engine sees them. One engine message is a user message or a whole reply: an assistant
// message, its tool messages, and the assistant messages that follow those. System messages belong to none.

import { checkArgument } from '../arguments.js';
import { toPart } from '../core/files.js';
import { getErrorMessage } from '../core/serialize-error.js';
import { joinTextParts } from '../core/to-public.js';
import { ChatfoldError } from '../error.js';
import type { Json, Part } from '../types/index.js';
import {
  type Fields,
  type KeyedPart,
  type MessageFormat,
  type PartEdits,
  type PartKey,
  requireObject,
} from './formats/format.js';
import { modelFormat } from './formats/model.js';
import { openAiFormat } from './formats/openai.js';
import { uiFormat } from './formats/ui.js';
import { serializePart } from './serialize.js';
import type { MessageFormatName } from './types.js';
import type { MessageEdits, PromptLayout } from './wire.js';

const FORMATS = { openai: openAiFormat, ui: uiFormat, model: modelFormat };

/** A part, with the index of the app's message that contains it. */
interface LocatedPart {
  part: KeyedPart;
  index: number;
}

const isSystemMessage = ({ role }: Fields): boolean => role === 'system' || role === 'developer';

function parseToolInput(json: string): Json {
  try {
    return JSON.parse(json) as Json;
  } catch {
    // A model's malformed arguments, or the free text of a custom tool.
    return json;
  }
}

/** Returns milliseconds since the epoch, or 0 if the message has no time. */
function readCreatedAt({ createdAt, metadata }: Fields): number {
  const time = createdAt ?? (metadata as Fields | null | undefined)?.createdAt;
  const isTime = typeof time === 'string' || typeof time === 'number' || time instanceof Date;
  return (isTime && new Date(time).getTime()) || 0;
}

export class History {
  /** The text of the system messages. */
  readonly systemTexts: string[] = [];
  /** A system message follows another message. */
  hasLateSystemMessage = false;
  readonly #format: MessageFormat;
  readonly #messages: Fields[];
  /** For each engine message, the index of its first message in `#messages`. */
  readonly #starts: number[] = [];
  /** The canonical text of each of `#messages`. It is empty for a system message. */
  readonly #texts: string[] = [];

  /** Validates every message, so that no later method throws while the wasm calls it. */
  constructor(messages: readonly unknown[], formatName: MessageFormatName) {
    checkArgument(Array.isArray(messages), 'messages', 'an array', messages);
    checkArgument(Object.hasOwn(FORMATS, formatName), 'format', "'openai', 'ui' or 'model'", formatName);
    this.#format = FORMATS[formatName];
    // The app may append to its array while a summary is being written.
    this.#messages = [...messages] as Fields[];
    let previousRole: unknown;
    for (let index = 0; index < messages.length; index++) {
      try {
        previousRole = this.#addMessage(index, previousRole);
      } catch (cause) {
        const message = `\`messages[${index}]\` is not a valid '${formatName}' message: ${getErrorMessage(cause)}`;
        throw new ChatfoldError('invalid-argument', message, { details: { index } });
      }
    }
  }

  /** The number of engine messages. */
  get length(): number {
    return this.#starts.length;
  }

  /** Returns the canonical text of the first `count` messages of the app. */
  serializePrefix(count: number): string {
    return this.#texts.slice(0, count).join('');
  }

  /** Returns the canonical text of the engine messages from `start` to before `end`. */
  serializeRange(start: number, end: number): string {
    return this.#texts.slice(this.#getStart(start), this.#getStart(end)).join('');
  }

  /** Returns an engine message in its stored form. */
  readMessage(sequence: number): object {
    const first = this.#messages[this.#getStart(sequence)] as Fields;
    const toolNames = new Map<string, string>();
    const parts = this.#listParts(sequence).map(({ part }): Part => {
      if (part.type === 'toolResult') return { ...part, name: part.name || (toolNames.get(part.id) ?? '') };
      if (part.type !== 'toolCall') return part;
      toolNames.set(part.id, part.name);
      return part.inputJson === undefined ? part : { ...part, input: parseToolInput(part.inputJson) };
    });
    return {
      id: typeof first.id === 'string' ? first.id : String(this.#getStart(sequence)),
      role: first.role === 'user' ? 'user' : 'assistant',
      createdAt: readCreatedAt(first),
      parts,
    };
  }

  /** Returns the request that `layout` describes, in the app's format. */
  buildRequest({ background, start, end, edits }: PromptLayout) {
    const firstIndex = this.#getStart(start);
    const clippedIndexes: number[] = [];
    const editsBySequence = Map.groupBy(edits, ({ sequence }) => sequence);
    const messages = this.#messages.slice(0, firstIndex).filter(isSystemMessage);
    if (background) messages.push(this.#format.createUserMessage(background));
    for (let sequence = start; sequence < end; sequence++) {
      const messageEdits = editsBySequence.get(sequence);
      const kept = messageEdits
        ? this.#applyEdits(sequence, messageEdits, clippedIndexes)
        : this.#messages.slice(this.#getStart(sequence), this.#getStart(sequence + 1));
      for (const message of kept) messages.push(message);
    }
    return { messages, compactedCount: start > 0 ? firstIndex : 0, clippedIndexes };
  }

  /** Returns the request that `prefix` describes, followed by the user message `instruction`. */
  buildSummaryRequest(prefix: PromptLayout, instruction: string): Fields[] {
    return [...this.buildRequest(prefix).messages, this.#format.createUserMessage(instruction)];
  }

  /** Returns the role of the last message that is not a system message. */
  #addMessage(index: number, previousRole: unknown): unknown {
    const message = requireObject(this.#messages[index], 'message');
    const { role } = message;
    const { roles } = this.#format;
    if (!roles.includes(role as string)) checkArgument(false, 'role', `one of ${roles.join(', ')}`, role);
    const parts = this.#format.readParts(message);
    if (isSystemMessage(message)) {
      this.systemTexts.push(joinTextParts(parts));
      this.hasLateSystemMessage ||= this.length > 0;
      this.#texts.push('');
      return previousRole;
    }
    const continuesReply = previousRole === 'tool' ? role !== 'user' : previousRole === 'assistant' && role === 'tool';
    if (!continuesReply) this.#starts.push(index);
    let text = continuesReply ? '' : role === 'user' ? 'U' : 'A';
    for (const part of parts) text += serializePart(part);
    this.#texts.push(text);
    return role;
  }

  #getStart(sequence: number): number {
    return this.#starts[sequence] ?? this.#messages.length;
  }

  #listParts(sequence: number): LocatedPart[] {
    const parts: LocatedPart[] = [];
    for (let index = this.#getStart(sequence); index < this.#getStart(sequence + 1); index++) {
      const message = this.#messages[index] as Fields;
      if (isSystemMessage(message)) continue;
      for (const part of this.#format.readParts(message)) parts.push({ part, index });
    }
    return parts;
  }

  /** Returns the app's messages of one engine message with its edits, and appends to `clippedIndexes`. */
  #applyEdits(sequence: number, messageEdits: MessageEdits[], clippedIndexes: number[]): Fields[] {
    const parts = this.#listParts(sequence);
    const editsByIndex = new Map<number, PartEdits>();
    for (const { partIndex, replacement } of messageEdits.flatMap((entry) => entry.parts)) {
      const { part, index } = parts[partIndex] as LocatedPart;
      const edits: PartEdits = editsByIndex.get(index) ?? new Map<PartKey, Part | null>();
      editsByIndex.set(index, edits.set(part.key, replacement && toPart(replacement)));
      if (part.type !== 'reasoning' && clippedIndexes.at(-1) !== index) clippedIndexes.push(index);
    }
    const start = this.#getStart(sequence);
    const edited = this.#messages.slice(start, this.#getStart(sequence + 1)).flatMap((message, offset): Fields[] => {
      const edits = editsByIndex.get(start + offset);
      const kept = edits ? this.#format.applyEdits(message, edits, sequence === this.length - 1) : message;
      return kept ? [kept] : [];
    });
    return this.#format.removeOrphans?.(edited) ?? edited;
  }
}
