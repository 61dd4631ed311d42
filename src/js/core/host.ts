// The object through which the wasm calls the browser and the app. `src/web/host.rs` binds its methods by name.

import type { ChatfoldError } from '../error.js';
import type { Callback, CoreEvent } from '../types/generated.js';
import type { HostHandle } from './callback-handle.js';
import { type AppContext, startCallback } from './callbacks.js';
import { createCountReader } from './count-reader.js';
import { hashContent } from './digest.js';
import { base64ToBlob, copyIfFile, sampleFile, toDataUrl } from './files.js';
import { yieldNow } from './scheduler.js';
import type { TabCoordinator } from './tab-coordinator.js';

export interface Host {
  randomId(): string;
  yieldNow(): Promise<void>;
  emit(sessionId: string, event: CoreEvent): void;
  call(sessionId: string, callback: Callback): HostHandle;
  invoke(write: (argument: unknown) => Promise<void>, argument: unknown): Promise<boolean>;
  detachBlob(blob: Blob): Promise<Blob>;
  readBlob(blob: Blob): Promise<string>;
  makeBlob(base64: string, mediaType: string): Promise<Blob>;
  sampleFile(content: Blob | string): Promise<string>;
  digest(content: Blob | string): Promise<number>;
  lock(sessionId: string): HostHandle;
  isBusyElsewhere(sessionId: string): Promise<boolean>;
  ping(sessionId: string): Promise<boolean>;
  clientWindow(ofSummaryClient: boolean): number | undefined;
  countTokens(text: string): number | undefined;
  /** Releases every handle that the wasm owns. Used after a trap, when the wasm cannot release them. */
  releaseAll(): void;
}

export function createHost(
  app: AppContext,
  tabs: TabCoordinator,
  emit: Host['emit'],
  reportError: (error: ChatfoldError) => void,
): Host {
  const { options } = app;
  const openHandles = new Set<HostHandle>();
  const trackHandle = (handle: HostHandle): HostHandle => {
    openHandles.add(handle);
    return { next: handle.next, release: () => openHandles.delete(handle) && handle.release() };
  };
  const readCountSafely = createCountReader(reportError);
  return {
    // Unlike `randomUUID`, this is also available on plain HTTP.
    randomId: () =>
      Array.from(crypto.getRandomValues(new Uint32Array(2)), (number) => number.toString(36).padStart(7, '0')).join(''),
    yieldNow,
    emit,
    call: (sessionId, callback) => trackHandle(startCallback(app, sessionId, callback)),
    invoke: (write, argument) =>
      Promise.resolve(argument)
        .then(write)
        .then(() => true),
    detachBlob: copyIfFile,
    readBlob: (blob) => toDataUrl(blob, ''),
    makeBlob: base64ToBlob,
    sampleFile,
    digest: hashContent,
    lock: (sessionId) => trackHandle(tabs.lock(sessionId)),
    isBusyElsewhere: tabs.isBusy,
    ping: tabs.ping,
    clientWindow: (ofSummaryClient) =>
      readCountSafely(
        'contextWindow',
        () => (ofSummaryClient ? options.summaryClient : options.client)?.contextWindow || undefined,
      ),
    countTokens: (text) => readCountSafely('countTokens', () => options.countTokens?.(text) ?? null),
    releaseAll() {
      openHandles.forEach((handle) => handle.release());
      openHandles.clear();
    },
  };
}
