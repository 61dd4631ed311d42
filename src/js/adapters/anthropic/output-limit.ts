// The API requires an output limit. This module chooses one if neither the session nor `body` sets it.

import { INVALID_REQUEST_STATUSES, type Fallback } from '../shared/dialect.js';

export interface OutputLimitDialect {
  /** False once the server has refused a limit that includes tokens for thinking. */
  reservesThinkingTokens: boolean;
  /** The highest output limit that the model accepts. */
  maxOutputLimit: number;
}

interface OutputLimitInputs {
  model: string;
  contextWindow: number | undefined;
  /** The request's `thinking` field. */
  thinking: { type?: unknown; budget_tokens?: unknown } | undefined;
}

const ANSWER_TOKENS = 8192;
/** Newer models think by default, within the output limit. Every model since Claude 4 accepts this value. */
const THINKING_AND_ANSWER_TOKENS = 32_000;
const LARGE_WINDOW_TOKENS = 100_000;

export function getDefaultOutputLimit(
  { model, contextWindow = Infinity, thinking }: OutputLimitInputs,
  dialect: OutputLimitDialect,
): number {
  const budget = typeof thinking?.budget_tokens === 'number' ? thinking.budget_tokens : 0;
  const hasUnboundedThinking = budget === 0 && thinking?.type !== 'disabled';
  // For Claude, a small `contextWindow` is the app's setting. For another model it may be the real limit.
  const canReserveThinking =
    dialect.reservesThinkingTokens && (contextWindow >= LARGE_WINDOW_TOKENS || /claude/i.test(model));
  const answerTokens = Math.min(ANSWER_TOKENS, Math.ceil(contextWindow / 8));
  return Math.min(
    hasUnboundedThinking && canReserveThinking ? THINKING_AND_ANSWER_TOKENS : budget + answerTokens,
    dialect.maxOutputLimit,
  );
}

const OUTPUT_LIMIT_MENTION = /(max(imum)?|output|completion).?tokens/i;
const TOKEN_QUOTA_MENTION = /tokens per|many tokens|\bTPM\b|quota/i;
const STATED_MAXIMUM = /(?:>|<=|\[1,|limit of|at most|equal to) ?([1-9]\d{2,})/;
/** The same request would fail again with these, so if a lower limit succeeds, the limit was the cause. */
const NON_TRANSIENT_STATUSES = [...INVALID_REQUEST_STATUSES, 402, 413];

/** Such a refusal depends on the size of this prompt. */
const mentionsContextWindow = (errorText: string) => /context/i.test(errorText);

function isPossibleOutputLimitError(errorText: string, status: number): boolean {
  // Anthropic's message for a prompt that exceeds the context window by itself.
  if (errorText.includes('prompt is too long')) return false;
  return (
    NON_TRANSIENT_STATUSES.includes(status) ||
    OUTPUT_LIMIT_MENTION.test(errorText) ||
    TOKEN_QUOTA_MENTION.test(errorText)
  );
}

export const OUTPUT_LIMIT_FALLBACKS: Fallback<OutputLimitDialect>[] = [
  {
    matches: (errorText) =>
      OUTPUT_LIMIT_MENTION.test(errorText) && STATED_MAXIMUM.test(errorText) && !mentionsContextWindow(errorText),
    apply: ({ errorText }) => ({ maxOutputLimit: Number(STATED_MAXIMUM.exec(errorText)?.[1]) }),
  },
  {
    matches: (errorText, status) => isPossibleOutputLimitError(errorText, status) && mentionsContextWindow(errorText),
    apply: () => ({ reservesThinkingTokens: false }),
    isForAnyStatus: true,
    isPerRequest: true,
  },
  { matches: isPossibleOutputLimitError, apply: () => ({ reservesThinkingTokens: false }), isForAnyStatus: true },
];
