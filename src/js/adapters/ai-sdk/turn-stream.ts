// Runs the turn of one `useChat` request, and streams it as UI message chunks.

import type { UIMessage, UIMessageChunk } from 'ai';
import { ChatfoldError } from '../../error.js';
import type { Session, SessionEvent, TurnResult } from '../../types/index.js';
import { releaseFiles } from './blob-urls.js';
import { createDataChunk, toDataChunk } from './data-events.js';
import type { ListTracker } from './list/list-tracker.js';
import type { ListContext } from './list/reconcile.js';
import { assertHistoryUnchanged, startTurn } from './list/start-turn.js';
import type { ReplySource, TransportRequest, WriteChunk } from './reply-source.js';
import { isBackgroundMessage } from './route/request-messages.js';
import { continueReply, storeToolAnswers } from './tool-results.js';

/** The state that one session's requests share. */
interface SessionState {
  /** The UI may send again right after a stop, while the stopped reply is still being stored. */
  previousTurn: Promise<unknown>;
  /** A reply does not wait for the compaction that follows it, so the next stream reports that. */
  unreportedCompactions: Set<SessionEvent>;
  /** The tracker of each message that is in a list and not yet stored, by message id. */
  pendingMessages: Map<string, ListTracker>;
}

const statesBySession = new WeakMap<Session, SessionState>();

export function streamTurn(
  chat: Pick<ListContext, 'sessions' | 'session' | 'tracker'>,
  request: TransportRequest,
  createSource: (write: WriteChunk) => ReplySource,
): ReadableStream<UIMessageChunk> {
  const { session, tracker } = chat;
  const state = getSessionState(session);
  const cancellation = new AbortController();
  const signal = AbortSignal.any([cancellation.signal, ...(request.abortSignal ? [request.abortSignal] : [])]);
  const { readable, writable } = new TransformStream<UIMessageChunk, UIMessageChunk>();
  const writer = writable.getWriter();
  writer.closed.catch(() => cancellation.abort());

  const messages = request.messages.filter((message) => message.role !== 'system' && !isBackgroundMessage(message));
  let replyId = messages.at(-1)?.id ?? '';
  let lastWrite: Promise<void> = Promise.resolve();
  const write: WriteChunk = (chunk) => {
    if (chunk.type === 'start' && chunk.messageId) {
      replyId = chunk.messageId;
      state.pendingMessages.set(replyId, tracker);
    }
    // AI SDK 6 ignores this chunk, so its list keeps text that the session has discarded.
    if (chunk.type === 'reset-step') tracker.markInexact(replyId);
    lastWrite = writer.write(chunk).catch(() => {});
  };
  const source = createSource(write);

  function handleEvent(event: SessionEvent): void {
    if (!signal.aborted) state.unreportedCompactions.delete(event);
    const dataChunk = toDataChunk(event);
    if (dataChunk) write(dataChunk);
    else source.handleEvent(event);
  }

  async function answerLastMessage(): Promise<TurnResult> {
    const context = { ...chat, toParts: source.toParts, isCompactedCopy: request.messages.some(isBackgroundMessage) };
    const turnOptions = { ...source.turnOptions, signal };
    const history = messages.slice(0, -1);
    const last = messages.at(-1);
    if (!last) throw new ChatfoldError('invalid-argument', '`messages` must contain a message to answer, got none.');
    // `useChat` would write the reply into that earlier message.
    if (history.some(({ id, role }) => id === request.messageId && role === 'assistant')) {
      throw new ChatfoldError('not-found', `The calls of "${request.messageId}" were declined by the next message.`);
    }
    await source.prepare?.();
    state.pendingMessages.set(last.id, tracker);
    if (last.role === 'assistant') {
      await assertHistoryUnchanged(context, history, last);
      return continueReply(session, last, source, turnOptions, write);
    }
    await storeToolAnswers(session, messages, source);
    await storeSystemPrompt(session, request.messages);
    return startTurn(context, history, last, { ...turnOptions, replyId: source.replyId });
  }

  async function runTurn(): Promise<void> {
    state.unreportedCompactions.forEach(handleEvent);
    const unsubscribe = session.onEvent(handleEvent);
    try {
      const result = await answerLastMessage();
      if (result.clippedMessageIds.length > 0) write(createDataChunk('clippedMessageIds', result.clippedMessageIds));
      source.finish(result);
    } catch (error) {
      source.fail(error);
    } finally {
      unsubscribe();
    }
  }

  const turn = state.previousTurn.then(runTurn);
  state.previousTurn = turn.catch(() => {});
  turn
    .then(
      () => writer.close(),
      async (error: unknown) => {
        // An error chunk has only text. Aborting the stream passes `error` itself to `onError`, but drops unread chunks.
        await lastWrite;
        await writer.abort(error);
      },
    )
    .catch(() => {});
  return readable;
}

async function storeSystemPrompt(session: Session, messages: UIMessage[]): Promise<void> {
  const parts = messages.filter(({ role }) => role === 'system').flatMap((message) => message.parts);
  const system = parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
  if (system !== '' && system !== session.settings.system) await session.updateSettings({ system });
}

function getSessionState(session: Session): SessionState {
  const existingState = statesBySession.get(session);
  if (existingState) return existingState;
  const state: SessionState = {
    previousTurn: Promise.resolve(),
    unreportedCompactions: new Set(),
    pendingMessages: new Map(),
  };
  // This listener outlives each stream, because a message that is stopped in the queue is stored after its turn.
  session.onEvent((event) => {
    if (event.type === 'deleted') releaseFiles(session.id);
    if (event.type === 'contextCompacted') state.unreportedCompactions.add(event);
    if (event.type !== 'messageAdded' && event.type !== 'messageUpdated') return;
    const { message } = event;
    if (message.status === 'streaming') return;
    state.pendingMessages.get(message.id)?.addStored(message);
    state.pendingMessages.delete(message.id);
  });
  statesBySession.set(session, state);
  return state;
}
