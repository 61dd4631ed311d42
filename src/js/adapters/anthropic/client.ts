import { checkOptions } from '../../arguments.js';
import { ChatfoldError } from '../../error.js';
import type { ChatRequest, Chunk } from '../../types/index.js';
import { replaceInvalidCallIds } from '../shared/call-ids.js';
import {
  mergeTools,
  isRecord,
  getLowestLimit,
  resolveModel,
  createStreamingClient,
  type StreamingClient,
  getTurnOptions,
  usesChatPrompt,
} from '../shared/client.js';
import { DialectCache } from '../shared/dialect.js';
import { HTTP_OPTIONS, type HttpOptions, streamReply, formatEndpointUrl } from '../shared/http.js';
import { withRetries } from '../shared/retry.js';
import {
  getOrigin,
  type SignedDataDialect,
  SIGNED_DATA_FALLBACKS,
  tagWithOrigin,
  omitForeignData,
} from '../shared/signed-data.js';
import { convertToolHistoryToText, TOOL_HISTORY_FALLBACK, type ToolHistoryDialect } from '../shared/tool-history.js';
import { createMessagesEndpoint } from './endpoint.js';
import { OPAQUE_BLOCK_FALLBACK, type OpaqueBlockDialect, removeOpaqueBlocks } from './opaque-blocks.js';
import { getDefaultOutputLimit, type OutputLimitDialect, OUTPUT_LIMIT_FALLBACKS } from './output-limit.js';
import { readReply } from './reply.js';
import {
  canSendFile,
  hasCompactionBlock,
  toWirePrompt,
  isToolLoopWithoutThinking,
  type WireMessage,
} from './request.js';

export interface AnthropicOptions extends HttpOptions {
  /** What comes before `/v1/messages`. Default 'https://api.anthropic.com'. */
  baseUrl?: string | undefined;
  model: string;
  /** Marks the prompt for Anthropic's cache. Default true. */
  cache?: boolean | undefined;
}

type AnthropicDialect = OutputLimitDialect & OpaqueBlockDialect & SignedDataDialect & ToolHistoryDialect;
type RequestBody = Record<string, unknown> & { messages: WireMessage[] };

const INITIAL_DIALECT: AnthropicDialect = {
  reservesThinkingTokens: true,
  maxOutputLimit: Infinity,
  rejectedDigests: [],
  refusedBlockTypes: [],
  requiresToolDefinitions: false,
};
const CALL_ID_PATTERN = /^[\w-]+$/;

/** Returns a chat client for Anthropic's Messages API. */
export function anthropicClient(options: AnthropicOptions): StreamingClient {
  checkOptions(options, [...HTTP_OPTIONS, 'cache']);
  if (typeof options?.model !== 'string')
    throw new ChatfoldError('invalid-argument', `\`model\` must be a string, got ${typeof options?.model}.`);
  const endpoint = createMessagesEndpoint(options);
  // A lower output limit is tried after almost any refusal, so those fallbacks come last.
  const dialects = new DialectCache<AnthropicDialect>(INITIAL_DIALECT, [
    ...SIGNED_DATA_FALLBACKS,
    OPAQUE_BLOCK_FALLBACK,
    TOOL_HISTORY_FALLBACK,
    ...OUTPUT_LIMIT_FALLBACKS,
  ]);

  function negotiateReply(request: ChatRequest): AsyncIterable<Chunk> {
    const model = resolveModel(request, options.model);
    const origin = getOrigin(formatEndpointUrl(endpoint), model);
    return dialects.negotiate({
      model,
      messages: request.messages,
      toBody: (dialect) => buildRequestBody(request, options, origin, dialect),
      send: (body) => {
        const readEvents = (events: AsyncIterable<unknown>) => readReply(events, hasCompactionBlock(body.messages));
        return tagWithOrigin(streamReply(endpoint, body, request.signal, readEvents), origin);
      },
    });
  }

  return createStreamingClient(
    (request) => withRetries(() => negotiateReply(request), request.signal, options.maxRetries),
    options,
    canSendFile,
  );
}

function buildRequestBody(
  request: ChatRequest,
  options: AnthropicOptions,
  origin: string,
  dialect: AnthropicDialect,
): RequestBody {
  const { cache = true } = options;
  const contextWindow = options.contextWindow ?? undefined;
  const {
    max_tokens,
    thinking: thinkingOption,
    tool_choice,
    ...fields
  } = { ...options.body, ...getTurnOptions(request) };
  const model = resolveModel(request, options.model);
  const isChatPrompt = usesChatPrompt(request);
  const ownMessages = omitForeignData(request.messages, origin, dialect.rejectedDigests);
  const history = replaceInvalidCallIds(removeOpaqueBlocks(ownMessages, dialect.refusedBlockTypes), CALL_ID_PATTERN);
  const hasTools = mergeTools(request, request.tools, fields.tools) !== undefined;
  const messages = dialect.requiresToolDefinitions && !hasTools ? convertToolHistoryToText(history) : history;

  const requestedThinking = isRecord(thinkingOption) ? thinkingOption : undefined;
  const thinkingBudget = typeof requestedThinking?.budget_tokens === 'number' ? requestedThinking.budget_tokens : 0;
  // A thinking budget applies only to the chat's prompt, and only to a turn that began with a thinking block.
  const thinking =
    thinkingBudget === 0 || (isChatPrompt && !isToolLoopWithoutThinking(messages)) ? requestedThinking : undefined;
  const outputLimit =
    getLowestLimit(request.maxOutputTokens, max_tokens) ??
    getDefaultOutputLimit({ model, contextWindow, thinking }, dialect);
  // Writing to the cache costs extra, and only the chat's prompt is ever sent again.
  const prompt = toWirePrompt({ ...request, messages }, cache && isChatPrompt && !fields.cache_control);
  const tools = mergeTools(request, prompt.tools, fields.tools);
  return {
    ...fields,
    ...(thinkingBudget < outputLimit && { thinking }),
    ...(tools && { tool_choice }),
    model,
    max_tokens: outputLimit,
    ...prompt,
    tools,
    stream: true,
  };
}
