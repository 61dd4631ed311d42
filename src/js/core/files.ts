// Converts file parts between their stored, public and base64 forms.

import type { StoredFile, StoredPart } from '../types/generated.js';
import type { FilePart, Part } from '../types/index.js';
const SAMPLE_LENGTH = 2 ** 16;

function toFilePart({ mediaType, apart, content = '', url, ...rest }: StoredFile): FilePart {
  const source = apart ? content : (url ?? '');
  return { type: 'file', mediaType, ...(typeof source === 'string' ? { url: source } : { blob: source }), ...rest };
}

export function toPart(part: StoredPart): Part {
  if (part.type === 'file') return toFilePart(part);
  return (part.type === 'toolResult' && part.files ? { ...part, files: part.files.map(toFilePart) } : part) as Part;
}

/** Maps every file part with `transform`, including those in tool results. A null result removes the file. */
export async function mapFiles<InputPart>(
  parts: readonly InputPart[],
  transform: (file: FilePart) => Promise<object | null>,
): Promise<object[]> {
  const mapped: unknown[] = [];
  for (const inputPart of parts) {
    const part = inputPart as Part | null;
    if (part?.type === 'toolResult' && Array.isArray(part.files))
      mapped.push({ ...part, files: await mapFiles(part.files, transform) });
    else if (part?.type !== 'file') mapped.push(part);
    else mapped.push(...[await transform(part)].filter((file) => file !== null));
  }
  return mapped as object[];
}

/** Copies a File into memory. A File only references the disk, and is unreadable once that file changes. */
export async function copyIfFile(blob: Blob): Promise<Blob> {
  if (!(blob instanceof File)) return blob;
  return new File([await blob.arrayBuffer()], blob.name, { type: blob.type, lastModified: blob.lastModified });
}

export async function blobToBase64(blob: Blob): Promise<string> {
  return new Uint8Array(await blob.arrayBuffer()).toBase64();
}

/** Rejects if `base64` is malformed. */
export async function base64ToBlob(base64: string, mediaType: string): Promise<Blob> {
  return new Blob([Uint8Array.fromBase64(base64)], { type: mediaType });
}

export async function toDataUrl(blob: Blob, mediaType: string): Promise<string> {
  return `data:${mediaType};base64,${await blobToBase64(blob)}`;
}

/** The tail starts at a multiple of four, so that base64 stays aligned. */
const getTailStart = (length: number): number => Math.max(SAMPLE_LENGTH, length - (length % 4) - SAMPLE_LENGTH);

/** Returns the first and last `SAMPLE_LENGTH` characters of a data URL's payload, where headers are. */
export function sampleDataUrl(url: string): string {
  const payload = url.slice(url.indexOf(',') + 1);
  return payload.slice(0, SAMPLE_LENGTH) + payload.slice(getTailStart(payload.length));
}

/** Like `sampleDataUrl`, and also for the bytes of a Blob. Returns base64. */
export async function sampleFile(content: Blob | string): Promise<string> {
  if (typeof content === 'string') return sampleDataUrl(content);
  return blobToBase64(new Blob([content.slice(0, SAMPLE_LENGTH), content.slice(getTailStart(content.size))]));
}
