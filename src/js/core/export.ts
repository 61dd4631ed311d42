// Writes the core's export lines as text, into a Blob or a stream.

import { checkArgument, checkSignal, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { type Command, FORMAT_VERSION, type SessionList, type StoredPart } from '../types/generated.js';
import type { Progress } from '../types/index.js';
import type { WasmBridge } from './wasm-bridge.js';
import { mapFiles, blobToBase64, toPart } from './files.js';
import { callSafely } from './listeners.js';
import { createTimeSlicer } from './scheduler.js';

/** Text is flushed at this size. Once it is in a Blob, the browser may move it to disk. */
const CHUNK_CHARACTERS = 1 << 20;

type ExportOptions = { sessionIds?: string[] } & Progress;
type ExportLine = { type: string; parts?: StoredPart[]; [field: string]: unknown };

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new ChatfoldError('aborted', 'The operation was aborted.', { cause: signal.reason });
}

export function reportProgress(
  { onProgress }: { onProgress?: Progress['onProgress'] | undefined },
  done: number,
  total: number,
): void {
  callSafely(() => onProgress?.(done, total), undefined);
}

function validateOptions(input: ExportOptions | undefined): ExportOptions {
  const options = checkOptions(input, ['sessionIds', 'signal', 'onProgress']);
  checkArgument(
    options.sessionIds === undefined || Array.isArray(options.sessionIds),
    'sessionIds',
    'an array of ids',
    options.sessionIds,
  );
  checkSignal(options.signal);
  return options;
}

/** Encodes the line's Blobs as base64. An unreadable Blob is omitted and reported in a `damage` line. */
async function encodeFiles(line: ExportLine, sessionId: string | null): Promise<object[]> {
  const damageLines: object[] = [];
  const parts = await mapFiles(line.parts?.map(toPart) ?? [], async ({ blob, ...rest }) => {
    const base64 = blob && (await blobToBase64(blob).catch(() => null));
    if (base64 === null) damageLines.push({ type: 'damage', sessionId, what: 'a file' });
    return base64 === null ? null : { ...rest, base64 };
  });
  return [{ ...line, parts }, ...damageLines];
}

async function writeExport(bridge: WasmBridge, options: ExportOptions, sink: (text: string) => unknown): Promise<void> {
  const { sessionIds, signal } = options;
  const yieldIfNeeded = createTimeSlicer();
  let text = '';
  const flush = (): unknown => {
    const chunk = text;
    text = '';
    return sink(chunk);
  };
  const writeLines = async (lines: ExportLine[], sessionId: string | null = null): Promise<void> => {
    for (const line of lines) {
      const hasFiles = line.parts?.some((part) =>
        part.type === 'file' ? part.apart : part.type === 'toolResult' && part.files,
      );
      for (const outputLine of hasFiles ? await encodeFiles(line, sessionId) : [line])
        text += `${JSON.stringify(outputLine)}\n`;
      if (text.length >= CHUNK_CHARACTERS) await flush();
    }
    await yieldIfNeeded();
    throwIfAborted(signal);
  };
  const writeChat = async (id: string): Promise<void> => {
    let lastWrite: Promise<void> | undefined;
    const command: Command = {
      type: 'exportSession',
      id,
      write: (lines: ExportLine[]) => (lastWrite = writeLines(lines, id)),
    };
    await bridge.run(undefined, command, signal).catch(async (error: ChatfoldError) => {
      // A chat that was deleted after the list was read is not an error.
      if (error.code !== 'not-found' || sessionIds) throw error;
      if (lastWrite) await writeLines([{ type: 'sessionDeleted' }]);
    });
  };
  const listSessionIds = async (): Promise<string[]> => {
    const list = await bridge.run<SessionList>(undefined, { type: 'list', limit: 2 ** 31, checks: true });
    return list.heads.map(({ id }) => id).reverse();
  };

  await writeLines([{ type: 'chatfold', version: FORMAT_VERSION }]);
  const ids = sessionIds ? [...new Set(sessionIds)] : await listSessionIds();
  for (const [done, id] of ids.entries()) {
    reportProgress(options, done, ids.length);
    await writeChat(id);
  }
  if (!sessionIds) await writeLines(await bridge.run<ExportLine[]>(undefined, { type: 'exportNotes' }));
  await writeLines([{ type: 'end' }]);
  await flush();
  reportProgress(options, ids.length, ids.length);
}

export async function exportBlob(bridge: WasmBridge, options: ExportOptions | undefined): Promise<Blob> {
  const chunks: Blob[] = [];
  await writeExport(bridge, validateOptions(options), (text) => chunks.push(new Blob([text])));
  const blob = new Blob(chunks, { type: 'application/x-ndjson' });
  // A browser without space for a Blob still creates it, and only fails when it is read.
  await blob
    .slice(-1)
    .arrayBuffer()
    .catch((cause: unknown) => {
      throw new ChatfoldError('storage-failed', 'The export is too large for a Blob here. Use exportStream.', {
        cause,
        details: { reason: 'blob-too-large' },
      });
    });
  return blob;
}

export function exportStream(bridge: WasmBridge, input: ExportOptions | undefined): ReadableStream<Uint8Array> {
  const options = validateOptions(input);
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  writeExport(bridge, options, (text) => writer.write(text))
    .then(
      () => writer.close(),
      (error: unknown) => writer.abort(error),
    )
    // The consumer cancelled the stream.
    .catch(() => undefined);
  return readable;
}
