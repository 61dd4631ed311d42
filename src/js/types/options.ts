import type { ChatClient } from './client.js';
import type { MemoryLimits } from './memory.js';
import type { Compactor, Interceptor, Tool } from './plugins.js';
import type { SettingsInput } from './settings.js';

export interface Options {
  /** Without one, history, search and export work, and `send` rejects with `no-client`. */
  client?: ChatClient;
  /** A cheaper model for summaries and titles. Its own `contextWindow` sizes those requests. */
  summaryClient?: ChatClient;
  /** Replaces the default summarizer. 'extractive' needs no model. */
  compactor?: Compactor | 'extractive';
  /** The database's name. Default 'chatfold'. */
  name?: string;
  /** Default 'indexeddb'. Never falls back to 'memory' by itself. */
  storage?: 'indexeddb' | 'memory';
  /** Settings that `start` fills in. */
  defaults?: Partial<SettingsInput>;
  /** A function is called at the start of each turn. */
  tools?:
    | Record<string, Tool>
    | ((context: { sessionId: string }) => Record<string, Tool> | PromiseLike<Record<string, Tool>>);
  interceptors?: Interceptor[];
  /** An exact tokenizer, which replaces the built-in estimate. */
  countTokens?: (text: string) => number;
  /** Returns whether the client's error is a context overflow. `undefined` uses the built-in classification. */
  isOverflow?: (error: unknown) => boolean | undefined;
  /** The idle timeout of a client, compactor, tool or interceptor. Default 120000. */
  timeoutMs?: number;
  /** Reports progress, in chats, while a database of an older format is migrated. */
  onUpgradeProgress?: (done: number, total: number) => void;

  // All off by default: each adds tools, requests or other chats' text to what the model gets.
  memory?: boolean | Partial<MemoryLimits>;
  questions?: boolean;
  titles?: boolean;
  recall?: { tools?: boolean; auto?: boolean };
  longTermMemory?: boolean | { sessions: number };
}
