import { checkArgument } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { MAX_DEPTH } from '../limits.js';
import { MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB } from '../types/generated.js';

/** Fields that hold arbitrary JSON from the app or a model. The depth limit is counted from them. */
const PAYLOAD_FIELDS = new Set(['metadata', 'input', 'output', 'providerData', 'data', 'options']);

/** Returns the text that replaces `value`, or undefined to keep the value. */
type Replacer = (value: object | string) => string | undefined;

interface CopyContext {
  isPayload: boolean;
  /** The objects that contain the current value, outermost first. */
  ancestors: object[];
  replacer?: Replacer | undefined;
}

/**
 * Copies `value` as plain JSON, without proxies, `undefined` or lone surrogates. The Blobs of file parts are kept, and
 * so is NaN, so that settings validation can report it.
 */
export function toJson(value: unknown): unknown {
  return copyValue(value, 'value', { isPayload: false, ancestors: [] });
}

/** Like `toJson`, for a value that is entirely arbitrary JSON. Errors refer to it as `field`. */
export function payloadToJson(value: unknown, field: string, replacer?: Replacer): unknown {
  return copyValue(value, field, { isPayload: true, ancestors: [], replacer });
}

function copyValue(value: unknown, field: string, context: CopyContext): unknown {
  const { ancestors, replacer } = context;
  if (typeof value === 'string') return copyString(replacer?.(value) ?? value);
  if (typeof value === 'number' || typeof value === 'boolean') return value;
  checkArgument(typeof value !== 'bigint', field, 'JSON', value);
  if (typeof value !== 'object' || value === null) return null;
  if (ancestors.length === MAX_DEPTH) {
    checkArgument(new Set([...ancestors, value]).size > MAX_DEPTH, field, 'JSON without circular references');
    throw new ChatfoldError('too-large', `The JSON of \`${field}\` may be at most ${MAX_DEPTH} levels deep.`);
  }
  const text = replacer?.(value);
  if (text !== undefined) return copyString(text);
  ancestors.push(value);
  const copy = Array.isArray(value)
    ? Array.from(value, (item) => copyValue(item, field, context))
    : copyFields(value as Record<string, unknown>, field, context);
  ancestors.pop();
  return copy;
}

function copyString(text: string): string {
  if (text.length > MAX_MESSAGE_BYTES) {
    throw new ChatfoldError(
      'too-large',
      `A message holds at most ${MAX_MESSAGE_MIB} MiB, and a text has ${text.length} characters.`,
    );
  }
  return text.toWellFormed();
}

function copyFields(fields: Record<string, unknown>, field: string, context: CopyContext): unknown {
  if (typeof fields.toJSON === 'function') return copyValue(fields.toJSON(), field, context);
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(fields)) {
    const value = fields[key];
    if (value === undefined) continue;
    const isFile = !context.replacer && key === 'blob' && fields.type === 'file' && value instanceof Blob;
    const item = isFile
      ? value
      : context.isPayload
        ? copyValue(value, field, context)
        : copyArgument(value, key, context);
    if (key === '__proto__') Object.defineProperty(copy, key, { value: item, enumerable: true });
    else copy[key.toWellFormed()] = item;
  }
  return copy;
}

function copyArgument(value: unknown, field: string, context: CopyContext): unknown {
  if (!PAYLOAD_FIELDS.has(field)) return copyValue(value, field, context);
  // A function or symbol would become null, which would erase the stored value.
  checkArgument(typeof value !== 'function' && typeof value !== 'symbol', field, 'JSON', value);
  return payloadToJson(value, field);
}

export function isDeepEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return false;
  const keys = Object.keys(left) as (keyof typeof left)[];
  return (
    Array.isArray(left) === Array.isArray(right) &&
    keys.length === Object.keys(right).length &&
    keys.every((key) => isDeepEqual(left[key], right[key]))
  );
}
