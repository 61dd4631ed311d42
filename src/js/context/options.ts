// Validates the options that cannot be passed to the wasm, and converts the others. The engine validates the settings.

import { checkArgument, checkOptions, checkSignal, isObject } from '../arguments.js';
import { toCallbackError } from '../core/callback-handle.js';
import { payloadToJson, toJson } from '../core/to-json.js';
import { parseToolSchema } from '../core/tool-schemas.js';
import type { Fields } from './formats/format.js';
import type { History } from './history.js';
import type { ContextOptions, ContextSettings } from './types.js';
import type { EngineInput, Operation } from './wire.js';

const SETTING_NAMES = [
  ...['contextWindow', 'client', 'compactor', 'compaction', 'maxOutputTokens'],
  ...['warningThreshold', 'criticalThreshold', 'countTokens', 'timeoutMs'],
];

export interface OperationOptions extends ContextOptions {
  /** `client` is not the chat's model. By default, that is assumed if its `contextWindow` differs. */
  hasSummaryClient?: boolean | undefined;
}

const isOptional = (value: unknown, type: string): boolean => value == null || typeof value === type;
const isOptionalCount = (value: unknown): boolean => value == null || (typeof value === 'number' && value >= 0);

/** `otherNames` are the options that the caller accepts besides those of `ContextSettings`. */
export function checkSettings(settings: ContextSettings, otherNames: string[]): void {
  checkArgument(settings, 'options', 'an object', settings);
  checkOptions(settings, [...SETTING_NAMES, ...otherNames]);
  const { contextWindow, client, compactor, countTokens, timeoutMs } = settings;
  const isWindow = contextWindow === null || (Number.isInteger(contextWindow) && contextWindow > 0);
  checkArgument(isWindow, 'contextWindow', 'an integer >= 1, or null if it is unknown', contextWindow);
  checkArgument(isOptional(client, 'function'), 'client', 'a function', client);
  checkArgument(isOptional(countTokens, 'function'), 'countTokens', 'a function', countTokens);
  const isCompactor = compactor === 'extractive' || isOptional(compactor, 'function');
  checkArgument(isCompactor, 'compactor', "a function or 'extractive'", compactor);
  const isTimeout = timeoutMs === undefined || (typeof timeoutMs === 'number' && timeoutMs >= 1);
  checkArgument(isTimeout, 'timeoutMs', 'a number >= 1', timeoutMs);
}

export function checkContextOptions(options: ContextOptions): void {
  checkSettings(options, ['format', 'state', 'usage', 'error', 'system', 'tools', 'model', 'signal']);
  const { usage, system, tools, signal } = options;
  checkSignal(signal);
  checkArgument(isOptional(system, 'string'), 'system', 'a string', system);
  checkArgument(isOptional(tools, 'object'), 'tools', 'an array or an object of tool definitions', tools);
  checkArgument(usage == null || (isObject(usage) && 'inputTokens' in usage), 'usage', 'an object with `inputTokens`');
  for (const name of ['inputTokens', 'outputTokens', 'reasoningTokens'] as const)
    checkArgument(isOptionalCount(usage?.[name]), `usage.${name}`, 'a number >= 0', usage?.[name]);
}

/** Accepts the definitions of OpenAI, Anthropic, the AI SDK and chatfold. Any other value is counted as its JSON. */
async function parseTool([key, tool]: [string, unknown]): Promise<EngineInput['tools'][number]> {
  const definition = Object((Object(tool) as Fields).function ?? tool) as Fields;
  const { name, description, parameters, inputSchema, input_schema: anthropicSchema } = definition;
  const field = `tools.${key}`;
  const { json } = await parseToolSchema(inputSchema ?? parameters ?? anthropicSchema ?? tool, field);
  return {
    name: typeof name === 'string' ? name : key,
    description: typeof description === 'string' ? description : '',
    inputSchema: payloadToJson(json, field),
  };
}

function selectSummarizer({ client, compactor }: ContextSettings): EngineInput['summarizer'] {
  if (typeof compactor === 'function') return 'custom';
  return compactor ?? (client ? 'model' : 'extractive');
}

export async function toEngineInput(
  operation: Operation,
  history: History,
  options: OperationOptions,
): Promise<EngineInput> {
  const { contextWindow, maxOutputTokens, warningThreshold, criticalThreshold, model, error } = options;
  const system = [options.system, ...history.systemTexts].filter(Boolean).join('\n\n');
  const clientWindow = options.client?.contextWindow;
  const { hasSummaryClient = clientWindow != null && clientWindow !== contextWindow } = options;
  // The engine joins all system messages, so its prompt would differ from the app's, and contain editable messages.
  const compaction = history.hasLateSystemMessage
    ? { ...options.compaction, reusePromptCache: false }
    : options.compaction;
  const settings = { system, model, contextWindow, maxOutputTokens, warningThreshold, criticalThreshold, compaction };
  return {
    operation,
    messageCount: history.length,
    settings: toJson(settings),
    tools: await Promise.all(Object.entries(options.tools ?? {}).map(parseTool)),
    summarizer: selectSummarizer(options),
    summaryClient: hasSummaryClient ? { contextWindow: clientWindow } : null,
    hasTokenizer: !!options.countTokens,
    state: options.state,
    usage: options.usage ?? null,
    error: error == null ? null : toCallbackError(error),
    now: Date.now(),
  };
}
