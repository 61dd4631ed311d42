// A history can hold tool call ids from any provider, and some providers accept only their own id format.

import type { PromptMessage, PromptPart } from '../../types/index.js';
import type { Fallback } from './dialect.js';

export interface CallIdDialect {
  callIdPattern: RegExp;
}

export const ANY_CALL_ID = /^/;
/** The strictest format, so every generated id matches it. */
const MISTRAL_CALL_ID = /^[a-zA-Z0-9]{9}$/;
/** OpenAI's maximum length, and the characters that Anthropic and Bedrock accept. */
const PORTABLE_CALL_ID = /^[\w-]{1,40}$/;

const CALL_ID_MENTION = /(call|tool.?use).?ids?\b|tool_calls\W+\d+\W+id\b/i;

export const CALL_ID_FALLBACKS: Fallback<CallIdDialect>[] = [
  {
    matches: (errorText) =>
      CALL_ID_MENTION.test(errorText) &&
      /too long|max(imum)?.length|at most|longer than|exceed|pattern|constraint/i.test(errorText),
    apply: () => ({ callIdPattern: PORTABLE_CALL_ID }),
  },
  {
    matches: (errorText) =>
      CALL_ID_MENTION.test(errorText) && /a-z|alphanumeric|\b(9|nine) (char|letter)|length of 9\b/i.test(errorText),
    apply: () => ({ callIdPattern: MISTRAL_CALL_ID }),
  },
];

/** Replaces ids that do not match `callIdPattern`. Each depends only on earlier calls, so the prefix is stable. */
export function replaceInvalidCallIds(messages: PromptMessage[], callIdPattern: RegExp): PromptMessage[] {
  const wireIds = new Map<string, string>();
  const usedIds = new Set<string>();

  function replaceId(part: PromptPart): PromptPart {
    if (part.type === 'toolResult') return { ...part, id: wireIds.get(part.id) ?? part.id };
    if (part.type !== 'toolCall') return part;
    let id = part.id;
    for (let counter = usedIds.size; !callIdPattern.test(id) || usedIds.has(id); counter++) {
      id = `call${counter.toString(36).padStart(5, '0')}`;
    }
    usedIds.add(id);
    wireIds.set(part.id, id);
    return { ...part, id };
  }

  return messages.map((message) => ({ ...message, parts: message.parts.map(replaceId) }));
}
