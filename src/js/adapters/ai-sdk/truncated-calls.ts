// A truncated input or output has a different shape, which would fail the tool's schema or its `toModelOutput`.
// `chatfold/context` uses this module too, so it imports only types from `ai`.

import type { Json } from '../../types/index.js';
import { stringifyToolOutput } from '../shared/client.js';
import type { UIPart, UIToolPart } from './ui-part-metadata.js';

export function getToolName(part: UIToolPart): string {
  return part.type === 'dynamic-tool' ? part.toolName : part.type.slice('tool-'.length);
}

/**
 * Returns `part` if it has the shape of one of `storedCalls`, and otherwise a replacement that needs no schema.
 * `isResumed` is true if the model continues the message that contains `part`.
 */
export function replaceIfTruncated(part: UIToolPart, storedCalls: UIToolPart[], isResumed: boolean): UIPart {
  if (storedCalls.some((storedCall) => matchesStoredShape(part, storedCall))) return part;
  return isResumed && !part.providerExecuted ? toErrorPart(part, storedCalls.at(-1) ?? part) : toTextPart(part);
}

function matchesStoredShape(part: UIToolPart, stored: UIToolPart): boolean {
  const isSame = (name: 'input' | 'output') => JSON.stringify(part[name]) === JSON.stringify(stored[name]);
  return isSame('input') && (typeof stored.output === 'string' || isSame('output'));
}

/** The model continues from this call, so it must remain a tool part. Only `errorText` has no schema. */
function toErrorPart(part: UIToolPart, stored: UIToolPart): UIToolPart {
  // A call that has not run yet needs its full input.
  if (part.state !== 'output-available' && part.state !== 'output-error') return stored;
  if (part.state === 'output-error') return part;
  const { output, ...call } = part;
  const errorText = `The call succeeded, so do not repeat it. It is too long to show whole. Its result: ${stringifyToolOutput((output ?? null) as Json)}`;
  return { ...call, state: 'output-error', errorText } as UIToolPart;
}

function toTextPart(part: UIToolPart): UIPart {
  const outcome =
    part.state === 'output-denied' ? 'denied' : stringifyToolOutput((part.output ?? part.errorText ?? null) as Json);
  return {
    type: 'text',
    text: `[Called ${getToolName(part)} with ${JSON.stringify(part.input)}. Result: ${outcome}]`,
    state: 'done',
  };
}
