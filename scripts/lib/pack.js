// Re-encodes the wasm so that it compresses better. src/js/unpack.ts describes the format and decodes it.
import { readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';
import { getOpcodeFamily, createByteToken, parseCodeSection } from './instructions.js';
import { fromRoot } from './project.js';

const { code } = transformSync(readFileSync(fromRoot('src/js/unpack.ts'), 'utf8'), { loader: 'ts' });
const decoder = await import(`data:text/javascript,${encodeURIComponent(code)}`);
const { ANY_BYTE, END_OF_FUNCTION, FIRST_NUMBER, I32_CONST, LITERAL_CODE, STREAMS_PER_NUMBER } = decoder;
const { OffsetCache, ValueCache, hashContext, readLeb128, unpack, writeLeb128 } = decoder;

const I32_ADD = 0x6a;
/** The size of `i32` and `i64` loads and stores, by opcode. */
const ACCESS_BYTES = { 0x28: 4, 0x29: 8, 0x36: 4, 0x37: 8 };
/** A pattern's id is one byte. */
const PATTERN_COUNT = 256;
/** The most frequent token shapes get one pattern each. The remaining patterns are sequences of them. */
const MAX_SHAPE_COUNT = 120;

const addShape = ({ fixed, kind, operand }) => ({ fixed, kind, operand, shape: `${fixed.join()} ${kind}` });

function splitRareTokens(tokens) {
  const counts = new Map();
  for (const { shape } of tokens) counts.set(shape, (counts.get(shape) ?? 0) + 1);
  const frequentShapes = new Set(
    [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MAX_SHAPE_COUNT),
  );
  // A misparsed instruction may reach the end of the function before its operand.
  const isKept = ({ fixed, shape, operand }) =>
    fixed[0] === END_OF_FUNCTION || (frequentShapes.has(shape) && operand?.length !== 0);
  const splitIntoBytes = ({ fixed, operand = [] }) => [...fixed, ...operand].map(createByteToken).map(addShape);
  return tokens.flatMap((token) => (isKept(token) ? token : splitIntoBytes(token)));
}

function findMostFrequentPair(text) {
  const counts = new Uint32Array(PATTERN_COUNT * PATTERN_COUNT);
  let best = 0;
  for (let index = 1; index < text.length; index++) {
    const pair = text.charCodeAt(index - 1) * PATTERN_COUNT + text.charCodeAt(index);
    if (++counts[pair] > counts[best]) best = pair;
  }
  return [Math.floor(best / PATTERN_COUNT), best % PATTERN_COUNT];
}

/** Byte pair encoding. Returns `patterns`, which are lists of tokens, and the `sequence` of pattern ids. */
function buildDictionary(tokens) {
  const patterns = [...new Map(tokens.map((token) => [token.shape, [token]])).values()];
  const characterByShape = new Map(patterns.map(([{ shape }], patternId) => [shape, String.fromCharCode(patternId)]));
  let text = tokens.map(({ shape }) => characterByShape.get(shape)).join('');
  while (patterns.length < PATTERN_COUNT) {
    const pair = findMostFrequentPair(text);
    text = text.replaceAll(String.fromCharCode(...pair), String.fromCharCode(patterns.length));
    patterns.push(pair.flatMap((patternId) => patterns[patternId]));
  }
  return { patterns, sequence: [...Buffer.from(text, 'latin1')] };
}

/** Similar operands share a stream. A constant before an `add` is an offset, and before a `call` a length. */
function getStreamName({ kind, fixed }, index, pattern) {
  if (kind === 'i32.const' || kind === 'local.get') return `${kind} before ${getOpcodeFamily(pattern[index + 1])}`;
  if (kind === 'call') return `call after ${getOpcodeFamily(pattern[index - 1])}`;
  return kind === 'offset' ? `offset of ${ACCESS_BYTES[fixed[0]] ?? 'other'}` : kind;
}

/** The encodings of operand streams, in the order of their placeholders. */
const Encoding = { PLAIN: 0, VALUE_CACHE: 1, OFFSET_CACHE: 2 };

function getEncoding(streamName) {
  if (streamName.startsWith('offset') || streamName === `i32.const before ${I32_ADD}`) return Encoding.OFFSET_CACHE;
  return /^(call|i32\.const) /.test(streamName) ? Encoding.VALUE_CACHE : Encoding.PLAIN;
}

/** Returns the code of a token's operand, and updates `cache` as the decoder will. */
function encodeOperand(cache, { fixed, operand }, context) {
  const value = readLeb128(operand, 0, operand.length);
  const canonical = new Uint8Array(5);
  const length = writeLeb128(canonical, 0, value, fixed.at(-1) === I32_CONST);
  const isCanonical = value >= 0 && canonical.subarray(0, length).join() === operand.join();
  const code = isCanonical ? cache.findCode(value, context) : LITERAL_CODE;
  if (code === LITERAL_CODE) cache.add(value, context);
  else cache.decode(code, context);
  return code;
}

/** Returns the operands of `tokens`, distributed over the streams that the placeholders in `layout.phrases` name. */
function writeStreams(tokens, sequence, layout, streamCount) {
  const streams = Array.from({ length: streamCount }, () => []);
  const operandTokens = tokens.filter(({ kind }) => kind).values();
  const valueCache = new ValueCache();
  const offsetCache = new OffsetCache();
  for (const [position, patternId] of sequence.entries()) {
    for (const [itemIndex, item] of layout.phrases[patternId].entries()) {
      if (item < ANY_BYTE) continue;
      const token = operandTokens.next().value;
      const stream = item - ANY_BYTE;
      if (item >= layout.firstValuePlaceholder) {
        const cache = item < layout.firstOffsetPlaceholder ? valueCache : offsetCache;
        const code = encodeOperand(cache, token, hashContext(sequence, position, itemIndex));
        streams[stream + 2].push(code);
        if (code !== LITERAL_CODE) continue;
      }
      token.operand.forEach((byte, byteIndex) => streams[stream + Math.min(byteIndex, 1)].push(byte));
    }
  }
  return streams;
}

/** Returns the `packed` bytes, and the `layout` that `unpack` needs to decode them. */
export function pack(wasm) {
  const { before, functions, after } = parseCodeSection(wasm);
  const tokens = splitRareTokens(functions.flatMap((body) => [...body, { fixed: [END_OF_FUNCTION] }]).map(addShape));
  const { patterns, sequence } = buildDictionary(tokens);

  const streamNames = patterns.map((pattern) => pattern.map(getStreamName));
  const usedNames = [...new Set(streamNames.flat())].filter((name) => name && name !== 'byte').sort();
  const numberStreamNames = usedNames.toSorted((left, right) => getEncoding(left) - getEncoding(right));
  const toPlaceholder = (index) => FIRST_NUMBER + STREAMS_PER_NUMBER * index;
  const getPlaceholder = (name) => (name === 'byte' ? ANY_BYTE : toPlaceholder(numberStreamNames.indexOf(name)));
  const getFirstPlaceholder = (encoding) =>
    toPlaceholder(usedNames.filter((name) => getEncoding(name) < encoding).length);
  const placeholders = streamNames.map((pattern) => pattern.map((name) => (name ? [getPlaceholder(name)] : [])));
  const layout = {
    length: wasm.length,
    phrases: patterns.map((pattern, patternId) =>
      pattern.flatMap(({ fixed }, index) => [...fixed, ...placeholders[patternId][index]]),
    ),
    firstValuePlaceholder: getFirstPlaceholder(Encoding.VALUE_CACHE),
    firstOffsetPlaceholder: getFirstPlaceholder(Encoding.OFFSET_CACHE),
  };
  const streams = writeStreams(tokens, sequence, layout, 1 + STREAMS_PER_NUMBER * numberStreamNames.length);

  let end = 0;
  const sections = [before, sequence, ...streams].map((bytes) => Buffer.from(bytes));
  const packed = Buffer.concat([...sections, after]);
  layout.bounds = sections.map(({ length }) => (end += length));
  if (!wasm.equals(unpack(packed, layout))) throw new Error('The unpacked wasm differs from the original.');
  return { packed, layout };
}

/** Returns `wasm` unchanged, with a layout that makes `unpack` copy it. */
export function packVerbatim(wasm) {
  return {
    packed: wasm,
    layout: {
      length: wasm.length,
      phrases: [],
      firstValuePlaceholder: 0,
      firstOffsetPlaceholder: 0,
      bounds: [wasm.length, wasm.length],
    },
  };
}
