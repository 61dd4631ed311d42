// A `steering-message` part is a user message inside a reply. Its texts are stored as text parts authored by the user.

import type { UIMessage } from 'ai';
import type { TextPart } from '../../types/index.js';

export type InlineUserMessage = Extract<UIMessage['parts'][number], { type: 'steering-message' }>;
/** An inner part as stored in the metadata part. A text part has no `text` until the stored text is restored. */
type InnerPart = { type: string; text?: string };

export function toUserTextParts({ parts }: InlineUserMessage): TextPart[] {
  return parts.flatMap((part) =>
    part.type === 'text' && part.text ? [{ type: 'text', text: part.text, providerData: { author: 'user' } }] : [],
  );
}

/** Returns the inner parts without the texts that `toUserTextParts` holds. */
export function omitTexts({ parts }: InlineUserMessage): InnerPart[] {
  return parts.map((part: InnerPart) => {
    const { text, ...fields } = part;
    return part.type === 'text' && text ? fields : part;
  });
}

export function isMissingText(part: InnerPart | null): boolean {
  return part?.type === 'text' && part.text === undefined;
}

/** Returns the inner parts of a `steering-message` part, and an empty array for any other value. */
export function getInnerParts({ type, parts }: { type: string; parts?: unknown }): InnerPart[] {
  return type === 'steering-message' && Array.isArray(parts) ? (parts as InnerPart[]) : [];
}
