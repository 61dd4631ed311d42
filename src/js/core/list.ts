// Paginates and filters the session list.

import { checkArgument, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import { PAGE_SIZE, type SessionList, type StoredHeader } from '../types/generated.js';
import type { ListOptions, SessionHeader, SessionPage } from '../types/index.js';
import type { WasmBridge } from './wasm-bridge.js';
import { toJson } from './to-json.js';
import { getErrorMessage } from './serialize-error.js';

/** The number of headers read per request when a filter is set. */
const FILTER_BATCH_SIZE = 256;

function toHeader({
  id,
  title,
  createdAt,
  updatedAt,
  metadata,
  damage,
  standing,
  ...head
}: StoredHeader): SessionHeader {
  const { count: messageCount, summary, preview } = standing;
  const header = {
    id,
    title,
    createdAt,
    updatedAt: Math.floor(updatedAt),
    messageCount,
    summary,
    preview,
    metadata,
    private: head.private,
  };
  return damage ? { ...header, damage } : header;
}

function applyFilter(filter: NonNullable<ListOptions['filter']>, header: SessionHeader): unknown {
  try {
    return filter(header);
  } catch (cause) {
    throw new ChatfoldError(
      'callback-failed',
      `filter failed for the session "${header.id}": ${getErrorMessage(cause)}`,
      {
        cause,
      },
    );
  }
}

export async function listSessions(bridge: WasmBridge, options: ListOptions | undefined): Promise<SessionPage> {
  const { filter, ...rest } = checkOptions(options, ['limit', 'cursor', 'filter']);
  const { limit, cursor } = toJson(rest) as ListOptions;
  if (filter == null) {
    const page = await bridge.run<SessionList>(undefined, { type: 'list', limit, cursor });
    return { sessions: page.heads.map(toHeader), cursor: page.cursor };
  }
  const pageSize = limit ?? PAGE_SIZE;
  checkArgument(typeof filter === 'function', 'filter', 'a function', filter);
  checkArgument(Number.isInteger(pageSize) && pageSize > 0, 'limit', 'an integer >= 1', limit);
  const sessions: SessionHeader[] = [];
  let lastMatchCursor: string | null = null;
  for (let next: string | null = cursor ?? ''; next !== null;) {
    const page: SessionList = await bridge.run(undefined, {
      type: 'list',
      limit: FILTER_BATCH_SIZE,
      cursor: next,
      withCursors: true,
    });
    for (const [index, header] of page.heads.map(toHeader).entries()) {
      if (!applyFilter(filter, header)) continue;
      // A cursor is returned only if a further session matches.
      if (sessions.length === pageSize) return { sessions, cursor: lastMatchCursor };
      sessions.push(header);
      lastMatchCursor = page.cursors[index] ?? null;
    }
    next = page.cursor;
  }
  return { sessions, cursor: null };
}
