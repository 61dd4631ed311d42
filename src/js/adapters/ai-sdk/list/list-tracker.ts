import type { UIMessage } from 'ai';
import type { Message } from '../../../types/index.js';
import { hashJson, hashStoredMessage } from './content-hash.js';

/** Only hashes, so that no deleted text is retained. */
interface Versions {
  contentHashes: Set<string>;
  metadataHashes: Set<string>;
}

/**
 * The messages that have been both in one UI list and in its session. This is the base of a three-way comparison: the
 * side that lacks such a message has removed it, and the side with another version has changed it.
 */
export class ListTracker {
  /** The id of the oldest stored message that the list had when it was last loaded or sent. */
  firstId: string | undefined;
  /** The differences for which the inactive branches have been searched. */
  readonly searchedDifferences = new Set<string>();
  readonly #versionsById = new Map<string, Versions>();
  readonly #inexactIds = new Set<string>();

  add({ id, metadata }: Pick<UIMessage, 'id' | 'metadata'>, contentHash: string): void {
    const versions = this.#getVersions(id);
    versions.contentHashes.add(contentHash);
    versions.metadataHashes.add(hashJson(metadata));
  }

  addStored(message: Message): void {
    this.add(message, hashStoredMessage(message));
  }

  merge(other: ListTracker): void {
    for (const [id, { contentHashes, metadataHashes }] of other.#versionsById) {
      const versions = this.#getVersions(id);
      versions.contentHashes = versions.contentHashes.union(contentHashes);
      versions.metadataHashes = versions.metadataHashes.union(metadataHashes);
    }
  }

  delete(id: string): void {
    this.#versionsById.delete(id);
  }

  has(id: string): boolean {
    return this.#versionsById.has(id);
  }

  hasContent(id: string, contentHash: string): boolean {
    return this.#versionsById.get(id)?.contentHashes.has(contentHash) ?? false;
  }

  hasMetadata({ id, metadata }: UIMessage): boolean {
    return this.#versionsById.get(id)?.metadataHashes.has(hashJson(metadata)) ?? false;
  }

  /** After an edit, the earlier metadata belongs to another branch. */
  clearMetadata(id: string): void {
    this.#versionsById.get(id)?.metadataHashes.clear();
  }

  /** Notes that the list's copy of the message `id` may differ from the stored one although the app has not changed it. */
  markInexact(id: string): void {
    this.#inexactIds.add(id);
  }

  /** Returns true once for each call of `markInexact`. */
  takeInexactMark(id: string): boolean {
    return this.#inexactIds.delete(id);
  }

  #getVersions(id: string): Versions {
    const versions = this.#versionsById.get(id) ?? { contentHashes: new Set(), metadataHashes: new Set() };
    this.#versionsById.set(id, versions);
    return versions;
  }
}
