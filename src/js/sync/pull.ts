// Downloads the server's changes feed and applies it to the local database.

import { isHex128 } from './cipher.js';
import type { SyncContext } from './context.js';
import type { FeedPage, StoredDoc } from './couchdb-client.js';
import { getDocVersion, readDocs, type DecryptedDoc } from './documents.js';
import { createDatabaseChangedError, createSyncError } from './errors.js';
import { isRetraction } from './filter.js';
import { SETUP_ID } from './keyring.js';

/** The feed is not in write order. With a larger page, fewer changes arrive before their parents. */
const PAGE_SIZE = 3000;
/** A long download pauses at either limit, so that local changes are uploaded and the checkpoint is saved. */
const MAX_PULL_MS = 5000;
const MAX_PULL_BYTES = 32_000_000;

const createUnreadDocError = (id: string) =>
  createSyncError(`The document "${id}" on the server could not be read.`, { reason: 'busy' });

export class Puller {
  readonly #context: SyncContext;
  /** The feed is applied up to this sequence. */
  since: string;
  /** The feed is read up to this sequence. It is ahead of `since` while `#backlog` has documents. */
  #readSince: string;
  /** The documents from the feed that are not applied yet, by id. A newer revision replaces an unread one. */
  readonly #backlog = new Map<string, StoredDoc>();
  /** The batch that is being applied. It remains after a failure, so that a retry on a full disk downloads nothing. */
  #batch: DecryptedDoc[] = [];
  /** Downloads while the previous page is applied. */
  #prefetchedPage: Promise<FeedPage | undefined> | undefined;

  constructor(context: SyncContext) {
    this.#context = context;
    this.since = this.#readSince = context.checkpoint.since;
  }

  /** Applies a part of the feed, and returns true if it has reached the end. */
  async pull(): Promise<boolean> {
    const { client, tracker } = this.#context;
    const deadline = performance.now() + MAX_PULL_MS;
    await this.#applyBatch();
    for (;;) {
      const page = (await this.#prefetchedPage) ?? (await client.readFeed(this.#readSince, PAGE_SIZE));
      this.#prefetchedPage = undefined;
      for (const { id, doc } of page.results) {
        if (!doc) throw createUnreadDocError(id);
        if (this.#shouldApply(doc)) this.#backlog.set(id, doc);
        else this.#backlog.delete(id);
      }
      this.#readSince = page.last_seq;
      const isLastPage = page.results.length < PAGE_SIZE;
      // If the prefetch fails, the next iteration repeats the request.
      if (!isLastPage) this.#prefetchedPage = client.readFeed(page.last_seq, PAGE_SIZE).catch(() => undefined);
      await this.#applyBacklog(page.pending ?? 0);
      const [unreadId] = this.#backlog.keys();
      if (!unreadId) {
        if (isLastPage && this.since === '0') tracker.isComplete = true;
        this.since = page.last_seq;
      } else if (isLastPage) {
        throw createUnreadDocError(unreadId);
      }
      if (isLastPage || performance.now() > deadline || tracker.echoBytes > MAX_PULL_BYTES) return isLastPage;
    }
  }

  /** Resolves when the server may have new changes, or when the long poll times out. */
  async waitForChanges(): Promise<void> {
    const { client, tracker } = this.#context;
    for (;;) {
      const since = this.#readSince;
      const { results, last_seq } = await client.pollFeed(since, PAGE_SIZE);
      if (results.length === 0 || this.#backlog.size > 0) return;
      // A concurrent pull has advanced the sequence.
      if (since !== this.#readSince) continue;
      if (results.some(({ id, changes }) => tracker.versions.get(id) !== changes.map(({ rev }) => rev).join())) return;
      this.since = this.#readSince = last_seq;
    }
  }

  /** Returns true for a change document with a new version. Reports a foreign document. */
  #shouldApply(doc: StoredDoc): boolean {
    const { tracker, revision } = this.#context;
    if (doc._id === SETUP_ID && doc._rev !== revision) throw createDatabaseChangedError();
    if (isHex128(doc._id)) return tracker.versions.get(doc._id) !== getDocVersion(doc);
    const isExpected = doc._id === SETUP_ID || doc._id.startsWith('_design/') || doc._deleted;
    if (!isExpected) this.#reportDamage(doc);
    return false;
  }

  async #applyBacklog(pendingFeedCount: number): Promise<void> {
    if (this.#backlog.size === 0) return;
    const reportProgress = () => this.#context.onProgress('pull', this.#backlog.size + pendingFeedCount);
    reportProgress();
    for await (const batch of readDocs(this.#context, [...this.#backlog.values()])) {
      for (const decryptedDoc of batch) this.#scheduleRepair(decryptedDoc);
      this.#batch = batch;
      await this.#applyBatch();
      reportProgress();
    }
  }

  async #applyBatch(): Promise<void> {
    await this.#context.tracker.applyDocs(this.#batch);
    for (const { doc } of this.#batch.splice(0)) this.#backlog.delete(doc._id);
  }

  /** Makes the next push rescan the local changes if this device may have a newer state than the document. */
  #scheduleRepair({ doc, changes, isDamaged, isCanonical }: DecryptedDoc): void {
    const { checkpoint, tracker } = this.#context;
    if (isDamaged) {
      this.#reportDamage(doc);
      // A document id does not reveal its change key, so all local changes are rescanned.
      checkpoint.cursor = undefined;
      if (tracker.versions.has(doc._id)) tracker.clearEchoes();
    }
    for (const change of changes) {
      const { sessionId } = change;
      // Two devices that exclude a session would otherwise respond to each other's retractions forever.
      if (sessionId !== null && (!isCanonical || (checkpoint.excludedIds.has(sessionId) && !isRetraction(change))))
        checkpoint.rescanIds.add(sessionId);
      else if (!isCanonical) checkpoint.cursor = undefined;
    }
  }

  #reportDamage({ _id }: StoredDoc): void {
    const message = `The document "${_id.slice(0, 64)}" on the server is damaged or foreign.`;
    this.#context.onSkip(createSyncError(message, { reason: 'damaged' }));
  }
}
