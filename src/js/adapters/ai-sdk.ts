export { releaseFiles } from './ai-sdk/blob-urls.js';
export { aiSdkClient, type AiSdkOptions } from './ai-sdk/client.js';
export type { ChatfoldDataTypes } from './ai-sdk/data-events.js';
export { chatfoldTransport, type TransportOptions } from './ai-sdk/transport.js';
export { toUIMessages } from './ai-sdk/ui-messages.js';
export type { StreamingClient } from './shared/client.js';
