// Hashes the content of a message that a model can receive, so that a list can be compared with the stored chat.

import { isDataUIPart, isToolUIPart, type UIMessage } from 'ai';
import type { Json } from '../../../types/index.js';
import { computeDigest } from '../../shared/signed-data.js';
import { hasEnded, type UIPart } from '../ui-part-metadata.js';
import { type StoredMessage, toUIParts } from '../ui-parts.js';

/** A data URL may have megabytes, so only its length and this many trailing characters are hashed. */
const URL_SAMPLE_LENGTH = 1024;

const storedHashes = new WeakMap<StoredMessage, string>();

/** Ignores metadata and the state of unfinished tool calls, which differ between a list and the store without an edit. */
export function hashUIMessage({ role, parts }: Pick<UIMessage, 'role' | 'parts'>): string {
  const attachments = parts.flatMap((part): unknown[] => {
    if (part.type === 'file') return [sampleUrl(part.url)];
    if (isDataUIPart(part)) return role === 'user' ? [[part.type, part.data]] : [];
    const hasOutput = isToolUIPart(part) && part.state === 'output-available' && hasEnded(part);
    return hasOutput ? [[part.input ?? {}, part.output]] : [];
  });
  return hashJson([role, joinTexts(parts, 'text'), joinTexts(parts, 'reasoning'), attachments]);
}

export function hashStoredMessage(message: StoredMessage): string {
  const hash =
    storedHashes.get(message) ??
    hashUIMessage({
      role: message.role === 'user' ? 'user' : 'assistant',
      parts: toUIParts(message, 'page').map(({ part }) => part),
    });
  storedHashes.set(message, hash);
  return hash;
}

/** Returns an empty string if `value` cannot be serialized, which is possible in a list that the app has built. */
export function hashJson(value: unknown): string {
  try {
    return computeDigest((value ?? null) as Json);
  } catch {
    return '';
  }
}

/** The session stores well-formed text, and may merge adjacent parts. */
export function joinTexts(parts: UIPart[], type: 'text' | 'reasoning'): string {
  return parts
    .flatMap((part): UIPart[] => (part.type === 'steering-message' ? part.parts : [part]))
    .map((part) => (part.type === type ? part.text : ''))
    .join('')
    .toWellFormed();
}

/** A stored Blob has no URL, and a different object URL in each page. */
function sampleUrl(url: string): string {
  return url === '' || url.startsWith('blob:') ? '' : `${url.length}:${url.slice(-URL_SAMPLE_LENGTH)}`;
}
