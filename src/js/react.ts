'use client';

import { useEffect, useMemo, useSyncExternalStore, type DetailedHTMLProps, type HTMLAttributes } from 'react';
import type { ChatfoldCompactButton, ChatfoldMeter } from './elements/index.js';
import { ChatfoldError } from './error.js';
import { PAGE_SIZE } from './types/generated.js';
import type { ListOptions, Session, SessionHeader, Sessions, Snapshot, Unsubscribe } from './types/index.js';

const subscribeToNothing = (): Unsubscribe => () => undefined;
const getNullSnapshot = (): null => null;

/** The session's current snapshot, or null while there is no session. */
export function useSession(session: Session): Snapshot;
export function useSession(session: Session | null | undefined): Snapshot | null;
export function useSession(session: Session | null | undefined): Snapshot | null {
  const getSnapshot = session?.getSnapshot ?? getNullSnapshot;
  return useSyncExternalStore<Snapshot | null>(session?.subscribe ?? subscribeToNothing, getSnapshot, getSnapshot);
}

export interface SessionList {
  /** Most recently active first. Unchanged headers keep their identity. */
  sessions: SessionHeader[];
  hasMore: boolean;
  /** Loads the next page, or retries after an error. */
  loadMore: () => void;
  /** True until the first page has loaded, and while `loadMore` runs. */
  loading: boolean;
  /** The error of the last read. `sessions` keeps its previous value. */
  error: ChatfoldError | null;
}

/** The stored sessions, a page at a time, kept current with changes in this tab and others. */
export function useSessionList(
  sessions: Sessions | null | undefined,
  { pageSize = PAGE_SIZE, filter }: { pageSize?: number; filter?: ListOptions['filter'] } = {},
): SessionList {
  const store = useMemo(() => createSessionListStore(sessions, pageSize), [sessions, pageSize]);
  useEffect(() => store.setFilter(filter), [store, filter]);
  return useSyncExternalStore(store.subscribe, store.getSnapshot, store.getSnapshot);
}

interface SessionListStore {
  subscribe: (listener: () => void) => Unsubscribe;
  getSnapshot: () => SessionList;
  /** An inline filter has a new identity in each render, so the list is kept while it is reloaded. */
  setFilter: (filter: ListOptions['filter']) => void;
}

/** Reads nothing until it is subscribed to, so a render on the server, or one that React discards, has no effect. */
function createSessionListStore(sessions: Sessions | null | undefined, pageSize: number): SessionListStore {
  let list: SessionList = { sessions: [], hasMore: false, loadMore, loading: true, error: null };
  let listener: (() => void) | null = null;
  let cursor: string | null = null;
  let limit = pageSize;
  let filter: ListOptions['filter'];
  let isStale = false;
  let isReading = false;

  function updateList(change: Partial<SessionList>): void {
    if (hasSameValues(list, change)) return;
    list = { ...list, ...change };
    listener?.();
  }

  function loadMore(): void {
    if (list.loading || !(list.hasMore || list.error)) return;
    if (!list.error) limit += pageSize;
    updateList({ loading: true });
    void readUntilCurrent();
  }

  function refresh(): void {
    isStale = true;
    void readUntilCurrent();
  }

  /** Runs one read at a time, so that results arrive in order and a burst of changes costs one extra read. */
  async function readUntilCurrent(): Promise<void> {
    if (!sessions || isReading) return;
    isReading = true;
    try {
      while (listener && (isStale || list.loading)) await readPage(sessions);
    } catch (cause) {
      isStale = true;
      const error = cause instanceof ChatfoldError ? cause : new ChatfoldError('internal', String(cause), { cause });
      updateList({ loading: false, error });
    } finally {
      isReading = false;
    }
  }

  async function readPage(source: Sessions): Promise<void> {
    // A change can reorder the whole list, so only an unchanged one is continued from its cursor.
    const nextPageOptions = isStale || cursor === null ? null : { cursor, limit: limit - list.sessions.length };
    const requestedLimit = limit;
    isStale = false;
    const page = await source.list({ ...(nextPageOptions ?? { limit }), ...(filter && { filter }) });
    cursor = page.cursor;
    updateList({
      sessions: nextPageOptions
        ? [...list.sessions, ...page.sessions]
        : reuseUnchangedHeaders(list.sessions, page.sessions),
      hasMore: cursor !== null,
      loading: limit > requestedLimit,
      error: null,
    });
  }

  return {
    getSnapshot: () => list,
    setFilter(next) {
      if (next === filter) return;
      filter = next;
      // After an error, each failed read would render again and bring another filter.
      if (list.error) isStale = true;
      else refresh();
    },
    subscribe(onChange) {
      listener = onChange;
      const unsubscribe = sessions?.subscribe(refresh);
      refresh();
      return () => {
        listener = null;
        unsubscribe?.();
      };
    },
  };
}

function reuseUnchangedHeaders(before: SessionHeader[], after: SessionHeader[]): SessionHeader[] {
  const previousById = new Map(before.map((header) => [header.id, header]));
  const headers = after.map((header) => {
    const previous = previousById.get(header.id);
    return previous && JSON.stringify(previous) === JSON.stringify(header) ? previous : header;
  });
  return headers.length === before.length && headers.every((header, index) => header === before[index])
    ? before
    : headers;
}

function hasSameValues<T extends object>(target: T, values: Partial<T>): boolean {
  return (Object.keys(values) as (keyof T)[]).every((key) => target[key] === values[key]);
}

type ElementProps<T, ElementKey extends keyof T> = DetailedHTMLProps<HTMLAttributes<T>, T> & {
  [Key in ElementKey]?: T[Key] | undefined;
};

// Declared here so that `chatfold/elements` needs no React types.
declare module 'react' {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- React's JSX types can be extended in no other way
  namespace JSX {
    interface IntrinsicElements {
      'chatfold-meter': ElementProps<ChatfoldMeter, 'session' | 'context' | 'labels'>;
      'chatfold-compact-button': ElementProps<ChatfoldCompactButton, 'session' | 'compact' | 'labels' | 'disabled'>;
    }
  }
}
