import { checkOptions } from '../../arguments.js';
import type { ChatRequest, Chunk } from '../../types/index.js';
import { replaceInvalidCallIds } from '../shared/call-ids.js';
import {
  mergeTools,
  getLowestLimit,
  resolveModel,
  createStreamingClient,
  type StreamingClient,
  getTurnOptions,
} from '../shared/client.js';
import { DialectCache, INVALID_REQUEST_STATUSES, parseRejection } from '../shared/dialect.js';
import { HTTP_OPTIONS, type HttpOptions, streamReply, formatEndpointUrl } from '../shared/http.js';
import { ProviderError } from '../shared/provider-error.js';
import { withRetries } from '../shared/retry.js';
import { getOrigin, tagWithOrigin, omitForeignData } from '../shared/signed-data.js';
import { convertToolHistoryToText } from '../shared/tool-history.js';
import { type OpenAiDialect, createInitialDialect, suggestsDisablingReasoning, DIALECT_FALLBACKS } from './dialect.js';
import { createChatEndpoint } from './endpoint.js';
import { readReply } from './reply.js';
import { canSendFile, toWireMessages, toWireTools } from './request.js';

export interface OpenAiOptions extends HttpOptions {
  /** What comes before `/chat/completions`, such as 'http://localhost:11434/v1' or '/api/llm'. */
  baseUrl: string;
  model: string;
}

/** Returns a chat client for any server that implements OpenAI's Chat Completions API. */
export function openAiClient(options: OpenAiOptions): StreamingClient {
  checkOptions(options, HTTP_OPTIONS);
  const endpoint = createChatEndpoint(options);
  const usesMaxCompletionTokens =
    endpoint.url.startsWith('https://api.openai.com/') || 'max_completion_tokens' in (options.body ?? {});
  const dialects = new DialectCache(
    createInitialDialect(usesMaxCompletionTokens ? 'max_completion_tokens' : 'max_tokens'),
    DIALECT_FALLBACKS,
  );

  async function* negotiateReply(request: ChatRequest): AsyncGenerator<Chunk> {
    const model = resolveModel(request, options.model);
    const origin = getOrigin(formatEndpointUrl(endpoint), model);
    let wereToolsRejected = false;

    async function* send(body: object): AsyncGenerator<Chunk> {
      try {
        yield* tagWithOrigin(streamReply(endpoint, body, request.signal, readReply), origin);
      } catch (error) {
        const { errorText = '', status = 0 } = parseRejection(error) ?? {};
        if (!INVALID_REQUEST_STATUSES.includes(status) || !(error instanceof ProviderError)) throw error;
        wereToolsRejected ||= suggestsDisablingReasoning(errorText) || /tool.*v1\/responses/i.test(errorText);
        throw wereToolsRejected ? addResponsesApiHint(error) : error;
      }
    }

    yield* dialects.negotiate({
      model,
      messages: request.messages,
      toBody: (dialect) => buildRequestBody(request, options, origin, dialect),
      send,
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
  options: OpenAiOptions,
  origin: string,
  dialect: OpenAiDialect,
): object {
  const body = { ...options.body, ...getTurnOptions(request) };
  const { max_tokens, max_completion_tokens, tool_choice, parallel_tool_calls, ...fields } = body;
  const tools = mergeTools(request, toWireTools(request), fields.tools);
  const history = replaceInvalidCallIds(
    omitForeignData(request.messages, origin, dialect.rejectedDigests),
    dialect.callIdPattern,
  );
  const messages = dialect.requiresToolDefinitions && !tools ? convertToolHistoryToText(history) : history;
  return {
    ...(dialect.requestsUsage && { stream_options: { include_usage: true } }),
    // An effort that the app set takes precedence, in this field or in OpenRouter's `reasoning`.
    ...(dialect.disablesReasoningWithTools && tools && !fields.reasoning && { reasoning_effort: 'none' }),
    ...fields,
    // Servers refuse these fields in a request without tools, such as a summary request.
    ...(tools && { tool_choice, parallel_tool_calls }),
    model: resolveModel(request, options.model),
    messages: toWireMessages({ ...request, messages }, dialect),
    tools,
    [dialect.outputLimitField]: getLowestLimit(request.maxOutputTokens, max_tokens, max_completion_tokens),
    stream: true,
  };
}

function addResponsesApiHint({ message, status, body }: ProviderError): ProviderError {
  const hint =
    "To give this model tools while it reasons, use aiSdkClient from 'chatfold/ai-sdk' with the Responses API.";
  return new ProviderError(`${message} ${hint}`, { status: status ?? undefined, body });
}
