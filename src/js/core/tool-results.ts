// Splits a tool's return value into JSON and files.

import type { FilePart } from '../types/index.js';
import { toJson, payloadToJson } from './to-json.js';

/** The fields of a content item of MCP or the AI SDK. */
interface ContentItem {
  type?: unknown;
  data?: unknown;
  url?: unknown;
  blob?: unknown;
  mimeType?: unknown;
  mediaType?: unknown;
  filename?: unknown;
  name?: unknown;
  resource?: { uri?: unknown; mimeType?: unknown; blob?: unknown } | null;
}

const MEDIA_ITEM_TYPES = new Set<unknown>(['image', 'audio', 'media', 'image-data', 'file-data', 'file']);
const NOT_BASE64 = /[^A-Za-z0-9+/=]/;
const DATA_URL_PREFIX = /^data:([\w.+-]+\/[\w.+-]+)[^,]{0,200};base64,/;
/** A bare data URL is treated as a file only if a model could not read its media type as text. */
const BINARY_MEDIA = /^(image\/(?!svg)|audio\/|video\/|application\/pdf$)/;
const UNKNOWN_MEDIA = 'application/octet-stream';

const isBase64 = (text: unknown): text is string => typeof text === 'string' && text !== '' && !NOT_BASE64.test(text);

/** Returns undefined unless all of `text` is one base64 data URL. */
function getDataUrlMediaType(text: string): string | undefined {
  const prefix = DATA_URL_PREFIX.exec(text);
  return prefix && isBase64(text.slice(prefix[0].length)) ? prefix[1] : undefined;
}

function dataUrlToFilePart(url: string): FilePart | undefined {
  const mediaType = getDataUrlMediaType(url);
  return mediaType && BINARY_MEDIA.test(mediaType) ? { type: 'file', mediaType, url } : undefined;
}

function blobToFilePart(blob: Blob): FilePart {
  return {
    type: 'file',
    mediaType: blob.type || UNKNOWN_MEDIA,
    blob,
    ...(blob instanceof File && { name: blob.name }),
  };
}

function detectFilePart(value: object | string): FilePart | undefined {
  if (typeof value === 'string') return dataUrlToFilePart(value);
  if (value instanceof Blob) return blobToFilePart(value);
  const { type, resource } = value as ContentItem;
  if (type !== 'resource' || !resource) return contentItemToFilePart(value);
  return contentItemToFilePart({
    type: 'file',
    mediaType: resource.mimeType ?? UNKNOWN_MEDIA,
    name: resource.uri,
    data: resource.blob,
  });
}

function contentItemToFilePart({
  type,
  url,
  data = url,
  mimeType,
  mediaType = mimeType,
  filename,
  name = filename,
  blob,
}: ContentItem): FilePart | undefined {
  if (!MEDIA_ITEM_TYPES.has(type) || typeof mediaType !== 'string' || !mediaType.includes('/')) return undefined;
  const file: FilePart = { type: 'file', mediaType, ...(typeof name === 'string' && { name }) };
  if (blob instanceof Blob) return { ...file, blob };
  // Version 7 of the AI SDK wraps the data once more.
  const content = typeof data === 'string' ? data : (data as ContentItem | null | undefined)?.data;
  if (content instanceof Uint8Array)
    return { ...file, blob: new Blob([content as Uint8Array<ArrayBuffer>], { type: mediaType }) };
  if (typeof content === 'string' && getDataUrlMediaType(content)) return { ...file, url: content };
  // A short relative URL can consist of base64 characters only.
  return isBase64(content) && content !== url ? { ...file, url: `data:${mediaType};base64,${content}` } : undefined;
}

/** Extracts the files from `returned`, and replaces each with a placeholder text. */
export function toToolResult(returned: unknown): { output: unknown; files: unknown } {
  const files: FilePart[] = [];
  const output = payloadToJson(returned, 'output', (value) => {
    const file = detectFilePart(value);
    return file && `[File ${files.push(file)}: ${file.name ?? file.mediaType}]`;
  });
  return { output, files: toJson(files) };
}

/** Converts an answer to the engine's format. If `files` is set, the app has already extracted them from `output`. */
export function normalizeToolAnswer({
  output,
  files,
  ...rest
}: {
  output: unknown;
  files?: FilePart[] | undefined;
}): object {
  return { ...rest, output: files ? { output: payloadToJson(output, 'output'), files } : toToolResult(output) };
}
