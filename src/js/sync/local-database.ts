// Access to this device's sessions. Every call passes the initial `databaseId`, so that it fails after `clear()`.

import type {
  Change,
  ChangePage,
  ChangesOptions,
  ImportReport,
  Session,
  SessionHeader,
  Sessions,
} from '../types/index.js';
import { hasErrorCode } from './errors.js';

const LIST_PAGE_SIZE = 200;

export class LocalDatabase {
  readonly databaseId: string;
  readonly #sessions: Sessions;

  constructor(sessions: Sessions) {
    this.#sessions = sessions;
    this.databaseId = sessions.databaseId;
  }

  get isCleared(): boolean {
    return this.#sessions.databaseId !== this.databaseId;
  }

  readChanges(options: ChangesOptions): Promise<ChangePage> {
    return this.#sessions.changes({ ...options, databaseId: this.databaseId });
  }

  /** Stores the valid changes, and returns the key and the reason of each other one. */
  async applyChanges(changes: Change[]): Promise<ImportReport['skipped']> {
    try {
      if (changes.length > 0) await this.#sessions.apply(changes, { databaseId: this.databaseId });
      return [];
    } catch (error) {
      if (hasErrorCode(error, 'invalid-argument') && error.report) return error.report.skipped;
      throw error;
    }
  }

  /** Returns the headers of the sessions in `ids` that exist. A recently changed session is on the list's first page. */
  async findHeaders(ids: Set<string>): Promise<Map<string, SessionHeader>> {
    const headers = new Map<string, SessionHeader>();
    let cursor: string | null | undefined;
    while (cursor !== null && headers.size < ids.size) {
      const page = await this.#sessions.list({ limit: LIST_PAGE_SIZE, cursor });
      for (const header of page.sessions) if (ids.has(header.id)) headers.set(header.id, header);
      cursor = page.cursor;
    }
    return headers;
  }

  getSession(id: string): Promise<Session | null> {
    return this.#sessions.get(id);
  }
}
