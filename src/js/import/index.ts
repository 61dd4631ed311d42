import { checkArgument, checkSignal } from '../arguments.js';
import { ChatfoldError, isInvalidFileError, attachReport } from '../error.js';
import type { ImportReport, Progress, Sessions } from '../types/index.js';
import { AssetIndex } from './assets.js';
import { type ConvertedChat, ExportConverter } from './convert.js';
import { SUPPORTED_FORMATS } from './formats/index.js';
import { SessionIdResolver } from './derive-ids.js';
import { formatFileNames, ReportBuilder } from './report.js';
import { InputReader, SINGLE_FILE_NAME } from './input-reader.js';
import { classifyFiles } from './classify-files.js';
import { filterByChecksum, expandZips } from './unzip.js';

export { toMarkdown } from './markdown/index.js';

const isBlob = (file: unknown): file is Blob => typeof (file as Blob | undefined)?.stream === 'function';

/**
 * Imports the exports of other chat apps or of chatfold, as JSON, JSON Lines or zips. Files that are given together are
 * read as one export. Progress counts the bytes of JSON read.
 */
export async function importChats(
  sessions: Sessions,
  files: Blob | ArrayLike<Blob>,
  options: Progress = {},
): Promise<ImportReport> {
  const blobs = isBlob(files) ? [files] : Array.from(files ?? []);
  checkArgument(blobs.length > 0 && blobs.every(isBlob), 'files', 'a File or Blob, or a non-empty list of them', files);
  checkSignal(options.signal);
  const reportBuilder = new ReportBuilder();
  try {
    await importFiles(sessions, blobs, options, reportBuilder);
  } catch (error) {
    throw attachReport(error, reportBuilder.report);
  }
  return reportBuilder.finishReport();
}

async function importFiles(
  sessions: Sessions,
  files: Blob[],
  options: Progress,
  reportBuilder: ReportBuilder,
): Promise<void> {
  const signalOptions = options.signal ? { signal: options.signal } : {};
  const scanner = new InputReader([], signalOptions);
  const inputs = await classifyFiles(await expandZips(files, scanner, reportBuilder), scanner, reportBuilder);
  const nativeExports = await filterByChecksum(inputs.nativeExports, scanner, reportBuilder);
  const foreignExports = await filterByChecksum(inputs.foreignExports, scanner, reportBuilder);
  const inputReader = new InputReader([...nativeExports, ...foreignExports], options);

  const importChunks = async (name: string, chunks: AsyncGenerator<Uint8Array | object[], void>): Promise<void> => {
    try {
      reportBuilder.mergeReport(await sessions.import(toReadableStream(chunks), signalOptions));
    } catch (error) {
      if (error instanceof ChatfoldError && error.report) reportBuilder.mergeReport(error.report);
      if (!isInvalidFileError(error)) throw error;
      reportBuilder.addFatalError(
        name,
        name === SINGLE_FILE_NAME
          ? error
          : new ChatfoldError(error.code, `In ${name}: ${error.message}`, { cause: error.cause }),
      );
    }
  };

  // chatfold's own exports go first, because another app's copy of a chat lacks its `private` setting.
  for (const nativeExport of nativeExports) await importChunks(nativeExport.name, inputReader.readChunks(nativeExport));
  reportBuilder.hasChats = nativeExports.length > 0;
  const assets = new AssetIndex(inputs.otherFiles, scanner);
  if (foreignExports.length > 0)
    await importChunks(
      SINGLE_FILE_NAME,
      new ExportConverter(
        assets,
        new SessionIdResolver<ConvertedChat>(sessions),
        inputReader,
        reportBuilder,
      ).convertFiles(foreignExports),
    );
  const unusedFiles = assets.getUnusedFiles();
  const unusedZipEntries = unusedFiles.filter(({ isTopLevel: isChosen }) => !isChosen);
  for (const { name } of unusedFiles.filter(({ isTopLevel: isChosen }) => isChosen))
    reportBuilder.addSkipped(
      name,
      `The file is not a chat export, and no message refers to it. Expected ${SUPPORTED_FORMATS}.`,
    );
  if (unusedZipEntries.length > 0)
    reportBuilder.addSkipped(
      formatFileNames(unusedZipEntries),
      'Only chats, and the files that their messages refer to, are imported.',
    );
}

/**
 * Wraps `chunks` in a stream without a queue. A stream that errors discards its queue, which would lose complete chats.
 */
function toReadableStream<T>(chunks: AsyncGenerator<T, void>): ReadableStream<T> {
  return new ReadableStream(
    {
      async pull(controller) {
        const next = await chunks.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel: async () => void (await chunks.return()),
    },
    { highWaterMark: 0 },
  );
}
