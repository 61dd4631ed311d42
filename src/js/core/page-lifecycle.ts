/**
 * Calls `onSuspend` when the page is frozen or unloaded, and `onResume` when it is active again, until `signal` aborts.
 * Either may be called twice in a row. Does nothing outside a page.
 */
export function watchPageLifecycle(onSuspend: () => void, onResume: () => void, signal: AbortSignal): void {
  globalThis.addEventListener?.('pagehide', onSuspend, { signal });
  globalThis.addEventListener?.('pageshow', onResume, { signal });
  globalThis.document?.addEventListener('freeze', onSuspend, { signal });
  globalThis.document?.addEventListener('resume', onResume, { signal });
}
