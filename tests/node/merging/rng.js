import assert from 'node:assert/strict';
import { createRange } from '../api/support.js';

export function parseSeeds(specification) {
  const [, count, first = 1] =
    /^(\d+)(?:@(\d+))?$/.exec(specification) ?? assert.fail('CHATFOLD_SEEDS is COUNT or COUNT@FIRST');
  return createRange(Number(first), Number(first) + Number(count));
}

export function createRng(seed) {
  // A state of zero would stay zero.
  let state = (seed * 1_000_003) % 2147483647 || 1;
  const nextInt = (count) => (state = (state * 48271) % 2147483647) % count;
  return { nextInt, oneIn: (count) => nextInt(count) === 0, pick: (items) => items[nextInt(items.length || 1)] };
}
