import type { ErrorCode as CoreErrorCode } from './types/generated.js';
import type { Json, Message } from './types/messages.js';
import type { ImportReport } from './types/sessions.js';

export type ErrorCode = CoreErrorCode | 'wasm-unavailable' | 'wrong-passphrase' | 'sync-failed' | 'internal';

interface ChatfoldErrorOptions {
  cause?: unknown;
  messageId?: string | undefined;
  reply?: Message | undefined;
  details?: Json | undefined;
  report?: ImportReport | undefined;
}

const ERROR_BRAND = Symbol.for('chatfold.error');

/** `cause` is the client's own error object, where there is one. */
export class ChatfoldError extends Error {
  override readonly name = 'ChatfoldError';
  readonly code: ErrorCode;
  /** The stored user message of a failed turn, for `regenerate`. */
  declare readonly messageId?: string;
  /** The partial reply, whether or not it was stored. */
  declare readonly reply?: Message;
  /** Structured data about the error, such as token counts by prompt section. */
  declare readonly details?: Json;
  /** What an import had stored when it failed or was stopped. */
  declare readonly report?: ImportReport;

  constructor(code: ErrorCode, message: string, { cause, ...extras }: ChatfoldErrorOptions = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, Object.fromEntries(Object.entries(extras).filter(([, value]) => value !== undefined)));
    Object.defineProperty(this, ERROR_BRAND, { value: true });
  }

  /** Makes `instanceof` work across duplicate copies of the package in one bundle. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && ERROR_BRAND in value;
  }
}

/** Returns true if an import failed because of its input, so that it can continue with the remaining input. */
export const isInvalidFileError = (error: unknown): error is ChatfoldError =>
  error instanceof ChatfoldError && (error.code === 'invalid-file' || error.code === 'too-large');

/** Returns a copy of `error` with `report`, because several calls may share one error object. */
export function attachReport(error: unknown, report: ImportReport): unknown {
  return error instanceof ChatfoldError
    ? new ChatfoldError(error.code, error.message, { cause: error.cause, details: error.details, report })
    : error;
}
