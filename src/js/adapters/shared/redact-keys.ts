// Removes API keys from error bodies, since some servers echo a key that they reject.

import { isRecord } from './client.js';

const SECRET_FIELD_NAME = /auth|key|token|secret/i;
/** A shorter value, such as "none", is a placeholder and may also be an ordinary word. */
const MIN_KEY_LENGTH = 8;

/** Returns the keys in `headers` and in the query of `url`, without a scheme such as "Bearer". */
export function findApiKeys(url: string, headers: Record<string, string>): string[] {
  return [...Object.entries(headers), ...new URLSearchParams(url.replace(/^[^?]*/, ''))]
    .filter(([name]) => SECRET_FIELD_NAME.test(name))
    .map(([, value]) => value.replace(/^\w+ +/, ''))
    .filter((key) => key.length >= MIN_KEY_LENGTH)
    .flatMap((key) => [key, encodeURIComponent(key)]);
}

/** `value` is parsed JSON, because JSON text may encode a key with escape sequences. */
export function redactApiKeys(value: unknown, keys: string[]): unknown {
  if (typeof value === 'string') return keys.reduce((text, key) => text.replaceAll(key, '[key]'), value);
  if (Array.isArray(value)) return value.map((item) => redactApiKeys(item, keys));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, redactApiKeys(field, keys)]));
}
