import {
  InvalidToolInputError,
  type LanguageModelUsage,
  type ProviderMetadata,
  RetryError,
  type TextStreamPart,
  type ToolSet,
} from 'ai';
import type { Chunk, FinishReason, Json } from '../../types/index.js';
import { createUsageChunk, omitEncryptedFields, UNMETERED_STEP } from '../shared/client.js';
import { assertReplySucceeded } from '../shared/finish-reason.js';
import { createCutOffError, extractErrorMessage, InStreamError } from '../shared/provider-error.js';
import { toSourcePart } from './sources.js';

type StreamPart = TextStreamPart<ToolSet>;

export const FINISH_REASONS = new Map<string | undefined, FinishReason>([
  ['stop', 'stop'],
  ['length', 'length'],
  ['tool-calls', 'toolCalls'],
  ['content-filter', 'contentFilter'],
]);

/** Converts the stream parts of `streamText` to chunks. */
export async function* readReply(stream: AsyncIterable<StreamPart>, signal: AbortSignal): AsyncGenerator<Chunk> {
  /** A signature may come with any event of its block, and belongs at the block's end. */
  const metadata = new Map<string, ProviderMetadata>();
  /** Calls whose input is streaming. Provider-executed calls are emitted later, together with their results. */
  const toolNamesById = new Map<string, string>();
  const sources: Chunk[] = [];
  let hasAnswer = false;
  let isFinished = false;
  let hasProviderCall = false;
  /** The text parts, reasoning parts and tool inputs that have started and not ended. */
  const openPartKeys = new Set<string>();

  for await (const part of stream) {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const key = type + part.id;
        if (part.type.endsWith('end')) openPartKeys.delete(key);
        else openPartKeys.add(key);
        if (part.providerMetadata) metadata.set(key, part.providerMetadata);
        const text = 'text' in part ? part.text : '';
        hasAnswer ||= type === 'text' && text.trim() !== '';
        yield type === 'text' || text === '' ? text : { type, text };
        if (part.type.endsWith('end') && metadata.has(key)) {
          yield { type, text: '', ...toProviderData(metadata.get(key)) };
          metadata.delete(key);
        }
        break;
      }
      case 'file':
        hasAnswer = true;
        yield {
          type: 'file',
          mediaType: part.file.mediaType,
          url: `data:${part.file.mediaType};base64,${part.file.base64}`,
        };
        break;
      case 'source':
        // Sources are emitted at the end of the step, so that they do not split a text part.
        sources.push(toSourceChunk(part));
        yield '';
        break;
      case 'tool-input-start':
        openPartKeys.add(`tool${part.id}`);
        if (!part.providerExecuted) toolNamesById.set(part.id, part.toolName);
        yield '';
        break;
      case 'tool-input-delta': {
        const name = toolNamesById.get(part.id);
        yield name === undefined ? '' : { type: 'toolInputDelta', id: part.id, name, text: part.delta };
        break;
      }
      case 'tool-result':
      case 'tool-error':
        yield* part.providerExecuted && !('preliminary' in part && part.preliminary)
          ? toProviderCallChunks(part)
          : [''];
        break;
      case 'tool-call':
        openPartKeys.delete(`tool${part.toolCallId}`);
        hasAnswer ||= !part.providerExecuted;
        hasProviderCall ||= part.providerExecuted === true;
        yield part.providerExecuted ? '' : toToolCallChunk(part);
        break;
      case 'finish-step':
        yield* sources.splice(0);
        yield toUsageChunk(part.usage);
        if (hasProviderCall) yield UNMETERED_STEP;
        yield toFinishChunk(part, hasAnswer, openPartKeys.size > 0);
        isFinished = true;
        break;
      case 'error':
        throw RetryError.isInstance(part.error) ? part.error.lastError : part.error;
      default:
        yield '';
    }
  }
  signal.throwIfAborted();
  // The SDK's own `timeout` ends the stream with no error.
  if (!isFinished) throw createCutOffError();
}

function toToolCallChunk(part: Extract<StreamPart, { type: 'tool-call' }>): Chunk {
  const inputError = part.invalid && InvalidToolInputError.isInstance(part.error) ? part.error : undefined;
  return {
    type: 'toolCall',
    id: part.toolCallId,
    name: part.toolName,
    ...(inputError ? { input: {}, inputError: inputError.message } : { input: (part.input || {}) as Json }),
    ...toProviderData(part.providerMetadata),
  };
}

/** Omits the provider data, so that later requests contain a plain call and result, which every model accepts. */
function toProviderCallChunks(part: Extract<StreamPart, { type: 'tool-result' | 'tool-error' }>): Chunk[] {
  const call = { id: part.toolCallId, name: part.toolName };
  const outcome =
    part.type === 'tool-error'
      ? { output: extractErrorMessage(part.error), isError: true }
      : { output: omitEncryptedFields(part.output) };
  return [
    { type: 'toolCall', ...call, input: (part.input ?? {}) as Json },
    { type: 'toolResult', ...call, ...outcome },
  ];
}

function toSourceChunk(source: Extract<StreamPart, { type: 'source' }>): Chunk {
  const { id: sourceId } = source;
  if (source.sourceType === 'url') return toSourcePart({ ...source, type: 'source-url', sourceId });
  return toSourcePart({ ...source, type: 'source-document', sourceId });
}

function toProviderData(metadata: ProviderMetadata | undefined): { providerData?: Json } {
  return metadata ? { providerData: { aiSdk: metadata as Json } } : {};
}

function toUsageChunk({ inputTokens, outputTokens, inputTokenDetails, outputTokenDetails }: LanguageModelUsage): Chunk {
  return createUsageChunk({
    inputTokens,
    outputTokens,
    cachedInputTokens: inputTokenDetails.cacheReadTokens,
    reasoningTokens: outputTokenDetails.reasoningTokens,
  });
}

function toFinishChunk(
  step: Extract<StreamPart, { type: 'finish-step' }>,
  hasAnswer: boolean,
  hasOpenPart: boolean,
): Chunk {
  const { finishReason, rawFinishReason, usage } = step;
  if (finishReason === 'error') throw new InStreamError(rawFinishReason ?? 'it gave no reason');
  // The SDK synthesizes this finish part for a stream that ends without one.
  if (finishReason === 'other' && rawFinishReason === undefined && usage.outputTokens === undefined)
    throw createCutOffError();
  const reason = FINISH_REASONS.get(finishReason) ?? 'other';
  if (finishReason === 'interrupted' || (reason === 'other' && hasOpenPart)) throw createCutOffError();
  assertReplySucceeded({ wireReason: rawFinishReason, reason, hasAnswer });
  return { type: 'finish', reason };
}
