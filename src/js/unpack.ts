// Restores the wasm from its packed form, which compresses better. scripts/lib/pack.js creates that form, and verifies
// it with this code. The code section is encoded with a dictionary of patterns: instruction sequences with placeholders
// for their operands. Each kind of operand is stored in its own stream. The packed bytes are: everything before the
// function bodies, one byte for each pattern used, the streams, and everything after the function bodies.

export interface PackedLayout {
  /** The length of the unpacked module. */
  length: number;
  /** The dictionary. Each pattern is a list of literal bytes and the markers below. */
  phrases: number[][];
  /** Placeholders from this one on stand for call targets and constants, which `ValueCache` encodes. */
  firstValuePlaceholder: number;
  /** Placeholders from this higher one on stand for memory offsets, which `OffsetCache` encodes. */
  firstOffsetPlaceholder: number;
  /** The offsets of the pattern sequence, of each stream, and of the end of the last stream. */
  bounds: number[];
}

/** Marks the end of a function body. Its size is not stored, and is inserted before it. */
export const END_OF_FUNCTION = 256;
/** A placeholder for one byte from the first stream. */
export const ANY_BYTE = 257;
/** The first placeholder for a LEB128 number. */
export const FIRST_NUMBER = 258;
/** A number's streams hold its first byte, its other bytes and, if a cache encodes it, its code. */
export const STREAMS_PER_NUMBER = 3;
/** The code of an operand that is stored as LEB128. */
export const LITERAL_CODE = 24;

const CONTINUATION_BIT = 128;
const SIGN_BIT = 64;
export const I32_CONST = 0x41;
const CACHE_SIZE = 8;
const CONTEXT_COUNT = 1 << 16;
const VALUES_PER_CONTEXT = 4;
const DISTANCES = [0, 4, 8, -4, -8, 12, 16, -16, -12];

/** Replaces an operand with a one-byte code. The encoder and the decoder update their caches in the same way. */
export interface OperandCache {
  /** Returns the code of `value` (at least 0), or `LITERAL_CODE`. It does not change the cache. */
  findCode(value: number, context: number): number;
  /** Returns the value for any code but `LITERAL_CODE`, and makes it the most recent. */
  decode(code: number, context: number): number;
  /** Makes a literal `value` the most recent. */
  add(value: number, context: number): void;
}

/** Puts `value` at `start`, and shifts the following entries over the one at `evictedIndex`. */
function moveToFront(entries: Int32Array, start: number, evictedIndex: number, value: number): number {
  for (let index = evictedIndex; index > start; index--) entries[index] = entries[index - 1] as number;
  return (entries[start] = value);
}

/** Encodes a memory offset by its distance from a recent one. An offset below `LITERAL_CODE` is its own code. */
export class OffsetCache implements OperandCache {
  readonly #offsets = new Int32Array(CACHE_SIZE);

