// Runs the app's callbacks for the engine.

import type { Callback } from '../types/generated.js';
import type { Options } from '../types/index.js';
import { createCallbackHandle, type HostHandle, normalizeChunks } from './callback-handle.js';
import { toJson } from './to-json.js';
import { ToolRegistry } from './tool-registry.js';
import type { TurnRegistry } from './turn-registry.js';
import { toMessage, toRequest } from './to-public.js';

/** The app's options and callbacks. */
export interface AppContext {
  options: Options;
  turns: TurnRegistry;
}

async function* runCallback(
  { options, turns }: AppContext,
  sessionId: string,
  callback: Callback,
  signal: AbortSignal,
): AsyncGenerator<unknown> {
  const { summaryClient, tools, compactor, interceptors = [] } = options;
  if (callback.type === 'chat') {
    const chat = callback.useSummaryClient ? summaryClient : turns.get(callback.turn).client;
    const request = await toRequest(callback.request);
    if (chat && !signal.aborted) yield* normalizeChunks(await chat({ ...request, signal }));
  } else if (callback.type === 'tools') {
    const turn = turns.get(callback.turn);
    if (typeof tools === 'function') turn.tools = await ToolRegistry.create(await tools({ sessionId }));
    yield turn.tools.toDefinitions();
  } else if (callback.type === 'checkCall' || callback.type === 'tool') {
    const { call } = callback;
    const registry = turns.get(callback.turn).tools;
    const context = { sessionId, toolCallId: call.id, signal, abortSignal: signal, messages: [], context: undefined };
    yield callback.type === 'tool' ? registry.run(call, context) : registry.needsApproval(call, context);
  } else if (callback.type === 'beforeTurn') {
    const interceptor = interceptors.filter((candidate) => candidate.onBeforeTurn)[callback.index];
    const hookResult = await interceptor?.onBeforeTurn?.({ sessionId, input: toMessage(sessionId, callback.input) });
    yield toJson({ system: hookResult?.system });
  } else if (typeof compactor === 'function') {
    const { previous, messages, focus, instructions, maxWords } = callback;
    yield toJson(
      await compactor(
        previous,
        messages.map((view) => toMessage(sessionId, view)),
        { signal, focus, instructions, maxWords },
      ),
    );
  }
}

/** Returns the result of `options.isOverflow`. Only a client or a compactor can overflow the context window. */
function checkOverflow(options: Options, { type }: Callback, error: unknown): boolean | undefined {
  if (type !== 'chat' && type !== 'compactor') return false;
  try {
    return options.isOverflow?.(error);
  } catch {
    // Report the client's error, not the error from `isOverflow`.
    return undefined;
  }
}

export function startCallback(app: AppContext, sessionId: string, callback: Callback): HostHandle {
  return createCallbackHandle((signal) => runCallback(app, sessionId, callback, signal), {
    isStream: callback.type === 'chat',
    isOverflow: (error) => checkOverflow(app.options, callback, error),
  });
}
