// Converts a turn's transcript to the UI messages that a route receives.

import { isToolUIPart, type UIMessage } from 'ai';
import { toDataUrl } from '../../../core/files.js';
import type { Message, Part, TranscriptEntry } from '../../../types/index.js';
import type { UIPart } from '../ui-part-metadata.js';
import type { PartTarget } from '../tool-parts.js';
import { replaceIfTruncated } from '../truncated-calls.js';
import { toUIParts } from '../ui-parts.js';
import type { RequestEntry } from './provider-data.js';

const BACKGROUND_ID_PREFIX = 'chatfold-background';

/** Returns true for the message with the summary, quotes and notes, which exists only in a request. */
export function isBackgroundMessage({ id }: UIMessage): boolean {
  return id.startsWith(BACKGROUND_ID_PREFIX);
}

/** `loadMessage` returns the stored, untruncated message. */
export function toRequestEntries(
  transcript: TranscriptEntry[],
  loadMessage: (id: string) => Promise<Message | null>,
): Promise<RequestEntry[]> {
  return Promise.all(
    transcript.map(async ({ id: storedId, role, parts, metadata, isWhole }, index) => {
      const id = storedId ?? `${BACKGROUND_ID_PREFIX}-${index}`;
      const target = index === transcript.length - 1 ? 'resumed' : 'history';
      const keyedParts = toUIParts({ id, role, parts: await Promise.all(parts.map(withDataUrl)) }, target);
      const sentParts = keyedParts.map(({ part }) => part);
      const stored = !isWhole && sentParts.some(isToolUIPart) && (await loadMessage(id));
      const storedParts = stored && toUIParts({ id, role, parts: stored.parts }, target).map(({ part }) => part);
      const validParts = storedParts ? replaceTruncatedCalls(sentParts, storedParts, target) : sentParts;
      return {
        message: { id, role, parts: validParts, ...(metadata !== null && { metadata }) },
        isOriginal: isWhole && storedId !== null,
        prefixDigests: new Map(keyedParts.map(({ part, prefixDigest }) => [part, prefixDigest])),
      };
    }),
  );
}

async function withDataUrl(part: Part): Promise<Part> {
  return part.type === 'file' && part.blob ? { ...part, url: await toDataUrl(part.blob, part.mediaType) } : part;
}

function replaceTruncatedCalls(sentParts: UIPart[], stored: UIPart[], target: PartTarget): UIPart[] {
  const storedCalls = stored.filter(isToolUIPart);
  return sentParts.map((part) => {
    if (!isToolUIPart(part)) return part;
    const matchingCalls = storedCalls.filter(({ toolCallId }) => toolCallId === part.toolCallId);
    return replaceIfTruncated(part, matchingCalls, target === 'resumed');
  });
}
