// The part of CouchDB's HTTP API that the sync uses.

import type { Endpoint } from './endpoint.js';
import { createSyncError, getErrorDetails } from './errors.js';
import { createNotCouchDbError, requestJson, type HttpRequest } from './http.js';

/** Below the 30 seconds after which many proxies close an idle connection. */
const LONG_POLL_MS = 25_000;

export interface CouchDoc {
  _id: string;
  _rev?: string | undefined;
  _deleted?: boolean;
  _conflicts?: string[];
  _attachments?: Record<string, { content_type?: string; data?: string; length?: number }>;
  [field: string]: unknown;
}
export interface StoredDoc extends CouchDoc {
  _rev: string;
}
export interface WriteResult {
  id: string;
  rev?: string;
  error?: string;
  reason?: string;
}
export interface FeedPage {
  results: { id: string; changes: { rev: string }[]; doc?: StoredDoc | null }[];
  last_seq: string;
  pending?: number;
}
interface AllDocsResponse {
  rows: { id: string; doc?: StoredDoc | null; value?: { rev: string } }[];
}
interface BulkGetResponse {
  results: { docs: { ok?: StoredDoc }[] }[];
}

/** Returns a `catch` handler that converts errors with these HTTP statuses to undefined. */
const ignoreStatuses =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!statuses.includes(getErrorDetails(error).status!)) throw error;
  };

export class CouchDbClient {
  readonly #endpoint: Endpoint;
  readonly #signal: AbortSignal;

  constructor(endpoint: Endpoint, signal: AbortSignal) {
    this.#endpoint = endpoint;
    this.#signal = signal;
  }

  async getDoc(id: string): Promise<StoredDoc | undefined> {
    const doc = await this.#request<StoredDoc>('GET', `/${id}`).catch(ignoreStatuses(404));
    if (doc && doc._id !== id) throw createNotCouchDbError(this.#endpoint);
    return doc;
  }

  /** Returns the new revision, or undefined after a write conflict. */
  async putDoc(doc: CouchDoc): Promise<string | undefined> {
    return (await this.#request<WriteResult>('PUT', `/${doc._id}`, doc).catch(ignoreStatuses(409)))?.rev;
  }

  /** Creates the database if it is missing. Rejects if the URL is that of a document. */
  async ensureDatabase(): Promise<void> {
    const info = await this.#request<{ db_name?: string }>('GET', '').catch(ignoreStatuses(404));
    if (info?.db_name) return;
    if (info) throw createNotCouchDbError(this.#endpoint);
    try {
      await this.#request('PUT', '').catch(ignoreStatuses(412));
    } catch (error) {
      ignoreStatuses(401, 403)(error);
      const message = `The database ${this.#endpoint.url} does not exist, and the user is not allowed to create it.`;
      throw createSyncError(message, { reason: 'refused', status: 404 });
    }
  }

  /** Returns the winning revision of each id that exists, without the content of its attachments. */
  async findDocs(keys: string[]): Promise<StoredDoc[]> {
    const query = { include_docs: true, conflicts: true };
    const { rows } = await this.#request<AllDocsResponse>('POST', '/_all_docs', { keys }, query);
    return rows.flatMap(({ id, doc, value }) => doc ?? (value ? { _id: id, _rev: value.rev, _deleted: true } : []));
  }

  /** Returns these revisions with their attachments. Omits each for which the response has an error row. */
  async getRevisions(docs: { id: string; rev: string }[]): Promise<StoredDoc[]> {
    const { results } = await this.#request<BulkGetResponse>('POST', '/_bulk_get', { docs }, { attachments: true });
    return results.flatMap((result) => result.docs).flatMap(({ ok }) => ok ?? []);
  }

  writeDocs(docs: CouchDoc[]): Promise<WriteResult[]> {
    return this.#request('POST', '/_bulk_docs', { docs });
  }

  readFeed(since: string, limit: number): Promise<FeedPage> {
    const query = { since, limit, seq_interval: limit, include_docs: true, conflicts: true };
    return this.#request('POST', '/_changes', {}, query);
  }

  /** Resolves with the first changes after `since`, without documents, or with none after `LONG_POLL_MS`. */
  pollFeed(since: string, limit: number): Promise<FeedPage> {
    const query = { since, limit, feed: 'longpoll', style: 'all_docs', timeout: LONG_POLL_MS };
    return this.#request('POST', '/_changes', {}, query);
  }

  #request<T>(method: HttpRequest['method'], path: string, body?: object, query?: HttpRequest['query']): Promise<T> {
    return requestJson(this.#endpoint, { method, path, body, query }, this.#signal);
  }
}
