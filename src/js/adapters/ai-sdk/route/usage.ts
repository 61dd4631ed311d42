import type { LanguageModelUsage, UIMessage, UIMessageChunk } from 'ai';
import type { Chunk, TokenCounts } from '../../../types/index.js';
import { createUsageChunk, UNMETERED_STEP } from '../../shared/client.js';

/** The AI SDK's usage object is assignable to this type. */
export type ReportedUsage = { [Name in keyof TokenCounts]?: number | null | undefined } & Partial<
  Pick<LanguageModelUsage, 'inputTokenDetails' | 'outputTokenDetails'>
>;
export type FindUsage<ChatMessage extends UIMessage = UIMessage> = (reply: ChatMessage) => ReportedUsage | undefined;

export const findUsageInMetadata: FindUsage = ({ metadata }) =>
  (metadata as { usage?: ReportedUsage } | null | undefined)?.usage;

/** Reads the usage that one request reports per step. In the reply, each step's counts replace the previous step's. */
export class UsageTracker {
  /** The input count of the request's first step, which has only the request's own messages. */
  firstInputTokens = 0;
  readonly #find: () => ReportedUsage | undefined;
  /** The last report, which may belong to an earlier request. */
  #lastReportJson: string | undefined;
  #isNewStep = false;
  /** The provider ran a tool in the last step, so that step's usage is a sum over several model calls. */
  #hasProviderCall = false;
  #stepInputTokens = 0;
  #earlierInputTokens = 0;

  constructor(reply: UIMessage, find: FindUsage) {
    this.#find = () => find(reply);
    this.#lastReportJson = JSON.stringify(this.#tryFind());
  }

  /** Returns the usage chunks that result from applying `chunk` to the reply. */
  observe(chunk: UIMessageChunk): Chunk[] {
    if (chunk.type === 'start-step') {
      this.#isNewStep = true;
      this.#hasProviderCall = false;
    }
    this.#hasProviderCall ||= 'providerExecuted' in chunk && chunk.providerExecuted === true;
    return chunk.type.endsWith('-delta') ? [] : this.#reportChange(this.#tryFind());
  }

  flush(): Chunk[] {
    return [...this.#reportChange(this.#find()), ...(this.#hasProviderCall ? [UNMETERED_STEP] : [])];
  }

  #tryFind(): ReportedUsage | undefined {
    try {
      return this.#find();
    } catch {
      // The app's `find` may assume a finished reply.
      return undefined;
    }
  }

  #reportChange(usage: ReportedUsage | undefined): Chunk[] {
    const reportJson = JSON.stringify(usage);
    if (!usage || reportJson === this.#lastReportJson) return [];
    this.#lastReportJson = reportJson;
    const inputTokens = usage.inputTokens ?? 0;
    const startsStep = this.#isNewStep;
    const isTotalOfSteps =
      !startsStep && this.#earlierInputTokens > 0 && inputTokens === this.#earlierInputTokens + this.#stepInputTokens;
    if (isTotalOfSteps) return [];
    if (startsStep) this.#earlierInputTokens += this.#stepInputTokens;
    this.#stepInputTokens = inputTokens;
    this.firstInputTokens ||= inputTokens;
    this.#isNewStep = false;
    return [{ ...toUsageChunk(usage), startsStep }];
  }
}

function toUsageChunk(usage: ReportedUsage): Extract<Chunk, { type: 'usage' }> {
  const { inputTokens, outputTokens, cachedInputTokens, reasoningTokens, inputTokenDetails, outputTokenDetails } =
    usage;
  return createUsageChunk({
    inputTokens,
    outputTokens,
    cachedInputTokens: inputTokenDetails?.cacheReadTokens ?? cachedInputTokens,
    reasoningTokens: outputTokenDetails?.reasoningTokens ?? reasoningTokens,
  });
}
