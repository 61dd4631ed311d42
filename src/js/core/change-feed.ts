// Implements `changes` and `apply`: reads the chunks of outgoing changes, and groups incoming changes by chat.

import { checkArgument, isObject, checkOptions } from '../arguments.js';
import { ChatfoldError } from '../error.js';
import type { ApplyResult, ChangePage as WirePage, ChunkRange } from '../types/generated.js';
import type { Change, ChangePage, ChangesOptions, ImportReport } from '../types/index.js';
import { blobToBase64 } from './files.js';
import type { EventRouter } from './event-router.js';
import { createTimeSlicer } from './scheduler.js';
import { toJson } from './to-json.js';

/** Each chat needs several sequential transactions. Applying chats concurrently overlaps their latency. */
const MAX_CONCURRENT_CHATS = 4;

type IncomingChange = Omit<Change, 'sessionId'>;
type SkippedChanges = ImportReport['skipped'];

async function readChunk({ source, start, end }: ChunkRange): Promise<string> {
  // An unreadable Blob gives an empty chunk. The receiver detects that, and keeps the message without the file.
  if (typeof source !== 'string') return blobToBase64(source.slice(start, end)).catch(() => '');
  const alignToCodePoint = (index: number): number =>
    (source.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
  return source.slice(alignToCodePoint(start), alignToCodePoint(end));
}

const isInvalidChangeError = (error: unknown): error is ChatfoldError =>
  error instanceof ChatfoldError && (error.code === 'invalid-argument' || error.code === 'too-large');

async function groupByChat(
  changes: readonly Change[],
  skipped: SkippedChanges,
): Promise<Map<string | null, IncomingChange[]>> {
  const groups = new Map<string | null, IncomingChange[]>();
  const yieldIfNeeded = createTimeSlicer();
  for (const [index, change] of changes.entries()) {
    try {
      checkArgument(
        isObject(change) && isObject(change.data),
        'changes',
        'objects with a `key`, a `sessionId` and `data`',
        change,
      );
      const { key, sessionId, data } = change;
      checkArgument(sessionId === null || typeof sessionId === 'string', 'sessionId', 'a string or null', sessionId);
      if (!groups.has(sessionId)) groups.set(sessionId, []);
      groups.get(sessionId)?.push({ key, data: toJson(data) as Change['data'] });
    } catch (error) {
      if (!isInvalidChangeError(error)) throw error;
      skipped.push({ what: typeof change?.key === 'string' ? change.key : `Change ${index + 1}`, why: error.message });
    }
    await yieldIfNeeded();
  }
  return groups;
}

export class ChangeFeed {
  readonly #router: EventRouter;
  #applyQueue: Promise<unknown> = Promise.resolve();
  /** Chats whose changes will be merged when their running turn ends. */
  readonly #deferredChatIds = new Set<string | null>();

  constructor(router: EventRouter) {
    this.#router = router;
  }

  async readPage(options?: ChangesOptions): Promise<ChangePage> {
    const { databaseId = this.#router.databaseId, ...rest } = checkOptions(options, [
      'cursor',
      'limit',
      'sessionId',
      'databaseId',
    ]);
    const fetchPage = (): Promise<WirePage> =>
      this.#router.bridge.run(undefined, { type: 'changes', databaseId, ...rest });
    let page = await fetchPage();
    // A closed tab may have left deferred changes, and a deletion leaves its chat's changes pending.
    if (await this.#applyReadyChanges(databaseId)) page = await fetchPage();
    const changes = new Map<string, Change>();
    for (const { key, sessionId, data, piece } of page.changes) {
      changes.set(key, { key, sessionId, data: piece ? { ...data, value: await readChunk(piece) } : data });
    }
    return { ...page, changes: [...changes.values()], hasMore: page.remaining > 0 };
  }

  async apply(changes: readonly Change[], options?: { databaseId?: string }): Promise<void> {
    const { databaseId = this.#router.databaseId } = checkOptions(options, ['databaseId']);
    checkArgument(Array.isArray(changes), 'changes', 'an array', changes);
    const batch = [...changes];
    const applying = this.#applyQueue.then(() => this.#applyAll(batch, databaseId));
    this.#applyQueue = applying.catch(() => undefined);
    const skipped = await applying;
    if (skipped[0]) {
      const message = `${skipped.length} of ${batch.length} changes could not be applied. The first is "${skipped[0].what}": ${skipped[0].why}`;
      throw new ChatfoldError('invalid-argument', message, {
        report: { sessionIds: [], messages: 0, notes: 0, skipped },
      });
    }
  }

  async #applyAll(changes: readonly Change[], databaseId: string): Promise<SkippedChanges> {
    const skipped: SkippedChanges = [];
    const groups = await groupByChat(changes, skipped);
    const applyGroup = async (sessionId: string | null, batch: IncomingChange[]): Promise<void> => {
      const failures = await this.#applyToChat(sessionId, batch, databaseId).catch((error: unknown) => {
        if (!isInvalidChangeError(error)) throw error;
        return batch.map(({ key }) => [key, error.message] as const);
      });
      for (const [what, why] of failures) skipped.push({ what, why });
    };
    const notes = groups.get(null);
    groups.delete(null);
    const chats = groups.entries();
    const runWorker = async (): Promise<void> => {
      for (const [sessionId, batch] of chats) await applyGroup(sessionId, batch);
    };
    const workers = Array.from({ length: MAX_CONCURRENT_CHATS }, runWorker);
    await Promise.allSettled(workers);
    await Promise.all(workers);
    // Global notes are applied last, because their merge depends on which chats are private or deleted.
    if (notes) await applyGroup(null, notes);
    await this.#applyReadyChanges(databaseId);
    return skipped;
  }

  async #applyToChat(
    sessionId: string | null,
    changes: IncomingChange[],
    databaseId: string,
    waitsForTurn = false,
  ): Promise<ApplyResult['skipped']> {
    const { skipped, isDue } = await this.#router.bridge.run<ApplyResult>(undefined, {
      type: 'apply',
      sessionId,
      changes,
      databaseId,
      waitsForTurn,
    });
    if (isDue && !this.#deferredChatIds.has(sessionId))
      void this.#applyAfterTurn(sessionId, databaseId).catch(() => undefined);
    return skipped;
  }

  /** On failure, the chat's changes stay pending until the next call. */
  async #applyAfterTurn(sessionId: string | null, databaseId: string): Promise<void> {
    this.#deferredChatIds.add(sessionId);
    await this.#applyToChat(sessionId, [], databaseId, true).finally(() => this.#deferredChatIds.delete(sessionId));
    // More changes may have been deferred in the meantime.
    await this.#applyReadyChanges(databaseId);
  }

  /** Applies pending changes that are ready, and returns true if there were any. Failed changes stay pending. */
  async #applyReadyChanges(databaseId: string): Promise<boolean> {
    const readyIds = await this.#router.bridge.run<string[]>(undefined, { type: 'listDue' });
    const idleIds = readyIds.map((id) => id || null).filter((id) => !this.#deferredChatIds.has(id));
    for (const sessionId of idleIds) await this.#applyToChat(sessionId, [], databaseId).catch(() => undefined);
    return idleIds.length > 0;
  }
}
