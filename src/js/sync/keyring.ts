// Derives and verifies the key of a remote database, from the setup document that has its salt and a check value.

import { ChatfoldError } from '../error.js';
import { createCipher, deriveMasterKey, generateSalt, isHex128, type Cipher } from './cipher.js';
import type { CouchDbClient, StoredDoc } from './couchdb-client.js';
import { createDatabaseChangedError, createSyncError } from './errors.js';
import { deleteSalt, loadSalt, saveSalt } from './salt-storage.js';

/** This is not a valid database name, so a URL without a database cannot create one. */
export const SETUP_ID = 'chatfold:setup';
const SETUP_FORMAT = 1;

interface KeyMaterial {
  cipher: Cipher;
  salt: string;
}
export interface DatabaseSetup {
  cipher: Cipher;
  /** The revision of the setup document. */
  revision: string;
}

export class Keyring {
  readonly #secret: string | CryptoKey;
  /** The keys that last matched a setup document. */
  #keys: KeyMaterial | undefined;

  constructor(secret: string | CryptoKey) {
    this.#secret = secret;
  }

  get key(): CryptoKey | null {
    return this.#keys?.cipher.key ?? null;
  }

  /** Creates the setup document if it is missing. If another device creates it first, uses that device's salt. */
  async unlock(client: CouchDbClient): Promise<DatabaseSetup> {
    const setup = (await this.#tryUnlock(client)) ?? (await this.#tryUnlock(client));
    if (!setup) throw createDatabaseChangedError();
    return setup;
  }

  async deleteSalt(): Promise<void> {
    if (this.#keys) await deleteSalt(this.#keys.cipher);
  }

  /** Returns undefined after a write conflict. */
  async #tryUnlock(client: CouchDbClient): Promise<DatabaseSetup | undefined> {
    const doc = await client.getDoc(SETUP_ID);
    if (Number(doc?.format) > SETUP_FORMAT)
      throw createSyncError('The database requires a newer version of chatfold.', { reason: 'newer-version' });
    const keys = (await this.#findExistingKeys(doc)) ?? (await this.#deriveKeys(doc));
    const { cipher, salt } = keys;
    const isIntact = doc?.salt === salt && (await cipher.decrypt(SETUP_ID, doc.check)) === salt;
    const revision = isIntact ? doc._rev : await writeSetupDoc(client, keys, doc?._rev);
    if (!revision) return undefined;
    if (this.#keys?.salt !== salt) await saveSalt(cipher, salt);
    this.#keys = keys;
    return { cipher, revision };
  }

  /** Returns the keys that this device already has, unless the database was set up with other keys. */
  async #findExistingKeys(doc: StoredDoc | undefined): Promise<KeyMaterial | undefined> {
    const cipher = typeof this.#secret === 'string' ? this.#keys?.cipher : await createCipher(this.#secret);
    if (!cipher) return undefined;
    const verifiedSalt = await cipher.decrypt(SETUP_ID, doc?.check);
    const salt = verifiedSalt ?? this.#keys?.salt ?? (await loadSalt(cipher));
    const hasOtherSalt = !verifiedSalt && isHex128(doc?.salt) && doc?.salt !== salt;
    return !salt || hasOtherSalt ? undefined : { cipher, salt };
  }

  async #deriveKeys(doc: StoredDoc | undefined): Promise<KeyMaterial> {
    const salt = doc ? String(doc.salt) : generateSalt();
    if (!isHex128(salt)) {
      const message = `The document "${SETUP_ID}" on the server is damaged. A device with the key can repair it.`;
      throw createSyncError(message, { reason: 'damaged' });
    }
    if (typeof this.#secret !== 'string')
      throw new ChatfoldError('wrong-passphrase', '`key` does not match the database. Pass `passphrase`.');
    const cipher = await createCipher(await deriveMasterKey(this.#secret, salt));
    if (doc && (await cipher.decrypt(SETUP_ID, doc.check)) !== salt)
      throw new ChatfoldError('wrong-passphrase', '`passphrase` does not match the database.');
    return { cipher, salt };
  }
}

/** Returns the new revision, or undefined after a write conflict. */
async function writeSetupDoc(
  client: CouchDbClient,
  { cipher, salt }: KeyMaterial,
  previousRevision: string | undefined,
): Promise<string | undefined> {
  if (!previousRevision) await client.ensureDatabase();
  const check = await cipher.encrypt(SETUP_ID, salt);
  return client.putDoc({ _id: SETUP_ID, _rev: previousRevision, format: SETUP_FORMAT, salt, check });
}
