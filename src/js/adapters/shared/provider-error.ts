/** A failure that the provider did not report itself. */
type FailureReason = 'unreachable' | 'wrong-format' | 'invalid-header' | 'cut-off';

/** A provider or network failure. It never holds the request's headers or API key. */
export class ProviderError extends Error {
  override readonly name = 'ProviderError';
  /** The HTTP status, or the equivalent status of an error inside a stream. Null if there is none. */
  readonly status: number | null;
  /** Null when the provider itself reported the failure. */
  readonly reason: FailureReason | null;
  /** The provider's response body: parsed JSON, or text. */
  readonly body: unknown;
  /** The delay that the provider requested before a retry. */
  readonly retryAfterMs: number | null;

  constructor(message: string, { status, reason, body, retryAfterMs, cause }: ProviderErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.status = status ?? null;
    this.reason = reason ?? null;
    this.body = body;
    this.retryAfterMs = retryAfterMs ?? null;
  }
}

interface ProviderErrorDetails {
  status?: number | undefined;
  reason?: FailureReason;
  body?: unknown;
  retryAfterMs?: number | undefined;
  cause?: unknown;
}

const MAX_MESSAGE_LENGTH = 500;

/** Returns the message of an error body, from whichever field the provider uses. */
export function extractErrorMessage(body: unknown): string {
  if (Array.isArray(body)) return extractErrorMessage(body[0]);
  if (typeof body !== 'object' || body === null)
    return String(body ?? '')
      .trim()
      .slice(0, MAX_MESSAGE_LENGTH);
  const { message, error, detail } = body as Record<string, unknown>;
  const inner = message ?? error ?? detail;
  return inner ? extractErrorMessage(inner) : JSON.stringify(body).slice(0, MAX_MESSAGE_LENGTH);
}

/** The HTTP status of each of Anthropic's transient error types. */
const STATUS_BY_ERROR_TYPE = new Map<unknown, number>([
  ['rate_limit_error', 429],
  ['api_error', 500],
  ['overloaded_error', 529],
]);

/** Returns the HTTP status that an error body states or implies. */
export function findHttpStatus(body: unknown): number | undefined {
  if (Array.isArray(body)) return findHttpStatus(body[0]);
  if (typeof body !== 'object' || body === null) return undefined;
  const { error, code, status, status_code, statusCode, type } = body as Record<string, unknown>;
  const explicitStatus = [code, status, status_code, statusCode]
    .map(Number)
    .find((number) => number >= 400 && number < 600);
  return findHttpStatus(error) ?? explicitStatus ?? STATUS_BY_ERROR_TYPE.get(type);
}

/** An error that the provider reported inside a 200 response. */
export class InStreamError extends ProviderError {
  constructor(body: unknown) {
    super(`The provider reported an error: ${extractErrorMessage(body)}`, { status: findHttpStatus(body), body });
  }
}

export function createCutOffError(cause?: unknown): ProviderError {
  return new ProviderError('The stream was cut off before the reply was finished.', { reason: 'cut-off', cause });
}

/** The finish reason of a reply for which the prompt left too few tokens. No error accompanies it. */
export const CONTEXT_WINDOW_EXCEEDED = 'model_context_window_exceeded';

export function createContextWindowError(): ProviderError {
  return new ProviderError(`The prompt exceeds the context window (${CONTEXT_WINDOW_EXCEEDED}).`, {
    body: { error: { code: CONTEXT_WINDOW_EXCEEDED } },
  });
}
