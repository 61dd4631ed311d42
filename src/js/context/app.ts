// The object through which the wasm reads the history and calls the app. `src/web/standalone.rs` binds its methods.

import { createCallbackHandle, type HostHandle, normalizeChunks } from '../core/callback-handle.js';
import { createCountReader } from '../core/count-reader.js';
import { sampleDataUrl } from '../core/files.js';
import { createTimeSlicer } from '../core/scheduler.js';
import { toJson } from '../core/to-json.js';
import { toMessage, toRequest } from '../core/to-public.js';
import type { ChatfoldError } from '../error.js';
import type { MessageView } from '../types/generated.js';
import type { ChatRequest } from '../types/index.js';
import type { History } from './history.js';
import type { ContextOptions } from './types.js';
import type { ClientCall, CompactorCall } from './wire.js';

const DEFAULT_TIMEOUT_MS = 120_000;
/** The longest delay that `setTimeout` accepts. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface SummaryRequest extends ChatRequest {
  /** Set if the request continues the chat's prompt: all its messages in the app's format. */
  chatMessages?: unknown[];
}

export interface App {
  readMessage(sequence: number): object;
  serializeMessages(start: number, end: number): string;
  sampleFile(url: string): string;
  countTokens(text: string): number | undefined;
  startCall(call: ClientCall | CompactorCall): HostHandle;
  isAborted(): boolean;
  yieldIfNeeded(): Promise<void>;
}

async function* runCall(
  call: ClientCall | CompactorCall,
  history: History,
  { client, compactor }: ContextOptions,
  signal: AbortSignal,
): AsyncGenerator<unknown> {
  if ('request' in call) {
    const request: SummaryRequest = { ...(await toRequest(call.request)), signal };
    const instruction = request.messages.at(-1)?.parts.at(-1);
    if (request.sharesPrefix && call.prefix && instruction?.type === 'text')
      request.chatMessages = history.buildSummaryRequest(call.prefix, instruction.text.trimStart());
    if (client) yield* normalizeChunks(await client(request));
  } else if (typeof compactor === 'function') {
    const { previous, instructions, maxWords } = call;
    const messages = call.messages.map(({ sequence, ...fields }) => {
      const record = { ...fields, status: 'complete' } as MessageView['record'];
      return toMessage('', { record, sequence, branch: { index: 0, count: 1 }, compacted: false, compactedInto: null });
    });
    yield toJson(await compactor(previous, messages, { signal, focus: null, instructions, maxWords }));
  }
}

/** Makes `handle.next` reject when `signal` aborts or `timeoutMs` passes, even if the callback never settles. */
function addTimeout(handle: HostHandle, { signal, timeoutMs = DEFAULT_TIMEOUT_MS }: ContextOptions): HostHandle {
  function next(): Promise<unknown> {
    const { promise, resolve, reject } = Promise.withResolvers();
    const timeoutMessage = `The summarizer timed out after ${timeoutMs} ms of silence.`;
    const timer = setTimeout(() => reject({ timeoutMessage }), Math.min(timeoutMs, MAX_TIMER_MS));
    const abort = (): void => reject({ isAborted: true });
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    else handle.next().then(resolve, reject);
    return promise.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    });
  }
  return { next, release: () => handle.release() };
}

export function createApp(
  history: History,
  options: ContextOptions,
  onTokenizerError: (error: ChatfoldError) => void,
): App {
  const readCountSafely = createCountReader(onTokenizerError);
  const yieldIfNeeded = createTimeSlicer();
  return {
    readMessage: (sequence) => history.readMessage(sequence),
    serializeMessages: (start, end) => history.serializeRange(start, end),
    sampleFile: sampleDataUrl,
    countTokens: (text) => readCountSafely('countTokens', () => options.countTokens?.(text) ?? null),
    startCall: (call) =>
      addTimeout(
        createCallbackHandle((signal) => runCall(call, history, options, signal), { isStream: 'request' in call }),
        options,
      ),
    isAborted: () => options.signal?.aborted === true,
    yieldIfNeeded: async () => yieldIfNeeded(),
  };
}
