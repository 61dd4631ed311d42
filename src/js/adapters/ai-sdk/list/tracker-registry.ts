// Finds the tracker of the list in a request. A request does not identify its list, and one chat may have several, so a
// list is recognized by its message objects.

import type { UIMessage } from 'ai';
import type { Sessions } from '../../../types/index.js';
import { ListTracker } from './list-tracker.js';

interface Registration {
  tracker: ListTracker;
  chatId: string;
  /** Undefined until the list is first sent, because a stored message does not name its store. */
  sessions?: Sessions;
  /** The value of `requestCount` at the list's last request. */
  requestNumber: number;
}

export type FindTracker = (sessions: Sessions, chatId: string, list: UIMessage[]) => ListTracker;

const registrationsByMessage = new WeakMap<UIMessage, Registration>();
const lastLoadedByChat = new Map<string, Registration>();
const lastSentByStore = new WeakMap<Sessions, Map<string, Registration>>();
let requestCount = 0;

export function registerLoadedList(chatId: string, list: UIMessage[], tracker: ListTracker): void {
  const registration = { tracker, chatId, requestNumber: 0 };
  for (const message of list) registrationsByMessage.set(message, registration);
  lastLoadedByChat.set(chatId, registration);
}

/** Returns the lookup for one transport. */
export function createTrackerLookup(): FindTracker {
  const ownLastSent = new Map<string, Registration>();
  const requestCountAtCreation = requestCount;

  return (sessions, chatId, list) => {
    const lastSent = lastSentByStore.get(sessions) ?? new Map<string, Registration>();
    const isOfChat = (candidate: Registration | undefined): candidate is Registration =>
      candidate?.chatId === chatId && (candidate.sessions ?? sessions) === sessions;

    /** A list that was emptied, copied or wrapped in proxies has no registered object. */
    function findRecentList(): Registration | undefined {
      // An app may create a transport in each render. A transport that is older than a request did not succeed it.
      const inherited = [lastSent.get(chatId)].filter((sent) => sent && sent.requestNumber <= requestCountAtCreation);
      const candidates = [ownLastSent.get(chatId), ...inherited, lastLoadedByChat.get(chatId)].filter(isOfChat);
      return candidates.find(({ tracker }) => tracker.firstId === list[0]?.id) ?? candidates[0];
    }

    // A list with several pages has several registrations.
    const [first, ...others] = new Set(list.map((message) => registrationsByMessage.get(message)).filter(isOfChat));
    const registration = first ?? findRecentList() ?? { tracker: new ListTracker(), chatId, requestNumber: 0 };
    for (const { tracker } of others) registration.tracker.merge(tracker);
    registration.sessions = sessions;
    registration.requestNumber = ++requestCount;
    for (const message of list) registrationsByMessage.set(message, registration);
    ownLastSent.set(chatId, registration);
    lastSentByStore.set(sessions, lastSent.set(chatId, registration));
    lastLoadedByChat.delete(chatId);
    return registration.tracker;
  };
}
