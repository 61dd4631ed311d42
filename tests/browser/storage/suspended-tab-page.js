// In-page helpers that suspend or block a tab at a chosen moment.

/** Returns a call's outcome, or its error code. */
export const getOutcome = (call) =>
  call.then(
    (result) => result?.outcome ?? 'done',
    ({ code }) => code,
  );

/** Dispatches `pagehide` when the transaction with `transactionNumber` starts. Returns a function that cancels this. */
export function suspendAtTransaction(transactionNumber, onSuspended) {
  const { transaction } = IDBDatabase.prototype;
  const cancel = () => void (IDBDatabase.prototype.transaction = transaction);
  IDBDatabase.prototype.transaction = function (...values) {
    if (--transactionNumber === 0) {
      cancel();
      queueMicrotask(() => onSuspended(dispatchEvent(new Event('pagehide'))));
    }
    return transaction.apply(this, values);
  };
  return cancel;
}

/** Blocks the transactions of other tabs until the returned function is called. */
export async function stallDatabase(name) {
  const openRequest = indexedDB.open(name);
  await new Promise((resolve) => (openRequest.onsuccess = resolve));
  const names = [...openRequest.result.objectStoreNames];
  const store = openRequest.result.transaction(names, 'readwrite').objectStore(names[0]);
  let isStalled = true;
  const keepTransactionOpen = () =>
    isStalled ? (store.get('').onsuccess = keepTransactionOpen) : openRequest.result.close();
  keepTransactionOpen();
  return () => void (isStalled = false);
}

/** Counts the liveness pings of other tabs in `pings.count`. */
export function countPings(name) {
  const pings = Object.assign(new BroadcastChannel(`chatfold:${name}`), { count: 0 });
  pings.onmessage = ({ data }) => (pings.count += Number(data.type === 'ping'));
  return pings;
}
