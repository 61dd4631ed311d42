// Derives the ids that an export lacks. A session id is a hash of the chat's first turns, extended by more turns until
// it is unique. Among chats with the same first turns the ids depend on the import order, so stored chats are compared.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import type { Part, Sessions } from '../types/index.js';
import type { ParsedChat } from './chat.js';
import { isSentToModel } from './parts.js';
import type { ParsedTurn } from './turns.js';

/** The first question and reply do not change as a chat grows, and are rarely equal in two chats. */
const MIN_HASHED_TURNS = 2;

export interface ChatWithoutId {
  format: string;
  chat: ParsedChat;
  turns: ParsedTurn[];
}

interface StoredChatMatch {
  sessionId: string;
  /** The length of the common prefix, in turns. */
  sharedTurnCount: number;
  /** Whether one chat is a prefix of the other. */
  isPrefix: boolean;
  isIdentical: boolean;
}

export class SessionIdResolver<T extends ChatWithoutId = ChatWithoutId> {
  readonly #sessions: Sessions;
  #storedIds: Set<string> | undefined;
  readonly #claimedIds = new Set<string>();
  /** For each hash, the numeric suffix at which the search for a free id resumes. */
  readonly #nextSuffixes = new Map<string, number>();
  readonly #deferred: { chat: T; matches: StoredChatMatch[] }[] = [];

  constructor(sessions: Sessions) {
    this.#sessions = sessions;
  }

  /**
   * Returns the chat's session id. Returns undefined and defers the chat if it partly matches a stored chat, which a
   * later chat may match better.
   */
  async resolveId(chat: T): Promise<string | undefined> {
    const storedIds = (this.#storedIds ??= await listDerivedIds(this.#sessions));
    const matches: StoredChatMatch[] = [];
    for (const sessionId of storedIds.size > 0 ? this.#findCandidateIds(chat, storedIds) : []) {
      const match = await this.#compareWithStored(chat.turns, sessionId);
      if (match.isIdentical) return this.#claimId(sessionId);
      matches.push(match);
    }
    if (matches.length === 0) return this.#allocateId(chat);
    this.#deferred.push({ chat, matches });
    return undefined;
  }

  /** Assigns each stored id to the deferred chat that matches it best, and new ids to the others. */
  resolveDeferredIds(): [T, string][] {
    const pairs = this.#deferred.flatMap(({ chat, matches }) => matches.map((match) => ({ nameless: chat, ...match })));
    pairs.sort((a, b) => b.sharedTurnCount - a.sharedTurnCount || Number(b.isPrefix) - Number(a.isPrefix));
    const ids = new Map<T, string>();
    for (const { nameless: chat, sessionId } of pairs) {
      if (!ids.has(chat) && !this.#claimedIds.has(sessionId)) ids.set(chat, this.#claimId(sessionId));
    }
    return this.#deferred.map(({ chat }) => [chat, ids.get(chat) ?? this.#allocateId(chat)]);
  }

  #claimId(sessionId: string): string {
    this.#claimedIds.add(sessionId);
    return sessionId;
  }

  /** Returns the unclaimed stored ids that `chat` could have been given, longest hashed prefix first. */
  #findCandidateIds(chat: T, storedIds: Set<string>): string[] {
    const candidates: string[] = [];
    for (const id of generateCandidateIds(chat)) {
      const variants = storedIds.has(id) ? [id] : [];
      for (let suffix = 2; storedIds.has(`${id}-${suffix}`); suffix++) variants.push(`${id}-${suffix}`);
      candidates.unshift(...variants.filter((candidate) => !this.#claimedIds.has(candidate)));
    }
    return candidates;
  }

  #allocateId(chat: T): string {
    const isFree = (id: string) => !this.#claimedIds.has(id) && !this.#storedIds?.has(id);
    let id = '';
    for (id of generateCandidateIds(chat)) if (isFree(id)) return this.#claimId(id);
    let suffix = this.#nextSuffixes.get(id) ?? 2;
    while (!isFree(`${id}-${suffix}`)) suffix++;
    this.#nextSuffixes.set(id, suffix);
    return this.#claimId(`${id}-${suffix}`);
  }

  /** Compares `turns` with the stored chat's export, which has every branch and the deleted message ids. */
  async #compareWithStored(turns: ParsedTurn[], sessionId: string): Promise<StoredChatMatch> {
    const exported = await (await this.#sessions.export({ sessionIds: [sessionId] })).text();
    const lines = exported
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line) as StoredLine);
    const messages = lines.filter(({ type }) => type === 'message' || type === 'deleted');
    const storedKeys = new Set(
      messages.map(({ type, id, parts }) => (type === 'deleted' ? id : `${id}\n${getComparableText(parts)}`)),
    );
    const ids = deriveMessageIds(turns, sessionId);
    const mismatchIndex = turns.findIndex(
      ({ parts }, index) =>
        !storedKeys.has(`${ids[index]}\n${getComparableText(parts)}`) && !storedKeys.has(ids[index] ?? ''),
    );
    const sharedTurnCount = mismatchIndex < 0 ? turns.length : mismatchIndex;
    const isPrefix = !messages.some(({ id }) => id === ids[sharedTurnCount]);
    return { sessionId, sharedTurnCount, isPrefix, isIdentical: mismatchIndex < 0 && messages.length === turns.length };
  }
}

interface StoredLine {
  type: string;
  id: string;
  parts: Part[];
}

const getComparableText = (parts: Part[]): string => parts.map(getPartText).join('');

function getPartText(part: Part): string {
  if (part.type === 'text') return part.text.toWellFormed().trimEnd();
  return part.type === 'toolCall' ? JSON.stringify(part.input) : '';
}

async function listDerivedIds(sessions: Sessions): Promise<Set<string>> {
  const { sessions: headers } = await sessions.list({ limit: 2 ** 31 });
  return new Set(headers.map(({ id }) => id).filter((id) => /^\w+-[\da-f]{24}(-\d+)?$/.test(id)));
}

/** Yields one id for the first `MIN_HASHED_TURNS` turns, and one for each further turn. */
function* generateCandidateIds({ format, chat, turns }: ChatWithoutId): Generator<string, void> {
  let hash = hashValues([chat.localId, ...chat.systemPrompts]);
  for (const [index, turn] of turns.entries()) {
    hash = hashValues([hash, getHashedFields(turn)]);
    if (index + 1 >= Math.min(MIN_HASHED_TURNS, turns.length)) yield `${format}-${hash}`;
  }
}

/** Excludes source and data parts, so that the hash equals that of 0.1.0, which did not import them. */
const getHashedFields = ({ id, role, parts, createdAt }: ParsedTurn) => [
  id,
  role,
  parts.filter(isSentToModel),
  createdAt,
];

/** Uses a library, because `crypto.subtle` is unavailable on plain HTTP. */
const hashValues = (values: unknown[]) => bytesToHex(sha256(utf8ToBytes(JSON.stringify(values)))).slice(0, 24);

/** Returns each turn's id. A missing or duplicate id is replaced by one that ends in the turn's index. */
export function deriveMessageIds(turns: ParsedTurn[], sessionId: string): string[] {
  const ids = new Set<string>();
  for (const { id } of turns) {
    let uniqueId = id;
    for (let suffix = ids.size; !uniqueId || ids.has(uniqueId); suffix += 1) uniqueId = `${id || sessionId}-${suffix}`;
    ids.add(uniqueId);
  }
  return [...ids];
}
