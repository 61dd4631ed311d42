// Applies remote documents and records their revisions, so that no revision is overwritten before it is applied.

import type { ChatfoldError } from '../error.js';
import { FORMAT_VERSION } from '../types/generated.js';
import type { Change } from '../types/index.js';
import type { Checkpoint } from './checkpoint.js';
import { getDocVersion, type DecryptedDoc } from './documents.js';
import { createSyncError } from './errors.js';
import type { LocalDatabase } from './local-database.js';

/** An evicted version only causes its document to be read again. */
const MAX_CACHED_VERSIONS = 100_000;

export class RevisionTracker {
  readonly #local: LocalDatabase;
  readonly #checkpoint: Checkpoint;
  readonly #onSkip: (error: ChatfoldError) => void;
  /** The JSON of each applied change, by key. Such an echo reappears as a local change, and needs no upload. */
  readonly #echoes = new Map<string, string>();
  /** The version that this device has applied or written, by document id. */
  readonly versions = new Map<string, string>();
  /** The error of each remote change that could not be applied, by key. */
  readonly applyErrors = new Map<string, ChatfoldError>();
  /** `versions` has every document that the server had at the last pull. */
  isComplete = false;
  echoBytes = 0;

  constructor(local: LocalDatabase, checkpoint: Checkpoint, onSkip: (error: ChatfoldError) => void) {
    this.#local = local;
    this.#checkpoint = checkpoint;
    this.#onSkip = onSkip;
  }

  isEcho(change: Change): boolean {
    return this.#echoes.has(change.key) && this.#echoes.get(change.key) === JSON.stringify(change);
  }

  async applyDocs(docs: DecryptedDoc[]): Promise<void> {
    const allChanges = docs.flatMap(({ changes }) => changes);
    const skipped = await this.#local.applyChanges(allChanges);
    for (const { doc, changes, isCanonical } of docs) {
      this.versions.set(doc._id, getDocVersion(doc));
      for (const change of changes) {
        const json = JSON.stringify(change);
        this.echoBytes += json.length;
        if (isCanonical) this.#echoes.set(change.key, json);
        else this.#echoes.delete(change.key);
      }
    }
    if (!skipped[0]) return;
    const isNewer = allChanges.some(({ data }) => (data as { version: number }).version > FORMAT_VERSION);
    // An updated app resumes from the frozen checkpoint, and reads these documents again.
    if (isNewer) this.#checkpoint.freeze();
    const reason = isNewer ? 'newer-version' : 'damaged';
    const error = createSyncError(`A change could not be applied. ${skipped[0].why}`, { reason });
    for (const { what: key } of skipped) this.applyErrors.set(key, error);
    this.#onSkip(error);
  }

  recordWrite(id: string, revision: string, change: Change): void {
    this.versions.set(id, revision);
    this.#echoes.delete(change.key);
  }

  clearEchoes(): void {
    this.#echoes.clear();
    this.echoBytes = 0;
  }

  /** Must not be called during a push, whose writes depend on `versions`. */
  trimCache(): void {
    if (this.versions.size <= MAX_CACHED_VERSIONS) return;
    this.versions.clear();
    this.isComplete = false;
  }
}
