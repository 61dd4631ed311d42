// A content hash for files. It is not cryptographic, because `crypto.subtle` is unavailable on plain HTTP.

import { MIB } from '../limits.js';
import { createTimeSlicer } from './scheduler.js';

const CHUNK_SIZE = 4 * MIB;

/** One round of MurmurHash3. */
function mixWord(state: number, word: number, factor: number): number {
  const scaled = Math.imul(word, factor);
  const mixed = state ^ Math.imul((scaled << 15) | (scaled >>> 17), 0x1b873593);
  return (Math.imul((mixed << 13) | (mixed >>> 19), 5) + 0xe6546b64) | 0;
}

function hashChunk([high, low]: [number, number], bytes: Uint8Array): [number, number] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let offset = 0; offset < bytes.length;) {
    const hasFullWord = offset + 4 <= bytes.length;
    const word = hasFullWord ? view.getInt32(offset, true) : view.getUint8(offset);
    offset += hasFullWord ? 4 : 1;
    high = mixWord(high, word, 0xcc9e2d51);
    low = mixWord(low, word ^ high, 0x85ebca6b);
  }
  return [high, mixWord(low, bytes.length, 0xc2b2ae35)];
}

/** Returns a 52-bit hash. Hashes are stored, so the algorithm must never change. */
export async function hashContent(content: Blob | string): Promise<number> {
  const size = typeof content === 'string' ? content.length : content.size;
  const yieldIfNeeded = createTimeSlicer();
  let state: [number, number] = [1, 1];
  for (let start = 0; start < size; start += CHUNK_SIZE) {
    const chunk = content.slice(start, start + CHUNK_SIZE);
    state = hashChunk(
      state,
      typeof chunk === 'string' ? new TextEncoder().encode(chunk) : new Uint8Array(await chunk.arrayBuffer()),
    );
    await yieldIfNeeded();
  }
  return (state[0] >>> 12) * 2 ** 32 + (state[1] >>> 0);
}
