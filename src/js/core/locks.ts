// This tab's requests for the sessions' Web Locks. They are released while the page is suspended.

import type { HostHandle } from './callback-handle.js';
import { yieldNow } from './scheduler.js';

class LockRequest {
  readonly name: string;
  isHeld = false;
  #grant = Promise.withResolvers<boolean>();
  #hold: PromiseWithResolvers<void> | undefined;
  #controller: AbortController | undefined;

  constructor(name: string) {
    this.name = name;
  }

  /** Resolves to true when the lock is granted, and to false if the browser rejects the request. */
  get granted(): Promise<boolean> {
    return this.#grant.promise;
  }

  acquire(manager: LockManager): void {
    if (this.#controller) return;
    const { signal } = (this.#controller = new AbortController());
    const holdLock = (): Promise<unknown> | undefined => {
      if (signal.aborted) return undefined;
      this.isHeld = true;
      this.#grant.resolve(true);
      this.#hold = Promise.withResolvers();
      return this.#hold.promise;
    };
    manager.request(this.name, { signal }, holdLock).catch(() => {
      if (!signal.aborted) this.#grant.resolve(false);
    });
  }

  release(): void {
    if (this.isHeld) this.#hold?.resolve();
    else this.#controller?.abort();
    this.#controller = undefined;
    if (this.isHeld) this.#grant = Promise.withResolvers();
    this.isHeld = false;
  }
}

export class SessionLocks {
  readonly #manager: LockManager;
  readonly #database: string;
  /** In request order. */
  readonly #requests = new Set<LockRequest>();
  #isSuspended = false;

  constructor(manager: LockManager, database: string) {
    this.#manager = manager;
    this.#database = database;
  }

  request(sessionId: string): HostHandle {
    const request = new LockRequest(this.#getLockName(sessionId));
    this.#requests.add(request);
    // A lock granted to a frozen page cannot be released, and this call may come from a handler of the event that
    // freezes it. Only a hidden page can be frozen.
    if (globalThis.document?.hidden) void yieldNow().then(() => this.#acquireAll());
    else this.#acquireAll();
    return { next: () => request.granted, release: () => this.#requests.delete(request) && request.release() };
  }

  isHeldByThisTab(sessionId: string): boolean {
    return [...this.#requests].some(({ name, isHeld }) => isHeld && name === this.#getLockName(sessionId));
  }

  async isHeldByAnyTab(sessionId: string): Promise<boolean> {
    const { held = [] } = await this.#manager.query();
    return held.some(({ name }) => name === this.#getLockName(sessionId));
  }

  suspend(): void {
    this.#isSuspended = true;
    this.#requests.forEach((request) => request.release());
  }

  resume(): void {
    this.#isSuspended = false;
    this.#acquireAll();
  }

  #acquireAll(): void {
    if (!this.#isSuspended) this.#requests.forEach((request) => request.acquire(this.#manager));
  }

  #getLockName(sessionId: string): string {
    return JSON.stringify(['chatfold', this.#database, sessionId]);
  }
}
