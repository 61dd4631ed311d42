// Sends one request to the server, with an idle timeout and a retry after 429, and converts failures to errors.

import type { ChatfoldError } from '../error.js';
import { resolveHeaders, type Endpoint } from './endpoint.js';
import { createSyncError } from './errors.js';

/** The maximum time without a byte from the server, and the maximum time that a request waits after a 429. */
const TIMEOUT_MS = 10_000;
/** `fetch` reports no upload progress, so the timeout allows for an upload at this rate. */
const MIN_UPLOAD_BYTES_PER_MS = 10;
const MIN_RETRY_DELAY_MS = 1000;

const STATUS_DESCRIPTIONS: Record<number, string> = {
  401: 'The credentials are missing, wrong or expired',
  403: 'The user is not allowed',
  404: 'The database does not exist',
  413: 'The request is too large',
};
const GATEWAY_STATUSES = [502, 503, 504];

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT';
  path: string;
  /** `timeout` is the duration of a long poll in milliseconds. */
  query?: Record<string, string | number | boolean> & { timeout?: number };
  body?: object;
}

export const createNotCouchDbError = ({ url }: Endpoint): ChatfoldError =>
  createSyncError(`${url} is not a CouchDB database.`, { reason: 'not-couchdb' });

function createStatusError({ url }: Endpoint, status: number, serverReason?: string): ChatfoldError {
  const description = [STATUS_DESCRIPTIONS[status], serverReason].flatMap((part) => part ?? []).join(': ');
  const failureReason = GATEWAY_STATUSES.includes(status) ? 'unreachable' : 'refused';
  return createSyncError(`${url} returned ${status}. ${description}`.trim(), {
    reason: status === 429 ? 'busy' : failureReason,
    status,
  });
}

/** Returns the time of the retry for a `Retry-After` header, which has seconds or a date. */
function parseRetryAfter(header: string | null): number {
  const delayMs = Number(header) >= 0 ? Number(header) * 1000 : Date.parse(header!) - Date.now();
  return Date.now() + Math.max(delayMs || 0, MIN_RETRY_DELAY_MS);
}

function parseJson(text: string): { reason?: string } | undefined {
  try {
    return JSON.parse(text) as object;
  } catch {
    return undefined;
  }
}

/** Waits until `endpoint.retryAt`, makes one attempt, and returns the response with the text of its body. */
async function fetchText(
  endpoint: Endpoint,
  { method, path, query = {}, body: json }: HttpRequest,
  stopSignal: AbortSignal,
): Promise<[Response, string]> {
  const { url, fetch: fetchResponse = fetch } = endpoint;
  const body = json ? JSON.stringify(json) : null;
  const timeoutMs = TIMEOUT_MS + (query.timeout ?? 0) + (body?.length ?? 0) / MIN_UPLOAD_BYTES_PER_MS;
  const delayMs = Math.max(endpoint.retryAt - Date.now(), 0);
  const controller = new AbortController();
  const signal = AbortSignal.any([stopSignal, controller.signal]);
  const abortOnTimeout = () => controller.abort(createSyncError(`${url} timed out.`, { reason: 'timeout' }));
  let timer = setTimeout(abortOnTimeout, delayMs + timeoutMs);

  async function send(): Promise<[Response, string]> {
    if (delayMs > 0) await new Promise((resolve) => setTimeout(resolve, delayMs));
    signal.throwIfAborted();
    const requestUrl = new URL(url + path + endpoint.query);
    for (const [name, value] of Object.entries(query)) requestUrl.searchParams.set(name, String(value));
    const headers = await resolveHeaders(endpoint);
    const { authorization = '' } = headers;
    // CouchDB locks an account after five wrong passwords.
    if (authorization === endpoint.wrongPassword) throw createStatusError(endpoint, 401);
    try {
      const cache = method === 'GET' ? 'no-store' : 'default';
      const response = await fetchResponse(requestUrl.href, { method, headers, body, signal, cache });
      // A write can also get a 401 with the right password, for a missing permission.
      if (response.status === 401 && method === 'GET' && /^basic /i.test(authorization))
        endpoint.wrongPassword = authorization;
      let text = '';
      const write = (chunk: string): void => {
        text += chunk;
        clearTimeout(timer);
        timer = setTimeout(abortOnTimeout, timeoutMs);
      };
      await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }), { signal });
      return [response, text];
    } catch (cause) {
      // A browser throws the same TypeError for all of these causes.
      const message = `Could not reach ${url}. Check the network, the URL and the server's CORS settings.`;
      throw createSyncError(message, { reason: 'unreachable' }, cause);
    }
  }

  return new Promise<[Response, string]>((resolve, reject) => {
    // The app's `headers` or `fetch` may hang and ignore the signal.
    signal.addEventListener('abort', () => reject(signal.reason));
    send().then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    // `stopSignal` retains `signal` until that is aborted.
    controller.abort();
  });
}

/** Returns the JSON of a successful response. After a 429 it repeats the request, unless the wait is too long. */
export async function requestJson<T>(endpoint: Endpoint, request: HttpRequest, signal: AbortSignal): Promise<T> {
  const deadline = Date.now() + TIMEOUT_MS;
  while (endpoint.retryAt <= deadline) {
    const [{ ok, status, headers }, text] = await fetchText(endpoint, request, signal);
    const json = parseJson(text);
    if (ok && json) return json as T;
    if (ok) throw createNotCouchDbError(endpoint);
    if (status !== 429) throw createStatusError(endpoint, status, json?.reason);
    endpoint.retryAt = parseRetryAfter(headers.get('retry-after'));
  }
  throw createStatusError(endpoint, 429);
}
