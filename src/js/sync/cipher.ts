// Key derivation, encryption and document ids. docs/sync.md describes the scheme.

/** OWASP's count for PBKDF2 with SHA-256. It is part of the format, so that a server cannot lower it. */
const ITERATIONS = 600_000;
const SALT_BYTES = 16;
const NONCE_BYTES = 12;
const ID_BYTES = 16;

const encodeUtf8 = (text: string) => new TextEncoder().encode(text);
const generateRandomBytes = (length: number) => crypto.getRandomValues(new Uint8Array(length));

export const generateSalt = (): string => generateRandomBytes(SALT_BYTES).toHex();

/** Returns true for 128 bits in hexadecimal, the format of a salt and of a derived id. */
export const isHex128 = (value: unknown): boolean => typeof value === 'string' && /^[0-9a-f]{32}$/.test(value);

export async function deriveMasterKey(passphrase: string, salt: string): Promise<CryptoKey> {
  // Keyboards differ in how they compose an accented letter.
  const passphraseBytes = encodeUtf8(passphrase.normalize());
  const passphraseKey = await crypto.subtle.importKey('raw', passphraseBytes, 'PBKDF2', false, ['deriveBits']);
  const params = { name: 'PBKDF2', hash: 'SHA-256', salt: encodeUtf8(salt), iterations: ITERATIONS };
  const keyBytes = await crypto.subtle.deriveBits(params, passphraseKey, 256);
  return crypto.subtle.importKey('raw', keyBytes, 'HKDF', false, ['deriveKey']);
}

export interface Cipher {
  key: CryptoKey;
  /** Returns an HMAC, which is the same on every device that has the key and reveals nothing without it. */
  deriveId(kind: 'change' | 'checkpoint' | 'salt', text?: string): Promise<string>;
  /** Returns the nonce and the ciphertext in base64, with `id` as additional authenticated data. */
  encrypt(id: string, plaintext: string): Promise<string>;
  /** Returns undefined unless `encrypt` produced `ciphertext` with this `id` and key. */
  decrypt(id: string, ciphertext: unknown): Promise<string | undefined>;
}

export async function createCipher(key: CryptoKey): Promise<Cipher> {
  const deriveSubkey = (purpose: string, algorithm: AesKeyGenParams | HmacImportParams, usages: KeyUsage[]) => {
    const params = { name: 'HKDF', hash: 'SHA-256', salt: new Uint8Array(), info: encodeUtf8(`chatfold ${purpose}`) };
    return crypto.subtle.deriveKey(params, key, algorithm, false, usages);
  };
  const contentKey = await deriveSubkey('content', { name: 'AES-GCM', length: 256 }, ['encrypt', 'decrypt']);
  const idKey = await deriveSubkey('names', { name: 'HMAC', hash: 'SHA-256', length: 256 }, ['sign']);
  const createGcmParams = (id: string, iv: BufferSource) => ({ name: 'AES-GCM', iv, additionalData: encodeUtf8(id) });

  return {
    key,
    async deriveId(kind, text) {
      const digest = await crypto.subtle.sign('HMAC', idKey, encodeUtf8(JSON.stringify([kind, text])));
      return new Uint8Array(digest, 0, ID_BYTES).toHex();
    },
    async encrypt(id, plaintext) {
      const nonce = generateRandomBytes(NONCE_BYTES);
      const encrypted = await crypto.subtle.encrypt(createGcmParams(id, nonce), contentKey, encodeUtf8(plaintext));
      // The nonce's length is a multiple of three, so the concatenation is valid base64.
      return nonce.toBase64() + new Uint8Array(encrypted).toBase64();
    },
    async decrypt(id, ciphertext) {
      try {
        const bytes = Uint8Array.fromBase64(String(ciphertext));
        const params = createGcmParams(id, bytes.subarray(0, NONCE_BYTES));
        return new TextDecoder().decode(await crypto.subtle.decrypt(params, contentKey, bytes.subarray(NONCE_BYTES)));
      } catch {
        return undefined;
      }
    },
  };
}
