import { ChatfoldError } from '../../error.js';
import type { Chunk } from '../../types/index.js';
import type { ClientOptions } from './client.js';
import { NotEventStreamError, parseJson, readServerSentEvents } from './sse.js';
import { findApiKeys, redactApiKeys } from './redact-keys.js';
import { extractErrorMessage, InStreamError, ProviderError } from './provider-error.js';
import { parseRetryAfterMs } from './retry.js';

export interface ConnectionOptions {
  /** Anyone who can open the page can read a key that it holds. Use the user's own, or a proxy. */
  apiKey?: string | undefined;
  /** Added to each request, overriding the default headers. A function is called for each request. */
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>) | undefined;
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

export interface HttpOptions extends ClientOptions, ConnectionOptions {
  /** More fields for each request, such as `temperature`. A field set to `undefined` is left out. */
  body?: Record<string, unknown> | undefined;
  /** The maximum number of retries after a 429 or 5xx. Default 3. */
  maxRetries?: number | undefined;
}

export const HTTP_OPTIONS = ['baseUrl', 'model', 'contextWindow', 'apiKey', 'headers', 'body', 'maxRetries', 'fetch'];

export interface Endpoint extends ConnectionOptions {
  url: string;
  defaultHeaders: Record<string, string>;
}

/** Appends `path` to `baseUrl`. A query, such as Azure's `api-version`, stays at the end. */
export function joinUrl(baseUrl: unknown, path: string): string {
  if (typeof baseUrl !== 'string' || !/^(https?:\/\/|\.{0,2}\/)/i.test(baseUrl.trim())) {
    // The query and the user name may hold a key.
    const received =
      typeof baseUrl === 'string' ? JSON.stringify(baseUrl.replace(/\?.*/s, '').replace(/^.*@/s, '')) : typeof baseUrl;
    throw new ChatfoldError(
      'invalid-argument',
      `\`baseUrl\` must start with http://, https:// or a slash, got ${received}.`,
    );
  }
  const [, base = '', query = ''] = /^([^?]*)(.*)$/s.exec(baseUrl.trim()) ?? [];
  const root = base.replace(/\/+$/, '');
  return (root.endsWith(path) ? root : root + path) + query;
}

/** Posts `body`, and yields the chunks that `readReply` parses from the response's events. */
export async function* streamReply(
  endpoint: Endpoint,
  body: object,
  signal: AbortSignal,
  readReply: (events: AsyncIterable<unknown>) => AsyncIterable<Chunk>,
): AsyncGenerator<Chunk> {
  const headers = await buildHeaders(endpoint);
  const keys = findApiKeys(endpoint.url, headers);
  const response = await sendRequest(endpoint, { method: 'POST', headers, body: JSON.stringify(body), signal });
  if (!response.ok || !response.body) throw await createHttpError(endpoint, response, keys);
  try {
    yield* readReply(readServerSentEvents(response.body, signal));
  } catch (error) {
    // Only errors are redacted: a placeholder key such as "lm-studio" may also occur in the reply.
    if (error instanceof InStreamError) throw new InStreamError(redactApiKeys(error.body, keys));
    if (!(error instanceof NotEventStreamError)) throw error;
    // An HTML page comes from the site and not from a provider, so its text must not be classified as an error.
    const responseText = /^\s*</.test(error.text) ? undefined : redactApiKeys(error.text, keys);
    throw new ProviderError(`${formatEndpointUrl(endpoint)} did not answer with an event stream. Check baseUrl.`, {
      reason: 'wrong-format',
      body: responseText,
    });
  }
}

/** Fetches and parses the JSON at `endpoint`. With a `body`, the request is a POST. */
export async function fetchJson(endpoint: Endpoint, signal: AbortSignal | undefined, body?: object): Promise<unknown> {
  const { 'content-type': contentType = '', ...headers } = await buildHeaders(endpoint);
  const post = body && {
    method: 'POST',
    headers: { ...headers, 'content-type': contentType },
    body: JSON.stringify(body),
  };
  const response = await sendRequest(endpoint, { headers, ...post, signal: signal ?? null });
  if (!response.ok) throw await createHttpError(endpoint, response, findApiKeys(endpoint.url, headers));
  return parseJson(await response.text());
}

async function sendRequest(endpoint: Endpoint, init: RequestInit): Promise<Response> {
  const { url, fetch: fetchResponse = fetch } = endpoint;
  try {
    return await fetchResponse(url, init);
  } catch (cause) {
    if (init.signal?.aborted || !(cause instanceof TypeError)) throw cause;
    // A browser throws the same TypeError for all of these causes.
    throw new ProviderError(
      `Could not reach ${formatEndpointUrl(endpoint)}. Check the address, that the server is running and the network is up, ` +
        "that the server allows this page's origin (CORS), and that an https page is not calling an http server.",
      { reason: 'unreachable', cause },
    );
  }
}

async function buildHeaders({ defaultHeaders, headers }: Endpoint): Promise<Record<string, string>> {
  const customHeaders = typeof headers === 'function' ? await headers() : headers;
  try {
    const mergedHeaders = new Headers({ 'content-type': 'application/json', ...defaultHeaders });
    for (const [name, value] of new Headers(customHeaders)) mergedHeaders.set(name, value);
    return Object.fromEntries(mergedHeaders);
  } catch {
    // The platform's own error quotes the value, which may be the key.
    throw new ProviderError('apiKey or one of the headers holds a character that HTTP does not allow.', {
      reason: 'invalid-header',
    });
  }
}

async function createHttpError(endpoint: Endpoint, response: Response, keys: string[]): Promise<ProviderError> {
  const { status, statusText, headers } = response;
  const body = redactApiKeys(parseJson(await response.text().catch(() => '')), keys);
  const message = `${formatEndpointUrl(endpoint)} answered ${status}: ${extractErrorMessage(body) || extractErrorMessage(redactApiKeys(statusText, keys))}`;
  return new ProviderError(message, { status, body, retryAfterMs: parseRetryAfterMs(headers) });
}

/** Returns the URL without its query and credentials, which may hold a secret. */
export function formatEndpointUrl({ url }: Endpoint): string {
  return url.replace(/\?.*/s, '').replace(/\/\/[^/]*@/, '//');
}
