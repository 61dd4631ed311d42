import { ChatfoldError } from './error.js';
import { layout, packedWasm } from './generated/wasm.js';
import { openSessionsWithCompiler } from './core/sessions.js';
import { compilePackedWasm } from './core/wasm-instance.js';
import type { Options, Sessions } from './types/index.js';

export { ChatfoldError };
export type { ErrorCode } from './error.js';
export type * from './types/index.js';

let compiled: Promise<WebAssembly.Module> | undefined;

/** Opens the database of chat sessions. */
export function openSessions(options: Options = {}): Promise<Sessions> {
  return openSessionsWithCompiler(options, () => {
    compiled ??= compilePackedWasm(packedWasm, layout).catch((error: unknown) => {
      compiled = undefined;
      throw error;
    });
    return compiled;
  });
}
