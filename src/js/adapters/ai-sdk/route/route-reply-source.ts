import { type ChatTransport, getToolName, isToolUIPart, type UIMessage, type UIMessageChunk } from 'ai';
import { ChatfoldError } from '../../../error.js';
import type {
  ChatRequest,
  Chunk,
  Json,
  Message,
  Session,
  SessionEvent,
  Sessions,
  TranscriptEntry,
  TurnOptions,
  TurnResult,
} from '../../../types/index.js';
import { DialectCache, type Negotiation } from '../../shared/dialect.js';
import type { SignedDataDialect } from '../../shared/signed-data.js';
import type { ReplySource, TransportRequest, WriteChunk } from '../reply-source.js';
import { toToolCall, toLosslessParts } from '../ui-part-metadata.js';
import { FINISH_REASONS } from '../model-reply.js';
import { extractImages } from '../result-images.js';
import { toUIParts } from '../ui-parts.js';
import { CutOffDetector } from './cut-off-detector.js';
import { hasNewApproval, isUndelivered, RequestError, ROUTE_FALLBACKS, RouteError, toRejection } from './errors.js';
import { UIMessageBuilder } from './ui-message-builder.js';
import { disableCompaction } from './disable-compaction.js';
import { IgnoredListDetector } from './ignored-list-detector.js';
import { isBackgroundMessage, toRequestEntries } from './request-messages.js';
import { buildRequest, type RequestEntry, type RouteRequest, toPromptMessages } from './provider-data.js';
import { ReplyRecorder } from './reply-recorder.js';
import { ChunkForwarder } from './chunk-forwarder.js';
import { type FindUsage, UsageTracker } from './usage.js';

export interface RouteOptions {
  via: ChatTransport<UIMessage>;
  usage: FindUsage;
}

/** What has been learned about one session's route. */
interface RouteState {
  dialects: DialectCache<SignedDataDialect>;
  ignoredListDetector: IgnoredListDetector;
}

const statesBySession = new WeakMap<Session, RouteState>();

/** Runs a turn on the app's route, which the session treats as a client that runs its own tools. */
export class RouteReplySource implements ReplySource {
  readonly toParts = toLosslessParts;
  readonly toToolAnswer = (output: unknown) => ({ files: [], ...extractImages(output as Json) });
  readonly turnOptions: TurnOptions;
  readonly #session: Session;
  readonly #route: RouteOptions;
  readonly #request: TransportRequest;
  readonly #write: WriteChunk;
  readonly #forwarder: ChunkForwarder;
  readonly #negotiation: Negotiation<SignedDataDialect>;
  readonly #ignoredListDetector: IgnoredListDetector;
  #hasEnded = false;

  constructor(sessions: Sessions, session: Session, route: RouteOptions, request: TransportRequest, write: WriteChunk) {
    this.#session = session;
    this.#route = route;
    this.#request = request;
    this.#write = write;
    const lastMessage = request.messages.at(-1);
    this.#forwarder = new ChunkForwarder(
      write,
      request.messages.map(({ id }) => id),
      lastMessage?.role === 'assistant' ? lastMessage.id : undefined,
    );
    const state = statesBySession.get(session) ?? {
      dialects: new DialectCache({ rejectedDigests: [] }, ROUTE_FALLBACKS),
      ignoredListDetector: new IgnoredListDetector((text) => sessions.estimateTokens(text)),
    };
    statesBySession.set(session, state);
    this.#negotiation = state.dialects.startNegotiation(session.id);
    this.#ignoredListDetector = state.ignoredListDetector;
    this.turnOptions = {
      client: Object.assign((request: ChatRequest) => this.#sendRequest(request), { runsTools: true }),
    };
  }

  get replyId(): string {
    return this.#forwarder.fallbackId;
  }

