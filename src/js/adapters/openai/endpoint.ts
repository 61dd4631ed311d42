import { type ConnectionOptions, type Endpoint, joinUrl } from '../shared/http.js';

export const CHAT_PATH = '/chat/completions';

export function createChatEndpoint(options: ConnectionOptions & { baseUrl: string }): Endpoint {
  const url = joinUrl(options?.baseUrl, CHAT_PATH);
  const apiKey = options.apiKey?.trim();
  return { ...options, url, defaultHeaders: apiKey ? { authorization: `Bearer ${apiKey}` } : {} };
}
