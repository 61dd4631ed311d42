// The canonical text of a message, which is hashed to detect an edit. It depends only on what a model would read: not on
// ids, metadata or the order of keys, which a database may change. Hashes of it are stored, so it must never change.

import { checkArgument } from '../arguments.js';
import { MAX_DEPTH } from '../limits.js';
import type { FilePart } from '../types/index.js';
import type { Fields, KeyedPart } from './formats/format.js';

/** The length prefix makes the concatenation unambiguous without escaping. */
const serializeString = (text: string): string => `${text.length}"${text}`;

function serializeJson(value: unknown, depth = 0): string {
  if (typeof value === 'string') return serializeString(value);
  if (typeof value === 'boolean' || Number.isFinite(value)) return `${value as number | boolean},`;
  if (typeof value === 'bigint' || depth > MAX_DEPTH)
    checkArgument(false, 'input` or `output', `JSON without circular references, at most ${MAX_DEPTH} levels deep`);
  if (typeof value !== 'object' || value === null) return 'null,';
  const fields = value as Fields;
  if (typeof fields.toJSON === 'function') return serializeJson((fields.toJSON as () => unknown)(), depth + 1);
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) text += serializeJson(item, depth + 1);
    return `[${text}]`;
  }
  for (const key of Object.keys(fields).sort())
    if (fields[key] !== undefined) text += serializeString(key) + serializeJson(fields[key], depth + 1);
  return `{${text}}`;
}

const serializeFile = ({ mediaType, name = '', url = '' }: FilePart): string =>
  `F${serializeString(mediaType)}${serializeString(name)}${serializeString(url)}`;

export function serializePart(part: KeyedPart): string {
  switch (part.type) {
    case 'text':
      return `T${serializeString(part.text)}`;
    case 'file':
      return serializeFile(part);
    case 'toolCall':
      return `C${serializeString(part.name)}${serializeJson(part.inputJson ?? part.input)}`;
    case 'toolResult':
      return `${part.isError ? 'E' : 'R'}${serializeJson(part.output)}${part.files?.map(serializeFile).join('') ?? ''}`;
    default:
      // No summary reads reasoning, but quotes refer to parts by index.
      return '-';
  }
}
