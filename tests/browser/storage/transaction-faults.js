// Injects IndexedDB faults, in any browser.

/** Runs `callback` while `method` of an IndexedDB class is replaced by `wrapper`. */
export async function withMethodWrapper({ prototype }, method, wrapper, callback) {
  const original = prototype[method];
  prototype[method] = function (...values) {
    return wrapper(this, () => original.apply(this, values), ...values);
  };
  return callback().finally(() => (prototype[method] = original));
}

/** Runs `callback`, and aborts the transaction of each pending read. */
export function withAbortedReads(callback) {
  const aborted = new WeakSet();
  function abortAndRead({ transaction }, sendRequest) {
    if (!aborted.has(transaction)) queueMicrotask(() => transaction.abort());
    aborted.add(transaction);
    return sendRequest();
  }
  const wrapMethod = (inner, method) => () => withMethodWrapper(IDBObjectStore, method, abortAndRead, inner);
  return ['get', 'getAll', 'getAllKeys'].reduce(wrapMethod, callback)();
}

/**
 * Runs `callback`, and calls `onWrite` for each write transaction, just before its first put or delete. Transactions
 * are numbered from 1. All of a transaction's writes are sent before the next microtask.
 */
export function withWriteObserver(onWrite, callback) {
  const seenTransactions = new Set();
  function observeWrite({ transaction }, sendRequest) {
    if (!seenTransactions.has(transaction)) onWrite(transaction, seenTransactions.add(transaction).size);
    return sendRequest();
  }
  return withMethodWrapper(IDBObjectStore, 'put', observeWrite, () =>
    withMethodWrapper(IDBObjectStore, 'delete', observeWrite, callback),
  );
}

/**
 * The count of puts that succeed in a transaction under each fault. If all succeed, it is aborted before it commits.
 */
export const WRITE_FAULTS = { 'an abort': Infinity, 'a full disk': 0, 'a disk that fills up half-way': 1 };

/**
 * Runs `callback` while write transaction number `firstFailingWrite` and all later ones fail. Returns true if one
 * failed, and asserts that `callback` then rejected with the expected code.
 */
export async function withFailingWrites(fault, firstFailingWrite, callback) {
  const remainingPuts = new Map();
  let expectedCode = null;
  function scheduleFailure(transaction, number) {
    if (number < firstFailingWrite) return;
    remainingPuts.set(transaction, WRITE_FAULTS[fault]);
    queueMicrotask(() => {
      if (!remainingPuts.has(transaction)) return;
      expectedCode ??= /^storage-/;
      transaction.abort();
    });
  }
  function putOrThrow({ transaction }, sendRequest) {
    if (remainingPuts.get(transaction) !== 0) {
      if (remainingPuts.has(transaction)) remainingPuts.set(transaction, remainingPuts.get(transaction) - 1);
      return sendRequest();
    }
    // From here on, chatfold must abort the transaction.
    remainingPuts.delete(transaction);
    expectedCode = /^storage-full$/;
    throw new DOMException('The disk is full.', 'QuotaExceededError');
  }
  try {
    await withMethodWrapper(IDBObjectStore, 'put', putOrThrow, () => withWriteObserver(scheduleFailure, callback));
  } catch (error) {
    if (expectedCode?.test(error.code)) return true;
    throw new Error(`With ${fault} at write ${firstFailingWrite}, the code is ${error.code}: ${error.message}`, {
      cause: error,
    });
  }
  if (expectedCode) throw new Error(`With ${fault} at write ${firstFailingWrite}, the call resolved.`);
  return false;
}
