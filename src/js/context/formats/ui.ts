// The AI SDK's `UIMessage`, in versions 6 and 7.

import { extractImages, inlineImages } from '../../adapters/ai-sdk/result-images.js';
import { getToolName, replaceIfTruncated } from '../../adapters/ai-sdk/truncated-calls.js';
import type { UIToolPart } from '../../adapters/ai-sdk/ui-part-metadata.js';
import { stringifyToolOutput } from '../../adapters/shared/client.js';
import type { Json, ToolResultPart } from '../../types/index.js';
import {
  createFilePart,
  createReasoningPart,
  editContentPart,
  type Fields,
  type KeyedPart,
  type MessageFormat,
  omitItemIds,
  type PartEdits,
  type PartKey,
  requireObjects,
  requireString,
} from './format.js';

const isToolPart = (type: string): boolean => type.startsWith('tool-') || type === 'dynamic-tool';
const getResultKey = (index: number): string => `result${index}`;
/** The key of a part inside a `steering-message`, which is a user message within a reply. */
const getInnerKey = (index: number, innerIndex: number): string => `${index}.${innerIndex}`;

function readContentPart(part: Fields, key: PartKey): KeyedPart | undefined {
  const { type } = part;
  if (type === 'text') return { key, type, text: requireString(part.text, 'parts[].text') };
  if (type === 'reasoning' || type === 'reasoning-file')
    return createReasoningPart(key, part.text, part.providerMetadata);
  if (type !== 'file') return undefined;
  return { key, ...createFilePart(requireString(part.url, 'parts[].url'), part.mediaType, part.filename) };
}

function readSteeringMessage({ parts }: Fields, index: number): KeyedPart[] {
  return requireObjects(parts, 'parts[].parts').flatMap((innerPart, innerIndex) => {
    const part = readContentPart(innerPart, getInnerKey(index, innerIndex));
    return part?.type === 'text' ? { ...part, providerData: { author: 'user' } } : (part ?? []);
  });
}

/** Returns undefined if the call has not finished. */
function readOutcome(part: Fields): Pick<ToolResultPart, 'output' | 'isError' | 'files'> | undefined {
  if (part.state === 'output-available') return extractImages((part.output ?? null) as Json);
  if (part.state === 'output-error') return { output: (part.errorText ?? '') as Json, isError: true };
  return part.state === 'output-denied' ? { output: 'The user denied this call.', isError: true } : undefined;
}

function readParts(message: Fields): KeyedPart[] {
  const parts: KeyedPart[] = [];
  /** The results of parallel calls follow the last of those calls. */
  const pendingResults: KeyedPart[] = [];
  requireObjects(message.parts, 'parts').forEach((part, index) => {
    const type = requireString(part.type, 'parts[].type');
    if (isToolPart(type)) {
      const id = requireString(part.toolCallId, 'parts[].toolCallId');
      const name = requireString(getToolName(part as UIToolPart), 'parts[].toolName');
      const outcome = readOutcome(part);
      parts.push({ key: index, type: 'toolCall', id, name, input: (part.input ?? {}) as Json });
      if (outcome) pendingResults.push({ key: getResultKey(index), type: 'toolResult', id, name, ...outcome });
      return;
    }
    if (pendingResults.length > 0) parts.push(...pendingResults.splice(0));
    const contentPart = readContentPart(part, index);
    if (contentPart) parts.push(contentPart);
    else if (type === 'steering-message') parts.push(...readSteeringMessage(part, index));
  });
  parts.push(...pendingResults);
  return parts;
}

function editToolPart(part: Fields, index: number, edits: PartEdits, isResumed: boolean): Fields[] {
  const call = edits.get(index);
  const result = edits.get(getResultKey(index));
  if (call === null) return [];
  if (!call && !result) return [part];
  const copy = { ...part };
  if (call?.type === 'toolCall') copy.input = call.input;
  if (result?.type === 'toolResult' && part.state === 'output-available') copy.output = inlineImages(result);
  if (result?.type === 'toolResult' && part.state === 'output-error')
    copy.errorText = stringifyToolOutput(result.output);
  return [{ ...replaceIfTruncated(copy as UIToolPart, [part as UIToolPart], isResumed) }];
}

function editSteeringMessage(part: Fields, index: number, edits: PartEdits): Fields[] {
  const parts = (part.parts as Fields[]).flatMap((innerPart, innerIndex) =>
    editContentPart(innerPart, edits.get(getInnerKey(index, innerIndex))),
  );
  return parts.length > 0 ? [{ ...part, parts }] : [];
}

function applyEdits(message: Fields, edits: PartEdits, isResumed: boolean): Fields | null {
  const parts = (message.parts as Fields[]).flatMap((part, index) => {
    if (isToolPart(part.type as string)) return editToolPart(part, index, edits, isResumed);
    if (part.type === 'steering-message') return editSteeringMessage(part, index, edits);
    return editContentPart(part, edits.get(index));
  });
  const copy = { ...message, parts: parts.map(omitItemIds) };
  return readParts(copy).length > 0 ? copy : null;
}

export const uiFormat: MessageFormat = {
  roles: ['system', 'user', 'assistant'],
  readParts,
  applyEdits,
  createUserMessage: (text) => ({ id: 'chatfold-background-0', role: 'user', parts: [{ type: 'text', text }] }),
};
