// The meter and compaction for a history that the app owns.

import type { ContextSnapshot } from '../types/index.js';
import { History } from './history.js';
import { runOperation, toContextResult } from './operation.js';
import { checkContextOptions } from './options.js';
import type { ContextOptions, ContextResult } from './types.js';

export { ChatfoldError, type ErrorCode } from '../error.js';
export type { ChatClient, CompactionSettings, Compactor, ContextSnapshot } from '../types/index.js';
export type * from './types.js';

function parseArguments(messages: readonly unknown[], options: ContextOptions): History {
  checkContextOptions(options);
  return new History(messages, options.format);
}

/** Returns how full the context window is. Calls no model. */
export async function measureContext(messages: readonly unknown[], options: ContextOptions): Promise<ContextSnapshot> {
  return (await runOperation('measure', parseArguments(messages, options), options)).context;
}

/** Returns a request that fits the context window, and compacts first if that is due. */
export async function prepareMessages<Message>(
  messages: readonly Message[],
  options: ContextOptions,
): Promise<ContextResult<Message>> {
  const history = parseArguments(messages, options);
  return toContextResult(history, await runOperation('prepare', history, options));
}

/** Compacts now, as `session.compact()` does. */
export async function compactMessages<Message>(
  messages: readonly Message[],
  options: ContextOptions,
): Promise<ContextResult<Message>> {
  const history = parseArguments(messages, options);
  return toContextResult(history, await runOperation('compact', history, options));
}
