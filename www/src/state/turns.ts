import { ChatfoldError, type Message, type Session, type TurnResult } from 'chatfold';
import { create } from 'zustand';
import { isModelReady, useModel } from '../model/selected-model.js';
import { dismissLastError, showNotice, showError } from './notice.js';
import { describeChatError, isModelError } from './error-messages.js';
import { openDialog } from './view.js';
import { setOfflineMessage, useOfflineQueue } from './offline-queue.js';
import { getChatAfterReload, useWorkspaceStatus } from './workspace.js';

interface TurnFailure {
  reason: string;
  isModelError: boolean;
}

/**
 * Why each chat's last message has no reply. An entry is cleared when the message is answered, or the model or a
 * feature changes.
 */
export const useTurnFailures = create<ReadonlyMap<string, TurnFailure>>(() => new Map());
useWorkspaceStatus.subscribe(({ workspace }, previous) => {
  if (workspace?.sessions !== previous.workspace?.sessions) useTurnFailures.setState(new Map(), true);
});

function clearFailure(chatId: string) {
  useTurnFailures.setState((failures) => new Map([...failures].filter(([id]) => id !== chatId)), true);
}

/** Returns the id of the last user message if it has no reply or a failed one. */
export function findUnansweredMessageId(messages: readonly Message[]) {
  const last = messages.findLast(({ role }) => role !== 'summary');
  if (last?.role !== 'user' && last?.status !== 'failed') return undefined;
  return messages.findLast(({ role }) => role === 'user')?.id;
}

function recordFailure(chat: Session, error: ChatfoldError, messageId: string) {
  const failure = { reason: describeChatError(error), isModelError: isModelError(error) };
  useTurnFailures.setState((failures) => new Map(failures).set(chat.id, failure), true);
  const unsubscribe = chat.subscribe(({ messages }) => {
    if (findUnansweredMessageId(messages) === messageId) return;
    if (useTurnFailures.getState().get(chat.id) === failure) clearFailure(chat.id);
    queueMicrotask(() => unsubscribe());
  });
}

/** Returns true if the server was unavailable before any part of the reply arrived, so that a retry is safe. */
function isOutage(error: ChatfoldError) {
  const { status } = Object(error.cause) as { status?: number | null };
  const isUnavailable = error.code === 'timeout' || (error.code === 'client-failed' && (status ?? 500) >= 500);
  return isUnavailable && !error.reply?.parts.length;
}

const isOfflineWithServerModel = () => !navigator.onLine && useModel.getState().model?.kind !== 'browser';

/** Returns true if a model is ready. Otherwise opens the model dialog. */
export function requireModel() {
  const ready = isModelReady(useModel.getState());
  if (!ready) openDialog('model');
  return ready;
}

type TurnFunction = (chat: Session) => Promise<TurnResult>;

/**
 * Runs a turn and records its failure. With `queueOnOutage`, or when offline, an outage queues the message for retry.
 */
export async function runTurnAndRecordResult(chat: Session, turn: TurnFunction, queueOnOutage: boolean) {
  clearFailure(chat.id);
  try {
    const { clippedMessageIds } = await turn(chat);
    setOfflineMessage(chat.id, null);
    if (clippedMessageIds.length > 0) showNotice('Not everything fitted, so the model saw only part of a message.');
  } catch (error) {
    if (!(error instanceof ChatfoldError && error.messageId)) throw error;
    if (error.code === 'closed') return;
    setOfflineMessage(
      chat.id,
      (queueOnOutage || isOfflineWithServerModel()) && isOutage(error) ? error.messageId : null,
    );
    recordFailure(chat, error, error.messageId);
  }
}

/** Runs the user's send, edit or retry. Returns false if their text was not stored. */
export async function runUserTurn(chatId: string, turn: TurnFunction): Promise<boolean> {
  if (!requireModel()) return false;
  dismissLastError();
  const queueOnOutage = isOfflineWithServerModel() || useOfflineQueue.getState().has(chatId);
  try {
    setOfflineMessage(chatId, null);
    const chat = await getChatAfterReload(chatId);
    if (!chat) throw new Error('This chat has been deleted.');
    await runTurnAndRecordResult(chat, turn, queueOnOutage);
    return true;
  } catch (error) {
    showError(error);
    return false;
  }
}
