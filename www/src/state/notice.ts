import { ChatfoldError } from 'chatfold';
import { create } from 'zustand';
import { describeChatError } from './error-messages.js';

interface Notice {
  text: string;
  action?: { label: string; run: () => Promise<unknown> };
  /** If true, the notice stays until it is dismissed. Otherwise it disappears after a few seconds. */
  isPersistent?: boolean;
}

export const useNotice = create<{ notice: Notice | null }>(() => ({ notice: null }));

export const dismissNotice = () => useNotice.setState({ notice: null });

/** Returns a function that dismisses this notice if it is still shown. */
export function showNotice(text: string, options?: Omit<Notice, 'text'>) {
  const notice = { text, ...options };
  useNotice.setState({ notice });
  return () => {
    if (useNotice.getState().notice === notice) dismissNotice();
  };
}

let dismissErrorNotice = () => {};

/** Call when the user retries or starts another action. */
export const dismissLastError = () => dismissErrorNotice();

export function showError(error: unknown) {
  const isAborted = error instanceof ChatfoldError && error.code === 'aborted';
  if (!isAborted) dismissErrorNotice = showNotice(describeChatError(error), { isPersistent: true });
}

/** Shows an error notice if `promise` rejects. For promises that nothing awaits. */
export const reportIfRejected = (promise: Promise<unknown>) => void promise.catch(showError);
