// Argument validation, shared by every entry point.

import { ChatfoldError } from './error.js';

/** A longer string is described by its length, since it may be an API key passed as the wrong argument. */
const MAX_QUOTED_LENGTH = 20;

function describeValue(value: unknown): string {
  if (typeof value === 'string')
    return value.length > MAX_QUOTED_LENGTH ? `a string of ${value.length} characters` : JSON.stringify(value);
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'bigint') return 'a BigInt';
  if (Array.isArray(value)) return 'an array';
  return isObject(value) ? 'an object' : String(value);
}

/** Throws `invalid-argument` unless `isValid`. Omit `actual` if the value may be a secret. */
export function checkArgument(isValid: unknown, name: string, expected: string, ...actual: [unknown?]): void {
  if (isValid) return;
  const suffix = actual.length > 0 ? `, got ${describeValue(actual[0])}` : '';
  throw new ChatfoldError('invalid-argument', `\`${name}\` must be ${expected}${suffix}.`);
}

export function checkSignal(signal: AbortSignal | undefined): void {
  checkArgument(signal == null || typeof signal.addEventListener === 'function', 'signal', 'an AbortSignal', signal);
}

export const isObject = (value: unknown): boolean => typeof value === 'object' && !!value && !Array.isArray(value);

/** Returns `options`, or `{}` if it is missing. Throws on an unknown key, so that a typo is not silently ignored. */
export function checkOptions<T extends object>(options: T | undefined, knownKeys: readonly string[]): Partial<T> {
  checkArgument(options == null || isObject(options), 'options', 'an object', options);
  const [unknownKey] =
    Object.entries(options ?? {}).find(([key, value]) => value !== undefined && !knownKeys.includes(key)) ?? [];
  if (unknownKey !== undefined) {
    throw new ChatfoldError(
      'invalid-argument',
      `\`${unknownKey}\` is unknown. Known options: ${knownKeys.join(', ')}.`,
    );
  }
  return options ?? {};
}
