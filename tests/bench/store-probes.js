// Measures the memory, main thread stalls and written bytes of an operation.
import { sleep } from './utilities.js';

/** Returns the peak memory, in MB, of the wasm instance that `operation` creates. Wasm memory never shrinks. */
export async function measureWasmMegabytes(operation) {
  const { instantiate } = WebAssembly;
  let memory;
  WebAssembly.instantiate = async (...values) => {
    const instance = await instantiate(...values);
    memory = Object.values(instance.exports).find((value) => value instanceof WebAssembly.Memory);
    return instance;
  };
  await operation().finally(() => (WebAssembly.instantiate = instantiate));
  return memory.buffer.byteLength / 1e6;
}

/** Returns the longest gap between two timer ticks during `operation`, in ms. An idle page measures about 5. */
export async function measureLongestStall(operation) {
  // Lets pending tasks from the setup finish first.
  await sleep(200);
  let longest = 0;
  let tickedAt = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    longest = Math.max(longest, now - tickedAt);
    tickedAt = now;
  }, 4);
  try {
    await operation();
    // One more tick ends the last gap, and listeners may still be pending.
    await sleep(50);
  } finally {
    clearInterval(timer);
  }
  return longest;
}

/** Counts a character as one byte, which is exact for the ASCII that the benchmarks write. */
function getByteSize(value) {
  if (value === undefined) return 0;
  if (value === null || typeof value !== 'object') return String(value).length;
  if (value instanceof Blob) return value.size;
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return value.byteLength;
  return Object.entries(value).reduce((total, [name, field]) => total + name.length + getByteSize(field), 0);
}

/** Returns the size of all keys and values that are written to IndexedDB during `operation`. */
export async function measureBytesWritten(operation) {
  const { put, add } = IDBObjectStore.prototype;
  let written = 0;
  const wrapWithCounter = (write) =>
    function (value, key) {
      written += getByteSize(key) + getByteSize(value);
      return write.call(this, value, key);
    };
  Object.assign(IDBObjectStore.prototype, { put: wrapWithCounter(put), add: wrapWithCounter(add) });
  await operation().finally(() => Object.assign(IDBObjectStore.prototype, { put, add }));
  return written;
}
