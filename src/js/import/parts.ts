// Builds message parts. Each builder returns an array, which is empty if the input has no content.
import type { Json, Part, ToolCallPart } from '../types/index.js';
import type { ParsedChat } from './chat.js';
import {
  asObject,
  findNonBlank,
  asId,
  isBlank,
  toStorableJson,
  asArray,
  tryParseJson,
  asString,
  type JsonObject,
} from './coerce.js';

export const toTextParts = (value: unknown): Part[] =>
  isBlank(asString(value)) ? [] : [{ type: 'text', text: asString(value) }];

export const toReasoningParts = (value: unknown): Part[] =>
  isBlank(asString(value)) ? [] : [{ type: 'reasoning', text: asString(value) }];

/** `input` may be the JSON text that a model wrote. */
export function toToolCallParts(callId: unknown, name: unknown, input: unknown): Part[] {
  return [
    {
      type: 'toolCall',
      id: asId(callId),
      name: findNonBlank(name, 'tool'),
      input: toStorableJson(tryParseJson(input || {})),
    },
  ];
}

export function toToolResultParts(callId: unknown, name: unknown, output: unknown, isError = false): Part[] {
  // Providers wrap a plain result in a list of text blocks.
  const blocks = Array.isArray(output) ? output.map(asObject) : [];
  const isText = blocks.length > 0 && blocks.every((block) => /^(\w+_)?text$/.test(asString(block.type)));
  const value = isText ? blocks.map((block) => asString(block.text)).join('\n') : toStorableJson(output);
  return [{ type: 'toolResult', id: asId(callId), name: asString(name), output: value, ...(isError && { isError }) }];
}

const MISSING_URL = '';

/** The source app's asset id of each file part whose content may be among the export's files. */
export const assetIds = new WeakMap<Part, string>();

/** Builds a file part without content, which `AssetIndex` resolves by `assetId`. */
export function toAssetParts(assetId: unknown, mediaType: unknown, name?: unknown): Part[] {
  const part: Part = {
    type: 'file',
    mediaType: asString(mediaType),
    url: MISSING_URL,
    name: findNonBlank(name, assetId),
  };
  assetIds.set(part, asString(assetId));
  return [part];
}

export const toDataUrl = (mediaType: unknown, base64: unknown): string =>
  asString(base64) && `data:${findNonBlank(mediaType, 'application/octet-stream')};base64,${asString(base64)}`;

/**
 * Escapes only the characters that a URL parser would drop or decode, since escaping triples the size of non-ASCII
 * text.
 */
