// Classifies input files as chatfold exports, other apps' exports or other files.
import { isInvalidFileError } from '../error.js';
import { isAssetName } from './assets.js';
import { containsChats, createNoChatsError } from './convert.js';
import { createInvalidFileError, MAX_FILE_BYTES, MAX_FILE_GIB, createTooLargeError } from './limits.js';
import { formatFileNames, type ReportBuilder } from './report.js';
import { type InputReader, type InputFile, SINGLE_FILE_NAME } from './input-reader.js';

const MAIN_FILE_NAME = /(^|\/)(conversations(-\d+)?|prod-grok-backend)\.json$/i;
const JSON_EXTENSION = /\.(jsonl?|ndjson)$/i;
/** AI Studio names a file after its chat, so it has no extension unless the title ends like one. */
const EXTENSION = /\.[a-z][a-z\d]{1,4}$/;
const AI_STUDIO_HEAD = /^\{\s*"(runSettings|systemInstruction|chunkedPrompt)"/;
const NATIVE_EXPORT_HEAD = /^\{[^{}[]*"type"\s*:\s*"chatfold"/;

interface ClassifiedFiles {
  /** chatfold's own exports. */
  nativeExports: InputFile[];
  /** Other apps' exports. */
  foreignExports: InputFile[];
  otherFiles: InputFile[];
}

/** Filters by file name first, so that an asset is read only if a message refers to it. */
export async function classifyFiles(
  inputs: InputFile[],
  scanner: InputReader,
  reportBuilder: ReportBuilder,
): Promise<ClassifiedFiles> {
  const nativeExports: InputFile[] = [];
  const filesWithChats: InputFile[] = [];
  const unrecognized: InputFile[] = [];
  const unreadable: InputFile[] = [];
  const hasMainFile = inputs.some(({ name }) => MAIN_FILE_NAME.test(name));
  // An attachment is never read as an export, even if it is JSON.
  for (const input of inputs.filter((input) => !isAssetName(input.name) && (hasChatFileName(input) || !hasMainFile))) {
    await scanner.yieldIfNeeded();
    try {
      const head = await scanner.readHead(input);
      if (!hasChatFileName(input) && !AI_STUDIO_HEAD.test(head)) continue;
      if (NATIVE_EXPORT_HEAD.test(head)) nativeExports.push(input);
      else if (input.name === SINGLE_FILE_NAME || (await containsChats(input, scanner))) filesWithChats.push(input);
      else if (input.isTopLevel || JSON_EXTENSION.test(input.name)) unrecognized.push(input);
    } catch (error) {
      if (!isInvalidFileError(error)) throw error;
      unreadable.push(input);
      if (input.isTopLevel || MAIN_FILE_NAME.test(input.name)) reportBuilder.addFatalError(input.name, error);
      else reportBuilder.addRecoverableError(input.name, error);
    }
  }

  // Exports contain other JSON files, which are ignored. If no file has chats, they are parsed to report the cause.
  const hasExport = nativeExports.length + filesWithChats.length > 0;
  const foreignExports = hasExport
    ? filesWithChats
    : unrecognized.toSorted((a, b) => Number(MAIN_FILE_NAME.test(b.name)) - Number(MAIN_FILE_NAME.test(a.name)));
  const totalBytes = foreignExports.reduce((bytes, { size }) => bytes + size, 0);
  if (totalBytes > MAX_FILE_BYTES) {
    throw createTooLargeError(
      `The chat files must total at most ${MAX_FILE_GIB} GiB of JSON, got ${totalBytes} bytes.`,
    );
  }
  if (!hasExport && foreignExports.length + unreadable.length === 0) {
    reportBuilder.addRecoverableError(
      SINGLE_FILE_NAME,
      createInvalidFileError(
        `${createNoChatsError(SINGLE_FILE_NAME).message} Found ${formatFileNames(inputs) || 'nothing'}.`,
      ),
    );
  }
  const classified = new Set([...nativeExports, ...foreignExports, ...unreadable]);
  return { nativeExports, foreignExports, otherFiles: inputs.filter((input) => !classified.has(input)) };
}

const hasChatFileName = ({ name, isTopLevel: isChosen }: InputFile): boolean =>
  isChosen || JSON_EXTENSION.test(name) || !EXTENSION.test(name);
