// chatfold/sync: the same chats on every device, end-to-end encrypted, through CouchDB.

import { checkArgument, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import type { Sessions } from '../types/index.js';
import { SyncController } from './controller.js';
import { parseEndpoint } from './endpoint.js';
import { Keyring } from './keyring.js';
import { LocalDatabase } from './local-database.js';
import type { Sync, SyncOptions } from './types.js';

export type { Sync, SyncOptions, SyncStatus } from './types.js';

function parseSecret({ passphrase, key }: Partial<SyncOptions>): string | CryptoKey {
  if ((passphrase == null) === (key == null))
    throw new ChatfoldError('invalid-argument', 'Pass exactly one of `passphrase` and `key`.');
  if (key == null)
    checkArgument(typeof passphrase === 'string' && passphrase.trim(), 'passphrase', 'a non-blank string');
  else checkArgument(key instanceof CryptoKey && key.algorithm.name === 'HKDF', 'key', 'the value of `sync.key`');
  return key ?? passphrase!;
}

/** Resolves once the server has accepted the passphrase, or has failed to respond. The sync continues in the background. */
export async function startSync(sessions: Sessions, input: SyncOptions): Promise<Sync> {
  checkArgument(typeof sessions?.changes === 'function', 'sessions', 'the result of `openSessions`');
  const options = checkOptions(input, ['url', 'passphrase', 'key', 'headers', 'fetch', 'filter']);
  for (const name of ['fetch', 'filter'] as const)
    checkArgument(options[name] == null || typeof options[name] === 'function', name, 'a function');
  if (!globalThis.crypto?.subtle) throw new ChatfoldError('sync-failed', 'The sync requires https or localhost.');

  const local = new LocalDatabase(sessions);
  const keyring = new Keyring(parseSecret(options));
  const controller = new SyncController({ local, endpoint: parseEndpoint(options), keyring, filter: options.filter });
  await controller.start(sessions);
  return {
    get key() {
      return local.isCleared ? null : keyring.key;
    },
    getSnapshot: controller.status.get,
    subscribe: controller.status.subscribe,
    syncNow: () => controller.syncNow(),
    stop: () => controller.stop(),
  };
}
