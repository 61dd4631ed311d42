// Coordinates the tabs that use one database, with a Web Lock for each session and a BroadcastChannel.

import type { SessionEvent, SessionStatus } from '../types/index.js';
import type { HostHandle } from './callback-handle.js';
import { SessionLocks } from './locks.js';
import { watchPageLifecycle } from './page-lifecycle.js';
import type { LiveEvent } from './to-public.js';

/** Without Web Locks, a tab that does not answer a ping within this time is considered dead. */
const PING_TIMEOUT_MS = 400;

export type TabMessage = { sessionId: string } & (
  | { type: 'committed' | 'cleared' | 'diverged' | 'survivedDeletion' | 'stop' | 'hello' | 'ping' | 'pong' }
  | { type: 'state'; state: SessionStatus['state'] }
  | { type: 'live'; event: LiveEvent }
  | { type: 'memory'; event: Extract<SessionEvent, { type: 'memoryChanged' }> }
);

export interface TabCoordinator {
  post(message: TabMessage): void;
  /** The handle's `next` resolves to true if the lock excludes other tabs. */
  lock(sessionId: string): HostHandle;
  isBusy(sessionId: string): Promise<boolean>;
  /** Resolves to false if the tab that runs the session's job does not answer. */
  ping(sessionId: string): Promise<boolean>;
  close(): void;
}

export interface TabListener {
  onMessage(message: TabMessage): void;
  /** The page is frozen or unloaded, and may run no further task. */
  onSuspend(): void;
  /** The page is active again, and may have missed messages. */
  onResume(): void;
}

const createNoopLock = (exclusive: boolean): HostHandle => ({
  next: () => Promise.resolve(exclusive),
  release: () => undefined,
});

/** For the memory store, which no other tab can see. */
export const singleTabCoordinator: TabCoordinator = {
  post: () => undefined,
  lock: () => createNoopLock(true),
  isBusy: () => Promise.resolve(false),
  ping: () => Promise.resolve(true),
  close: () => undefined,
};

export function createTabCoordinator(database: string, listener: TabListener): TabCoordinator {
  const manager = globalThis.navigator?.locks as LockManager | undefined;
  const locks = manager && new SessionLocks(manager, database);
  const closeController = new AbortController();
  /** Closed while the page is suspended, because a message would evict the page from the back/forward cache. */
  let channel: BroadcastChannel | undefined;

  const post = (message: TabMessage): void => channel?.postMessage(message);
  const receive = ({ data: message }: MessageEvent<TabMessage>): void => {
    if (message.type !== 'ping' || !locks) listener.onMessage(message);
    else if (locks.isHeldByThisTab(message.sessionId)) post({ type: 'pong', sessionId: message.sessionId });
  };
  const connect = (): void => {
    channel ??= new BroadcastChannel(`chatfold:${database}`);
    channel.onmessage = receive;
  };
  const disconnect = (): void => {
    channel?.close();
    channel = undefined;
  };
  const suspend = (): void => {
    listener.onSuspend();
    locks?.suspend();
    disconnect();
  };
  const resume = (): void => {
    connect();
    locks?.resume();
    listener.onResume();
  };
  const ping = (sessionId: string): Promise<boolean> =>
    new Promise((resolve) => {
      const pingChannel = channel;
      if (!pingChannel || locks?.isHeldByThisTab(sessionId)) return resolve(true);
      const finish = (answered: boolean): void => {
        pingChannel.removeEventListener('message', onPong);
        // A page that was suspended in the meantime could not receive the answer.
        resolve(answered || pingChannel !== channel);
      };
      const onPong = ({ data }: MessageEvent<TabMessage>): void => {
        if (data.type === 'pong' && data.sessionId === sessionId) finish(true);
      };
      pingChannel.addEventListener('message', onPong);
      setTimeout(finish, PING_TIMEOUT_MS, false);
      post({ type: 'ping', sessionId });
    });

  connect();
  watchPageLifecycle(suspend, resume, closeController.signal);
  return {
    post,
    lock: (sessionId) => locks?.request(sessionId) ?? createNoopLock(false),
    isBusy: (sessionId) => locks?.isHeldByAnyTab(sessionId) ?? ping(sessionId),
    ping,
    close() {
      closeController.abort();
      disconnect();
    },
  };
}
