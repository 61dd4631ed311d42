import { generateId, isToolUIPart, type UIMessage, type UIMessageChunk } from 'ai';
import type {
  DataPart,
  FilePart,
  FinishReason,
  Message,
  Part,
  PendingToolCall,
  SessionEvent,
  ToolResultPart,
  TurnOptions,
  TurnResult,
} from '../../types/index.js';
import { stringifyToolOutput } from '../shared/client.js';
import type { ReplySource, TransportRequest, WriteChunk } from './reply-source.js';
import { withBlobUrl } from './blob-urls.js';
import { toParts } from './content.js';
import { toUISource } from './sources.js';
import { getApprovalId } from './tool-parts.js';
import { toUIData } from './ui-parts.js';

const UI_FINISH_REASONS = {
  stop: 'stop',
  length: 'length',
  toolCalls: 'tool-calls',
  contentFilter: 'content-filter',
  other: 'other',
} as const satisfies Record<FinishReason, string>;

/** Runs a turn on the session's client, and converts the session's events to UI message chunks. */
export class ClientReplySource implements ReplySource {
  readonly toParts = toParts;
  readonly toToolAnswer = (output: unknown) => ({ output });
  readonly turnOptions: TurnOptions;
  readonly replyId: string;
  readonly #write: WriteChunk;
  /** The reply as of its last `messageAdded` or `messageUpdated` event. */
  #reply: Message | undefined;
  /** 'begun' means that the step has only streaming tool input, which the session does not store. */
  #stepState: 'none' | 'begun' | 'open' | 'answered' = 'none';
  #runningCallCount = 0;
  #block: { type: 'text' | 'reasoning'; id: string } | undefined;
  readonly #blockCounts = { text: 0, reasoning: 0 };
  readonly #streamingCallIds = new Set<string>();
  readonly #writtenDataKeys = new Set<string>();
  /** The calls that the page answers, and whose final state has not been written yet. */
  readonly #clientCallIds = new Set<string>();
  #metadataJson = 'null';

  constructor({ body, messages }: TransportRequest, write: WriteChunk) {
    const { model, options, tools, context } = (body ?? {}) as TurnOptions;
    this.turnOptions = { model, options, tools, context };
    this.#write = write;
    const continuedReply = messages.at(-1)?.role === 'assistant' ? messages.at(-1) : undefined;
    this.replyId = continuedReply?.id ?? generateId();
    if (continuedReply) this.#continueFrom(continuedReply);
  }

