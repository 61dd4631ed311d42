import type { LanguageModelMiddleware, ModelMessage, ToolSet } from 'ai';
import type { ContextSnapshot } from '../../types/index.js';
import type { ContextResult, ContextSettings, ContextState } from '../types.js';

type WrapArguments = Parameters<NonNullable<LanguageModelMiddleware['wrapStream']>>[0];
export type Model = WrapArguments['model'];
export type CallParams = WrapArguments['params'];
export type GenerateResult = Awaited<ReturnType<Model['doGenerate']>>;
export type StreamResult = Awaited<ReturnType<Model['doStream']>>;
export type StreamPart = StreamResult['stream'] extends ReadableStream<infer Part> ? Part : never;

export interface StateStore {
  get(key: string): Promise<ContextState | null | undefined>;
  set(key: string, state: ContextState): Promise<unknown>;
}

export interface CompactionMiddlewareOptions extends ContextSettings {
  /** Keys are SHA-256 digests of a history's prefix, so no chat id is needed. The default is a bounded cache in memory. */
  stateStore?: StateStore | undefined;
  /** Called before each request with an estimate, and after it with the count that the provider reported. */
  onContext?: ((context: ContextSnapshot) => void) | undefined;
  /** Receives the failures that a request survives: of a summary, `stateStore` or `onContext`. The default logs them. */
  onError?: ((error: unknown) => void) | undefined;
}

export interface CompactOptions {
  /** The model without the middleware. It writes the summary unless `client` or `compactor` is set. */
  model: Model;
  /** The chat's whole history, as the next request will start. */
  messages: ModelMessage[];
  /** Counted. */
  system?: string | undefined;
  /** Counted. */
  tools?: ToolSet | undefined;
  signal?: AbortSignal | undefined;
}

export interface CompactionMiddleware extends LanguageModelMiddleware {
  /** Compacts a chat now, for a button. Later requests of that chat use the summary. */
  compact(options: CompactOptions): Promise<Pick<ContextResult<ModelMessage>, 'context' | 'compaction'>>;
}
