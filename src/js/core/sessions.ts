// The public object that `openSessions` returns.

import { checkArgument, isObject, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import type { Command } from '../types/generated.js';
import type { Options, Session, Sessions } from '../types/index.js';
import type { WasmBridge } from './wasm-bridge.js';
import type { AppContext } from './callbacks.js';
import { ChangeFeed } from './change-feed.js';
import { exportBlob, exportStream, reportProgress } from './export.js';
import { EventRouter } from './event-router.js';
import { importSessions } from './import.js';
import { listSessions } from './list.js';
import type { SnapshotStore } from './snapshot-store.js';
import { DEFAULT_DATABASE_NAME, parseOptions } from './options.js';
import { toJson } from './to-json.js';
import { createSession } from './session.js';
import { TurnRegistry } from './turn-registry.js';

export async function openSessionsWithCompiler(
  inputOptions: Options,
  compile: () => Promise<WebAssembly.Module>,
): Promise<Sessions> {
  const { engineOptions, staticTools } = await parseOptions(inputOptions);
  const options = { ...inputOptions };
  const app = { options, turns: new TurnRegistry({ client: options.client, tools: staticTools }) };
  const database = options.storage === 'memory' ? undefined : (options.name ?? DEFAULT_DATABASE_NAME);
  if (database !== undefined && typeof indexedDB === 'undefined') {
    const message = "There is no IndexedDB here. On a server or in a test, pass `storage: 'memory'`.";
    throw new ChatfoldError('storage-unavailable', message);
  }
  const router = new EventRouter(app, database);
  try {
    await router.bridge.open(compile, router.host, engineOptions, database);
    await upgradeLegacyChats(router.bridge, options);
    await router.readDatabaseId();
  } catch (error) {
    await router.bridge.close();
    router.close();
    throw error;
  }
  return createSessions(router, app, database === undefined ? undefined : globalThis.navigator?.storage);
}

/** Migrates chats stored in an older format one at a time, so that a failure loses nothing. */
async function upgradeLegacyChats(bridge: WasmBridge, { onUpgradeProgress }: Options): Promise<void> {
  const ids = await bridge.run<string[]>(undefined, { type: 'listOutdated' });
  const report = (done: number): void => reportProgress({ onProgress: onUpgradeProgress }, done, ids.length);
  for (const [done, id] of ids.entries()) {
    report(done);
    await bridge.run(undefined, { type: 'upgrade', id });
  }
  if (ids.length > 0) report(ids.length);
}

function createSessions(router: EventRouter, app: AppContext, storage: Partial<StorageManager> | undefined): Sessions {
  const { bridge } = router;
  const changeFeed = new ChangeFeed(router);
  const sessionObjects = new WeakMap<SnapshotStore, Session>();
  const run = async <T>(command: Command, signal?: AbortSignal): Promise<T> =>
    bridge.run<T>(undefined, toJson(command) as Command, signal);
  const runVoid = (command: Command): Promise<void> => run(command).then(() => undefined);
  const findStore = (id: unknown): SnapshotStore | undefined =>
    typeof id === 'string' ? router.snapshots.get(id.toWellFormed()) : undefined;
  /** `command` resolves to the session's id. Its argument says whether the engine must resend the full snapshot. */
  const openSession = (id: unknown, command: (needsSnapshot: boolean) => Promise<unknown>): Promise<Session | null> => {
    const existingStore = findStore(id);
    const opening = command(!existingStore || !sessionObjects.has(existingStore)).then((openedId) => {
      // Referencing `existingStore` here prevents its garbage collection while the command runs.
      const store = existingStore && existingStore === findStore(openedId) ? existingStore : findStore(openedId);
      if (store && !sessionObjects.has(store)) sessionObjects.set(store, createSession(router, store, app));
      return (store && sessionObjects.get(store)) ?? null;
    });
    return router.snapshots.retainWhileOpening(opening);
  };

  const sessions: Sessions = {
    async start(startOptions = {}) {
      checkArgument(isObject(startOptions), 'settings', 'an object');
      const { id, title, ...settings } = startOptions;
      const session = await openSession(id, (needsSnapshot) =>
        run({ type: 'start', id, title, settings, needsSnapshot }),
      );
      if (!session) throw new ChatfoldError('not-found', 'The session was deleted as it was started.');
      return session;
    },
    get: (id) => openSession(id, async (needsSnapshot) => (await run({ type: 'get', id, needsSnapshot })) && id),
    async latest() {
      const [newest] = (await sessions.list({ limit: 1 })).sessions;
      return newest ? ((await sessions.get(newest.id)) ?? sessions.latest()) : null;
    },
    list: (page) => listSessions(bridge, page),
    delete: (id) => runVoid({ type: 'delete', id }),
    async fork(id, inputOptions) {
      const { signal, ...forkOptions } = checkOptions(inputOptions, [
        'throughMessageId',
        'fromSummary',
        'title',
        'signal',
      ]);
      const session = await sessions.get(await run<string>({ type: 'fork', id, ...forkOptions }, signal));
      if (!session) throw new ChatfoldError('not-found', 'The session was deleted as it was forked.');
      return session;
    },
    async clear() {
      await run({ type: 'clear' });
      await router.readDatabaseId();
    },
    get databaseId() {
      return router.databaseId;
    },
    async search(query, search) {
      const { sessionId, limit, signal } = checkOptions(search, ['sessionId', 'limit', 'signal']);
      return run({ type: 'search', query, sessionId, limit }, signal);
    },
    export: async (options) => exportBlob(bridge, options),
    exportStream: (options) => exportStream(bridge, options),
    import: async (file, progress) => importSessions(bridge, file, checkOptions(progress, ['signal', 'onProgress'])),
    changes: (page) => changeFeed.readPage(page),
    apply: (changes, options) => changeFeed.apply(changes, options),
    memory: {
      list: (filter) =>
        run({ type: 'listNotes', sessionId: filter?.sessionId, everyScope: filter?.sessionId === undefined }),
      save: (note) => run({ type: 'saveNote', note }),
      delete: (path, sessionId) => runVoid({ type: 'deleteNote', path, sessionId }),
      clear: () => runVoid({ type: 'clearNotes' }),
    },
    estimateTokens(text) {
      checkArgument(typeof text === 'string', 'text', 'a string', text);
      return bridge.estimateTokens(text);
    },
    async storageStatus() {
      const [persisted, estimate] = await Promise.all([storage?.persisted?.(), storage?.estimate?.()]);
      return { persisted: persisted ?? null, usedBytes: estimate?.usage ?? null, quotaBytes: estimate?.quota ?? null };
    },
    requestPersistence: async () => (await storage?.persist?.()) ?? false,
    subscribe: (listener) => router.subscribers.add(listener),
    async close() {
      await bridge.close();
      router.close();
    },
  };
  return sessions;
}
