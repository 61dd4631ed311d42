// Holds each running turn's client and tools, which cannot be passed to the wasm.

import type { ChatClient } from '../types/index.js';
import type { ToolRegistry } from './tool-registry.js';

interface TurnResources {
  client: ChatClient | undefined;
  tools: ToolRegistry;
}

export class TurnRegistry {
  readonly #defaults: TurnResources;
  readonly #running = new Map<number, TurnResources>();
  #lastTurnId = 0;

  constructor(defaults: TurnResources) {
    this.#defaults = defaults;
  }

  /** Registers a turn, and returns the id by which the engine refers to it. */
  begin(client: ChatClient | undefined): number {
    this.#running.set(++this.#lastTurnId, { ...this.#defaults, ...(client && { client }) });
    return this.#lastTurnId;
  }

  end(turnId: number): void {
    this.#running.delete(turnId);
  }

  /** A request outside any turn, such as a summary or a preview, gets a copy of the defaults. */
  get(turnId: number | null): TurnResources {
    return this.#running.get(turnId ?? 0) ?? { ...this.#defaults };
  }
}
