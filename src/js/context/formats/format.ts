// The interface of a message format, and the functions that the formats share.

import { checkArgument, isObject } from '../../arguments.js';
import type { FilePart, Part } from '../../types/index.js';

/** A message or a part of the app's history, which is not validated yet. */
export type Fields = Record<string, unknown>;

/** Identifies a part within the app's message. */
export type PartKey = number | string;

export type KeyedPart = Part & {
  key: PartKey;
  /** A tool call's `input` as JSON text. It is parsed only if the engine reads the message. */
  inputJson?: string;
};

/** Maps a key to the part's replacement, or to null if the request omits it. Other parts are unchanged. */
export type PartEdits = Map<PartKey, Part | null>;

export interface MessageFormat {
  roles: readonly string[];
  /** Returns the parts of `message` that cost tokens. Throws `invalid-argument` if it is malformed. */
  readParts(message: Fields): KeyedPart[];
  /** Returns a copy of `message` with `edits`, or null if nothing is left. The model continues it if `isResumed`. */
  applyEdits(message: Fields, edits: PartEdits, isResumed: boolean): Fields | null;
  /** Removes from the edited `messages` of one reply what refers to a tool call that they no longer contain. */
  removeOrphans?(messages: Fields[]): Fields[];
  createUserMessage(text: string): Fields;
}

export const UNKNOWN_MEDIA_TYPE = 'application/octet-stream';

export function requireString(value: unknown, name: string): string {
  if (typeof value !== 'string') checkArgument(false, name, 'a string', value);
  return value as string;
}

export function requireObject(value: unknown, name: string): Fields {
  checkArgument(isObject(value), name, 'an object', value);
  return value as Fields;
}

export function requireObjects(value: unknown, name: string, expected = 'an array of objects'): Fields[] {
  if (!Array.isArray(value) || value.findIndex((item) => !isObject(item)) >= 0)
    checkArgument(false, name, expected, value);
  return value as Fields[];
}

export function createFilePart(url: string, mediaType: unknown, name?: unknown): FilePart {
  return {
    type: 'file',
    url,
    mediaType: typeof mediaType === 'string' ? mediaType : (/^data:([^;,]+)/.exec(url)?.[1] ?? UNKNOWN_MEDIA_TYPE),
    ...(typeof name === 'string' && { name }),
  };
}

/** `providerFields` marks reasoning as signed, which binds it to the prompt that preceded it. */
export function createReasoningPart(key: PartKey, text: unknown, providerFields: unknown): KeyedPart {
  return {
    key,
    type: 'reasoning',
    text: typeof text === 'string' ? text : '',
    ...(providerFields != null && { providerData: true }),
  };
}

/** Applies `edit` to a text, reasoning or file part, whose replacement is always text. */
export function editContentPart(part: Fields, edit: Part | null | undefined): Fields[] {
  if (edit === undefined) return [part];
  return edit && 'text' in edit ? [{ type: 'text', text: edit.text }] : [];
}

/** OpenAI's Responses API refuses a stored item's id without its reasoning item, and ignores edits of that item. */
export function omitItemIds(part: Fields): Fields {
  const copy = { ...part };
  for (const field of ['providerOptions', 'providerMetadata', 'callProviderMetadata']) {
    if (!isObject(part[field])) continue;
    const providers = Object.entries(part[field] as Record<string, Fields | null>).map(([provider, fields]) => [
      provider,
      Object.fromEntries(Object.entries(fields ?? {}).filter(([name]) => name !== 'itemId')),
    ]);
    copy[field] = Object.fromEntries(providers);
  }
  return copy;
}
