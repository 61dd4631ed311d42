import { checkSignal, checkOptions } from '../../arguments.js';
import type { Json } from '../../types/index.js';
import { isRecord } from './client.js';
import { type Endpoint, HTTP_OPTIONS, formatEndpointUrl } from './http.js';
import { ProviderError } from './provider-error.js';

export interface ListedModel {
  id: string;
  /** The context window that a request gets. Null if the server does not report it. */
  contextWindow: number | null;
}

export type ModelEntry = Record<string, Json> & { id: string };

/** Accepts all client options, so that one object can configure both the client and `listModels`. */
export function validateListOptions(
  options: { signal?: AbortSignal | undefined } | undefined,
  extraOptions: string[] = [],
): void {
  checkSignal(checkOptions(options, [...HTTP_OPTIONS, ...extraOptions, 'signal']).signal);
}

/** Returns `endpoint` with `oldSuffix` of its path replaced by `newSuffix`, and `query` added to its query. */
export function replaceEndpointPath(
  endpoint: Endpoint,
  oldSuffix: string,
  newSuffix: string,
  query: Record<string, string> = {},
): Endpoint {
  const [address = '', ...queryParts] = endpoint.url.split('?');
  const search = [queryParts.join('?'), new URLSearchParams(query).toString()].filter(Boolean).join('&');
  return { ...endpoint, url: address.slice(0, -oldSuffix.length) + newSuffix + (search && `?${search}`) };
}

/** Returns the entries of a model list. Together AI sends an array with no `data` wrapper. */
export function parseModelList(response: unknown, endpoint: Endpoint): ModelEntry[] {
  const list = isRecord(response) && 'data' in response ? (response.data ?? []) : response;
  if (!Array.isArray(list)) {
    throw new ProviderError(`${formatEndpointUrl(endpoint)} did not answer with a list of models. Check baseUrl.`, {
      reason: 'wrong-format',
    });
  }
  return filterRecords(list).filter((entry): entry is ModelEntry => typeof entry.id === 'string');
}

export function filterRecords(list: unknown): Record<string, Json>[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

export function getNestedValue(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);
}

/** Returns the smallest positive integer in `candidates`, or null if there is none. */
export function getSmallestWindow(...candidates: unknown[]): number | null {
  const windows = candidates.filter(
    (candidate): candidate is number => Number.isSafeInteger(candidate) && Number(candidate) > 0,
  );
  return windows.length > 0 ? Math.min(...windows) : null;
}
