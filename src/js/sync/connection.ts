// Pulls and pushes from one loaded checkpoint, until a failure invalidates it.

import type { ChatfoldError } from '../error.js';
import { Checkpoint } from './checkpoint.js';
import type { SyncConfig, SyncContext, SyncObserver } from './context.js';
import { CouchDbClient } from './couchdb-client.js';
import { isResumableError } from './errors.js';
import { applyFilter } from './filter.js';
import { Puller } from './pull.js';
import { Pusher } from './push.js';
import { RevisionTracker } from './revision-tracker.js';

export interface Connection {
  checkpoint: Checkpoint;
  uploadErrors: Map<string, ChatfoldError>;
  /** Transfers all changes in both directions. `shouldRefilter` calls `filter` again for the excluded sessions. */
  runRound(shouldRefilter: boolean): Promise<void>;
  /** Starts a long poll unless one is running. It calls one of the two callbacks once. */
  watchFeed(onChange: () => void, onError: () => void): void;
}

/** Unlocks the remote database and loads the checkpoint. `signal` aborts all requests of the connection. */
export async function openConnection(
  config: SyncConfig,
  observer: SyncObserver,
  signal: AbortSignal,
): Promise<Connection> {
  const { local, endpoint, keyring } = config;
  const client = new CouchDbClient(endpoint, signal);
  const setup = await keyring.unlock(client);
  const checkpoint = new Checkpoint(client, setup, await setup.cipher.deriveId('checkpoint', local.databaseId));
  await checkpoint.load(local);
  const tracker = new RevisionTracker(local, checkpoint, observer.onSkip);
  const uploadErrors = new Map<string, ChatfoldError>();
  const context: SyncContext = { ...config, ...setup, ...observer, client, checkpoint, tracker, uploadErrors };
  const puller = new Puller(context);
  const pusher = new Pusher(context);
  let isWatching = false;

  async function pushAndSave(): Promise<void> {
    const { since } = puller;
    await pusher.push();
    checkpoint.since = since;
    await checkpoint.save();
  }

  async function runRound(shouldRefilter: boolean): Promise<void> {
    if (shouldRefilter) await applyFilter(new Set(checkpoint.excludedIds), context);
    await checkpoint.verify();
    for (let isDone = false; !isDone;) {
      isDone = await puller.pull().catch(async (error: unknown) => {
        // A device that cannot download can still upload its own changes.
        if (isResumableError(error)) await pushAndSave();
        throw error;
      });
      await pushAndSave();
      tracker.trimCache();
    }
  }

  function watchFeed(onChange: () => void, onError: () => void): void {
    if (isWatching) return;
    isWatching = true;
    puller
      .waitForChanges()
      .finally(() => (isWatching = false))
      .then(onChange, onError);
  }

  return { checkpoint, uploadErrors, runRound, watchFeed };
}
