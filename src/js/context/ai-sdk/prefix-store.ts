// Finds and stores the state of a chat that has no id, by the SHA-256 digests of its prefixes. Each request stores its
// state under its whole prompt, which is a prefix of the next request's prompt.

import { isObject } from '../../arguments.js';
import type { Json } from '../../types/index.js';
import type { History } from '../history.js';
import type { ContextState, ContextUsage } from '../types.js';
import type { StateStore } from './types.js';

/** The longest prefixes are tried in order: the prompt, the history before the newest message, the previous prompt. */
const LINEAR_PROBE_COUNT = 3;

export interface StoredEntry {
  state: ContextState;
  /** Of the request that was made from `state`. */
  usage?: ContextUsage | undefined;
  /** The digest of that request's system prompt. */
  systemDigest: string;
  /** The summarizer has seen that system prompt, so the summary may repeat it. */
  hasSeenSystem: boolean;
  /** A change of the system prompt has invalidated a summary, so the summarizer must not see it again. */
  hasLostSummary: boolean;
}

export async function computeDigest(text: string): Promise<string> {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text))).toHex();
}

export class PrefixStore {
  /** The number of messages before the newest user message, or of all messages if no reply precedes it. */
  readonly sharedLength: number;
  readonly #store: StateStore;
  readonly #history: History;
  readonly #onError: (error: unknown) => void;
  /** The lengths of the prefixes under which a state may be stored, longest first. */
  readonly #lengths: number[];
  readonly #keys = new Map<number, Promise<string>>();

  constructor(store: StateStore, history: History, roles: string[], onError: (error: unknown) => void) {
    this.#store = store;
    this.#history = history;
    this.#onError = onError;
    const firstUserIndex = roles.indexOf('user');
    const lastUserIndex = roles.lastIndexOf('user');
    this.sharedLength = lastUserIndex > firstUserIndex ? lastUserIndex : roles.length;
    const replyIndexes = roles.flatMap((role, index) => (role === 'assistant' && index > firstUserIndex ? index : []));
    this.#lengths = [...new Set([roles.length, this.sharedLength, ...replyIndexes])].sort((a, b) => b - a);
  }

  getKey(length: number): Promise<string> {
    const key = this.#keys.get(length) ?? computeDigest(this.#history.serializePrefix(length));
    this.#keys.set(length, key);
    return key;
  }

  async write(length: number, entry: StoredEntry): Promise<void> {
    try {
      await this.#store.set(await this.getKey(length), JSON.parse(JSON.stringify(entry)) as Json);
    } catch (error) {
      this.#onError(error);
    }
  }

  /** Returns the entry of the longest stored prefix, in a logarithmic number of reads. */
  async findLongest(): Promise<StoredEntry | undefined> {
    try {
      return await this.#search();
    } catch (error) {
      this.#onError(error);
      return undefined;
    }
  }

  /** After an edit, the prefixes that contain it are missing and the shorter ones are stored: an exponential search. */
  async #search(): Promise<StoredEntry | undefined> {
    const lastIndex = this.#lengths.length - 1;
    let missingIndex = -1;
    let index = 0;
    let entry = await this.#read(index);
    while (!entry && index < lastIndex) {
      missingIndex = index;
      index = Math.min(index < LINEAR_PROBE_COUNT ? index + 1 : index * 2, lastIndex);
      entry = await this.#read(index);
    }
    while (entry && index - missingIndex > 1) {
      const middle = (missingIndex + index) >> 1;
      const longerEntry = await this.#read(middle);
      if (longerEntry) index = middle;
      else missingIndex = middle;
      entry = longerEntry ?? entry;
    }
    return entry;
  }

  /** The engine validates `state`, so a damaged entry costs at most a new summary. */
  async #read(index: number): Promise<StoredEntry | undefined> {
    const value: unknown = await this.#store.get(await this.getKey(this.#lengths[index] as number));
    return isObject(value) ? (value as StoredEntry) : undefined;
  }
}
