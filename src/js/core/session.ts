// The public session object. It has only plain functions and getters, so it works destructured or behind a proxy.

import { checkArgument, isObject, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import type {
  MessagePage,
  SessionCommand,
  MessageView,
  WireCompaction,
  WirePreview,
  WireTurnResult,
} from '../types/generated.js';
import type { Abortable, Session, SessionEvent, SessionStatus, TurnOptions, TurnResult } from '../types/index.js';
import type { AppContext } from './callbacks.js';
import { createEventStream } from './event-stream.js';
import type { EventRouter } from './event-router.js';
import { runHooks } from './interceptors.js';
import { callSafely } from './listeners.js';
import type { SnapshotStore } from './snapshot-store.js';
import { toJson } from './to-json.js';
import { normalizeToolAnswer } from './tool-results.js';
import { toCompaction, toMessage, toRequest } from './to-public.js';

type TurnCommand = Extract<SessionCommand, { type: keyof typeof TURN_OPTIONS }>;
type StatusField = Exclude<keyof SessionStatus, 'preview'>;

const STATUS_FIELDS: StatusField[] = [
  'id',
  'title',
  'createdAt',
  'updatedAt',
  'messageCount',
  'summary',
  'metadata',
  'private',
  'settings',
  'state',
  'context',
  'usage',
  'pendingQuestions',
  'pendingToolCalls',
  'quotes',
];

const REPLY_OPTIONS = ['signal', 'model', 'options', 'tools', 'context', 'client'];
const SEND_OPTIONS = [...REPLY_OPTIONS, 'id', 'replyId', 'metadata'];
const TURN_OPTIONS = {
  send: SEND_OPTIONS,
  edit: SEND_OPTIONS,
  regenerate: [...SEND_OPTIONS, 'messageId'],
  resolveToolCall: [...REPLY_OPTIONS, 'resume'],
  continueReply: REPLY_OPTIONS,
};

export function createSession(router: EventRouter, store: SnapshotStore, { options, turns }: AppContext): Session {
  const { id } = store.status;
  const reportError = (error: ChatfoldError): void => store.events.emit({ type: 'error', error });
  const run = async <T>(command: SessionCommand, signal?: AbortSignal): Promise<T> => {
    // The id may have been reused by a new session.
    if ((router.snapshots.get(id) ?? store) !== store)
      throw new ChatfoldError('not-found', `The session "${id}" was deleted.`);
    return router.bridge.run<T>(id, toJson(command) as SessionCommand, signal);
  };
  const runVoid = (command: SessionCommand): Promise<void> => run(command).then(() => undefined);
  const runQueued = async (
    command: SessionCommand,
    callOptions: Abortable | undefined,
    ...extraOptionNames: string[]
  ): Promise<void> => {
    await run(command, checkOptions(callOptions, ['signal', ...extraOptionNames]).signal);
  };
  const runTurn = async (command: TurnCommand, turnOptions?: TurnOptions): Promise<TurnResult> => {
    const { signal, client, ...commandOptions } = checkOptions(turnOptions, TURN_OPTIONS[command.type]);
    checkArgument(client == null || typeof client === 'function', 'client', 'a function', client);
    const runsTools = (client ?? options.client)?.runsTools === true;
    const turnId = turns.begin(client);
    const running = run<WireTurnResult>(
      { ...commandOptions, ...command, turn: turnId, hasClient: !!client, runsTools } as TurnCommand,
      signal,
    );
    const endTurn = (): void => turns.end(turnId);
    running.then(endTurn, endTurn);
    const { reply, ...rest } = await running;
    const result = { ...rest, reply: reply && toMessage(id, reply) };
    void runHooks(options, 'onAfterTurn', (interceptor) => interceptor.onAfterTurn?.({ session, result }), reportError);
    return result;
  };
  const onEvent: Session['onEvent'] = (listener) => {
    const unsubscribe = store.events.add(listener);
    callSafely(listener, { type: 'snapshot', ...store.getSnapshot() });
    return unsubscribe;
  };

  const methods: Omit<Session, StatusField> = {
    send: (input, turnOptions) => runTurn({ type: 'send', input }, turnOptions),
    edit: (messageId, input, turnOptions) => runTurn({ type: 'edit', messageId, input }, turnOptions),
    regenerate: (turnOptions) => runTurn({ type: 'regenerate' }, turnOptions),
    async resolveToolCall(toolCallId, inputAnswer, turnOptions) {
      checkArgument(typeof toolCallId === 'string', 'id', 'a string', toolCallId);
      checkArgument(isObject(inputAnswer), 'answer', 'an object');
      const answer = 'output' in inputAnswer ? normalizeToolAnswer(inputAnswer) : inputAnswer;
      return runTurn({ type: 'resolveToolCall', toolCallId, answer }, turnOptions);
    },
    continueReply: (turnOptions) => runTurn({ type: 'continueReply' }, turnOptions),
    cancelQueued: (queuedId) => runVoid({ type: 'cancelQueued', id: queuedId }),
    async updateMessage(messageId, change, callOptions) {
      return toMessage(
        id,
        await run<MessageView>(
          { type: 'updateMessage', messageId, change },
          checkOptions(callOptions, ['signal']).signal,
        ),
      );
    },
    stop() {
      run({ type: 'stop' }).catch(() => undefined);
      if (store.localState === 'idle') router.tabs.post({ type: 'stop', sessionId: id });
    },
    async compact(compactOptions) {
      const { focus, throughMessageId, signal } = checkOptions(compactOptions, ['focus', 'throughMessageId', 'signal']);
      const compaction = await run<WireCompaction | null>({ type: 'compact', focus, throughMessageId }, signal);
      return compaction && toCompaction(id, compaction);
    },
    append: (messages, callOptions) => runQueued({ type: 'append', messages }, callOptions),
    async getMessages(page) {
      const { before, limit } = checkOptions(page, ['before', 'limit']);
      const { messages, hasMore } = await run<MessagePage>({ type: 'getMessages', before, limit });
      return { messages: messages.map((view) => toMessage(id, view)), hasMore };
    },
    async getMessage(messageId) {
      const view = await run<MessageView | null>({ type: 'getMessage', messageId });
      return view && toMessage(id, view);
    },
    setTitle: (title) => runVoid({ type: 'setTitle', title }),
    async updateSettings(settings) {
      checkArgument(isObject(settings), 'settings', 'an object', settings);
      await runVoid({ type: 'updateSettings', settings });
    },
    switchBranch: (messageId, index, callOptions) => runQueued({ type: 'switchBranch', messageId, index }, callOptions),
    deleteMessage: (messageId, callOptions) => runQueued({ type: 'deleteMessage', messageId }, callOptions),
    pin: (messageId, pinned = true, callOptions) => runQueued({ type: 'pin', messageId, pinned }, callOptions),
    editSummary: (text, callOptions) =>
      runQueued({ type: 'editSummary', text, summaryId: callOptions?.summaryId }, callOptions, 'summaryId'),
    // A click handler may pass its event here.
    undoCompaction: (callOptions) =>
      runQueued({ type: 'undoCompaction', summaryId: callOptions?.summaryId }, { signal: callOptions?.signal }),
    dropQuote: (messageId, callOptions) => runQueued({ type: 'dropQuote', messageId }, callOptions),
    async preview(draft) {
      const preview = await run<WirePreview>({ type: 'preview', draft });
      return { ...preview, request: await toRequest(preview.request) };
    },
    reportError,
    onEvent,
    on: (type, listener) =>
      onEvent((event) => event.type === type && listener(event as Extract<SessionEvent, { type: typeof type }>)),
    events: (eventOptions) => createEventStream(onEvent, [eventOptions?.signal, store.closeController.signal]),
    subscribe(listener) {
      const unsubscribe = store.subscribers.add(listener);
      callSafely(listener, store.getSnapshot());
      return unsubscribe;
    },
    getSnapshot: store.getSnapshot,
    // A click handler may pass its event here.
    loadEarlier: (page) => runVoid({ type: 'loadEarlier', through: page?.through }),
  };
  const session = methods as Session;
  for (const field of STATUS_FIELDS)
    Object.defineProperty(session, field, { enumerable: true, get: () => store.status[field] });

  store.onCompacted = (compaction) =>
    void runHooks(
      options,
      'onCompacted',
      (interceptor) => interceptor.onCompacted?.({ session, ...compaction }),
      reportError,
    );
  // Deferred so that the app receives the session first. Any response arrives in a later task anyway.
  setTimeout(() => router.tabs.post({ type: 'hello', sessionId: id }));
  return session;
}
