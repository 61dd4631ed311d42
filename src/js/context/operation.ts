import { toError } from '../core/to-public.js';
import { ChatfoldError } from '../error.js';
import { createApp } from './app.js';
import { loadEngine } from './engine.js';
import type { History } from './history.js';
import { type OperationOptions, toEngineInput } from './options.js';
import type { ContextResult } from './types.js';
import type { EngineResult, Operation } from './wire.js';

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted)
    throw new ChatfoldError('aborted', 'The call was aborted by `signal`.', { cause: signal.reason });
}

export async function runOperation(
  operation: Operation,
  history: History,
  options: OperationOptions,
): Promise<EngineResult> {
  throwIfAborted(options.signal);
  const [engine, input] = await Promise.all([loadEngine(), toEngineInput(operation, history, options)]);
  let tokenizerError: ChatfoldError | undefined;
  const app = createApp(history, options, (error) => (tokenizerError ??= error));
  const result = await engine(app, input);
  throwIfAborted(options.signal);
  if (tokenizerError) throw tokenizerError;
  if (!result) throw options.error;
  return result;
}

export function toContextResult<Message>(
  history: History,
  { layout, compaction, ...result }: EngineResult,
): ContextResult<Message> {
  const { messages, ...indexes } = history.buildRequest(layout);
  return {
    messages: messages as Message[],
    ...indexes,
    ...result,
    compaction: compaction && { ...compaction, error: compaction.error && toError('', compaction.error) },
  };
}