  async prepare(): Promise<void> {
    if (this.#request.messages.some(isBackgroundMessage)) await disableCompaction(this.#session, 'savesList');
    else if (this.#ignoredListDetector.isListIgnored) await disableCompaction(this.#session, 'ignoresList');
  }

  /** Announces the reply's id if the reply is stored without any chunk from the route. */
  handleEvent(event: SessionEvent): void {
    if (event.type === 'messageAdded' && event.message.id === this.replyId) this.#forwarder.ensureReplyId();
  }

  canContinue(): boolean {
    return true;
  }

  finish({ outcome }: TurnResult): void {
    if (outcome === 'interrupted' && !this.#hasEnded) this.#write({ type: 'abort' });
  }

  /** Unwraps `error`, because the app's error handling expects the errors of its route. */
  fail(error: unknown): void {
    const thrown = error instanceof ChatfoldError && error.code === 'client-failed' ? (error.cause ?? error) : error;
    const cause = thrown instanceof RequestError ? thrown.cause : thrown;
    if (!(cause instanceof RouteError)) throw cause;
    this.#write({ type: 'error', errorText: cause.message });
  }

  /** Sends one request. The session decides on retries, because it knows whether a tool may have run. */
  async *#sendRequest({ transcript = [], signal }: ChatRequest): AsyncGenerator<Chunk> {
    const draft = this.#getDraft();
    const entries = await this.#loadEntries(transcript, draft);
    const toBody = ({ rejectedDigests }: SignedDataDialect) => buildRequest(entries, rejectedDigests);
    try {
      yield* this.#streamReply(toBody(this.#negotiation.dialect), draft, signal);
    } catch (error) {
      const isCorrected = this.#negotiation.applyFallback(toRejection(error), toPromptMessages(entries), toBody);
      throw isCorrected && !(error instanceof RequestError) ? new RequestError(error, 'corrected') : error;
    }
    this.#negotiation.accept();
  }

  async #loadEntries(transcript: TranscriptEntry[], draft: Message | undefined): Promise<RequestEntry[]> {
    const loadMessage = async (id: string) => (id === draft?.id ? draft : this.#session.getMessage(id));
    const systemMessages = this.#request.messages.filter(({ role }) => role === 'system');
    return [
      ...systemMessages.map((message) => ({ message, isOriginal: true })),
      ...(await toRequestEntries(transcript, loadMessage)),
    ];
  }

  async *#streamReply(
    { messages, prefixDigest }: RouteRequest,
    draft: Message | undefined,
    signal: AbortSignal,
  ): AsyncGenerator<Chunk> {
    const storedParts = draft ? toUIParts(draft, 'resumed') : [];
    const reply: UIMessage = {
      id: 'reply',
      role: 'assistant',
      parts: storedParts.map(({ part }) => part),
      metadata: draft?.metadata ?? undefined,
    };
    const builder = new UIMessageBuilder(reply);
    const recorder = new ReplyRecorder(reply, storedParts, draft?.parts.length ?? 0, prefixDigest);
    const detector = new CutOffDetector();
    const usage = new UsageTracker(reply, this.#route.usage);

    this.#forwarder.beginRequest();
    for await (const chunk of deferStartChunks(await this.#postMessages(messages, signal))) {
      const sessionChunks: Chunk[] = [];
      if (chunk && isTransient(chunk)) this.#write(chunk);
      else if (chunk) {
        this.#forwarder.forward(chunk);
        detector.observe(chunk);
        this.#hasEnded = chunk.type === 'finish' || chunk.type === 'abort';
        // Parsing partial input takes quadratic time, and partial input is not stored.
        if (chunk.type !== 'tool-input-delta') await builder.apply(chunk);
        sessionChunks.push(
          ...recorder.recordChanges(this.#forwarder.replyId),
          ...toControlChunks(chunk, reply),
          ...usage.observe(chunk),
        );
      }
      // An empty chunk resets the session's idle timeout.
      for (const sessionChunk of sessionChunks.length > 0 ? sessionChunks : ['']) yield sessionChunk;
    }
    if (reply.parts.length > 0) this.#forwarder.ensureReplyId();
    yield* recorder.recordChanges(this.#forwarder.replyId);
    yield* usage.flush();
    if (usage.firstInputTokens) this.#ignoredListDetector.observe(messages, usage.firstInputTokens);
    if (detector.isCutOff) yield { type: 'finish', reason: 'interrupted' };
  }

  /** Returns the partial reply that a tool answer or a retry continues. */
  #getDraft(): Message | undefined {
    return this.#session
      .getSnapshot()
      .messages.findLast(({ id, status }) => id === this.#forwarder.replyId && status === 'streaming');
  }

  async #postMessages(messages: UIMessage[], abortSignal: AbortSignal): Promise<ReadableStream<UIMessageChunk>> {
    const lastMessage = messages.at(-1);
    const isContinuation = lastMessage?.role === 'assistant' && lastMessage.id !== this.#request.messages.at(-1)?.id;
    const wasOffline = globalThis.navigator?.onLine === false;
    try {
      return await this.#route.via.sendMessages({
        ...this.#request,
        ...(isContinuation && { trigger: 'submit-message', messageId: lastMessage.id }),
        messages,
        abortSignal,
      });
    } catch (error) {
      throw hasNewApproval(messages) && isUndelivered(error, wasOffline)
        ? new RequestError(error, 'undelivered')
        : error;
    }
  }
}

/**
 * Yields the chunks of `stream`, and null for each deferred one. An error often follows a `start` or `start-step`
 * chunk, which `useChat` cannot undo, so these are deferred until the next chunk arrives.
 */
async function* deferStartChunks(stream: ReadableStream<UIMessageChunk>): AsyncGenerator<UIMessageChunk | null> {
  const reader = stream.getReader();
  const deferredChunks: UIMessageChunk[] = [];
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const chunk = next.value;
      if (chunk.type === 'error') throw new RouteError(chunk.errorText);
      if (
        chunk.type === 'start' ||
        chunk.type === 'start-step' ||
        (chunk.type === 'message-metadata' && deferredChunks.length > 0)
      ) {
        deferredChunks.push(chunk);
        yield null;
      } else yield* isTransient(chunk) ? [chunk] : [...deferredChunks.splice(0), chunk];
    }
    yield* deferredChunks;
  } finally {
    reader.cancel().catch(() => {});
  }
}

function isTransient(chunk: UIMessageChunk): boolean {
  return chunk.type.startsWith('data-') && 'transient' in chunk && chunk.transient === true;
}

/**
 * Returns the session chunks that are not parts of the reply. After a tool chunk, the session does not resend the
 * request.
 */
function toControlChunks(chunk: UIMessageChunk, { parts }: UIMessage): Chunk[] {
  if (chunk.type === 'finish')
    return [{ type: 'finish', reason: FINISH_REASONS.get(chunk.finishReason ?? 'stop') ?? 'other' }];
  if (!('toolCallId' in chunk)) return [];
  const part = parts.findLast((uiPart) => 'toolCallId' in uiPart && uiPart.toolCallId === chunk.toolCallId);
  if (!part || !isToolUIPart(part) || toToolCall(part)) return [];
  const text = 'inputTextDelta' in chunk ? chunk.inputTextDelta : '';
  return [{ type: 'toolInputDelta', id: chunk.toolCallId, name: getToolName(part), text }];
}
