import type { Chunk } from '../../types/index.js';
import { isOutputChunk } from './client.js';
import { ProviderError } from './provider-error.js';

const INITIAL_DELAY_MS = 500;
/** A longer `Retry-After` fails the request, since a user is waiting for the reply. */
const MAX_DELAY_MS = 60_000;

/** Retries `attempt` after a transient failure, as long as it has produced no output. */
export async function* withRetries(
  attempt: () => AsyncIterable<Chunk>,
  signal: AbortSignal,
  maxRetries = 3,
): AsyncGenerator<Chunk> {
  let hasOutput = false;
  for (let retryCount = 0; ; retryCount++) {
    try {
      for await (const chunk of attempt()) {
        hasOutput ||= isOutputChunk(chunk);
        yield chunk;
      }
      return;
    } catch (error) {
      if (hasOutput || retryCount >= maxRetries || !isRetryable(error)) throw error;
      const delayMs = error.retryAfterMs ?? INITIAL_DELAY_MS * 2 ** retryCount * (1 - Math.random() / 4);
      if (delayMs > MAX_DELAY_MS) throw error;
      // An empty chunk resets the session's idle timeout, since the server did respond.
      yield '';
      await sleep(delayMs, signal);
    }
  }
}

function isRetryable(error: unknown): error is ProviderError {
  if (!(error instanceof ProviderError)) return false;
  if (error.status === null) return isConnectionReset(error);
  if (error.status === 429) return isTransientRateLimit(JSON.stringify(error.body ?? ''));
  return error.status >= 500;
}

/** Returns false for an exhausted quota, and for a request that exceeds the rate limit by itself. */
function isTransientRateLimit(errorText: string): boolean {
  const parseCount = (name: string) =>
    Number(new RegExp(`${name}[: ~]+(\\d[\\d,]*)`, 'i').exec(errorText)?.[1]?.replaceAll(',', ''));
  return !errorText.includes('insufficient_quota') && !(parseCount('requested') > parseCount('limit'));
}

/** Node may reuse a keep-alive socket that the server is closing. Browsers retry that case themselves. */
function isConnectionReset({ cause }: ProviderError): boolean {
  const code = (cause as { cause?: { code?: unknown } } | undefined)?.cause?.code;
  return code === 'UND_ERR_SOCKET' || code === 'ECONNRESET';
}

export function parseRetryAfterMs(headers: Headers): number | undefined {
  const milliseconds = Number.parseFloat(headers.get('retry-after-ms') ?? '');
  const secondsOrDate = headers.get('retry-after') ?? '';
  const delays = [milliseconds, Number.parseFloat(secondsOrDate) * 1000, Date.parse(secondsOrDate) - Date.now()];
  return delays.find(Number.isFinite);
}

async function sleep(delayMs: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  const { promise, resolve } = Promise.withResolvers<unknown>();
  const timer = setTimeout(resolve, delayMs);
  signal.addEventListener('abort', resolve);
  await promise;
  clearTimeout(timer);
  signal.removeEventListener('abort', resolve);
  signal.throwIfAborted();
}
