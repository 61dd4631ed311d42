import { formatBytes } from '../format.js';
import { getDraft, setDraft } from './drafts.js';
import { showNotice } from './notice.js';

/** Leaves room for the text, within the 32 MiB of a message. */
const maxAttachmentBytes = 32e6;

function isText(bytes: Uint8Array) {
  try {
    return !new TextDecoder('utf-8', { fatal: true }).decode(bytes).includes('\0');
  } catch {
    return false;
  }
}

/** Browsers infer the type from the extension: most source code gets none, and TypeScript gets a video type. */
function detectMediaType({ type }: File, bytes: Uint8Array) {
  if (/^(text|image)\/|^application\/(pdf|json)$/.test(type)) return type;
  return isText(bytes) ? 'text/plain' : type || 'application/octet-stream';
}

/** Returns an error message if the file could not be attached. */
async function attachFile(chatId: string, file: File) {
  const bytes = getDraft(chatId).files.reduce((sum, { size }) => sum + size, file.size);
  if (bytes > maxAttachmentBytes)
    return `${file.name} does not fit: a message holds ${formatBytes(maxAttachmentBytes)} of files.`;
  // Copy the file, since it may be changed or deleted on disk before the message is sent.
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) return `${file.name} could not be read.`;
  const copy = new File([buffer], file.name, { type: detectMediaType(file, new Uint8Array(buffer)) });
  setDraft(chatId, { files: [...getDraft(chatId).files, copy] });
}

export async function attachFiles(chatId: string, files: readonly File[]) {
  const errors = [];
  for (const file of files) errors.push(await attachFile(chatId, file));
  if (errors.some(Boolean)) showNotice(errors.filter(Boolean).join(' '));
}
