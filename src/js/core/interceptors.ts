// Runs `onAfterTurn` and `onCompacted`. They run outside the session's queue, so they may await queued calls.

import { ChatfoldError } from '../error.js';
import { DEFAULT_TIMEOUT_MS } from '../types/generated.js';
import type { Interceptor, Options } from '../types/index.js';
import { getErrorMessage } from './serialize-error.js';

const MAX_TIMER_MS = 2 ** 31 - 1;

type HookName = 'onAfterTurn' | 'onCompacted';

export async function runHooks(
  { interceptors = [], timeoutMs = DEFAULT_TIMEOUT_MS }: Options,
  hook: HookName,
  call: (interceptor: Interceptor) => unknown,
  reportError: (error: ChatfoldError) => void,
): Promise<void> {
  for (const interceptor of interceptors.filter((candidate) => candidate[hook])) {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const failure = await new Promise<ChatfoldError | undefined>((resolve) => {
      const onTimeout = (): void => resolve(new ChatfoldError('timeout', `${hook} timed out after ${timeoutMs} ms.`));
      timer = setTimeout(onTimeout, Math.min(timeoutMs, MAX_TIMER_MS));
      Promise.try(call, interceptor).then(
        () => resolve(undefined),
        (cause: unknown) =>
          resolve(new ChatfoldError('callback-failed', `${hook} failed: ${getErrorMessage(cause)}`, { cause })),
      );
    });
    clearTimeout(timer);
    if (failure) reportError(failure);
  }
}
