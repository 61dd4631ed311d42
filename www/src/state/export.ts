import type { Message, Part, Session } from 'chatfold';
import { toMarkdown } from 'chatfold/import';
import { create } from 'zustand';
import { moveSummariesToCutPoints } from '../chat/rows.js';
import { describeToolCall } from '../chat/tools.js';
import { withBackgroundSessions } from './background.js';
import { formatSummary } from './summaries.js';
import { readTitle } from './titles.js';

declare global {
  /** In Chromium only. */
  var showSaveFilePicker: ((options: { suggestedName: string }) => Promise<FileSystemFileHandle>) | undefined;
}

/** Above this storage usage, an export may not fit in a Blob. */
const maxBlobExportBytes = 500e6;
const markdownPageSize = 1000;

export const useExport = create<{ running: { fraction: number; cancel: () => void } | null }>(() => ({
  running: null,
}));

function downloadBlob(blob: Blob, name: string) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  // Safari reads the URL some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A large history is streamed to a file, if the browser supports that. */
async function pickFileIfHistoryIsLarge(suggestedName: string) {
  const { usage = 0 } = await navigator.storage.estimate();
  return usage > maxBlobExportBytes ? globalThis.showSaveFilePicker?.({ suggestedName }) : undefined;
}

export async function exportChats(sessionIds?: string[]) {
  if (useExport.getState().running) return;
  const name = `chatfold-${new Date().toISOString().slice(0, 10)}.jsonl`;
  const controller = new AbortController();
  const onProgress = (done: number, total: number) =>
    useExport.setState({ running: { fraction: total && done / total, cancel: () => controller.abort() } });
  const options = { ...(sessionIds && { sessionIds }), signal: controller.signal, onProgress };
  try {
    onProgress(0, 0);
    const file = sessionIds ? undefined : await pickFileIfHistoryIsLarge(name);
    await withBackgroundSessions(async (sessions) => {
      if (file) await sessions.exportStream(options).pipeTo(await file.createWritable());
      else downloadBlob(await sessions.export(options), name);
    });
  } catch (error) {
    const isPickerCancelled = error instanceof DOMException && error.name === 'AbortError';
    if (!isPickerCancelled && !controller.signal.aborted) throw error;
  } finally {
    useExport.setState({ running: null });
  }
}

/** Removes content meant for the model. Results of built-in tools contain ids, notes and text from other chats. */
function toDisplayMessage(message: Message): Message {
  // Each quote stays on a line of its own.
  if (message.role === 'summary')
    return { ...message, parts: [{ type: 'text', text: formatSummary(message, '  \n') }] };
  const describedTools = new Set<string>();
  const parts = message.parts.flatMap((part): Part[] => {
    if (part.type === 'toolResult' && describedTools.has(part.name)) return [];
    const description = part.type === 'toolCall' && describeToolCall(part);
    if (!description) return [part];
    describedTools.add(part.name);
    return [{ type: 'text', text: `\n\n${description}\n\n` }];
  });
  return { ...message, parts };
}

/** Downloads the active branch as Markdown, including compacted messages. */
export async function exportMarkdown(chat: Session) {
  const pages: Message[][] = [];
  for (let hasMore = true; hasMore;) {
    const before = pages[0]?.[0]?.sequence;
    const page = await chat.getMessages({ limit: markdownPageSize, ...(before !== undefined && { before }) });
    pages.unshift(page.messages);
    hasMore = page.hasMore;
  }
  const markdown = toMarkdown(moveSummariesToCutPoints(pages.flat()).map(toDisplayMessage));
  // The browser replaces characters that are invalid in a file name.
  downloadBlob(new Blob([markdown], { type: 'text/markdown' }), `${await readTitle(chat)}.md`);
}
