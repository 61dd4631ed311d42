// One call of the wrapped model: prepares its prompt from the stored state, and records its outcome.

import type { ModelMessage } from 'ai';
import { getLowestLimit } from '../../adapters/shared/client.js';
import type { ContextSnapshot } from '../../types/index.js';
import type { SummaryRequest } from '../app.js';
import { History } from '../history.js';
import { runOperation, toContextResult } from '../operation.js';
import type { OperationOptions } from '../options.js';
import type { ContextResult, ContextSettings } from '../types.js';
import { runExclusive } from './lock.js';
import { computeDigest, PrefixStore, type StoredEntry } from './prefix-store.js';
import { type CallMethod, streamSummary } from './summary-client.js';
import type { CallParams, GenerateResult, Model, StateStore } from './types.js';

export interface MiddlewareConfig {
  settings: ContextSettings;
  stateStore: StateStore;
  onContext: ((context: ContextSnapshot) => void) | undefined;
  onError: (error: unknown) => void;
}

export class ChatCall {
  readonly #config: MiddlewareConfig;
  readonly #model: Model;
  readonly #method: CallMethod;
  readonly #params: CallParams;
  readonly #history: History;
  readonly #store: PrefixStore;
  /** The provider's prompt cache is of no use if the system prompt differs from that of the previous request. */
  #hasSystemChanged = false;
  /** Undefined until the first `run`. */
  #entry: StoredEntry | undefined;

  constructor(config: MiddlewareConfig, model: Model, method: CallMethod, params: CallParams) {
    this.#config = config;
    this.#model = model;
    this.#method = method;
    this.#params = params;
    this.#history = new History(params.prompt, 'model');
    const roles = params.prompt.map(({ role }) => role);
    this.#store = new PrefixStore(config.stateStore, this.#history, roles, config.onError);
  }

  /** Returns the parameters for another attempt. Rejects with `error` if no smaller request can avoid it. */
  async prepareRetry(error: unknown): Promise<CallParams> {
    if (error == null || this.#params.abortSignal?.aborted) throw error;
    return this.prepareParams(error);
  }

  async prepareParams(error?: unknown): Promise<CallParams> {
    const { messages, context, compaction, maxOutputTokens } = await this.run('prepare', error);
    if (compaction?.error) this.#config.onError(compaction.error);
    this.#reportContext(context);
    return { ...this.#params, prompt: messages, ...(maxOutputTokens !== null && { maxOutputTokens }) };
  }

  /** Calls that differ at most in their newest user message run one at a time, so that they share one summary. */
  async run(operation: 'prepare' | 'compact', error?: unknown): Promise<ContextResult<CallParams['prompt'][number]>> {
    const { abortSignal, prompt } = this.#params;
    const store = this.#store;
    const lockKey = await store.getKey(store.sharedLength);
    abortSignal?.throwIfAborted();
    return runExclusive(lockKey, abortSignal, async () => {
      const entry = (this.#entry ??= await this.#loadEntry(operation));
      const options = { ...this.#createOptions(entry), error };
      const result = await runOperation(operation, this.#history, options);
      entry.state = result.state;
      entry.usage = undefined;
      await store.write(prompt.length, entry);
      if (result.compaction && store.sharedLength < prompt.length) await store.write(store.sharedLength, entry);
      return toContextResult(this.#history, result);
    });
  }

  /** `content` is the text and the tool calls of the reply. */
  async recordReply(content: GenerateResult['content'], usage: GenerateResult['usage']): Promise<void> {
    const entry = this.#entry as StoredEntry;
    // A provider that runs tools reports the sum of its internal calls, which does not measure the prompt.
    if (!content.some((part) => part.type === 'tool-call' && part.providerExecuted)) {
      const { total: outputTokens, reasoning: reasoningTokens } = usage.outputTokens;
      entry.usage = { inputTokens: usage.inputTokens.total, outputTokens, reasoningTokens };
      await this.#store.write(this.#params.prompt.length, entry);
    }
    if (!this.#config.onContext) return;
    const reply = { role: 'assistant', content: content.filter(({ type }) => type === 'text' || type === 'tool-call') };
    const history = new History([...this.#params.prompt, reply as ModelMessage], 'model');
    this.#reportContext((await runOperation('measure', history, this.#createOptions(entry))).context);
  }

  /**
   * Keys leave out the system prompt, which often contains the time. A summarizer that has seen it may have repeated
   * it, so such a state applies only under the same system prompt: a copy of the chat may belong to another user.
   */
  async #loadEntry(operation: 'prepare' | 'compact'): Promise<StoredEntry> {
    const [stored, systemDigest] = await Promise.all([
      this.#store.findLongest(),
      computeDigest(JSON.stringify(this.#history.systemTexts)),
    ]);
    if (!stored) return { state: null, systemDigest, hasSeenSystem: false, hasLostSummary: false };
    // A manual compaction sends no prompt, so it keeps the state bound to the same system prompt.
    if (stored.systemDigest === systemDigest || operation === 'compact') return { ...stored };
    this.#hasSystemChanged = true;
    if (stored.hasSeenSystem === false) return { ...stored, systemDigest };
    return { state: null, systemDigest, hasSeenSystem: false, hasLostSummary: true };
  }

  #createOptions(entry: StoredEntry): OperationOptions {
    const { settings } = this.#config;
    const params = this.#params;
    const reusesPromptCache = !this.#hasSystemChanged && !entry.hasLostSummary;
    const chatModelClient = (request: SummaryRequest) => {
      entry.hasSeenSystem ||= request.chatMessages !== undefined && this.#history.systemTexts.length > 0;
      return streamSummary(this.#model, this.#method, request, params);
    };
    return {
      ...settings,
      format: 'model',
      state: entry.state,
      usage: entry.usage,
      tools: params.tools,
      model: this.#model.modelId,
      hasSummaryClient: settings.client !== undefined,
      signal: params.abortSignal,
      maxOutputTokens: getLowestLimit(settings.maxOutputTokens, params.maxOutputTokens),
      client: settings.client ?? chatModelClient,
      compaction: { ...settings.compaction, ...(!reusesPromptCache && { reusePromptCache: false }) },
    };
  }

  #reportContext(context: ContextSnapshot): void {
    try {
      this.#config.onContext?.(context);
    } catch (error) {
      this.#config.onError(error);
    }
  }
}
