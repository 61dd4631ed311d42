import { isModelReady, useModel } from '../model/selected-model.js';
import { isBusy } from './busy.js';
import { reportIfRejected } from './notice.js';
import { runTurnAndRecordResult, findUnansweredMessageId } from './turns.js';
import { setOfflineMessage, useOfflineQueue } from './offline-queue.js';
import { getChatAfterReload, useWorkspaceStatus } from './workspace.js';

const initialRetryDelayMs = 1000;
const maxRetryDelayMs = 60_000;

async function retryQueuedMessage(chatId: string) {
  const chat = await getChatAfterReload(chatId);
  const messageId = chat && findUnansweredMessageId((await chat.getMessages()).messages);
  if (chat && isBusy(chat)) return;
  if (!messageId || messageId !== useOfflineQueue.getState().get(chatId)) return setOfflineMessage(chatId, null);
  await runTurnAndRecordResult(chat, () => chat.regenerate({ messageId }), true);
}

async function retryOfflineQueue() {
  for (const chatId of useOfflineQueue.getState().keys()) await retryQueuedMessage(chatId);
}

const canRetry = () =>
  useOfflineQueue.getState().size > 0 &&
  navigator.onLine &&
  isModelReady(useModel.getState()) &&
  useWorkspaceStatus.getState().workspace !== null;

/** Retries messages sent offline, in any chat and also on a later visit, with exponential backoff. */
export function retryWhenOnline() {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isRetrying = false;

  function scheduleRetry(delayMs: number) {
    clearTimeout(timer);
    timer = canRetry() ? setTimeout(() => reportIfRejected(runRetry(delayMs)), delayMs) : undefined;
  }

  async function runRetry(lastDelayMs: number) {
    if (isRetrying) return;
    isRetrying = true;
    try {
      // Every tab receives the `online` event at once, and only one may retry.
      await navigator.locks.request('chatfold-app:outbox', () => canRetry() && retryOfflineQueue());
    } finally {
      isRetrying = false;
      scheduleRetry(Math.min(Math.max(2 * lastDelayMs, initialRetryDelayMs), maxRetryDelayMs));
    }
  }

  addEventListener('online', () => scheduleRetry(0));
  useWorkspaceStatus.subscribe(() => scheduleRetry(0));
  useOfflineQueue.subscribe(() => timer ?? scheduleRetry(initialRetryDelayMs));
}
