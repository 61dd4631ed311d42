// Lists the files inside the zips that were passed to `importChats`, and verifies their checksums.
import { buf as crc32 } from 'crc-32';
import { unzipRaw, type ZipEntry } from 'unzipit';
import { isInvalidFileError } from '../error.js';
import { isAssetName } from './assets.js';
import {
  toInvalidFileError,
  createInvalidFileError,
  MAX_FILE_BYTES,
  MAX_FILE_GIB,
  createTooLargeError,
} from './limits.js';
import type { ReportBuilder } from './report.js';
import { type InputReader, type InputFile, SINGLE_FILE_NAME } from './input-reader.js';

const OS_METADATA_FILE = /(^|\/)(__MACOSX\/|\._[^/]*$|\.DS_Store$|Thumbs\.db$|desktop\.ini$)/;
/** OpenAI's privacy portal nests zips in a zip, and the user may zip that again. */
const MAX_ZIP_DEPTH = 3;

export async function expandZips(
  files: Blob[],
  scanner: InputReader,
  reportBuilder: ReportBuilder,
): Promise<InputFile[]> {
  const inputs: InputFile[] = [];
  let unpackedBytes = 0;

  const openNestedZip = (entry: ZipEntry): Promise<Blob> => {
    // An uncompressed entry is a slice of the outer Blob, and takes no memory.
    if (entry.compressionMethod !== 0) unpackedBytes += entry.size;
    if (unpackedBytes > MAX_FILE_BYTES)
      throw createTooLargeError(
        `Nested zips must total at most ${MAX_FILE_GIB} GiB, got ${unpackedBytes} bytes. Extract the outer zip and import its files.`,
      );
    return entry.blob();
  };
  const addZip = async (name: string, open: () => Promise<Blob>, depth: number): Promise<void> => {
    let entries: ZipEntry[] = [];
    try {
      ({ entries } = await unzipRaw(await open()));
    } catch (error) {
      reportBuilder.addFatalError(
        name,
        toInvalidFileError(error, `Could not open ${name}, which may be a corrupt or truncated zip`),
      );
    }
    for (const entry of entries.filter(({ name, isDirectory }) => !isDirectory && !OS_METADATA_FILE.test(name))) {
      if (isNestedExportZip(entry.name) && depth < MAX_ZIP_DEPTH)
        await addZip(entry.name, () => openNestedZip(entry), depth + 1);
      else
        inputs.push({ name: entry.name, size: entry.size, isTopLevel: false, open: () => openVerifiedStream(entry) });
      await scanner.yieldIfNeeded();
    }
  };

  for (const [index, file] of files.entries()) {
    const fileName = (file as Partial<File>).webkitRelativePath || (file as Partial<File>).name || '';
    const name = files.length === 1 ? SINGLE_FILE_NAME : fileName || `file ${index + 1}`;
    if (files.length > 1 && OS_METADATA_FILE.test(name)) continue;
    const input = { name, fileName, size: file.size, isTopLevel: true, open: async () => file.stream() };
    const isZip = !isAssetName(name) && (await scanner.readHead(input).catch(() => '')).startsWith('PK');
    if (isZip) await addZip(name, async () => file, 1);
    else inputs.push(input);
  }
  return inputs;
}

/**
 * Returns `inputs` without the corrupt zip entries, and reports those. A checksum is known only at the end of an entry,
 * so each entry is streamed once and discarded before any of its chats is stored.
 */
export async function filterByChecksum(
  inputs: InputFile[],
  scanner: InputReader,
  reportBuilder: ReportBuilder,
): Promise<InputFile[]> {
  const intactInputs: InputFile[] = [];
  for (const input of inputs) {
    try {
      if (!input.isTopLevel) await scanner.drain(input);
      intactInputs.push(input);
    } catch (error) {
      if (!isInvalidFileError(error)) throw error;
      reportBuilder.addFatalError(input.name, error);
    }
  }
  return intactInputs;
}

const isNestedExportZip = (name: string): boolean => /\.zip$/i.test(name) && !isAssetName(name);

/**
 * Streams `entry`, and errors at its end if the CRC-32 differs. unzipit parses the checksum, but does not verify or
 * expose it.
 */
async function openVerifiedStream(entry: ZipEntry): Promise<ReadableStream<Uint8Array>> {
  const expectedChecksum = (entry['_rawEntry'] as { crc32: number }).crc32;
  let checksum = 0;
  return (await entry.stream()).pipeThrough(
    new TransformStream({
      transform(bytes, controller) {
        checksum = crc32(bytes, checksum);
        controller.enqueue(bytes);
      },
      flush() {
        if (checksum >>> 0 === expectedChecksum) return;
        throw createInvalidFileError(
          `${entry.name} has a wrong checksum, so it is corrupt. Download the export again.`,
        );
      },
    }),
  );
}
