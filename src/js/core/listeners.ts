import { checkArgument } from '../arguments.js';
import type { Unsubscribe } from '../types/index.js';

/** Logs a listener's exception instead of propagating it. */
export function callSafely<T>(listener: (value: T) => void, value: T): void {
  try {
    listener(value);
  } catch (error) {
    console.error('A chatfold listener threw:', error);
  }
}

/** Calls listeners from a microtask, so that none re-enters the wasm. */
export class Listeners<T> {
  readonly #entries = new Set<{ listener: (value: T) => void }>();
  readonly #onChange: () => void;
  #isScheduled = false;

  /** `onChange` is called whenever a listener is added or removed. */
  constructor(onChange: () => void = () => undefined) {
    this.#onChange = onChange;
  }

  get hasListeners(): boolean {
    return this.#entries.size > 0;
  }

  add(listener: (value: T) => void): Unsubscribe {
    checkArgument(typeof listener === 'function', 'listener', 'a function', listener);
    const entry = { listener };
    this.#entries.add(entry);
    this.#onChange();
    return () => {
      this.#entries.delete(entry);
      this.#onChange();
    };
  }

  /** Delivers `value` to the listeners that are subscribed both now and at delivery. */
  emit(value: T): void {
    if (this.#entries.size === 0) return;
    const entries = [...this.#entries];
    queueMicrotask(() => this.#deliver(entries, value));
  }

  /** Coalesces consecutive calls into one delivery of the latest value. */
  notify(getValue: () => T): void {
    if (this.#isScheduled || this.#entries.size === 0) return;
    this.#isScheduled = true;
    queueMicrotask(() => {
      this.#isScheduled = false;
      this.#deliver([...this.#entries], getValue());
    });
  }

  #deliver(entries: { listener: (value: T) => void }[], value: T): void {
    for (const entry of entries) if (this.#entries.has(entry)) callSafely(entry.listener, value);
  }
}
