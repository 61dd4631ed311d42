// Lets the wrapped model write the summary.

import type { ChatRequest, Chunk, FinishReason } from '../../types/index.js';
import type { SummaryRequest } from '../app.js';
import type { CallParams, GenerateResult, Model, StreamPart } from './types.js';

export type CallMethod = 'doGenerate' | 'doStream';

const FINISH_REASONS = new Map<string, FinishReason | 'interrupted'>([
  ['stop', 'stop'],
  ['length', 'length'],
  ['tool-calls', 'toolCalls'],
  ['content-filter', 'contentFilter'],
  ['interrupted', 'interrupted'],
]);

/** Calls `method`. A generated result becomes the parts that a stream would have had. */
async function* readParts(
  model: Model,
  method: CallMethod,
  params: CallParams,
): AsyncGenerator<StreamPart | GenerateResult['content'][number]> {
  if (method === 'doGenerate') {
    const { content, finishReason, usage } = await model.doGenerate(params);
    yield* [...content, { type: 'finish' as const, finishReason, usage }];
  } else {
    yield* (await model.doStream(params)).stream;
  }
}

function toTranscriptPrompt({ system, messages }: ChatRequest): CallParams['prompt'] {
  const content = messages.map(({ text }) => ({ type: 'text' as const, text }));
  return [
    { role: 'system', content: system },
    { role: 'user', content },
  ];
}

/** A request that continues the chat keeps its tools and settings, since the provider's prompt cache depends on them. */
function toSummaryParams(request: SummaryRequest, chatParams: Partial<CallParams>): CallParams {
  const { headers, providerOptions } = chatParams;
  return {
    ...(request.chatMessages ? chatParams : { headers, providerOptions }),
    prompt: (request.chatMessages as CallParams['prompt'] | undefined) ?? toTranscriptPrompt(request),
    maxOutputTokens: request.maxOutputTokens ?? undefined,
    responseFormat: undefined,
    stopSequences: undefined,
    abortSignal: request.signal,
  };
}

/** `method` is that of the chat's own call, which the model is known to support. */
export async function* streamSummary(
  model: Model,
  method: CallMethod,
  request: SummaryRequest,
  chatParams: Partial<CallParams>,
): AsyncGenerator<Chunk> {
  for await (const part of readParts(model, method, toSummaryParams(request, chatParams))) {
    switch (part.type) {
      case 'text':
      case 'reasoning':
        yield { type: part.type, text: part.text };
        break;
      case 'text-delta':
      case 'reasoning-delta':
        yield { type: part.type === 'text-delta' ? 'text' : 'reasoning', text: part.delta };
        break;
      case 'tool-call':
        yield { type: 'toolCall', id: part.toolCallId, name: part.toolName, input: part.input };
        break;
      case 'error':
        throw part.error;
      case 'finish':
        yield { type: 'usage', outputTokens: part.usage.outputTokens.total };
        yield { type: 'finish', reason: FINISH_REASONS.get(part.finishReason.unified) ?? 'other' };
        return;
      default:
        // Any part shows that the model is not silent.
        yield '';
    }
  }
  yield { type: 'finish', reason: 'interrupted' };
}
