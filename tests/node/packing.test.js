import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pack } from '../../scripts/lib/pack.js';

const [END, I32_LOAD] = [0x0b, 0x28];
const encodeLeb128 = (value) => (value < 128 ? [value] : [128 | (value & 127), ...encodeLeb128(value >> 7)]);
const prefixWithSize = (bytes) => [...encodeLeb128(bytes.length), ...bytes];

function buildModule(bodies) {
  const code = [...encodeLeb128(bodies.length), ...bodies.flatMap((body) => prefixWithSize([0, ...body, END]))];
  return Buffer.from([
    0,
    97,
    115,
    109,
    1,
    0,
    0,
    0,
    1,
    ...prefixWithSize([0]),
    10,
    ...prefixWithSize(code),
    11,
    ...prefixWithSize([0]),
  ]);
}

// `pack` throws unless its output unpacks to the same bytes.
test('pack is lossless for unknown and truncated instructions', () => {
  let state = 1;
  const nextRandomByte = () => (state = (state * 48_271) % 2_147_483_647) % 256;
  const randomBodies = [0, 1, 125, 126, 127, 20_000].map((length) => Array.from({ length }, nextRandomByte));
  const truncatedBodies = Array.from({ length: 256 }, (_, opcode) => [opcode]);
  assert.doesNotThrow(() => pack(buildModule([...randomBodies, ...truncatedBodies])));
  assert.doesNotThrow(() => pack(buildModule([[I32_LOAD]])));
});
