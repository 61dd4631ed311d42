import { useCallback, useEffect, useState, useSyncExternalStore } from 'react';
import { describeError } from '../format.js';

export function useMediaQuery(query: string) {
  const subscribe = useCallback(
    (listener: () => void) => {
      const list = matchMedia(query);
      list.addEventListener('change', listener);
      return () => list.removeEventListener('change', listener);
    },
    [query],
  );
  return useSyncExternalStore(subscribe, () => matchMedia(query).matches);
}

function subscribeToNetworkStatus(listener: () => void) {
  const controller = new AbortController();
  for (const type of ['online', 'offline']) addEventListener(type, listener, { signal: controller.signal });
  return () => controller.abort();
}

export const useOnline = () => useSyncExternalStore(subscribeToNetworkStatus, () => navigator.onLine);

/** The latest result of `load`, which runs again when it changes or on `reload`. A superseded run is aborted. */
export function useAsyncValue<T>(load: (signal: AbortSignal) => Promise<T>) {
  const [result, setResult] = useState<{ value?: T; error?: string }>({});
  const [reloadCount, setReloadCount] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    load(signal).then(
      (value) => signal.aborted || setResult({ value }),
      (error: unknown) => signal.aborted || setResult({ error: describeError(error) }),
    );
    return () => controller.abort();
  }, [load, reloadCount]);
  return { ...result, reload: useCallback(() => setReloadCount((count) => count + 1), []) };
}

/** Runs an action of a button or form, and tracks its busy state and error message. */
export function useAsyncAction(formatError = describeError) {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  function run(action: () => Promise<unknown>) {
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error: formatError(error) }),
    );
  }
  return { ...state, run, clearError: () => setState(({ busy }) => ({ busy })) };
}
