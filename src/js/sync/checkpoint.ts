// This device's sync progress, stored encrypted in a `_local` document on the server.
// Restoring the server from a backup therefore restores older checkpoints, and the devices upload what it lost.

import type { CouchDbClient, StoredDoc } from './couchdb-client.js';
import { createDatabaseChangedError } from './errors.js';
import type { DatabaseSetup } from './keyring.js';
import type { LocalDatabase } from './local-database.js';

/** A checkpoint without a version may lie past revisions that were never read, so it is discarded. */
const CHECKPOINT_VERSION = 2;

interface CheckpointRecord {
  version?: number;
  /** The revision of the setup document, which identifies the remote database. */
  setup: string;
  cursor?: string | undefined;
  since: string;
  /** `Checkpoint.excludedIds` */
  held: string[];
  /** `Checkpoint.rescanIds` */
  revisit: string[];
}

export class Checkpoint {
  /** The local changes up to this cursor are on the server. */
  cursor: string | undefined;
  /** The remote feed is applied up to this sequence, and the resulting local changes precede `cursor`. */
  since = '0';
  /** The sessions with changes that `filter` excluded from the upload. */
  excludedIds = new Set<string>();
  /** The sessions whose changes must all be compared with the server again. */
  rescanIds = new Set<string>();

  readonly #client: CouchDbClient;
  readonly #setup: DatabaseSetup;
  readonly #id: string;
  #doc: StoredDoc | undefined;
  /** The state that the document contains. */
  #storedJson = '';
  /** The state at the last save. It differs from `#storedJson` after `freeze`. */
  #lastJson = '';
  #isFrozen = false;

  constructor(client: CouchDbClient, setup: DatabaseSetup, id: string) {
    this.#client = client;
    this.#setup = setup;
    this.#id = `_local/${id}`;
  }

  async load(local: LocalDatabase): Promise<void> {
    this.#doc = await this.#client.getDoc(this.#id);
    const json = await this.#setup.cipher.decrypt(this.#id, this.#doc?.data);
    const { version, setup, cursor, since, held, revisit } = JSON.parse(json ?? '{}') as CheckpointRecord;
    const isValid =
      version === CHECKPOINT_VERSION &&
      setup === this.#setup.revision &&
      cursor !== undefined &&
      // An older copy of the local database does not know the cursor, and lacks what was pulled since.
      !(await local.readChanges({ cursor, limit: 1 })).restarted;
    // Writing the initial state lets `verify` detect a server that is emptied later.
    if (!isValid) return this.#write();
    this.cursor = cursor;
    this.since = since;
    this.excludedIds = new Set(held);
    this.rescanIds = new Set(revisit);
    this.#storedJson = this.#lastJson = this.#serialize();
  }

  /** Stops the stored state from advancing, so that the next connection retries a change that this one skipped. */
  freeze(): void {
    this.#isFrozen = true;
  }

  /** Rejects if the server was emptied or restored since the last save. */
  async verify(): Promise<void> {
    if ((await this.#client.getDoc(this.#id))?.data !== this.#doc?.data) throw createDatabaseChangedError();
  }

  async save(): Promise<void> {
    if (this.#serialize() === this.#lastJson) return;
    await this.verify();
    await this.#write();
  }

  /** Also writes a frozen checkpoint, because the new nonce distinguishes the document from its copy in a backup. */
  async #write(): Promise<void> {
    this.#lastJson = this.#serialize();
    if (!this.#isFrozen) this.#storedJson = this.#lastJson;
    const data = await this.#setup.cipher.encrypt(this.#id, this.#storedJson);
    const doc = { _id: this.#id, _rev: this.#doc?._rev, data };
    const revision = await this.#client.putDoc(doc);
    if (!revision) throw createDatabaseChangedError();
    this.#doc = { ...doc, _rev: revision };
  }

  #serialize(): string {
    return JSON.stringify({
      version: CHECKPOINT_VERSION,
      setup: this.#setup.revision,
      cursor: this.cursor,
      since: this.since,
      held: [...this.excludedIds],
      revisit: [...this.rescanIds],
    } satisfies CheckpointRecord);
  }
}
