// Converts any value thrown by an app's callback to text that the engine can classify.

const MAX_DEPTH = 6;
const MAX_LINES = 200;
const MAX_VALUE_LENGTH = 4000;
/** These fields echo the request, whose text must not be mistaken for the provider's error text. */
const REQUEST_FIELDS = /^(stack|request|requestBody.*|.*headers|config|prompt|messages|input|url)$/i;

/** The result may be stored or sent to other tabs, so no field that could contain an API key is read. */
export function getErrorMessage(error: unknown): string {
  const fields = ['name', 'code', 'status'].flatMap((name) => {
    const value = primitiveToString(getFieldSafely(error, name));
    return value ? [`${name}: ${value}`] : [];
  });
  const message = getOwnMessage(error) || [...fields, findNestedMessage(error, 0)].filter(Boolean).join(', ');
  return (message || 'no reason given').slice(0, MAX_VALUE_LENGTH);
}

function getOwnMessage(error: unknown): string {
  return primitiveToString(error) || primitiveToString(getFieldSafely(error, 'message'));
}

function findNestedMessage(error: unknown, depth: number): string {
  if (typeof error !== 'object' || depth === MAX_DEPTH) return '';
  for (const name of Array.isArray(error) ? ['0'] : ['error', 'cause', 'errors']) {
    const inner = getFieldSafely(error, name);
    const message = getOwnMessage(inner) || findNestedMessage(inner, depth + 1);
    if (message) return message;
  }
  return '';
}

function primitiveToString(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function getFieldSafely(value: unknown, name: string): unknown {
  try {
    return (value as Record<string, unknown> | null | undefined)?.[name];
  } catch {
    // A getter that throws is treated as a missing field.
    return undefined;
  }
}

/** Returns every string and number in `error` as `key: value` lines. Used only for classification, never shown. */
export function flattenError(error: unknown): string {
  const lines: string[] = [];
  const seen = new Set<unknown>();
  const visit = (key: string, value: unknown, depth: number): void => {
    if (lines.length === MAX_LINES || REQUEST_FIELDS.test(key)) return;
    if (typeof value === 'string' || typeof value === 'number') {
      lines.push(`${key}: ${String(value).slice(0, MAX_VALUE_LENGTH)}`);
    } else if (
      typeof value === 'object' &&
      value &&
      depth < MAX_DEPTH &&
      !seen.has(value) &&
      !ArrayBuffer.isView(value)
    ) {
      seen.add(value);
      const names = new Set(['name', 'message', 'status', 'cause', 'errors', ...Object.keys(value)]);
      // The provider's text is in `body`. `message` adds the adapter's own wording.
      if (getFieldSafely(value, 'name') === 'ProviderError' && getFieldSafely(value, 'body') !== undefined)
        names.delete('message');
      for (const name of names) visit(name, getFieldSafely(value, name), depth + 1);
    }
  };
  visit('message', error, 0);
  return lines.join('\n');
}
