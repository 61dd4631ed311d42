export { anthropicClient, type AnthropicOptions } from './anthropic/client.js';
export { listModels } from './anthropic/models.js';
export type { StreamingClient } from './shared/client.js';
export type { ListedModel } from './shared/models.js';
export type { ProviderError } from './shared/provider-error.js';
