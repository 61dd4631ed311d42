// Compaction as a middleware of the AI SDK, versions 6 and 7.

import { checkArgument } from '../../arguments.js';
import { checkSettings } from '../options.js';
import { ChatCall, type MiddlewareConfig } from './chat-call.js';
import { createMemoryStore } from './memory-store.js';
import { observeReply, peekError } from './reply-stream.js';
import type { CallParams, CompactionMiddleware, CompactionMiddlewareOptions, StateStore } from './types.js';

export type { CompactionMiddleware, CompactionMiddlewareOptions, CompactOptions, StateStore } from './types.js';

const MAX_CACHED_CHARACTERS = 32_000_000;

/** Shared by all middlewares, since a route often creates one for each request. */
let defaultStore: StateStore | undefined;

function parseOptions(options: CompactionMiddlewareOptions): MiddlewareConfig {
  checkSettings(options, ['stateStore', 'onContext', 'onError']);
  const {
    stateStore = (defaultStore ??= createMemoryStore(MAX_CACHED_CHARACTERS)),
    onContext,
    onError = (error) => console.error(error),
    ...settings
  } = options;
  const isStore = typeof stateStore?.get === 'function' && typeof stateStore.set === 'function';
  checkArgument(isStore, 'stateStore', 'an object with the methods `get` and `set`', stateStore);
  checkArgument(onContext === undefined || typeof onContext === 'function', 'onContext', 'a function', onContext);
  checkArgument(typeof onError === 'function', 'onError', 'a function', onError);
  return { settings, stateStore, onContext, onError };
}

/** Returns a middleware for `wrapLanguageModel` that fits each prompt into the context window. */
export function compactionMiddleware(options: CompactionMiddlewareOptions): CompactionMiddleware {
  const config = parseOptions(options);
  return {
    // Version 6 requires this value, and version 7 accepts any.
    specificationVersion: 'v3',

    async wrapGenerate({ model, params }) {
      const call = new ChatCall(config, model, 'doGenerate', params);
      let prepared = await call.prepareParams();
      for (;;) {
        try {
          const result = await model.doGenerate(prepared);
          await call.recordReply(result.content, result.usage).catch(config.onError);
          return result;
        } catch (error) {
          prepared = await call.prepareRetry(error);
        }
      }
    },

    async wrapStream({ model, params }) {
      const call = new ChatCall(config, model, 'doStream', params);
      let prepared = await call.prepareParams();
      for (;;) {
        let result;
        try {
          result = await model.doStream(prepared);
        } catch (error) {
          prepared = await call.prepareRetry(error);
          continue;
        }
        const { stream, errorPart } = await peekError(result.stream);
        const retry = errorPart && (await call.prepareRetry(errorPart.error).catch(() => undefined));
        if (!retry) {
          const observer = observeReply((content, usage) => call.recordReply(content, usage).catch(config.onError));
          return { ...result, stream: stream.pipeThrough(observer) };
        }
        prepared = retry;
        stream.cancel().catch(config.onError);
      }
    },

    async compact({ model, messages, system, tools, signal }) {
      checkArgument(typeof model?.doGenerate === 'function', 'model', 'an AI SDK language model object', model);
      checkArgument(Array.isArray(messages), 'messages', 'an array', messages);
      // Only the wrapped call converts messages to a provider's prompt, so this summary uses the transcript.
      const settings = { ...config.settings, compaction: { ...config.settings.compaction, reusePromptCache: false } };
      const prompt = [...(system ? [{ role: 'system', content: system }] : []), ...messages] as CallParams['prompt'];
      const params = { prompt, tools: tools as CallParams['tools'], abortSignal: signal };
      const call = new ChatCall({ ...config, settings }, model, 'doStream', params);
      const { context, compaction } = await call.run('compact');
      return { context, compaction };
    },
  };
}
