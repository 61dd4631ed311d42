import { isToolUIPart, type UIMessage } from 'ai';
import { isBackgroundMessage } from './request-messages.js';

/** A smaller decrease of a request is within the error of the estimate. */
const MIN_SHRINK_TOKENS = 200;
/** The range of a provider's count for new messages, as a multiple of their estimate. */
const MIN_GROWTH_RATIO = 0.4;
const MAX_GROWTH_RATIO = 3;
/** Allows for the provider's framing of the new messages. */
const GROWTH_MARGIN_TOKENS = 50;

interface MeasuredRequest {
  tokensById: Map<string, number>;
  estimatedTokens: number;
  reportedTokens: number;
}

/**
 * Detects a route that loads the history itself. When a request shrinks, such a route's input count still grows by the
 * size of the new messages. The next request must confirm that, because a single count can be a spike.
 */
export class IgnoredListDetector {
  isListIgnored = false;
  readonly #estimateTokens: (text: string) => number;
  #previous: MeasuredRequest | undefined;
  #isSuspected = false;

  constructor(estimateTokens: (text: string) => number) {
    this.#estimateTokens = estimateTokens;
  }

  /** `reportedTokens` is the input count of the first step of the request that had `messages`. */
  observe(messages: UIMessage[], reportedTokens: number): void {
    const previous = this.#previous;
    const current: MeasuredRequest = { tokensById: new Map(), estimatedTokens: 0, reportedTokens };
    let addedTokens = 0;
    for (const message of messages) {
      const tokens = this.#estimateTokens(getPromptText(message));
      current.tokensById.set(message.id, tokens);
      current.estimatedTokens += tokens;
      if (!isBackgroundMessage(message))
        addedTokens += Math.max(0, tokens - (previous?.tokensById.get(message.id) ?? 0));
    }
    this.#previous = current;
    if (!previous) return;

    const growth = reportedTokens - previous.reportedTokens;
    const hasGrownByNewMessages =
      growth > addedTokens * MIN_GROWTH_RATIO && growth <= addedTokens * MAX_GROWTH_RATIO + GROWTH_MARGIN_TOKENS;
    const hasShrunk = current.estimatedTokens <= previous.estimatedTokens - MIN_SHRINK_TOKENS;
    this.isListIgnored = this.#isSuspected && hasGrownByNewMessages;
    this.#isSuspected = hasShrunk && hasGrownByNewMessages;
  }
}

function getPromptText({ parts }: UIMessage): string {
  const texts = parts.map((part) => {
    if (isToolUIPart(part)) return JSON.stringify([part.input, part.output]);
    return part.type === 'text' ? part.text : '';
  });
  return texts.join('\n');
}
