// A UI part references a file by URL, so each stored Blob gets an object URL that maps back to it. `useChat` copies its
// messages, so the last use of a URL cannot be detected. URLs are revoked per chat.

import type { FilePart, Message, Part } from '../../types/index.js';
import { getBaseMediaType } from '../shared/files.js';

/** Each read of a message returns new Blob objects. The cache keeps that from allocating new URLs. */
const urlsByChat = new Map<string, Map<string, string>>();
const blobsByUrl = new Map<string, Blob>();

/** Returns `part` with each Blob replaced by an object URL. `partIndex` is its index in `message`. */
export function withBlobUrl(part: Part, message: Message, partIndex: number): Part {
  function withUrl(file: FilePart, ...indexes: number[]): FilePart {
    const { blob, ...rest } = file;
    if (!blob) return file;
    const urls = urlsByChat.get(message.sessionId) ?? new Map<string, string>();
    // The id is not enough, because an edited message keeps it.
    const cacheKey = JSON.stringify([message.id, message.createdAt, message.branch.index, indexes, blob.size]);
    const url = urls.get(cacheKey) ?? URL.createObjectURL(blob.slice(0, blob.size, getSafeMediaType(file.mediaType)));
    urlsByChat.set(message.sessionId, urls.set(cacheKey, url));
    blobsByUrl.set(url, blob);
    return { ...rest, url };
  }

  if (part.type === 'toolResult' && part.files)
    return { ...part, files: part.files.map((file, index) => withUrl(file, partIndex, index)) };
  return part.type === 'file' ? withUrl(part, partIndex) : part;
}

export function getBlob(url: string): Blob | undefined {
  return blobsByUrl.get(url);
}

/** Revokes the object URLs that `toUIMessages` made for a chat's files. Call it when no list of that chat is in use. */
export function releaseFiles(sessionId: string): void {
  for (const url of urlsByChat.get(sessionId)?.values() ?? []) {
    URL.revokeObjectURL(url);
    blobsByUrl.delete(url);
  }
  urlsByChat.delete(sessionId);
}

/** An object URL has the page's origin, so HTML or SVG that is opened from one could read every chat. */
function getSafeMediaType(mediaType: string): string {
  const baseType = getBaseMediaType({ mediaType });
  if (/^((image|audio|video)\/[\w.-]+|application\/pdf)$/.test(baseType)) return baseType;
  return baseType.startsWith('text/') ? 'text/plain;charset=utf-8' : 'application/octet-stream';
}
