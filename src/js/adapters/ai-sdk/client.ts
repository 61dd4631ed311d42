import {
  type CallSettings,
  jsonSchema,
  type LanguageModel,
  type ModelMessage,
  type ProviderMetadata,
  streamText,
  type ToolSet,
} from 'ai';
import { checkArgument } from '../../arguments.js';
import { ChatfoldError } from '../../error.js';
import type { ChatRequest, Chunk } from '../../types/index.js';
import { ANY_CALL_ID, type CallIdDialect, CALL_ID_FALLBACKS, replaceInvalidCallIds } from '../shared/call-ids.js';
import {
  type ClientOptions,
  getLowestLimit,
  resolveModel,
  createStreamingClient,
  type StreamingClient,
  getTurnOptions,
  usesChatPrompt,
} from '../shared/client.js';
import { DialectCache } from '../shared/dialect.js';
import {
  getOrigin,
  type SignedDataDialect,
  SIGNED_DATA_FALLBACKS,
  tagWithOrigin,
  omitForeignData,
} from '../shared/signed-data.js';
import { canSendFile, toModelMessages } from './model-messages.js';
import { readReply } from './model-reply.js';

/** Besides `contextWindow`, the settings of `streamText`, such as `temperature` and `providerOptions`. */
export interface AiSdkOptions extends ClientOptions, Omit<CallSettings, 'abortSignal'> {
  providerOptions?: ProviderMetadata;
  /** Tools that the provider runs, such as its web search. The app's own belong in `openSessions`. */
  tools?: ToolSet;
}

type Dialect = CallIdDialect & SignedDataDialect;
type Settings = Omit<AiSdkOptions, 'contextWindow' | 'tools'>;

/** Adapts an AI SDK model to a chat client. If `model` is a function, it receives the session's `model` setting. */
export function aiSdkClient(
  model: LanguageModel | ((name: string | null) => LanguageModel),
  { contextWindow, tools: providerTools = {}, ...settings }: AiSdkOptions = {},
): StreamingClient {
  if (!model)
    throw new ChatfoldError('invalid-argument', `\`model\` must be an AI SDK language model, got ${String(model)}.`);
  if ('toolApproval' in settings && settings.toolApproval) {
    throw new ChatfoldError(
      'invalid-argument',
      "`toolApproval` is not supported: set `needsApproval` on the session's tools.",
    );
  }
  const areProviderTools = Object.values(providerTools).every(({ type, execute }) => type === 'provider' && !execute);
  checkArgument(areProviderTools, 'tools', "only tools that the provider runs. Pass the app's own to openSessions");
  const dialects = new DialectCache<Dialect>({ callIdPattern: ANY_CALL_ID, rejectedDigests: [] }, [
    ...SIGNED_DATA_FALLBACKS,
    ...CALL_ID_FALLBACKS,
  ]);
  const selectModel = (request: ChatRequest) => {
    if (typeof model === 'function') return model(request.model);
    return typeof model === 'string' ? resolveModel(request, model) : model;
  };

  async function* streamReply(
    request: ChatRequest,
    selectedModel: LanguageModel,
    messages: ModelMessage[],
  ): AsyncGenerator<Chunk> {
    // With no `execute`, the SDK stops after one step and the session runs the tools.
    const tools = request.tools.map<[string, object]>(({ name, description, inputSchema }) => [
      name,
      { description, inputSchema: jsonSchema(inputSchema as object) },
    ]);
    if (usesChatPrompt(request)) tools.push(...Object.entries(providerTools));
    const mergedSettings = mergeTurnOptions(settings, request);
    const { fullStream } = streamText({
      ...mergedSettings,
      model: selectedModel,
      system: request.system || undefined,
      messages,
      tools: tools.length > 0 ? (Object.fromEntries(tools) as ToolSet) : undefined,
      maxOutputTokens: getLowestLimit(request.maxOutputTokens, mergedSettings.maxOutputTokens),
      abortSignal: request.signal,
      // The default logs each error, which is thrown below.
      onError() {},
    });
    yield* readReply(fullStream, request.signal);
  }

  return createStreamingClient(
    async function* (request) {
      const selectedModel = selectModel(request);
      const origin =
        typeof selectedModel === 'string'
          ? getOrigin('', selectedModel)
          : getOrigin(selectedModel.provider, selectedModel.modelId);
      yield* dialects.negotiate({
        model: typeof selectedModel === 'string' ? selectedModel : selectedModel.modelId,
        key: origin,
        messages: request.messages,
        toBody: ({ callIdPattern, rejectedDigests }) =>
          toModelMessages(
            replaceInvalidCallIds(omitForeignData(request.messages, origin, rejectedDigests), callIdPattern),
          ),
        send: (messages) => tagWithOrigin(streamReply(request, selectedModel, messages), origin),
      });
    },
    { contextWindow },
    canSendFile,
  );
}

/** Merges `providerOptions` per provider, so that a turn's option does not drop the client's other options. */
function mergeTurnOptions(settings: Settings, request: ChatRequest): Settings {
  const turnOptions = getTurnOptions(request) as Settings;
  const providerOptions = { ...settings.providerOptions };
  for (const [name, fields] of Object.entries(turnOptions.providerOptions ?? {}))
    providerOptions[name] = { ...providerOptions[name], ...fields };
  return { ...settings, ...turnOptions, ...(turnOptions.providerOptions && { providerOptions }) };
}
