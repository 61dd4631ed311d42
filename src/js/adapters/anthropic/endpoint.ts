import { type ConnectionOptions, type Endpoint, joinUrl } from '../shared/http.js';

export const MESSAGES_PATH = '/messages';

export function createMessagesEndpoint(options: ConnectionOptions & { baseUrl?: string | undefined }): Endpoint {
  const baseUrl = options.baseUrl ?? 'https://api.anthropic.com';
  const apiKey = options.apiKey?.trim();
  return {
    ...options,
    // Anthropic's SDK takes the base URL without /v1, and the AI SDK takes it with /v1.
    url: joinUrl(baseUrl, /\/v1\/*(\?|$)/.test(baseUrl) ? MESSAGES_PATH : `/v1${MESSAGES_PATH}`),
    defaultHeaders: {
      // Compatible servers support this version, and unlike the next one it accepts `temperature`.
      'anthropic-version': '2023-06-01',
      'anthropic-dangerous-direct-browser-access': 'true',
      ...(apiKey && { 'x-api-key': apiKey }),
    },
  };
}
