// Reads a model's stream on its way to the app.

import type { GenerateResult, StreamPart } from './types.js';

/** These parts may precede a refusal that arrives inside the stream. */
const PREAMBLE_TYPES: readonly string[] = ['stream-start', 'response-metadata', 'raw', 'ping'];

/** Reads `source` up to its first output. Returns a stream of all its parts, and the error if that came first. */
export async function peekError(
  source: ReadableStream<StreamPart>,
): Promise<{ stream: ReadableStream<StreamPart>; errorPart: { error: unknown } | undefined }> {
  const reader = source.getReader();
  const peekedParts: StreamPart[] = [];
  let part: StreamPart | undefined;
  do {
    // A failed stream rejects again when the returned stream is read.
    part = (await reader.read().catch(() => undefined))?.value;
    if (part) peekedParts.push(part);
  } while (part && PREAMBLE_TYPES.includes(part.type));
  const stream = new ReadableStream<StreamPart>({
    async pull(controller) {
      const next = peekedParts.shift() ?? (await reader.read()).value;
      if (next) controller.enqueue(next);
      else controller.close();
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return { stream, errorPart: part?.type === 'error' ? part : undefined };
}

/** Passes every part on. The finish part waits for `onFinish`, so that the next step of a tool loop finds its result. */
export function observeReply(
  onFinish: (content: GenerateResult['content'], usage: GenerateResult['usage']) => Promise<void>,
): TransformStream<StreamPart, StreamPart> {
  let text = '';
  const toolCalls: GenerateResult['content'] = [];
  return new TransformStream({
    async transform(part, controller) {
      if (part.type === 'text-delta') text += part.delta;
      if (part.type === 'tool-call') toolCalls.push(part);
      if (part.type === 'finish') await onFinish([{ type: 'text', text }, ...toolCalls], part.usage);
      controller.enqueue(part);
    },
  });
}
