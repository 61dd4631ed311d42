// Converts a stored tool call to a UI part. Its state is derived from the stored approval and result.

import type { ToolCallPart, ToolResultPart } from '../../types/index.js';
import { stringifyToolOutput } from '../shared/client.js';
import { type PartFields, hasEnded, type UIToolPart } from './ui-part-metadata.js';
import { inlineImages } from './result-images.js';

/** The consumer of the parts: `useChat`, a route as history, or a route as the reply that it continues. */
export type PartTarget = 'page' | 'history' | 'resumed';

/** Includes `messageId`, because models reuse call ids and `useChat` searches every message for an approval. */
export function getApprovalId(messageId: string, callId: string): string {
  return `${messageId}:${callId}`;
}

/** `awaitsOutput` is true if the call is pending and only the page can supply its result. */
export function toSessionToolPart(
  messageId: string,
  call: ToolCallPart,
  result: ToolResultPart | undefined,
  target: PartTarget,
  awaitsOutput: boolean,
): UIToolPart {
  const fields = {
    type: `tool-${call.name}`,
    toolCallId: call.id,
    input: call.input,
    // This keeps `useChat` from running the tool too. A route would treat such a call as the provider's own.
    providerExecuted: target === 'page' && !awaitsOutput,
    ...(call.approval && { approval: { id: getApprovalId(messageId, call.id) } }),
  };
  return {
    ...applyCallState(fields, call, result, target),
    ...(awaitsOutput && { state: 'input-available' }),
  } as UIToolPart;
}

export function toRouteToolPart(
  { fields: storedFields, held }: { fields: PartFields; held: string[] },
  call: ToolCallPart,
  result: ToolResultPart | undefined,
  target: PartTarget,
): UIToolPart {
  const fields = { ...storedFields, ...(held.includes('input') && { input: call.input }) } as UIToolPart;
  if (!hasEnded(fields) || !result || (fields.state === 'output-available' && result.isError)) {
    const isUnchanged = !result && target !== 'history' && call.approval?.approved === undefined;
    return isUnchanged ? fields : applyCallState(fields, call, result, target);
  }
  return {
    ...fields,
    ...(held.includes('output') && { output: inlineImages(result) }),
    ...(held.includes('errorText') && { errorText: stringifyToolOutput(result.output) }),
  } as UIToolPart;
}

function applyCallState(
  baseFields: object,
  call: ToolCallPart,
  result: ToolResultPart | undefined,
  target: PartTarget,
): UIToolPart {
  const fields = Object.fromEntries(
    Object.entries(baseFields).filter(([name]) => name !== 'output' && name !== 'preliminary'),
  );
  const approval = call.approval && { approval: { ...(fields.approval as object), ...call.approval } };
  const part = { ...fields, ...approval, ...getCallState(call, result, target) } as PartFields;
  // The SDK accepts a finished call only if its approval, if any, was answered.
  if (part.state !== 'approval-requested' && call.approval?.approved === undefined) delete part.approval;
  return part as UIToolPart;
}

function getCallState({ approval }: ToolCallPart, result: ToolResultPart | undefined, target: PartTarget): object {
  // The route converts a new denial to `output-denied`.
  if (approval?.approved === false) return { state: target === 'resumed' ? 'approval-responded' : 'output-denied' };
  if (result?.isError) return { state: 'output-error', errorText: stringifyToolOutput(result.output) };
  if (result) return { state: 'output-available', output: inlineImages(result) };
  // Providers refuse a call with no result, and a route would run an approved one.
  if (target === 'history') return { state: 'output-error', errorText: 'The call did not finish.' };
  return { state: approval ? (approval.approved ? 'approval-responded' : 'approval-requested') : 'input-available' };
}
