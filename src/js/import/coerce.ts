// Coerces JSON of unknown shape. A value of the wrong type is treated as missing.
import { isObject } from '../arguments.js';
import type { Json } from '../types/index.js';
import { MAX_DEPTH } from '../limits.js';
import { createTooLargeError } from './limits.js';

export type JsonObject = Record<string, unknown>;

export const isJsonObject = (value: unknown): value is JsonObject => isObject(value);
export const asObject = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});
export const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asString = (value: unknown): string => (typeof value === 'string' ? value : '');
export const isBlank = (value: string): boolean => !/\S/.test(value);

/** Returns the first candidate that is a non-blank string, or ''. */
export const findNonBlank = (...candidates: unknown[]): string =>
  candidates.map(asString).find((candidate) => !isBlank(candidate)) ?? '';

/** Returns `value` as a string that the store accepts as an id, or ''. */
export function asId(value: unknown): string {
  const id = typeof value === 'number' ? String(value) : asString(value);
  return /^[^\p{Cc}\p{Cs}]{1,200}$/u.test(id) ? id : '';
}

/** A tool's value is nested in three levels: the export line, its `parts` and the part. */
const MAX_VALUE_DEPTH = MAX_DEPTH - 3;

const isWithinDepth = (maxDepth: number, value: unknown): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (maxDepth > 0 && Object.values(value).every((child) => isWithinDepth(maxDepth - 1, child)));

/** Returns `value`, or null if it is undefined. Throws `too-large` if it is nested too deeply to store. */
export function toStorableJson(value: unknown): Json {
  if (!isWithinDepth(MAX_VALUE_DEPTH, value))
    throw createTooLargeError(`A message has JSON that is nested more than ${MAX_DEPTH} levels deep.`);
  return (value ?? null) as Json;
}

/** Parses `value` if it is a JSON string within the depth limit. Returns any other value unchanged. */
export function tryParseJson(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  try {
    const parsedValue: unknown = JSON.parse(value);
    return isWithinDepth(MAX_VALUE_DEPTH, parsedValue) ? parsedValue : value;
  } catch {
    return value;
  }
}
