import { ChatfoldError } from '../error.js';
import { MIB } from '../limits.js';

/** The limit for other apps' files. chatfold's own exports have none. */
export const MAX_FILE_GIB = 2;
export const MAX_FILE_BYTES = MAX_FILE_GIB * 1024 * MIB;
/** The limit for one chat's JSON, which is parsed in memory. */
export const MAX_CHAT_BYTES = 512 * MIB;

export const createTooLargeError = (message: string) => new ChatfoldError('too-large', message);
export const createInvalidFileError = (message: string, cause?: unknown) =>
  new ChatfoldError('invalid-file', message, { cause });

/** Wraps a library's error as `invalid-file`. Returns a `ChatfoldError` unchanged. */
export function toInvalidFileError(error: unknown, messagePrefix: string): ChatfoldError {
  if (error instanceof ChatfoldError) return error;
  return createInvalidFileError(
    `${messagePrefix}: ${String(error instanceof Error ? error.message : error).slice(0, 200)}`,
    error,
  );
}
