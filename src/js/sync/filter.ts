// Applies the app's `filter` option, which selects the sessions to upload.

import type { Change, SessionHeader } from '../types/index.js';
import type { SyncContext } from './context.js';
import { createCallbackError } from './errors.js';

/** Returns true for a deletion or a change of `private`. It has no content, so the filter does not block it. */
export const isRetraction = ({ data }: Change): boolean => (data as { retracts?: unknown } | null)?.retracts === true;

/** Returns the sessions in `ids` that must not be uploaded. Schedules a rescan of each that is no longer excluded. */
export async function applyFilter(
  ids: Set<string>,
  { local, filter, checkpoint, uploadErrors }: SyncContext,
): Promise<Set<string>> {
  const isIncluded = async (id: string, header: SessionHeader | undefined): Promise<unknown> => {
    try {
      return !filter || (header && (await filter(header)));
    } catch (cause) {
      uploadErrors.set(id, createCallbackError('filter', cause));
      return false;
    }
  };
  const headers = filter && (await local.findHeaders(ids));
  const excludedIds = new Set<string>();
  for (const id of ids) {
    const header = headers?.get(id);
    if (await isIncluded(id, header)) {
      if (checkpoint.excludedIds.delete(id)) checkpoint.rescanIds.add(id);
      continue;
    }
    excludedIds.add(id);
    // `findHeaders` misses a session that moves to an earlier page of the list while it reads.
    if (header || (await local.getSession(id))) checkpoint.excludedIds.add(id);
    else checkpoint.excludedIds.delete(id);
  }
  return excludedIds;
}
