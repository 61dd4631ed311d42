import type { UIMessageChunk } from 'ai';
import { FINISH_REASONS } from '../model-reply.js';

/** Determines from a route's chunks whether its stream ended before the reply was complete. */
export class CutOffDetector {
  /** The text parts, reasoning parts and tool inputs that have started and not ended. */
  readonly #openPartKeys = new Set<string>();
  #finish: Extract<UIMessageChunk, { type: 'finish' }> | undefined;
  #isAborted = false;
  #hasOutput = false;
  /** A complete tool call ends a step too, because it can be answered without a further chunk. */
  #isInStep = false;

  get isCutOff(): boolean {
    const reason = this.#finish?.finishReason;
    if (this.#isAborted || reason === 'interrupted' || reason === 'error') return true;
    if (FINISH_REASONS.has(reason)) return false;
    return this.#openPartKeys.size > 0 || (!this.#finish && (this.#isInStep || !this.#hasOutput));
  }

  observe(chunk: UIMessageChunk): void {
    switch (chunk.type) {
      case 'start':
      case 'message-metadata':
        return;
      case 'finish':
        this.#finish = chunk;
        return;
      case 'abort':
        this.#isAborted = true;
        return;
      case 'start-step':
        this.#finish = undefined;
        this.#isInStep = true;
        break;
      case 'finish-step':
        this.#isInStep = false;
        break;
      case 'reset-step':
        this.#openPartKeys.clear();
        break;
      case 'text-start':
      case 'reasoning-start':
        this.#openPartKeys.add(`${chunk.type.replace('-start', '')}:${chunk.id}`);
        break;
      case 'text-end':
      case 'reasoning-end':
        this.#openPartKeys.delete(`${chunk.type.replace('-end', '')}:${chunk.id}`);
        break;
      case 'tool-input-start':
        this.#openPartKeys.add(`tool:${chunk.toolCallId}`);
        break;
      case 'tool-input-available':
      case 'tool-input-error':
        this.#openPartKeys.delete(`tool:${chunk.toolCallId}`);
        this.#isInStep = false;
        break;
      default:
        // Other chunks neither open nor close a part.
        break;
    }
    this.#hasOutput = true;
  }
}
