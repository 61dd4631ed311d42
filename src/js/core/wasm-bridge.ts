// Owns one wasm instance: runs its commands, tracks pending calls and handles traps.

import { checkSignal } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { instantiate } from '../generated/bindings.js';
import type { Command, ErrorData, SessionCommand } from '../types/generated.js';
import type { Host } from './host.js';
import { getErrorMessage } from './serialize-error.js';
import { toError } from './to-public.js';
import { createWasmUnavailableError, guardExports } from './wasm-instance.js';

type Core = Awaited<ReturnType<typeof instantiate>>['Core']['prototype'];

export class WasmBridge {
  #core: Core | undefined;
  /** Set after `close` or a trap. Later calls reject with it. */
  #closeReason: ChatfoldError | undefined;
  #hasTrapped = false;
  #lastCallId = 0;
  readonly #pendingCalls = new Map<Promise<unknown>, (error: ChatfoldError) => void>();
  readonly #onTrap: (error: ChatfoldError) => void;

  constructor(onTrap: (error: ChatfoldError) => void) {
    this.#onTrap = onTrap;
  }

  async open(
    compile: () => Promise<WebAssembly.Module>,
    host: Host,
    options: unknown,
    database?: string,
  ): Promise<void> {
    const { Core } = await compile()
      .then((module) => instantiate(module, (exports) => guardExports(exports, (cause) => this.#handleTrap(cause))))
      .catch((cause: unknown) => {
        throw createWasmUnavailableError(
          cause,
          " With chatfold/slim, check that `wasm` is this version's chatfold.wasm, served as application/wasm.",
        );
      });
    try {
      this.#core = new Core(host, options, database);
    } catch (errorData) {
      throw toError('', errorData as ErrorData);
    }
    this.#requireOpenCore();
  }

  /** Runs an engine command, or a command of the session `sessionId`. Pass app input through `toJson` first. */
  run<T>(sessionId: undefined, command: Command, signal?: AbortSignal): Promise<T>;
  run<T>(sessionId: string, command: SessionCommand, signal?: AbortSignal): Promise<T>;
  async run<T>(sessionId: string | undefined, command: Command | SessionCommand, signal?: AbortSignal): Promise<T> {
    const core = this.#requireOpenCore();
    checkSignal(signal);
    const callId = ++this.#lastCallId;
    const result = this.#trackCall<T>(sessionId ?? '', () => core.run(callId, sessionId, command));
    if (!signal) return result;
    const abort = (): void => core.abort(callId);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    return result.finally(() => signal.removeEventListener('abort', abort));
  }

  estimateTokens(text: string): number {
    const count = this.#requireOpenCore().estimate(text);
    this.#requireOpenCore();
    return count;
  }

  /** Tells the engine that the page is suspended. Unlike `run`, it is synchronous and also works during `close`. */
  suspend(): void {
    this.#core?.suspend();
  }

  resume(): void {
    this.#core?.resume();
  }

  /** Aborts running jobs, waits for pending calls to settle, and closes the database. */
  async close(): Promise<void> {
    if (!this.#closeReason) this.run(undefined, { type: 'close' }).catch(() => undefined);
    this.#closeReason ??= new ChatfoldError('closed', 'These sessions are closed.');
    await Promise.allSettled(this.#pendingCalls.keys());
    this.#core?.disconnect();
  }

  #requireOpenCore(): Core {
    if (this.#closeReason || !this.#core) throw this.#closeReason;
    return this.#core;
  }

  #trackCall<T>(sessionId: string, start: () => Promise<unknown>): Promise<T> {
    const { promise: result, resolve, reject } = Promise.withResolvers<T>();
    const started = start() as Promise<T>;
    if (this.#hasTrapped) reject(this.#closeReason);
    else started.then(resolve, (errorData: ErrorData) => reject(toError(sessionId, errorData)));
    const untrack = (): boolean => this.#pendingCalls.delete(result);
    this.#pendingCalls.set(result, reject);
    result.then(untrack, untrack);
    return result;
  }

  #handleTrap(cause: unknown): void {
    if (this.#closeReason?.code === 'internal') return;
    const message = `chatfold's WebAssembly stopped: ${getErrorMessage(cause)}. What was stored is safe. Call openSessions again.`;
    const error = (this.#closeReason = new ChatfoldError('internal', message, { cause }));
    this.#core?.disconnect();
    this.#hasTrapped = true;
    this.#pendingCalls.forEach((reject) => reject(error));
    this.#onTrap(error);
  }
}