  #continueFrom({ parts }: UIMessage): void {
    this.#stepState = 'answered';
    for (const part of parts) {
      if (part.type === 'reasoning') this.#blockCounts.reasoning++;
      if ('data' in part && part.id !== undefined) this.#writtenDataKeys.add(JSON.stringify([part.type, part.id]));
      if (!isToolUIPart(part)) continue;
      const isDenial = part.state === 'approval-responded' && !part.approval.approved;
      if (isDenial || !part.providerExecuted) this.#clientCallIds.add(part.toolCallId);
    }
  }

  /** Rejects a complete reply, which `sendAutomaticallyWhen` could otherwise request in an endless loop. */
  canContinue({ status }: Message, { parts }: UIMessage): boolean {
    return status !== 'complete' || parts.some((part) => isToolUIPart(part) && part.state === 'approval-responded');
  }

  handleEvent(event: SessionEvent): void {
    if (event.type === 'toolCallsPending') return event.calls.forEach((call) => this.#writePendingCall(call));
    if (event.type === 'messageAdded' || event.type === 'messageUpdated') {
      if (event.message.id === this.replyId) this.#handleReplyUpdate(event.message);
    }
    if (!('messageId' in event) || event.messageId !== this.replyId) return;
    if (event.type === 'textDelta') this.#writeDelta('text', event.text);
    else if (event.type === 'reasoningDelta') this.#writeDelta('reasoning', event.text);
    else if (event.type === 'toolInputDelta') this.#writeInputDelta(event);
    else if (event.type === 'partUpdated') this.#writePart(event.part, event.index);
    else if (event.type === 'toolCallStarted') {
      const { id: toolCallId, name: toolName, input } = event.call;
      this.#enterStep();
      this.#runningCallCount++;
      this.#streamingCallIds.delete(toolCallId);
      // `providerExecuted` keeps `useChat` from running the tool too, and from submitting its result.
      this.#write({ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: true });
    }
  }

  finish({ outcome, reply }: TurnResult): void {
    this.#endBlock();
    if (this.#stepState !== 'none') this.#write({ type: 'finish-step' });
    if (outcome === 'interrupted') this.#write({ type: 'abort' });
    else this.#write({ type: 'finish', finishReason: UI_FINISH_REASONS[reply?.finishReason ?? 'stop'] });
  }

  fail(error: unknown): never {
    this.#endBlock();
    throw error;
  }

  #handleReplyUpdate(reply: Message): void {
    // If `start` were written earlier, a failed turn would leave an empty UI message that is not stored.
    if (!this.#reply) this.#write({ type: 'start', messageId: this.replyId });
    this.#reply = reply;
    if (this.#stepState === 'open' && isBetweenSteps(reply)) this.#resetStep();
    this.#confirmAnswers(reply.parts);
    const metadata = JSON.stringify(reply.metadata);
    if (metadata !== this.#metadataJson) this.#write({ type: 'message-metadata', messageMetadata: reply.metadata });
    this.#metadataJson = metadata;
  }

  #confirmAnswers(parts: Part[]): void {
    for (const id of this.#clientCallIds) {
      const callIndex = parts.findLastIndex((part) => part.type === 'toolCall' && part.id === id);
      const resultIndex = parts.findLastIndex((part) => part.type === 'toolResult' && part.id === id);
      const [call, result] = [parts[callIndex], parts[resultIndex]];
      if (call?.type !== 'toolCall' || !result || resultIndex < callIndex) continue;
      this.#clientCallIds.delete(id);
      if (call.approval?.approved === false) this.#write({ type: 'tool-output-denied', toolCallId: id });
      else this.#writePart(result, resultIndex);
    }
  }

  #writePendingCall({ id: toolCallId, name: toolName, input, messageId, needs }: PendingToolCall): void {
    if (messageId !== this.replyId) return;
    if (needs === 'approval')
      this.#write({ type: 'tool-approval-request', toolCallId, approvalId: getApprovalId(messageId, toolCallId) });
    else this.#write({ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: false });
  }

  #writeDelta(type: 'text' | 'reasoning', delta: string): void {
    if (delta === '') return;
    if (this.#block?.type !== type) {
      this.#enterStep();
      this.#block = { type, id: `${type}-${this.#blockCounts[type]++}` };
      this.#write({ type: `${type}-start`, id: this.#block.id });
    }
    this.#write({ type: `${type}-delta`, id: this.#block.id, delta });
  }

  #writeInputDelta({ id: toolCallId, name: toolName, text }: { id: string; name: string; text: string }): void {
    if (!this.#streamingCallIds.has(toolCallId)) {
      this.#streamingCallIds.add(toolCallId);
      this.#enterStep(this.#stepState === 'open' ? 'open' : 'begun');
      this.#write({ type: 'tool-input-start', toolCallId, toolName, providerExecuted: true });
    }
    this.#write({ type: 'tool-input-delta', toolCallId, inputTextDelta: text });
  }

  #writePart(stored: Part, index: number): void {
    const part = this.#reply ? withBlobUrl(stored, this.#reply, index) : stored;
    if (part.type === 'toolResult') this.#writeToolResult(part);
    else if (part.type === 'data') this.#writeData(part);
    else if (part.type === 'source') {
      this.#endBlock();
      this.#write(toUISource(part, index) as UIMessageChunk);
    } else if (part.type === 'file') {
      this.#enterStep();
      this.#writeFile(part);
    }
  }

  #writeFile({ mediaType, url = '' }: FilePart): void {
    this.#write({ type: 'file', mediaType, url });
  }

  #writeData(part: DataPart): void {
    const chunk = toUIData(part);
    const key = JSON.stringify([chunk.type, part.id]);
    // A part that replaces an earlier one with the same id does not split the text.
    if (!this.#writtenDataKeys.has(key)) this.#endBlock();
    if (part.id !== undefined) this.#writtenDataKeys.add(key);
    this.#write(chunk);
  }

  #writeToolResult({ id: toolCallId, output, isError, files = [] }: ToolResultPart): void {
    this.#endBlock();
    this.#runningCallCount = Math.max(0, this.#runningCallCount - 1);
    if (this.#runningCallCount === 0) this.#stepState = 'answered';
    const call = { toolCallId, providerExecuted: true };
    if (isError) this.#write({ type: 'tool-output-error', ...call, errorText: stringifyToolOutput(output) });
    else this.#write({ type: 'tool-output-available', ...call, output });
    for (const file of files) this.#writeFile(file);
  }

  /** Discards a step that is retried after a context overflow. AI SDK 6 ignores this chunk, and has no equivalent. */
  #resetStep(): void {
    this.#endBlock();
    this.#runningCallCount = 0;
    this.#streamingCallIds.clear();
    this.#write({ type: 'reset-step' } as unknown as UIMessageChunk);
  }

  #enterStep(stepState: 'begun' | 'open' = 'open'): void {
    this.#endBlock();
    if (this.#stepState === 'answered') this.#write({ type: 'finish-step' });
    if (this.#stepState === 'answered' || this.#stepState === 'none') this.#write({ type: 'start-step' });
    this.#stepState = stepState;
  }

  #endBlock(): void {
    if (this.#block) this.#write({ type: `${this.#block.type}-end`, id: this.#block.id });
    this.#block = undefined;
  }
}

function isBetweenSteps({ status, parts }: Message): boolean {
  const countParts = (type: string) => parts.filter((part) => part.type === type).length;
  const endsWithResults = parts.at(-1)?.type === 'toolResult' && countParts('toolCall') === countParts('toolResult');
  return status === 'streaming' && (parts.length === 0 || endsWithResults);
}
