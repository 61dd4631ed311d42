// Writes documents in batches that the server accepts. A rejected document does not block the others.

import type { ChatfoldError } from '../error.js';
import { splitIntoBatches } from './batches.js';
import type { SyncContext } from './context.js';
import type { CouchDoc, WriteResult } from './couchdb-client.js';
import { estimateUploadBytes } from './documents.js';
import { createSyncError, getErrorDetails, hasErrorReason } from './errors.js';
import { SETUP_ID } from './keyring.js';

/** Below nginx's default limit of 1 MB. */
const MAX_REQUEST_BYTES = 900_000;
/** If a request of at most this size fails without a status, the cause is the network and not a size limit. */
const SMALL_REQUEST_BYTES = 10_000;

export class Uploader {
  readonly #context: SyncContext;
  #maxRequestBytes = MAX_REQUEST_BYTES;
  /** The size of the smallest document that was too large by itself, and the error of its request. */
  #oversizedBytes = Infinity;
  #oversizedError: ChatfoldError | undefined;

  constructor(context: SyncContext) {
    this.#context = context;
  }

  /** Returns a new revision or a conflict for each document, except those that it adds to `uploadErrors`. */
  async upload(docs: CouchDoc[]): Promise<WriteResult[]> {
    const results: WriteResult[] = [];
    for (const batch of splitIntoBatches(docs, this.#maxRequestBytes, estimateUploadBytes))
      results.push(...(await this.#uploadBatch(batch)));
    return results;
  }

  async #uploadBatch(batch: CouchDoc[]): Promise<WriteResult[]> {
    const { client, uploadErrors } = this.#context;
    const docs: CouchDoc[] = [];
    let size = 0;
    for (const doc of batch) {
      if (estimateUploadBytes(doc) >= this.#oversizedBytes) {
        uploadErrors.set(doc._id, this.#oversizedError!);
      } else {
        docs.push(doc);
        size += estimateUploadBytes(doc);
      }
    }
    if (docs.length === 0) return [];
    try {
      return (await client.writeDocs(docs)).filter((result) => this.#checkResult(result));
    } catch (error) {
      // A proxy's 413 has no CORS headers, so a page sees a network error. The size is the cause if a small request succeeds.
      const { status } = getErrorDetails(error);
      const isNetworkError = !status && hasErrorReason(error, 'unreachable', 'timeout');
      if (isNetworkError && size > SMALL_REQUEST_BYTES) await client.getDoc(SETUP_ID);
      else if (status !== 413) throw error;
      if (docs.length > 1) {
        this.#maxRequestBytes = Math.min(this.#maxRequestBytes, size / 2);
      } else {
        this.#oversizedBytes = size;
        this.#oversizedError = error as ChatfoldError;
      }
      return this.upload(docs);
    }
  }

  /** Returns false, and records the error, if the server rejected the document for a reason other than a conflict. */
  #checkResult({ id, error, reason }: WriteResult): boolean {
    if (!error || error === 'conflict') return true;
    const message = `The document "${id}" was refused as ${error}: ${reason}`;
    this.#context.uploadErrors.set(id, createSyncError(message, { reason: 'refused' }));
    return false;
  }
}
