// Servers of one protocol differ in what they accept. A proxy hides the server, so its dialect is learned from errors.

import type { Chunk, PromptMessage } from '../../types/index.js';
import { isOutputChunk } from './client.js';

/** A change of dialect with which a rejected request is retried. */
export interface Fallback<Dialect> {
  /** Returns true if this fallback may fix the error. */
  matches: (errorText: string, status: number) => boolean;
  /** Without this flag, `matches` is called only for the statuses 400 and 422. */
  isForAnyStatus?: true;
  apply: (rejected: { errorText: string; dialect: Dialect; messages: PromptMessage[] }) => Partial<Dialect>;
  /** The change applies to this request only, and is not cached. */
  isPerRequest?: true;
}

export interface Rejection {
  errorText: string;
  /** 0 for an in-stream error without a status. */
  status: number;
}

export const INVALID_REQUEST_STATUSES = [400, 422];

interface NegotiatedCall<Dialect, Body> {
  model: string;
  /** The cache key of the dialect. Default: `model`. */
  key?: string;
  messages: PromptMessage[];
  toBody: (dialect: Dialect) => Body;
  send: (body: Body) => AsyncIterable<Chunk>;
}

/** The dialect that one client has learned for each model. Behind a gateway, each model may have another provider. */
export class DialectCache<Dialect extends object> {
  readonly #dialectsByKey = new Map<string, Dialect>();
  readonly #initialDialect: Dialect;
  readonly #fallbacks: Fallback<Dialect>[];

  constructor(initialDialect: Dialect, fallbacks: Fallback<Dialect>[]) {
    this.#initialDialect = initialDialect;
    this.#fallbacks = fallbacks;
  }

  /** Starts the search for a dialect that the model `key` accepts, beginning with the cached one. */
  startNegotiation(key: string): Negotiation<Dialect> {
    return new Negotiation(this.#dialectsByKey.get(key) ?? this.#initialDialect, this.#fallbacks, (learned) =>
      this.#dialectsByKey.set(key, { ...this.#initialDialect, ...this.#dialectsByKey.get(key), ...learned }),
    );
  }

  /** Sends the call, and retries after each rejection that a fallback matches. Only an accepted dialect is cached. */
  async *negotiate<Body>({
    model,
    key = model,
    messages,
    toBody,
    send,
  }: NegotiatedCall<Dialect, Body>): AsyncGenerator<Chunk> {
    const negotiation = this.startNegotiation(key);
    for (let isAccepted = false; !isAccepted;) {
      try {
        for await (const chunk of send(toBody(negotiation.dialect))) {
          // Accepted at the first output, because the consumer may stop before the end of the stream.
          if (!isAccepted && isOutputChunk(chunk)) {
            isAccepted = true;
            negotiation.accept();
            yield { type: 'start', model };
          }
          yield chunk;
        }
        return;
      } catch (error) {
        const rejection = parseRejection(error);
        if (isAccepted || !rejection || !negotiation.applyFallback(rejection, messages, toBody)) throw error;
      }
    }
  }
}

/** The dialects that have been tried for one call. */
export class Negotiation<Dialect extends object> {
  dialect: Dialect;
  #learned: Partial<Dialect> = {};
  readonly #untriedFallbacks: Set<Fallback<Dialect>>;
  readonly #rejectedBodies = new Set<string>();
  readonly #save: (learned: Partial<Dialect>) => void;

  constructor(dialect: Dialect, fallbacks: Fallback<Dialect>[], save: (learned: Partial<Dialect>) => void) {
    this.dialect = dialect;
    this.#untriedFallbacks = new Set(fallbacks);
    this.#save = save;
  }

  /** Changes `dialect`. Returns false if no fallback produces a body that has not been rejected yet. */
  applyFallback(
    { errorText, status }: Rejection,
    messages: PromptMessage[],
    toBody: (dialect: Dialect) => unknown,
  ): boolean {
    const { dialect } = this;
    this.#rejectedBodies.add(JSON.stringify(toBody(dialect)));
    for (const fallback of this.#untriedFallbacks) {
      if (!fallback.isForAnyStatus && !INVALID_REQUEST_STATUSES.includes(status)) continue;
      if (!fallback.matches(errorText, status)) continue;
      const change = fallback.apply({ errorText, dialect, messages });
      if (this.#rejectedBodies.has(JSON.stringify(toBody({ ...dialect, ...change })))) continue;
      this.#untriedFallbacks.delete(fallback);
      this.dialect = { ...dialect, ...change };
      if (!fallback.isPerRequest) this.#learned = { ...this.#learned, ...change };
      return true;
    }
    return false;
  }

  /** Caches the changes for later calls. */
  accept(): void {
    this.#save(this.#learned);
  }
}

/** Extracts the provider's response from a `ProviderError` or the AI SDK's `APICallError`. */
export function parseRejection(error: unknown): Rejection | undefined {
  const { status, statusCode, body, responseBody } = Object(error) as Record<string, unknown>;
  const errorBody = body ?? responseBody;
  if (errorBody === undefined) return undefined;
  // A validation error's `input` echoes the request, whose text must not be matched as the provider's.
  const errorText = JSON.stringify(errorBody, (key, value: unknown) => (key === 'input' ? undefined : value));
  return { errorText, status: Number(status ?? statusCode ?? 0) };
}
