// Classifies the failures of a route. The session reads `retryHint`, and decides whether a retry is safe.

import { isToolUIPart, type UIMessage } from 'ai';
import type { Rejection, Fallback } from '../../shared/dialect.js';
import {
  createSignedDataFallbacks,
  isItemIdError,
  isSignedDataError,
  type SignedDataDialect,
} from '../../shared/signed-data.js';

/** The text of a route's `error` chunk. */
export class RouteError extends Error {
  readonly retryHint = 'reported';
}

/** Adds to `cause` what the transport knows about the failed request. */
export class RequestError extends Error {
  readonly retryHint: 'corrected' | 'undelivered';

  constructor(cause: unknown, retryHint: RequestError['retryHint']) {
    super(getErrorText(cause), { cause });
    this.retryHint = retryHint;
  }
}

/** Causes that provider data cannot explain. A cause that is missing here costs one extra request. */
const UNRELATED_CAUSE =
  /\b(40[1-38]|413|429|5\d\d)\b|rate.?limit|overloaded|unavailable|credit|quota|too long|context|tokens|image|\bfile/i;

/** The status of a `Rejection` for an `error` chunk, whose text the route may have masked. */
const IN_STREAM = 0;

export const ROUTE_FALLBACKS: Fallback<SignedDataDialect>[] = createSignedDataFallbacks(
  (text, status) =>
    isSignedDataError(text) || isItemIdError(text) || (status === IN_STREAM && !UNRELATED_CAUSE.test(text)),
);

/** Version 6 does not report the status of an HTTP error, so only its text can show a refusal. */
export function toRejection(error: unknown): Rejection {
  return { errorText: getErrorText(error), status: error instanceof RouteError ? IN_STREAM : 400 };
}

function getErrorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Statuses with which a proxy or a middleware rejects a request before the route's handler runs. */
const UNPROCESSED_STATUSES: unknown[] = [401, 403, 404, 405, 407, 429, 503];
const CONNECT_ERROR_CODES: unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** `fetch` rejects in the same way when a connection breaks after the request, so a `TypeError` alone proves nothing. */
export function isUndelivered(error: unknown, wasOffline: boolean): boolean {
  const { statusCode, status, cause } = Object(error) as Record<string, unknown>;
  return (
    (wasOffline && error instanceof TypeError) ||
    UNPROCESSED_STATUSES.includes(statusCode ?? status) ||
    CONNECT_ERROR_CODES.includes((Object(cause) as { code?: unknown }).code)
  );
}

/** Returns true if the route would run a tool on receiving `messages`. */
export function hasNewApproval(messages: UIMessage[]): boolean {
  const parts = messages.at(-1)?.parts ?? [];
  return parts.some((part) => isToolUIPart(part) && part.state === 'approval-responded' && part.approval.approved);
}
