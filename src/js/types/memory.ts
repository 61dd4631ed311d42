import type { MemoryLimits, Note } from './generated.js';

export type { MemoryLimits, Note };

/** The built-in tool `memory` takes `{ command: 'view' | 'create' | 'replace' | 'append' | 'delete',
 *  path, content?, description?, oldText?, scope? }`. Scope defaults to 'global'. */
export interface Memory {
  list(filter?: { sessionId?: string | null }): Promise<Note[]>;
  /** With `ifUpdatedAt`, rejects with `conflict` unless that is still the note's `updatedAt` (0 for a new note). */
  save(
    note: Pick<Note, 'path' | 'content'> & Partial<Pick<Note, 'sessionId' | 'description'>> & { ifUpdatedAt?: number },
  ): Promise<Note>;
  delete(path: string, sessionId?: string): Promise<void>;
  clear(): Promise<void>;
}
