import { ChatfoldError } from './error.js';
import { openSessionsWithCompiler } from './core/sessions.js';
import type { Options, Sessions } from './types/index.js';

export { ChatfoldError };
export type { ErrorCode } from './error.js';
export type * from './types/index.js';

export interface SlimOptions extends Options {
  /** The package's `chatfold.wasm`. A server must send it as `application/wasm`. */
  wasm: string | URL | Response | BufferSource | WebAssembly.Module;
}

async function compile(wasm: SlimOptions['wasm']): Promise<WebAssembly.Module> {
  if (typeof wasm === 'string' || wasm instanceof URL) return WebAssembly.compileStreaming(fetch(wasm));
  if (wasm instanceof Response) return WebAssembly.compileStreaming(wasm);
  return wasm instanceof WebAssembly.Module ? wasm : WebAssembly.compile(wasm as BufferSource);
}

/** Opens the database of chat sessions, with the wasm loaded from its own file. */
export async function openSessions(options: SlimOptions): Promise<Sessions> {
  const { wasm, ...rest }: Partial<SlimOptions> = { ...options };
  if (!wasm)
    throw new ChatfoldError('invalid-argument', '`wasm` must be the URL, response, bytes or module of chatfold.wasm.');
  return openSessionsWithCompiler(rest, () => compile(wasm));
}
