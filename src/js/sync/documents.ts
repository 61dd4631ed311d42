// Converts between changes and encrypted CouchDB documents.

import type { Change } from '../types/index.js';
import { mapInBatches, splitIntoBatches } from './batches.js';
import type { Cipher } from './cipher.js';
import type { CouchDbClient, CouchDoc, StoredDoc } from './couchdb-client.js';

/** A longer ciphertext is stored as an attachment. The feed omits attachments, which bounds the size of a page. */
const MAX_INLINE_LENGTH = 8000;
const MAX_DOWNLOAD_BYTES = 2_000_000;
/** The assumed size of a conflicting revision, which the server does not report. */
const CONFLICT_BYTES = 100_000;
/** The approximate size of a document's JSON without its ciphertext. */
const ENVELOPE_BYTES = 200;

interface DocPayload {
  /** The number of the revision that the payload was written as. It exposes an old payload that was replayed. */
  generation: number;
  change: Change;
}

/** A document whose leaf revisions have all been read. */
export interface DecryptedDoc {
  doc: StoredDoc;
  /** The changes in its authentic revisions. A cluster can have several. */
  changes: Change[];
  /** A revision was modified or deleted without the key. */
  isDamaged: boolean;
  /** It has exactly one leaf revision, which is authentic and not a replay. */
  isCanonical: boolean;
}

const getGeneration = (revision = '0'): number => parseInt(revision, 10);
const getConflicts = (doc: CouchDoc): string[] => doc._conflicts ?? [];
const getCiphertext = (doc: CouchDoc): unknown => doc.data ?? doc._attachments?.data?.data;
const estimateDownloadBytes = (doc: CouchDoc): number =>
  (doc._attachments?.data?.length ?? 0) + getConflicts(doc).length * CONFLICT_BYTES;

export const estimateUploadBytes = (doc: CouchDoc): number => String(getCiphertext(doc)).length + ENVELOPE_BYTES;

/** Returns a string that identifies all leaf revisions of `doc`. */
export const getDocVersion = (doc: StoredDoc): string => [doc._rev, ...getConflicts(doc)].join();

/** Returns the revisions whose content is not in `doc`: its conflicts, and its own if that is an attachment. */
const getMissingRevisions = (doc: StoredDoc): string[] => [
  ...(doc._attachments ? [doc._rev] : []),
  ...getConflicts(doc),
];

export const createConflictTombstones = (doc: StoredDoc): CouchDoc[] =>
  getConflicts(doc).map((_rev) => ({ _id: doc._id, _rev, _deleted: true }));

export async function encryptChange(
  cipher: Cipher,
  id: string,
  change: Change,
  remoteDoc: StoredDoc | undefined,
): Promise<CouchDoc> {
  const payload: DocPayload = { generation: getGeneration(remoteDoc?._rev) + 1, change };
  const data = await cipher.encrypt(id, JSON.stringify(payload));
  // CouchDB extends the revision history of a deleted document itself, and rejects a `_rev` for it.
  const metadata = { _id: id, _rev: remoteDoc?._deleted ? undefined : remoteDoc?._rev };
  if (data.length <= MAX_INLINE_LENGTH) return { ...metadata, data };
  return { ...metadata, _attachments: { data: { content_type: 'application/octet-stream', data } } };
}

/** Returns undefined if `fetchedDocs` lacks one of the document's revisions. */
async function decryptDoc(cipher: Cipher, doc: StoredDoc, fetchedDocs: StoredDoc[]): Promise<DecryptedDoc | undefined> {
  const revisions = doc._attachments ? [] : [doc];
  for (const rev of getMissingRevisions(doc)) {
    const revision = fetchedDocs.find(({ _id, _rev }) => _id === doc._id && _rev === rev);
    if (!revision) return undefined;
    revisions.push(revision);
  }
  const payloads: DocPayload[] = [];
  for (const revision of revisions) {
    const json = await cipher.decrypt(doc._id, !revision._deleted && getCiphertext(revision));
    if (json) payloads.push(JSON.parse(json) as DocPayload);
  }
  return {
    doc,
    changes: payloads.map(({ change }) => change),
    isDamaged: payloads.length < revisions.length,
    isCanonical: revisions.length === 1 && payloads[0]?.generation === getGeneration(doc._rev),
  };
}

/**
 * Fetches the attachments and conflicts of `docs`, and yields the decrypted documents in batches.
 * Omits a document if the server did not return one of its revisions, so that it is neither applied nor overwritten.
 */
export async function* readDocs(
  { client, cipher }: { client: CouchDbClient; cipher: Cipher },
  docs: StoredDoc[],
): AsyncGenerator<DecryptedDoc[]> {
  for (const batch of splitIntoBatches(docs, MAX_DOWNLOAD_BYTES, estimateDownloadBytes)) {
    const references = batch.flatMap((doc) => getMissingRevisions(doc).map((rev) => ({ id: doc._id, rev })));
    const fetchedDocs = references.length > 0 ? await client.getRevisions(references) : [];
    const results = await mapInBatches(batch, (doc) => decryptDoc(cipher, doc, fetchedDocs));
    yield results.flatMap((result) => result ?? []);
  }
}
