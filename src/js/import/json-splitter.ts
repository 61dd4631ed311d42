// Finds the byte range of each entry in a JSON file, so that `JSON.parse` can parse one at a time. It does not validate
// syntax. After a corrupt entry it resynchronizes at the next one.

import { MAX_CHAT_BYTES } from './limits.js';

const NEWLINE = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** The difference between the character codes of a closing bracket and its opening bracket. */
const CLOSING_BRACKET_OFFSET = 2;
/** Far above the depth of LibreChat's exports, which nest each message in its parent. */
const MAX_BRACKET_DEPTH = 1_000_000;

export const END_OF_ARRAY = Symbol('end of array');

export interface JsonSlice {
  /** The entry's bytes. Only the first chunk is kept if the entry exceeds `MAX_CHAT_BYTES`. */
  chunks: Uint8Array[];
  length: number;
  /** The file offset of the entry's first byte. */
  offset: number;
}

export class JsonSplitter {
  readonly slices: (JsonSlice | typeof END_OF_ARRAY)[] = [];
  /** The nesting depth of the arrays whose elements are the entries. */
  readonly #arrayDepth: number;
  /** The open brackets outside and inside the entry. */
  readonly #outerBrackets: number[] = [];
  readonly #innerBrackets: number[] = [];
  #entry: JsonSlice | undefined;
  #chunk: Uint8Array = new Uint8Array();
  /** The file offset of the current chunk. */
  #chunkOffset = 0;
  /** The index in the current chunk at which the entry's bytes start. */
  #entryStart = 0;
  #inString = false;
  #isEscaped = false;
  /** The last byte outside strings, apart from white space. */
  #lastByte = 0;
  #isAtLineStart = false;
  #spansLines = false;
  /** True once a top-level value has started and ended on one line. */
  #isJsonLines = false;

  constructor(arrayDepth: number) {
    this.#arrayDepth = arrayDepth;
  }

  write(chunk: Uint8Array): void {
    this.#chunkOffset += this.#chunk.length;
    this.#chunk = chunk;
    this.#entryStart = 0;
    for (let index = 0; index < chunk.length; index++) {
      if (this.#inString) {
        index = this.#skipString(index);
        continue;
      }
      const byte = chunk[index] as number;
      if (byte <= SPACE) this.#consumeWhitespace(byte, index);
      else {
        if (this.#entry) this.#consumeInsideEntry(byte, index);
        else this.#consumeOutsideEntry(byte, index);
        this.#lastByte = this.#inString ? QUOTE : byte;
        this.#isAtLineStart = false;
      }
    }
    this.#appendToEntry(chunk.length);
  }

  /** Ends the input. Returns false if the JSON is truncated. */
  end(): boolean {
    if (this.#inString || this.#innerBrackets.length > 0 || this.#outerBrackets.length > 0) return false;
    this.#closeEntry(this.#entryStart);
    return true;
  }

  /** Returns the index of the string's last byte in the current chunk. */
  #skipString(start: number): number {
    const chunk = this.#chunk;
    let index = this.#isEscaped ? start + 1 : start;
    for (; index < chunk.length; index++) {
      const byte = chunk[index];
      if (byte === QUOTE || byte === NEWLINE) break;
      if (byte === BACKSLASH) index++;
    }
    this.#isEscaped = index > chunk.length;
    this.#inString = index >= chunk.length;
    this.#isAtLineStart = chunk[index] === NEWLINE;
    return index;
  }

  #consumeWhitespace(byte: number, index: number): void {
    this.#isAtLineStart = byte === NEWLINE;
    if (this.#isAtLineStart && this.#innerBrackets.length === 0) this.#closeEntry(index);
  }

  #consumeOutsideEntry(byte: number, index: number): void {
    const outer = this.#outerBrackets;
    const isWrapping = outer.length < this.#arrayDepth;
    if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      if (outer.at(-1) === byte - CLOSING_BRACKET_OFFSET && outer.pop() === OPEN_ARRAY) this.slices.push(END_OF_ARRAY);
    } else if (
      byte === OPEN_ARRAY ? isWrapping || outer.length === this.#arrayDepth : byte === OPEN_OBJECT && isWrapping
    ) {
      outer.push(byte);
    } else if (outer.at(-1) === OPEN_OBJECT && byte !== OPEN_OBJECT) {
      this.#inString = byte === QUOTE;
    } else if (byte !== COMMA) {
      this.#openEntry(byte, index);
    }
  }

  #openEntry(byte: number, index: number): void {
    this.#entry = { chunks: [], length: 0, offset: this.#chunkOffset + index };
    this.#entryStart = index;
    this.#spansLines = false;
    this.#inString = byte === QUOTE;
    if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) this.#innerBrackets.push(byte);
  }

  #consumeInsideEntry(byte: number, index: number): void {
    const inner = this.#innerBrackets;
    const isClosing = byte === CLOSE_ARRAY || byte === CLOSE_OBJECT;
    this.#spansLines ||= this.#isAtLineStart;
    if (inner.length === 0 && (isClosing || byte === COMMA)) {
      this.#closeEntry(index);
      this.#consumeOutsideEntry(byte, index);
    } else if (byte === OPEN_OBJECT && this.#beginsNextEntry()) {
      this.#closeEntry(index);
      this.#openEntry(byte, index);
    } else if (byte === QUOTE) {
      this.#inString = true;
    } else if (this.#lastByte === QUOTE && !isClosing && byte !== COMMA && byte !== COLON) {
      // This byte cannot follow a string, so the previous quote was an unescaped one inside the string.
      this.#inString = true;
      this.#isEscaped = byte === BACKSLASH;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      if (inner.length < MAX_BRACKET_DEPTH) inner.push(byte);
    } else if (isClosing) {
      if (byte === CLOSE_OBJECT) while (inner.at(-1) === OPEN_ARRAY) inner.pop();
      if (inner.at(-1) === byte - CLOSING_BRACKET_OFFSET) inner.pop();
      if (inner.length > 0) return;
      this.#isJsonLines ||= this.#outerBrackets.length === 0 && !this.#spansLines;
      this.#closeEntry(index + 1);
    }
  }

  /** Whether an object that opens here is invalid in the current entry, which implies that the entry is truncated. */
  #beginsNextEntry(): boolean {
    const lastByte = this.#lastByte;
    const isValidPosition =
      lastByte === COLON ||
      lastByte === OPEN_ARRAY ||
      (lastByte === COMMA && this.#innerBrackets.at(-1) === OPEN_ARRAY);
    if (this.#isAtLineStart && this.#outerBrackets.length === 0) return !isValidPosition || this.#isJsonLines;
    return lastByte === COMMA && !isValidPosition;
  }

  #appendToEntry(end: number): void {
    const entry = this.#entry;
    if (entry) {
      entry.length += end - this.#entryStart;
      if (entry.length <= MAX_CHAT_BYTES) entry.chunks.push(this.#chunk.subarray(this.#entryStart, end));
      else entry.chunks.length = 1;
    }
    this.#entryStart = end;
  }

  #closeEntry(end: number): void {
    this.#appendToEntry(end);
    if (this.#entry) this.slices.push(this.#entry);
    this.#entry = undefined;
    this.#innerBrackets.length = 0;
  }
}
