// The differences between Chat Completions servers, and the fallback for each kind of refusal.

import { ANY_CALL_ID, type CallIdDialect, CALL_ID_FALLBACKS } from '../shared/call-ids.js';
import type { Fallback } from '../shared/dialect.js';
import {
  isMissingSignatureError,
  isSignedDataError,
  type SignedDataDialect,
  SIGNED_DATA_FALLBACKS,
} from '../shared/signed-data.js';
import { TOOL_HISTORY_FALLBACK, type ToolHistoryDialect } from '../shared/tool-history.js';
import type { HistoryDialect } from './request.js';

export interface OpenAiDialect extends HistoryDialect, CallIdDialect, SignedDataDialect, ToolHistoryDialect {
  outputLimitField: 'max_tokens' | 'max_completion_tokens';
  requestsUsage: boolean;
  disablesReasoningWithTools: boolean;
}

export function createInitialDialect(outputLimitField: OpenAiDialect['outputLimitField']): OpenAiDialect {
  return {
    outputLimitField,
    requestsUsage: true,
    disablesReasoningWithTools: false,
    reasoning: 'asReceived',
    addsPlaceholderSignatures: false,
    callIdPattern: ANY_CALL_ID,
    rejectedDigests: [],
    requiresToolDefinitions: false,
  };
}

const mentionsReasoningField = (errorText: string) => /reasoning_content|["'`.]reasoning\\*["'`:]/.test(errorText);
const forbidsExtraField = (errorText: string) => /extra_forbidden|extra inputs/i.test(errorText);

function requiresReasoningContent(errorText: string): boolean {
  const isRequired = /must be (passed|provided|sent|included)|missing|required/i.test(errorText);
  return errorText.includes('reasoning_content') && isRequired && !forbidsExtraField(errorText);
}

export function suggestsDisablingReasoning(errorText: string): boolean {
  return /reasoning.effort/i.test(errorText) && /\bnone\b/.test(errorText) && /tool|function/i.test(errorText);
}

export const DIALECT_FALLBACKS: Fallback<OpenAiDialect>[] = [
  {
    matches: (errorText) => /use \W*max_completion_tokens/i.test(errorText),
    apply: () => ({ outputLimitField: 'max_completion_tokens' }),
  },
  { matches: (errorText) => /stream_options|include_usage/.test(errorText), apply: () => ({ requestsUsage: false }) },

  { matches: suggestsDisablingReasoning, apply: () => ({ disablesReasoningWithTools: true }) },
  {
    matches: (errorText) => /reasoning.effort/i.test(errorText),
    apply: () => ({ disablesReasoningWithTools: false }),
  },

  // DeepSeek.
  { matches: requiresReasoningContent, apply: () => ({ reasoning: 'onEveryStep' }) },
  // Mistral.
  {
    matches: (errorText) => mentionsReasoningField(errorText) && forbidsExtraField(errorText),
    apply: () => ({ reasoning: 'contentList' }),
  },
  {
    matches: (errorText) => mentionsReasoningField(errorText) && !requiresReasoningContent(errorText),
    apply: () => ({ reasoning: 'omitted' }),
  },
  // Other servers send the same error as Mistral, but do not accept a content list either.
  {
    matches: (errorText) => /\b(content|thinking)\b/i.test(errorText),
    apply: ({ dialect }) => (dialect.reasoning === 'contentList' ? { reasoning: 'omitted' } : {}),
  },

  // Gemini.
  { matches: isMissingSignatureError, apply: () => ({ addsPlaceholderSignatures: true }) },
  ...SIGNED_DATA_FALLBACKS,
  { matches: isSignedDataError, apply: () => ({ addsPlaceholderSignatures: false }) },

  ...CALL_ID_FALLBACKS,
  TOOL_HISTORY_FALLBACK,
];
