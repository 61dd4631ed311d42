// Direct IndexedDB access, to act as other code on the origin and to inspect the stored records.

export const awaitRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));

async function encodeValue(value) {
  if (value instanceof ArrayBuffer) return { base64: toBase64(new Uint8Array(value)), isBuffer: true };
  if (value instanceof Blob)
    return { base64: toBase64(new Uint8Array(await value.arrayBuffer())), blobType: value.type };
  // If the browser cannot store a Blob, its bytes and its type are stored instead.
  if (value.bytes instanceof ArrayBuffer) return { ...(await encodeValue(value.bytes)), blobType: value.type };
  return value instanceof Uint8Array ? { base64: toBase64(value) } : value;
}

function decodeValue(value) {
  if (value.base64 === undefined) return value;
  const bytes = Uint8Array.from(atob(value.base64), (character) => character.charCodeAt(0));
  if (value.isBuffer)
    return value.blobType === undefined ? bytes.buffer : { bytes: bytes.buffer, type: value.blobType };
  return value.blobType === undefined ? bytes : new Blob([bytes], { type: value.blobType });
}

async function dumpStore(store) {
  const { name, keyPath, autoIncrement } = store;
  const indexes = [...store.indexNames]
    .map((indexName) => store.index(indexName))
    .map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry }));
  const [keys, values] = await Promise.all([awaitRequest(store.getAllKeys()), awaitRequest(store.getAll())]);
  const records = await Promise.all(keys.map(async (key, index) => [key, await encodeValue(values[index])]));
  return { name, keyPath, autoIncrement, indexes, records };
}

/** Returns a database's version, schema and records as JSON. */
export async function dumpDatabase(name) {
  const database = await awaitRequest(indexedDB.open(name));
  const names = [...database.objectStoreNames];
  const transaction = database.transaction(names);
  const stores = await Promise.all(names.map((storeName) => dumpStore(transaction.objectStore(storeName))));
  database.close();
  return { version: database.version, stores };
}

/** WebKit's private mode rejects a Blob, and never completes a transaction that has requests queued behind one. */
async function canStoreBlobs() {
  const openRequest = indexedDB.open('blob probe');
  openRequest.onupgradeneeded = () => openRequest.result.createObjectStore('files');
  const database = await awaitRequest(openRequest);
  const put = database
    .transaction('files', 'readwrite')
    .objectStore('files')
    .put(new Blob(['x']), 0);
  return awaitRequest(put)
    .then(
      () => true,
      () => false,
    )
    .finally(() => database.close());
}

export async function restoreDatabase(name, { version, stores }) {
  const isBlob = (value) => value.blobType !== undefined;
  const needsBytes =
    stores.some(({ records }) => records.some(([, value]) => isBlob(value) && !value.isBuffer)) &&
    !(await canStoreBlobs());
  const toStoredValue = (value) => decodeValue(needsBytes && isBlob(value) ? { ...value, isBuffer: true } : value);
  const openRequest = indexedDB.open(name, version);
  openRequest.onupgradeneeded = () => {
    for (const { name, indexes, records, ...options } of stores) {
      const store = openRequest.result.createObjectStore(name, options);
      for (const { name, keyPath, ...options } of indexes) store.createIndex(name, keyPath, options);
      for (const [key, value] of records) store.put(toStoredValue(value), options.keyPath === null ? key : undefined);
    }
  };
  (await awaitRequest(openRequest)).close();
}

/** Returns all values of a database as one string, with each byte as one character. */
export async function readStoredText(name) {
  const values = (await dumpDatabase(name)).stores.flatMap(({ records }) => records.map(([, value]) => value));
  return values.map((value) => (value.base64 === undefined ? JSON.stringify(value) : atob(value.base64))).join('\n');
}

/** Returns a copy of the dump `database` in which `record` has `value`. */
export const replaceRecord = (database, record, value) => ({
  ...database,
  stores: database.stores.map((store) => ({
    ...store,
    records: store.records.map((candidate) => (candidate === record ? [record[0], value] : candidate)),
  })),
});
