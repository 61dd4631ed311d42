import type { StreamingClient } from 'chatfold/openai';
import { create } from 'zustand';

const idleWarningMs = 15_000;

/**
 * Chats whose server has sent nothing for `idleWarningMs`. A slow server looks like a dead one, so the user decides
 * whether to stop.
 */
const useStalledChats = create<readonly { chatId: string }[]>(() => []);

export const useIsServerStalled = (id: string) => useStalledChats((chats) => chats.some(({ chatId }) => chatId === id));

export function withIdleDetection(client: StreamingClient): StreamingClient {
  const wrappedClient: StreamingClient = async function* (request) {
    // Title requests run in the background, so they show no warning.
    if (request.purpose === 'title') return yield* client(request);
    let cancelIdleTimer = startIdleTimer(request.sessionId);
    try {
      for await (const chunk of client(request)) {
        cancelIdleTimer();
        yield chunk;
        cancelIdleTimer = startIdleTimer(request.sessionId);
      }
    } finally {
      cancelIdleTimer();
    }
  };
  return Object.assign(wrappedClient, client);
}

function startIdleTimer(chatId: string) {
  const entry = { chatId };
  const timer = setTimeout(() => useStalledChats.setState((chats) => [...chats, entry], true), idleWarningMs);
  return () => {
    clearTimeout(timer);
    const chats = useStalledChats.getState();
    if (chats.includes(entry)) useStalledChats.setState(chats.toSpliced(chats.indexOf(entry), 1), true);
  };
}
