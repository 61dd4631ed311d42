// A device that has only the key needs the salt to set up an emptied server, and a key does not reveal its salt.
// The salt is therefore kept in `localStorage`, encrypted with that key, so that it does not help to guess the passphrase.

import type { Cipher } from './cipher.js';

/** Serves where `localStorage` is missing, blocked or full. */
const memoryCache = new Map<string, string>();

const getStorageKey = async (cipher: Cipher): Promise<string> => `chatfold-sync:${await cipher.deriveId('salt')}`;

/** The stored salt is only a backup, so a storage error does not stop the sync. */
function ignoreErrors<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

export async function saveSalt(cipher: Cipher, salt: string): Promise<void> {
  const storageKey = await getStorageKey(cipher);
  const ciphertext = await cipher.encrypt(storageKey, salt);
  memoryCache.set(storageKey, ciphertext);
  ignoreErrors(() => localStorage.setItem(storageKey, ciphertext));
}

export async function loadSalt(cipher: Cipher): Promise<string | undefined> {
  const storageKey = await getStorageKey(cipher);
  return cipher.decrypt(
    storageKey,
    memoryCache.get(storageKey) ?? ignoreErrors(() => localStorage.getItem(storageKey)),
  );
}

export async function deleteSalt(cipher: Cipher): Promise<void> {
  const storageKey = await getStorageKey(cipher);
  ignoreErrors(() => localStorage.removeItem(storageKey));
}
