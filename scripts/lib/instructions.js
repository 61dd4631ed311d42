// Parses a wasm module's functions into tokens. An unknown instruction is misparsed, which worsens compression but
// loses no bytes.

const HEADER_BYTES = 8;
const CODE_SECTION = 10;
const [BLOCK, IF, BR_TABLE, CALL_INDIRECT, F32_CONST, F64_CONST, PREFIX] = [0x02, 0x04, 0x0e, 0x11, 0x43, 0x44, 0xfc];
const [FIRST_LOAD, FIRST_STORE, LAST_STORE, GLOBAL_GET, GLOBAL_SET] = [0x28, 0x36, 0x3e, 0x23, 0x24];

/** The operand kind of each opcode that has one highly variable operand. */
const OPERAND_KINDS = {
  0x0c: 'br',
  0x0d: 'br_if',
  0x10: 'call',
  0x20: 'local.get',
  0x21: 'local.set',
  0x22: 'local.tee',
  0x41: 'i32.const',
  0x42: 'i64.const',
};
/** The count of memory indices after `memory.copy` and `memory.fill`, by the sub-opcode that follows the prefix. */
const MEMORY_INDEX_COUNTS = { 10: 2, 11: 1 };

class ByteReader {
  offset = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  get isAtEnd() {
    return this.offset >= this.bytes.length;
  }

  readBytes(count) {
    return [...this.bytes.subarray(this.offset, (this.offset += count))];
  }

  /** Returns the bytes of one LEB128 number. A byte >= 128 is followed by another. */
  readLeb128() {
    let count = 1;
    while (this.bytes[this.offset + count - 1] >= 128) count++;
    return this.readBytes(count);
  }
}

const decodeLeb128 = (bytes) => bytes.reduceRight((value, byte) => value * 128 + (byte & 127), 0);

export const createByteToken = (byte) => ({ fixed: [], kind: 'byte', operand: [byte] });

/** Returns a token's opcode, or 'load' or 'store' for any memory access. */
export function getOpcodeFamily(token) {
  const opcode = token?.fixed[0];
  if (token?.kind !== 'offset') return opcode;
  return opcode < FIRST_STORE ? 'load' : 'store';
}

/** Yields a count and the `getLength(count)` numbers that follow it. */
function* readVector(reader, kind, getLength) {
  const count = reader.readLeb128();
  yield { fixed: [], kind, operand: count };
  for (let remaining = getLength(decodeLeb128(count)); remaining > 0 && !reader.isAtEnd; remaining--) {
    yield { fixed: [], kind, operand: reader.readLeb128() };
  }
}

function* readInstruction(reader) {
  const [opcode] = reader.readBytes(1);
  if (OPERAND_KINDS[opcode]) {
    yield { fixed: [opcode], kind: OPERAND_KINDS[opcode], operand: reader.readLeb128() };
  } else if (opcode >= FIRST_LOAD && opcode <= LAST_STORE) {
    const alignment = reader.readBytes(1);
    yield { fixed: [opcode, ...alignment], kind: 'offset', operand: reader.readLeb128() };
  } else if ((opcode >= BLOCK && opcode <= IF) || opcode === GLOBAL_GET || opcode === GLOBAL_SET) {
    yield { fixed: [opcode, ...reader.readLeb128()] };
  } else if (opcode === PREFIX) {
    const [operation] = reader.readBytes(1);
    yield { fixed: [opcode, operation, ...reader.readBytes(MEMORY_INDEX_COUNTS[operation] ?? 0)] };
  } else {
    yield { fixed: [opcode] };
    if (opcode === BR_TABLE) yield* readVector(reader, 'br_table', (labels) => labels + 1);
    if (opcode === CALL_INDIRECT) yield* [...reader.readLeb128(), ...reader.readLeb128()].map(createByteToken);
    if (opcode === F32_CONST || opcode === F64_CONST)
      yield* reader.readBytes(opcode === F32_CONST ? 4 : 8).map(createByteToken);
  }
}

function readFunction(body) {
  const reader = new ByteReader(body);
  const tokens = [...readVector(reader, 'locals', (groups) => 2 * groups)];
  while (!reader.isAtEnd) tokens.push(...readInstruction(reader));
  return tokens;
}

/**
 * Returns the bytes `before` and `after` the function bodies, and each of the `functions` as a list of tokens. A token
 * has `fixed` bytes, optionally followed by an `operand` of some `kind`.
 */
export function parseCodeSection(wasm) {
  const reader = new ByteReader(wasm);
  reader.offset = HEADER_BYTES;
  const readSizePrefixed = () => {
    const size = decodeLeb128(reader.readLeb128());
    return wasm.subarray(reader.offset, (reader.offset += size));
  };
  while (reader.readBytes(1)[0] !== CODE_SECTION) {
    if (reader.isAtEnd) throw new Error('The wasm module has no code section.');
    readSizePrefixed();
  }
  reader.readLeb128();
  const length = decodeLeb128(reader.readLeb128());
  const before = wasm.subarray(0, reader.offset);
  const functions = Array.from({ length }, () => readFunction(readSizePrefixed()));
  return { before, functions, after: wasm.subarray(reader.offset) };
}
