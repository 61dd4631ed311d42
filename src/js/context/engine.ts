// Owns the wasm instance that all calls share. It holds no data between calls, so it is replaced after a trap.

import { getErrorMessage } from '../core/serialize-error.js';
import { toError } from '../core/to-public.js';
import { compilePackedWasm, createWasmUnavailableError, guardExports } from '../core/wasm-instance.js';
import { ChatfoldError } from '../error.js';
import { instantiate } from '../generated/context-bindings.js';
import { layout, packedWasm } from '../generated/context-wasm.js';
import type { ErrorData } from '../types/generated.js';
import type { App } from './app.js';
import type { EngineInput, EngineResult } from './wire.js';

/** Resolves to null if no retry can avoid `input.error`. */
type Engine = (app: App, input: EngineInput) => Promise<EngineResult | null>;

let engine: Promise<Engine> | undefined;

async function createEngine(): Promise<Engine> {
  const pendingRejects = new Set<(error: ChatfoldError) => void>();
  let trapError: ChatfoldError | undefined;
  function handleTrap(cause: unknown): void {
    engine = undefined;
    trapError = new ChatfoldError('internal', `chatfold's WebAssembly stopped: ${getErrorMessage(cause)}.`, { cause });
    for (const reject of pendingRejects) reject(trapError);
  }
  const module = await compilePackedWasm(packedWasm, layout);
  const { run } = await instantiate(module, (exports) => guardExports(exports, handleTrap));
  return (app, input) => {
    const { promise, resolve, reject } = Promise.withResolvers<EngineResult | null>();
    if (trapError) return Promise.reject(trapError);
    pendingRejects.add(reject);
    Promise.resolve(run(app, input) as Promise<EngineResult | null>).then(resolve, (errorData: ErrorData) =>
      reject(toError('', errorData)),
    );
    return promise.finally(() => pendingRejects.delete(reject));
  };
}

export function loadEngine(): Promise<Engine> {
  engine ??= createEngine().catch((cause: unknown) => {
    engine = undefined;
    throw createWasmUnavailableError(cause);
  });
  return engine;
}