  findCode(offset: number): number {
    if (offset < LITERAL_CODE) return offset;
    const candidates = [...this.#offsets].flatMap((recent) => DISTANCES.map((distance) => recent + distance));
    return LITERAL_CODE + 1 + candidates.indexOf(offset);
  }

  decode(code: number): number {
    if (code < LITERAL_CODE) return code;
    const candidate = code - LITERAL_CODE - 1;
    const index = Math.floor(candidate / DISTANCES.length);
    const offset = (this.#offsets[index] as number) + (DISTANCES[candidate % DISTANCES.length] as number);
    return moveToFront(this.#offsets, 0, index, offset);
  }

  add(offset: number): void {
    moveToFront(this.#offsets, 0, CACHE_SIZE - 1, offset);
  }
}

/** Encodes a value by its rank among the recent values of its context, since similar code calls the same functions. */
export class ValueCache implements OperandCache {
  readonly #values = new Int32Array(CONTEXT_COUNT * VALUES_PER_CONTEXT);

  findCode(value: number, context: number): number {
    const start = context * VALUES_PER_CONTEXT;
    const rank = this.#values.subarray(start, start + VALUES_PER_CONTEXT).indexOf(value);
    return rank < 0 ? LITERAL_CODE : rank;
  }

  decode(rank: number, context: number): number {
    const start = context * VALUES_PER_CONTEXT;
    return moveToFront(this.#values, start, start + rank, this.#values[start + rank] as number);
  }

  add(value: number, context: number): void {
    const start = context * VALUES_PER_CONTEXT;
    moveToFront(this.#values, start, start + VALUES_PER_CONTEXT - 1, value);
  }
}

/** Hashes the pattern at `position`, the next pattern, and the index of an operand's placeholder in the first. */
export function hashContext(sequence: ArrayLike<number>, position: number, itemIndex: number): number {
  const patternPair = ((sequence[position] as number) << 8) | (sequence[position + 1] ?? 0);
  return (patternPair + itemIndex * 40_503) % CONTEXT_COUNT;
}

/** Writes `value` (at least 0) as LEB128 at `start`, and returns the end. */
export function writeLeb128(bytes: Uint8Array, start: number, value: number, isSigned = false): number {
  let end = start;
  let rest = value;
  for (; rest >= (isSigned ? SIGN_BIT : CONTINUATION_BIT); rest >>= 7) bytes[end++] = CONTINUATION_BIT | (rest & 127);
  bytes[end++] = rest;
  return end;
}

/** Returns the low 32 bits of the unsigned LEB128 number from `start` up to `end`. */
export function readLeb128(bytes: ArrayLike<number>, start: number, end: number): number {
  let value = 0;
  for (let index = end - 1; index >= start; index--) value = (value << 7) | ((bytes[index] as number) & 127);
  return value;
}

export function unpack(packed: Uint8Array, layout: PackedLayout): Uint8Array<ArrayBuffer> {
  const { length, phrases, bounds, firstValuePlaceholder, firstOffsetPlaceholder } = layout;
  const [start = 0, ...cursors] = bounds;
  const module = new Uint8Array(length);
  const sequence = packed.subarray(start, bounds[1]);
  const offsetCache = new OffsetCache();
  const valueCache = new ValueCache();
  const sizeBytes = new Uint8Array(5);
  let end = start;
  let functionStart = start;

  const readByte = (stream: number) => packed[(cursors[stream] as number)++] as number;
  const copyByte = (stream: number) => (module[end++] = readByte(stream));

  function copyNumber(stream: number): void {
    if (copyByte(stream) < CONTINUATION_BIT) return;
    while (copyByte(stream + 1) >= CONTINUATION_BIT);
  }

  function decodeNumber(stream: number, cache: OperandCache, context: number): void {
    const operandStart = end;
    const code = readByte(stream + 2);
    if (code === LITERAL_CODE) {
      copyNumber(stream);
      cache.add(readLeb128(module, operandStart, end), context);
    } else {
      end = writeLeb128(module, operandStart, cache.decode(code, context), module[operandStart - 1] === I32_CONST);
    }
  }

  function endFunction(): void {
    const sizeLength = writeLeb128(sizeBytes, 0, end - functionStart);
    module.copyWithin(functionStart + sizeLength, functionStart, end);
    module.set(sizeBytes.subarray(0, sizeLength), functionStart);
    functionStart = end += sizeLength;
  }

  function expandPattern(position: number): void {
    const pattern = phrases[sequence[position] as number] as number[];
    for (let index = 0; index < pattern.length; index++) {
      const item = pattern[index] as number;
      if (item < END_OF_FUNCTION) module[end++] = item;
      else if (item === END_OF_FUNCTION) endFunction();
      else if (item === ANY_BYTE) copyByte(0);
      else if (item < firstValuePlaceholder) copyNumber(item - ANY_BYTE);
      else if (item < firstOffsetPlaceholder)
        decodeNumber(item - ANY_BYTE, valueCache, hashContext(sequence, position, index));
      else decodeNumber(item - ANY_BYTE, offsetCache, 0);
    }
  }

  module.set(packed.subarray(0, start));
  for (let position = 0; position < sequence.length; position++) expandPattern(position);
  module.set(packed.subarray(bounds.at(-1)), end);
  return module;
}
