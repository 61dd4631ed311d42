// Converts the engine's values to their public types.

import { ChatfoldError } from '../error.js';
import type {
  CoreEvent,
  ErrorData,
  StoredPart,
  Usage,
  MessageView,
  WireCompaction,
  WireRequest,
} from '../types/generated.js';
import type { ChatRequest, Compaction, FilePart, Message, Part, PromptMessage, TokenCounts } from '../types/index.js';
import { mapFiles, toDataUrl, toPart } from './files.js';

/** Events that only the tab generating a reply receives from its engine. It forwards them to other tabs. */
const LIVE_EVENTS = ['draft', 'delta', 'partSet', 'toolInputDelta', 'compactionProgress'] as const;
export type LiveEvent = Extract<CoreEvent, { type: (typeof LIVE_EVENTS)[number] }>;

export const isLiveEvent = (event: CoreEvent): event is LiveEvent => LIVE_EVENTS.some((type) => type === event.type);

export function joinTextParts(parts: readonly (Part | StoredPart)[]): string {
  let text = '';
  for (const part of parts) if (part.type === 'text') text += part.text;
  return text;
}

function toTokenCounts({ inputTokens, outputTokens, cachedInputTokens, reasoningTokens }: Usage): TokenCounts {
  return { inputTokens, outputTokens, cachedInputTokens, reasoningTokens };
}

export function toMessage(
  sessionId: string,
  { record, sequence, branch, compacted, compactedInto }: MessageView,
): Message {
  return {
    id: record.id,
    sessionId,
    sequence,
    role: record.role,
    status: record.status,
    parts: record.parts.map(toPart),
    text: joinTextParts(record.parts),
    finishReason: record.finishReason ?? null,
    model: record.model ?? null,
    usage: record.usage ? toTokenCounts(record.usage) : null,
    createdAt: record.createdAt,
    compacted,
    compactedIntoMessageId: compactedInto,
    pinned: record.pinned ?? false,
    branch,
    contextTokens: record.contextTokens ?? null,
    metadata: record.metadata ?? null,
    ...(record.role === 'summary' && record.lineage?.edited !== undefined && { edited: true }),
  };
}

export function toError(
  sessionId: string,
  { code, message, cause, messageId, reply, details }: ErrorData,
): ChatfoldError {
  return new ChatfoldError(code, message, {
    cause: cause ?? undefined,
    messageId: messageId ?? undefined,
    reply: reply ? toMessage(sessionId, reply) : undefined,
    details: details ?? undefined,
  });
}

export function toCompaction(sessionId: string, { summary, error, ...rest }: WireCompaction): Compaction {
  return { ...rest, summary: summary && toMessage(sessionId, summary), error: error && toError(sessionId, error) };
}

/** A model receives a Blob as a data URL. */
async function inlineBlobAsDataUrl({ blob, ...file }: FilePart): Promise<FilePart> {
  return blob ? { ...file, url: await toDataUrl(blob, file.mediaType) } : file;
}

export async function toRequest({ transcript, ...request }: WireRequest): Promise<Omit<ChatRequest, 'signal'>> {
  const messages: PromptMessage[] = [];
  for (const message of request.messages) {
    const parts = (await mapFiles(message.parts.map(toPart), inlineBlobAsDataUrl)) as PromptMessage['parts'];
    messages.push({ role: message.role, parts, text: joinTextParts(parts) });
  }
  const entries = transcript?.map((entry) => ({ ...entry, parts: entry.parts.map(toPart) }));
  return { ...request, messages, ...(entries && { transcript: entries }) };
}
