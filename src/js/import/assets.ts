// Assets: the images and attachments that an export has as separate files.
import { isInvalidFileError } from '../error.js';
import { MIB } from '../limits.js';
import type { FilePart, Part } from '../types/index.js';
import type { ParsedChat } from './chat.js';
import { assetIds } from './parts.js';
import type { InputReader, InputFile } from './input-reader.js';

/** A ChatGPT asset's name starts with its id. A Grok asset is in a directory that is named after its id. */
export const isAssetName = (name: string): boolean =>
  /(^|\/)(file-[A-Za-z\d]{20}|file_[\da-f]{20}|prod-mc-asset-server\/)/.test(name);

/** Each pattern matches the first bytes of a file, decoded as Latin-1. */
const FILE_SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG/, 'image/png'],
  [/^\xff\xd8\xff/, 'image/jpeg'],
  [/^GIF8[79]a/, 'image/gif'],
  [/^RIFF.{4}WEBP/s, 'image/webp'],
  [/^RIFF.{4}WAVE/s, 'audio/wav'],
  [/^.{4}ftyphei[cx]/s, 'image/heic'],
  [/^.{4}ftyp(isom|mp4)/s, 'video/mp4'],
  [/^%PDF-/, 'application/pdf'],
];
const UNKNOWN_MEDIA_TYPE = 'application/octet-stream';
const MAX_BATCH_BYTES = 64 * MIB;

const inputsByPart = new WeakMap<Part, InputFile>();

export const getFileSize = (file: FilePart): number => inputsByPart.get(file)?.size ?? file.url?.length ?? 0;

const getFileName = (file: Part): string => (file as FilePart).name ?? 'without a name';
const createPlaceholderPart = (file: Part): Part => ({ type: 'text', text: `[File ${getFileName(file)}]\n` });

/** Reports `file` as skipped, and returns the text part that replaces it. */
export function skipFile(file: FilePart, reason: string, chat: ParsedChat): Part {
  chat.addSkipped(`file ${getFileName(file)}`, reason);
  return createPlaceholderPart(file);
}

export class AssetIndex {
  readonly #inputsById = new Map<string, InputFile>();
  readonly #unusedInputs: Set<InputFile>;
  readonly #inputReader: InputReader;

  constructor(inputs: InputFile[], inputReader: InputReader) {
    this.#unusedInputs = new Set(inputs);
    this.#inputReader = inputReader;
    for (const input of inputs)
      for (const id of getCandidateIds(input.name)) this.#inputsById.set(id, this.#inputsById.get(id) ?? input);
  }

  getUnusedFiles(): InputFile[] {
    return [...this.#unusedInputs];
  }

  /** Matches the file parts of `chat` to assets by id, without reading the assets. */
  resolveFileParts(chat: ParsedChat): void {
    for (const step of this.#inputsById.size > 0 ? chat.steps : []) {
      step.parts = step.parts.map((part) => {
        const input = this.#inputsById.get(assetIds.get(part) ?? '');
        if (!input || part.type !== 'file') return part;
        const resolvedPart: FilePart = { type: 'file', mediaType: part.mediaType, name: part.name || input.name };
        inputsByPart.set(resolvedPart, input);
        this.#unusedInputs.delete(input);
        return resolvedPart;
      });
    }
  }

  /**
   * Yields `messages` with their assets loaded as Blobs. Browsers limit the total size of Blobs, so a chat with more
   * than `MAX_BATCH_BYTES` of assets is yielded several times, each time with the assets of other messages. The store
   * keeps the files that a message already has.
   */
  async *loadFilesInBatches<T extends { parts: Part[]; stableId: boolean }>(
    messages: T[],
    chat: ParsedChat,
  ): AsyncGenerator<T[], void> {
    const indexesWithFiles = messages.flatMap(({ parts }, index) =>
      parts.some((part) => inputsByPart.has(part)) ? [index] : [],
    );
    if (indexesWithFiles.length === 0) return yield messages;
    const canBatch = messages.every(({ stableId }) => stableId);
    const messagesWithoutFiles = messages.map((message) => ({
      ...message,
      parts: message.parts.map((part) => (inputsByPart.has(part) ? createPlaceholderPart(part) : part)),
    }));
    let batch = [...messagesWithoutFiles];
    let batchBytes = 0;
    for (const index of indexesWithFiles) {
      if (canBatch && batchBytes > MAX_BATCH_BYTES) {
        yield batch;
        batch = [...messagesWithoutFiles];
        batchBytes = 0;
      }
      const message = messages[index] as T;
      const parts: Part[] = [];
      for (const part of message.parts) {
        const input = inputsByPart.get(part);
        parts.push(input ? await this.#loadFile(part as FilePart, input, chat) : part);
        batchBytes += input?.size ?? 0;
      }
      batch[index] = { ...message, parts };
    }
    yield batch;
  }

  async #loadFile(part: FilePart, input: InputFile, chat: ParsedChat): Promise<Part> {
    const chunks: Uint8Array[] = [];
    try {
      for await (const bytes of this.#inputReader.readChunks(input)) chunks.push(bytes);
    } catch (error) {
      if (!isInvalidFileError(error)) throw error;
      return skipFile(part, error.message, chat);
    }
    const mediaType = detectMediaType(chunks[0]?.subarray(0, 1024) ?? new Uint8Array(), part.mediaType);
    return { ...part, mediaType, blob: new Blob(chunks as BlobPart[], { type: mediaType }) };
  }
}

/**
 * Returns the asset ids that `path` may contain: each prefix of the file name that ends at a separator, or the
 * directory name if the file is named `content`.
 */
function getCandidateIds(path: string): string[] {
  const [name = '', directory = ''] = path.split('/').reverse();
  if (/^content(\.\w+)?$/.test(name)) return [directory];
  return [...name.matchAll(/(?<=.)[-_.#]|$/g)].map(({ index }) => name.slice(0, index));
}

/** Prefers the file signature to `declaredType`, because an app may convert an image after the upload. */
function detectMediaType(header: Uint8Array, declaredType: string): string {
  const characters = String.fromCharCode(...header);
  const [, signatureType] = FILE_SIGNATURES.find(([signature]) => signature.test(characters)) ?? [];
  if (signatureType) return signatureType;
  if (declaredType && declaredType !== UNKNOWN_MEDIA_TYPE) return declaredType;
  const isText = !/[^\P{Cc}\t\n\r]|\uFFFD/u.test(new TextDecoder().decode(header, { stream: true }));
  return isText ? 'text/plain' : UNKNOWN_MEDIA_TYPE;
}
