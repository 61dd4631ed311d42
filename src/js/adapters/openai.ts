export { type CreateChatCompletion, engineClient, type EngineRequest } from './openai/engine-client.js';
export { openAiClient, type OpenAiOptions } from './openai/http-client.js';
export { listModels } from './openai/models.js';
export type { ClientOptions, StreamingClient } from './shared/client.js';
export type { ListedModel } from './shared/models.js';
export type { ProviderError } from './shared/provider-error.js';
