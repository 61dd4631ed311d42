'use client';

import { useChat, type UseChatHelpers, type UseChatOptions } from '@ai-sdk/react';
import type { UIMessage } from 'ai';
import { useEffect, useSyncExternalStore } from 'react';
import { checkArgument } from '../arguments.js';
import type { Compaction, Session, Sessions } from '../types/index.js';
import { StoredChat, type StoredChatOptions, type StoredChatState } from './stored-chat.js';

export type { ChatfoldDataTypes } from '../adapters/ai-sdk/data-events.js';

export type UseStoredChatOptions<ChatMessage extends UIMessage = UIMessage> = StoredChatOptions<ChatMessage> &
  Omit<UseChatOptions<ChatMessage>, 'id' | 'messages' | 'transport'> & { sessions: Sessions; id: string };

export type UseStoredChatHelpers<ChatMessage extends UIMessage = UIMessage> = UseChatHelpers<ChatMessage> &
  Omit<StoredChatState, 'loadError'> & {
    /** Calls `session.compact()`. Resolves to null if there is no session, or nothing to compact. */
    compact: (options?: Parameters<Session['compact']>[0]) => Promise<Compaction | null>;
    /** Adds the previous page to the start of `messages`. */
    loadEarlier: () => Promise<void>;
  };

/** A chat outlives its components, so that its reply continues while another chat is displayed. */
const chatsByStore = new WeakMap<Sessions, Map<string, unknown>>();

/** `useChat` for the chat `id` in `sessions`. It loads the history, stores each turn, and shows turns from elsewhere. */
export function useStoredChat<ChatMessage extends UIMessage = UIMessage>({
  sessions,
  id,
  ...options
}: UseStoredChatOptions<ChatMessage>): UseStoredChatHelpers<ChatMessage> {
  checkArgument(typeof sessions?.get === 'function', 'sessions', 'the awaited result of openSessions', sessions);
  checkArgument(typeof id === 'string', 'id', 'a string', id);
  const storedChat = getStoredChat(sessions, id, options);
  useEffect(() => storedChat.setOptions(options));
  const { subscribe, getState, chat, compact, loadEarlier } = storedChat;
  const { loadError, ...state } = useSyncExternalStore(subscribe, getState, getState);
  // With `chat`, `useChat` reads only its own options, such as `throttle`.
  const helpers = useChat<ChatMessage>({ ...options, chat, resume: options.resume === true && !state.isLoading });
  return { ...helpers, ...state, error: helpers.error ?? loadError, compact, loadEarlier };
}

function getStoredChat<ChatMessage extends UIMessage>(
  sessions: Sessions,
  id: string,
  options: StoredChatOptions<ChatMessage>,
): StoredChat<ChatMessage> {
  const chats = chatsByStore.get(sessions) ?? new Map<string, unknown>();
  if (!chats.has(id)) chatsByStore.set(sessions, chats.set(id, new StoredChat(sessions, id, options)));
  return chats.get(id) as StoredChat<ChatMessage>;
}
