import type { ChatTransport, UIMessage } from 'ai';
import { checkArgument, checkOptions } from '../../arguments.js';
import type { Sessions } from '../../types/index.js';
import { ClientReplySource } from './client-reply-source.js';
import { createTrackerLookup, type FindTracker } from './list/tracker-registry.js';
import { storeResumedStream } from './route/resume-stream.js';
import { RouteReplySource } from './route/route-reply-source.js';
import { type FindUsage, findUsageInMetadata } from './route/usage.js';
import { streamTurn } from './turn-stream.js';

export interface TransportOptions<ChatMessage extends UIMessage = UIMessage> {
  /** The app's own transport, such as `new DefaultChatTransport({ api: '/api/chat' })`. It replaces `client`. */
  via?: ChatTransport<ChatMessage> | undefined;
  /** Finds the last step's counts in a reply of that route. Default: `metadata.usage`. */
  usage?: FindUsage<ChatMessage> | undefined;
}

/** A transport for `useChat` that stores each chat in the session of the same id. */
export function chatfoldTransport<ChatMessage extends UIMessage = UIMessage>(
  sessions: Sessions | PromiseLike<Sessions>,
  options?: TransportOptions<ChatMessage>,
): ChatTransport<ChatMessage> {
  return createTransport(sessions, options, createTrackerLookup());
}

export function createTransport<ChatMessage extends UIMessage>(
  sessionsPromise: Sessions | PromiseLike<Sessions>,
  options: TransportOptions<ChatMessage> | undefined,
  findTracker: FindTracker,
): ChatTransport<ChatMessage> {
  const { via, usage = findUsageInMetadata } = checkOptions(options as TransportOptions | undefined, ['via', 'usage']);
  checkArgument(via === undefined || typeof via?.sendMessages === 'function', 'via', 'a ChatTransport', via);
  checkArgument(typeof usage === 'function', 'usage', 'a function', usage);
  // These exist from AI SDK 7.
  const { resumeStreamIsReplay, close } = (via ?? {}) as { resumeStreamIsReplay?: boolean; close?: () => void };

  return {
    ...(via && { resumeStreamIsReplay, close: close?.bind(via) }),
    async sendMessages(input) {
      // Vue and Svelte keep mutating the array that they pass.
      const request = { ...input, messages: [...input.messages] };
      const sessions = await sessionsPromise;
      const session = await sessions.start({ id: request.chatId });
      const tracker = findTracker(sessions, session.id, request.messages);
      return streamTurn({ sessions, session, tracker }, request, (write) =>
        via
          ? new RouteReplySource(sessions, session, { via, usage }, request, write)
          : new ClientReplySource(request, write),
      );
    },
    async reconnectToStream(request) {
      // Without a route, a turn runs in the page and ends with it.
      const stream = await via?.reconnectToStream(request);
      if (!stream) return null;
      const sessions = await sessionsPromise;
      return storeResumedStream(stream, await sessions.start({ id: request.chatId }));
    },
  };
}
