// The URL and the credentials of the remote database.

import { checkArgument } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { createCallbackError } from './errors.js';
import type { SyncOptions } from './types.js';

export interface Endpoint extends Pick<SyncOptions, 'headers' | 'fetch'> {
  /** The URL without credentials, query or trailing slash. */
  url: string;
  query: string;
  /** The `Authorization` header for the credentials in the `url` option. */
  authorization: string | undefined;
  /** After a 429, the earliest time of the next request, on the clock of `Date.now()`. */
  retryAt: number;
  /** The Basic `Authorization` header that the server last answered with 401. It is not sent again. */
  wrongPassword?: string | undefined;
}

export function parseEndpoint({ url, headers, fetch }: Partial<SyncOptions>): Endpoint {
  const parsedUrl =
    typeof url === 'string' && /^\s*(https?:\/)?\//i.test(url) && URL.parse(url, globalThis.location?.href);
  checkArgument(parsedUrl, 'url', 'a URL that starts with http://, https:// or /');
  const { origin, pathname, search, username, password } = parsedUrl as URL;
  const path = pathname.replace(/\/+$/, '');
  checkArgument(path && !path.includes('/_utils'), 'url', "a URL that ends in a database's name");
  // `btoa` takes one character for each byte of UTF-8, which `unescape` returns and `decodeURIComponent` does not.
  const credentials = unescape(`${username}:${password}`);
  const authorization = username ? `Basic ${btoa(credentials)}` : undefined;
  return { url: origin + path, query: search, authorization, headers, fetch, retryAt: 0 };
}

export async function resolveHeaders({ headers, authorization }: Endpoint): Promise<Record<string, string>> {
  let appHeaders: HeadersInit | undefined;
  try {
    appHeaders = typeof headers === 'function' ? await headers() : headers;
  } catch (cause) {
    throw createCallbackError('headers', cause);
  }
  try {
    return {
      accept: 'application/json',
      'content-type': 'application/json',
      ...(authorization && { authorization }),
      ...Object.fromEntries(new Headers(appHeaders)),
    };
  } catch {
    // The platform's error quotes the value, which may be a token.
    throw new ChatfoldError('invalid-argument', '`headers` has an invalid character.');
  }
}
