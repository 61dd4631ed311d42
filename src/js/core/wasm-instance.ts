// Compiles an embedded wasm module, and guards an instance against traps.

import { ChatfoldError } from '../error.js';
import { type PackedLayout, unpack } from '../unpack.js';
import { getErrorMessage } from './serialize-error.js';

type ExportedFunction = (...args: unknown[]) => unknown;

/** The return value of every export after a trap. It is an array because the bindings index some results. */
const RESULT_AFTER_TRAP: readonly unknown[] = [];

/** `packedWasm` is the packed module in gzip and base64. */
export async function compilePackedWasm(packedWasm: string, layout: PackedLayout): Promise<WebAssembly.Module> {
  const inflated = new Response(Uint8Array.fromBase64(packedWasm)).body?.pipeThrough(new DecompressionStream('gzip'));
  return WebAssembly.compile(unpack(new Uint8Array(await new Response(inflated).arrayBuffer()), layout));
}

export function createWasmUnavailableError(cause: unknown, extraHint = ''): ChatfoldError {
  const hint = `Check that the Content Security Policy allows 'wasm-unsafe-eval'.${extraHint}`;
  return new ChatfoldError('wasm-unavailable', `WebAssembly could not start: ${getErrorMessage(cause)}. ${hint}`, {
    cause,
  });
}

/**
 * Wraps `exports` to catch traps. A trap corrupts the instance's memory and its futures never settle, so no export runs
 * after `onTrap` has returned.
 */
export function guardExports(exports: WebAssembly.Exports, onTrap: (cause: unknown) => void): WebAssembly.Exports {
  const guarded = { ...exports };
  let hasTrapped = false;
  for (const [name, exported] of Object.entries(exports)) {
    // The allocator's exports are hot, and are only called from within a guarded export.
    if (typeof exported !== 'function' || /^__wbindgen_(malloc|realloc|free)/.test(name)) continue;
    guarded[name] = (...args: unknown[]): unknown => {
      try {
        return hasTrapped ? RESULT_AFTER_TRAP : (exported as ExportedFunction)(...args);
      } catch (cause) {
        onTrap(cause);
        hasTrapped = true;
        return RESULT_AFTER_TRAP;
      }
    };
  }
  return guarded;
}
