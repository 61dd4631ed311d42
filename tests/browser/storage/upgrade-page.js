// An upgrade in a browser that is about to be killed, or whose disk is full.
import { openSessions } from 'chatfold';
import { assertIntact } from '../../fixtures/copies.js';
import { FIXTURE_OPTIONS } from '../../fixtures/page.js';
import { awaitRequest, restoreDatabase } from './raw-database.js';
import { withFailingWrites, withWriteObserver } from './transaction-faults.js';

const openDatabase = () => openSessions({ name: 'old', ...FIXTURE_OPTIONS });

export const restoreFixture = ({ database }) => restoreDatabase('old', database);
export const assertFixtureIntact = async (fixture) => assertIntact(await openDatabase(), fixture);

/** Returns the error code, or null if the database opened. */
export const tryOpenDatabase = () =>
  openDatabase().then(
    (sessions) => sessions.close().then(() => null),
    ({ code }) => code,
  );

export const abortUpgradeAtWrite = (writeNumber) => withFailingWrites('an abort', writeNumber, openDatabase);

/** Logs a line and hangs, just before or after write number `lastWrite` commits. Returns if there is no such write. */
export async function upgradeUntilWrite(lastWrite, isCommitted) {
  function logAndHang() {
    console.log('Halted');
    for (;;);
  }
  function onWrite(transaction, writeNumber) {
    if (writeNumber < lastWrite) return;
    if (isCommitted) transaction.addEventListener('complete', logAndHang);
    else queueMicrotask(logAndHang);
  }
  await withWriteObserver(onWrite, async () => (await openDatabase()).close());
}

/** Writes random bytes of decreasing size to another database until none fit. The browser would compress other data. */
export async function fillDisk() {
  const openRequest = indexedDB.open('filler');
  openRequest.onupgradeneeded = () => openRequest.result.createObjectStore('noise', { autoIncrement: true });
  const database = await awaitRequest(openRequest);
  async function tryWrite(size) {
    const transaction = database.transaction('noise', 'readwrite');
    transaction.objectStore('noise').put(crypto.getRandomValues(new Uint8Array(size)));
    return awaitRequest(transaction).then(
      () => true,
      () => false,
    );
  }
  for (const size of [60_000, 4000, 200]) while (await tryWrite(size));
  database.close();
}