export function toTextFileParts(name: string, mediaType: string, content: string): Part[] {
  const escaped = content.replace(/[%#\p{Cc}]| $/gu, encodeURIComponent);
  return isBlank(content) ? [] : [{ type: 'file', mediaType, url: `data:${mediaType};charset=utf-8,${escaped}`, name }];
}

/** A file without a data or HTTP URL gets `MISSING_URL`, and `removeMissingFiles` removes it later. */
export function toFileParts(url: unknown, mediaType: unknown, name?: unknown): Part[] {
  const safeUrl = /^(data:|https?:\/\/)/i.test(asString(url)) ? asString(url) : MISSING_URL;
  const label = findNonBlank(name, safeUrl ? '' : url);
  const type = findNonBlank(/^data:([\w.+-]+\/[\w.+-]+)/.exec(safeUrl)?.[1], mediaType, 'application/octet-stream');
  return [{ type: 'file', mediaType: type, url: safeUrl, ...(label && { name: label }) }];
}

/** Only an HTTP or HTTPS URL becomes the part's `url`. */
export function toSourceParts(url: unknown, title: unknown, providerData?: Json): Part[] {
  const safeUrl = /^https?:\/\//i.test(asString(url)) ? asString(url) : '';
  const label = findNonBlank(title, safeUrl ? '' : url);
  if (!safeUrl && !label) return [];
  return [
    {
      type: 'source',
      ...(safeUrl && { url: safeUrl }),
      ...(label && { title: label }),
      ...(providerData && { providerData }),
    },
  ];
}

/** `pages` is an array of URLs, or of objects with a URL and a title. */
export const pagesToSourceParts = (pages: unknown): Part[] =>
  asArray(pages).flatMap((page) => {
    const { url, uri, link, title, name } = asObject(page);
    return toSourceParts(findNonBlank(page, url, uri, link), findNonBlank(title, name));
  });

/** Returns a Markdown link in parentheses after a space, or '' if `url` is not an HTTP or HTTPS URL. */
export function formatCitation({ title, url }: JsonObject): string {
  const link = formatMarkdownLink(findNonBlank(title, url), url);
  return link && ` (${link})`;
}

export function formatMarkdownLink(label: string, url: unknown): string {
  if (!/^https?:\/\//.test(asString(url))) return '';
  const safeUrl = asString(url).replace(
    /[()<>\s]/g,
    (character) => ({ '(': '%28', ')': '%29' })[character] ?? encodeURIComponent(character),
  );
  return `[${label.replace(/[[\]\\<]/g, '\\$&').replace(/\s+/g, ' ')}](${safeUrl})`;
}

/** Whether a prompt includes the part. */
export const isSentToModel = ({ type }: Part): boolean => type !== 'source' && type !== 'data';

/**
 * Stores the text that the source app extracted from an attachment as a text part, which is searchable and which every
 * model accepts.
 */
export function toExtractedTextParts(name: unknown, content: unknown): Part[] {
  if (isBlank(asString(content))) return toFileParts('', '', name);
  return toTextParts(`[${findNonBlank(name, 'Attachment')}]\n${asString(content)}\n\n`);
}

export function filterUserParts(parts: Part[], chat: ParsedChat): Part[] {
  return parts.filter(({ type }) => {
    if (type === 'text' || type === 'file' || type === 'data') return true;
    chat.addSkipped(`"${type}" part of a user message`, 'A user message can contain only text, files and data.');
    return false;
  });
}

/**
 * Removes and reports the files without content. If nothing else remains, their names become the text, so that the
 * message is kept.
 */
export function removeMissingFiles(parts: Part[], chat: ParsedChat): Part[] {
  const names: string[] = [];
  const kept = parts.filter((part) => {
    if (part.type !== 'file' || part.url !== MISSING_URL) return true;
    names.push(part.name || 'without a name');
    chat.addSkipped(`file ${names.at(-1)}`, 'Its content is not among the imported files.');
    return false;
  });
  return kept.some(isSentToModel) ? kept : [...toTextParts(names.map((name) => `[File ${name}]`).join('\n')), ...kept];
}

/** Assigns an id to every tool call, and its call's id and name to every result. Exports may omit any of these. */
export function pairToolCalls(parts: Part[]): Part[] {
  const pendingCalls: ToolCallPart[] = [];
  const paired: Part[] = [];
  const addCall = (call: ToolCallPart) => {
    const callWithId = { ...call, id: call.id || `call-${paired.length}` };
    paired.push(callWithId);
    return callWithId;
  };
  for (const part of parts) {
    if (part.type === 'toolCall') {
      pendingCalls.push(addCall(part));
    } else if (part.type === 'toolResult') {
      const index = pendingCalls.findIndex((call) => (part.id ? call.id === part.id : call.name === part.name));
      // A result without an id or a matching name belongs to the last pending call, because a tool may report another
      // name.
      const [match] = index >= 0 || !part.id ? pendingCalls.splice(index, 1) : [];
      if (!match && part.output === '') continue;
      const call = match ?? addCall({ type: 'toolCall', id: part.id, name: part.name || 'tool', input: {} });
      paired.push({ ...part, id: call.id, name: call.name });
    } else {
      paired.push(part);
    }
  }
  return paired;
}
