// Uploads the local changes that the server lacks.

import type { Change } from '../types/index.js';
import { mapInBatches } from './batches.js';
import type { SyncContext } from './context.js';
import type { StoredDoc } from './couchdb-client.js';
import { createConflictTombstones, encryptChange, getDocVersion, readDocs, type DecryptedDoc } from './documents.js';
import { createDatabaseChangedError, hasErrorReason } from './errors.js';
import { applyFilter, isRetraction } from './filter.js';
import { Uploader } from './uploader.js';

/** The limit of consecutive attempts for one page of changes, while other devices write the same documents. */
const MAX_ATTEMPTS = 10;

interface OutgoingChange {
  change: Change;
  /** The filter excludes its session, so it may replace a document but not create one. */
  isExcluded: boolean;
  /** The document that it replaces. */
  remoteDoc?: StoredDoc;
}

export class Pusher {
  readonly #context: SyncContext;
  readonly #uploader: Uploader;

  constructor(context: SyncContext) {
    this.#context = context;
    this.#uploader = new Uploader(context);
  }

  async push(): Promise<void> {
    const { checkpoint, tracker } = this.#context;
    do {
      for (const sessionId of checkpoint.rescanIds) {
        await this.#pushPages(sessionId);
        checkpoint.rescanIds.delete(sessionId);
      }
      await this.#pushPages();
    } while (checkpoint.rescanIds.size > 0);
    tracker.clearEchoes();
  }

  /** Uploads all changes of `sessionId`, or without it the changes of all sessions after the checkpoint. */
  async #pushPages(sessionId?: string): Promise<void> {
    const { local, checkpoint, uploadErrors, onProgress } = this.#context;
    let cursor = sessionId === undefined ? checkpoint.cursor : undefined;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const page = await local.readChanges({ cursor, sessionId });
      if (page.restarted) break;
      const outgoing = await this.#selectChanges(page.changes);
      if (outgoing.size > 0) {
        onProgress('push', outgoing.size + page.remaining);
        // After a merge, the same page has the merged state.
        if (!(await this.#compareWithServer(outgoing, attempt > 1)) || !(await this.#writeChanges(outgoing))) continue;
        onProgress('push', page.remaining);
      }
      if (uploadErrors.size > 0) checkpoint.freeze();
      cursor = page.cursor;
      if (sessionId === undefined) checkpoint.cursor = cursor;
      if (!page.hasMore) return;
      if (outgoing.size > 0) await checkpoint.save();
      attempt = 0;
    }
    throw createDatabaseChangedError();
  }

  /** Returns the changes to upload, by document id. */
  async #selectChanges(changes: Change[]): Promise<Map<string, OutgoingChange>> {
    const { cipher, tracker, uploadErrors } = this.#context;
    const newChanges = changes.filter((change) => !tracker.isEcho(change));
    const excludedIds = await applyFilter(
      new Set(newChanges.flatMap(({ sessionId }) => sessionId ?? [])),
      this.#context,
    );
    const selected: OutgoingChange[] = [];
    for (const change of newChanges) {
      const isExcluded = change.sessionId !== null && excludedIds.has(change.sessionId);
      if (isExcluded && !isRetraction(change)) continue;
      const applyError = tracker.applyErrors.get(change.key);
      // Nothing overwrites a change in a newer format, and only a retraction overwrites a damaged one.
      if (hasErrorReason(applyError, 'newer-version')) uploadErrors.set(change.key, applyError!);
      else if (!applyError || isRetraction(change)) selected.push({ change, isExcluded });
    }
    return new Map(
      await mapInBatches(selected, async (item) => [await cipher.deriveId('change', item.change.key), item] as const),
    );
  }

  /**
   * Removes the changes that the server has from `outgoing`, and sets `remoteDoc` on the others.
   * Returns false if a remote revision had to be merged first, or could not be read.
   */
  async #compareWithServer(outgoing: Map<string, OutgoingChange>, isRetry: boolean): Promise<boolean> {
    const { client, tracker } = this.#context;
    // CouchDB takes longer to look up an id than to write it. If a skipped id exists, the write conflicts and is retried.
    const ids = [...outgoing.keys()].filter((id) => isRetry || !tracker.isComplete || tracker.versions.has(id));
    const remoteDocs = ids.length > 0 ? await client.findDocs(ids) : [];
    let upToDateCount = 0;
    for await (const batch of readDocs(this.#context, remoteDocs)) {
      const unappliedDocs: DecryptedDoc[] = [];
      for (const decryptedDoc of batch) {
        const { doc, changes } = decryptedDoc;
        const item = outgoing.get(doc._id);
        if (!item) continue;
        item.remoteDoc = doc;
        if (!doc._conflicts && JSON.stringify(changes[0]) === JSON.stringify(item.change)) outgoing.delete(doc._id);
        else if (changes.length > 0 && tracker.versions.get(doc._id) !== getDocVersion(doc))
          unappliedDocs.push(decryptedDoc);
      }
      await tracker.applyDocs(unappliedDocs);
      upToDateCount += batch.length - unappliedDocs.length;
    }
    return upToDateCount === remoteDocs.length;
  }

  /** Returns false if a write conflicted with another device's. */
  async #writeChanges(outgoing: Map<string, OutgoingChange>): Promise<boolean> {
    const { cipher, tracker } = this.#context;
    const items = [...outgoing].filter(([, { isExcluded, remoteDoc }]) => remoteDoc || !isExcluded);
    const docs = await mapInBatches(items, ([id, { change, remoteDoc }]) =>
      encryptChange(cipher, id, change, remoteDoc),
    );
    const results = await this.#uploader.upload(docs);
    const tombstones = results.flatMap(({ id, rev, error }) => {
      const item = outgoing.get(id);
      if (!item || error || !rev) return [];
      tracker.recordWrite(id, rev, item.change);
      return item.remoteDoc ? createConflictTombstones(item.remoteDoc) : [];
    });
    // The conflicting revisions are deleted only after the winning revision has their merged content.
    await this.#uploader.upload(tombstones);
    return results.every(({ error }) => !error);
  }
}
