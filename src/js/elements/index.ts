import { ChatfoldCompactButton } from './compact-button.js';
import { ChatfoldMeter } from './meter.js';

export { ChatfoldCompactButton, ChatfoldMeter };
export type { CompactButtonLabels, CompactionResult, MeterLabels } from './labels.js';

declare global {
  interface HTMLElementTagNameMap {
    'chatfold-meter': ChatfoldMeter;
    'chatfold-compact-button': ChatfoldCompactButton;
  }
}

function defineElement(name: keyof HTMLElementTagNameMap, element: CustomElementConstructor): void {
  // A server has no registry, and a hot reload runs this module twice.
  if ('customElements' in globalThis && !customElements.get(name)) customElements.define(name, element);
}

defineElement('chatfold-meter', ChatfoldMeter);
defineElement('chatfold-compact-button', ChatfoldCompactButton);
