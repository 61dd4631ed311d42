// Validates the options that cannot be passed to the wasm, such as functions. The engine validates the rest.

import { checkArgument, isObject, checkOptions } from '../arguments.js';
import type { Options } from '../types/index.js';
import { toJson } from './to-json.js';
import { ToolRegistry } from './tool-registry.js';

export const DEFAULT_DATABASE_NAME = 'chatfold';

const FUNCTION_OPTIONS = ['client', 'summaryClient', 'countTokens', 'isOverflow', 'onUpgradeProgress'] as const;
const HOOK_NAMES = ['onBeforeTurn', 'onAfterTurn', 'onCompacted'] as const;
const KNOWN_OPTIONS = [
  ...FUNCTION_OPTIONS,
  ...['compactor', 'name', 'storage', 'defaults', 'tools', 'interceptors', 'timeoutMs'],
  ...['memory', 'questions', 'titles', 'recall', 'longTermMemory'],
];

const isOptionalFunction = (value: unknown): boolean => value == null || typeof value === 'function';

/** Returns the options in the engine's format, and the tools that are the same for every turn. */
export async function parseOptions(options: Options): Promise<{ engineOptions: unknown; staticTools: ToolRegistry }> {
  checkArgument(options, 'options', 'an object', options);
  checkOptions(options, KNOWN_OPTIONS);
  const { compactor, name = DEFAULT_DATABASE_NAME, storage = 'indexeddb', tools = {}, interceptors = [] } = options;
  for (const key of FUNCTION_OPTIONS) checkArgument(isOptionalFunction(options[key]), key, 'a function', options[key]);
  for (const key of ['client', 'summaryClient'] as const) {
    const window = options[key]?.contextWindow;
    checkArgument(
      window == null || (Number.isInteger(window) && window > 0),
      `${key}.contextWindow`,
      'an integer >= 1',
      window,
    );
  }
  checkArgument(
    compactor === 'extractive' || isOptionalFunction(compactor),
    'compactor',
    "a function or 'extractive'",
    compactor,
  );
  checkArgument(typeof name === 'string' && name, 'name', 'a non-empty string', name);
  checkArgument(storage === 'indexeddb' || storage === 'memory', 'storage', "'indexeddb' or 'memory'", storage);
  checkArgument(
    Array.isArray(interceptors) && interceptors.every(isObject),
    'interceptors',
    'an array of objects',
    interceptors,
  );
  for (const hook of HOOK_NAMES)
    checkArgument(
      interceptors.every((interceptor) => isOptionalFunction(interceptor[hook])),
      hook,
      'a function',
    );
  const changingTools = typeof tools === 'function';
  const staticTools = await ToolRegistry.create(changingTools ? {} : tools);
  const engineOptions = toJson({
    ...options,
    client: !!options.client,
    summaryClient: !!options.summaryClient,
    countTokens: !!options.countTokens,
    compactor: typeof compactor === 'function' ? 'custom' : compactor,
    interceptors: null,
    beforeTurnHooks: interceptors.filter((interceptor) => interceptor.onBeforeTurn).length,
    tools: staticTools.toDefinitions(),
    changingTools,
  });
  return { engineOptions, staticTools };
}
