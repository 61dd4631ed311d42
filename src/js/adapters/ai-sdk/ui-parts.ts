// Converts stored parts to UI parts. Parts with a metadata part are restored exactly, and others as they were streamed.

import type { FilePart, Message, Part, ToolCallPart, ToolResultPart } from '../../types/index.js';
import { type PartMetadata, parsePartMetadata, type PartFields, type UIPart } from './ui-part-metadata.js';
import { toUISource } from './sources.js';
import { getInnerParts, isMissingText } from './inline-user-message.js';
import { type PartTarget, toRouteToolPart, toSessionToolPart } from './tool-parts.js';

export type StoredMessage = Pick<Message, 'id' | 'role' | 'parts'> & Partial<Pick<Message, 'status'>>;

export interface KeyedPart {
  part: UIPart;
  /** The key of its metadata part, if it has one. */
  key: string | undefined;
  /** For reasoning from a route: the digest of the messages that preceded its reply. */
  prefixDigest?: string | undefined;
}

/** A UI part that is being assembled from stored parts. */
interface PendingPart {
  fields: PartFields;
  metadata?: Extract<PartMetadata, { fields: PartFields }> & { key: string | undefined };
  call?: ToolCallPart;
  result?: ToolResultPart;
}

export function toUIParts(message: StoredMessage, target: PartTarget): KeyedPart[] {
  const collector = new UIPartCollector(message.role !== 'user', target);
  message.parts.forEach((part, index) => collector.add(part, index));
  // An approved call runs when no other call is pending. If it is still open then, the page must run it.
  const areOpenCallsApproved = collector.parts.every(({ call, result }) => !call || result || call.approval?.approved);
  const isPaused = target === 'page' && message.status === 'complete';
  return collector.parts.filter(isPresent).map(({ fields, metadata, call, result }) => {
    const key = metadata?.key;
    if (!call) return { key, part: omitMissingTexts(fields), prefixDigest: metadata?.prefixDigest };
    if (metadata) return { key, part: toRouteToolPart(metadata, call, result, target) };
    const awaitsOutput = isPaused && !result && (!call.approval || areOpenCallsApproved);
    return { key, part: toSessionToolPart(message.id, call, result, target, awaitsOutput) };
  });
}

/** Returns false if the content after a metadata part was omitted from a request or lost in a crash. */
function isPresent({ fields, metadata, call }: PendingPart): boolean {
  const innerParts = getInnerParts(fields);
  if (innerParts.length > 0 && innerParts.every(isMissingText)) return false;
  return !metadata || (!metadata.isRemoved && (call !== undefined || metadata.held.every((name) => name in fields)));
}

function omitMissingTexts(fields: PartFields): UIPart {
  const innerParts = getInnerParts(fields);
  if (!innerParts.some(isMissingText)) return fields as UIPart;
  return { ...fields, parts: innerParts.filter((part) => !isMissingText(part)) } as UIPart;
}

class UIPartCollector {
  readonly parts: PendingPart[] = [];
  readonly #isReply: boolean;
  readonly #target: PartTarget;
  /** The part of the last metadata part, to which the next content part may belong. */
  #openPart: PendingPart | undefined;
  #hasStepEnded = true;
  #openCallCount = 0;
  #reasoningCount = 0;

  constructor(isReply: boolean, target: PartTarget) {
    this.#isReply = isReply;
    this.#target = target;
  }

  add(part: Part, index: number): void {
    const metadata = parsePartMetadata(part);
    const openPart = this.#openPart;
    this.#openPart = undefined;
    if (metadata) this.#addMetadata(metadata, 'id' in part ? part.id : undefined);
    else if (part.type === 'toolCall') this.#addCall(part);
    else if (part.type === 'toolResult') this.#addResult(part);
    else if (!openPart || !applyContent(openPart.fields, part)) this.#addContent(part, index);
    else if (getInnerParts(openPart.fields).some(isMissingText)) this.#openPart = openPart;
  }

  #addMetadata(metadata: PartMetadata, key: string | undefined): void {
    if ('resumes' in metadata) {
      this.#openPart = this.parts.findLast((pendingPart) => pendingPart.metadata?.key === metadata.resumes);
      return;
    }
    const fields = { ...metadata.fields, ...(metadata.held.includes('text') && { text: '' }) };
    this.#openPart = { fields, metadata: { ...metadata, key } };
    this.parts.push(this.#openPart);
    this.#hasStepEnded = false;
  }

  #addCall(call: ToolCallPart): void {
    const openPart = this.parts.findLast(({ fields }) => fields.toolCallId === call.id);
    if (openPart && !openPart.call) {
      openPart.call = call;
      return;
    }
    this.#enterStep();
    this.#openCallCount++;
    this.parts.push({ fields: { type: 'tool' }, call });
  }

  #addResult(result: ToolResultPart): void {
    const openCalls = this.parts.filter(
      ({ call, result: existingResult }) => call?.id === result.id && !existingResult,
    );
    const matchingCall = openCalls.findLast(({ metadata }) => metadata) ?? openCalls[0];
    if (!matchingCall) return;
    matchingCall.result = result;
    if (matchingCall.metadata) return;
    this.#openCallCount--;
    this.#hasStepEnded = true;
    // A route would send these files as the model's own output.
    if (this.#target === 'page') this.parts.push(...(result.files ?? []).map((file) => ({ fields: toUIFile(file) })));
  }

  #addContent(part: Exclude<Part, ToolCallPart | ToolResultPart>, index: number): void {
    // Sources and data are not model output, so they do not start a step.
    if (part.type === 'source') this.parts.push({ fields: { ...toUISource(part, index) } });
    else if (part.type === 'data') this.parts.push({ fields: toUIData(part) });
    else if (part.type === 'file') {
      this.#enterStep();
      this.parts.push({ fields: toUIFile(part) });
    } else if (!this.#isReply) this.parts.push({ fields: { type: 'text', text: part.text } });
    else if (part.text !== '') this.#addText(part.type, part.text);
  }

  #addText(type: 'text' | 'reasoning', text: string): void {
    this.#enterStep();
    const lastFields = this.parts.at(-1)?.fields;
    if (lastFields?.type === type) lastFields.text = String(lastFields.text) + text;
    else
      this.parts.push({
        fields: {
          type,
          ...(type === 'reasoning' && { id: `reasoning-${this.#reasoningCount++}` }),
          text,
          state: 'done',
        },
      });
  }

  #enterStep(): void {
    if (this.#isReply && this.#hasStepEnded && this.#openCallCount === 0)
      this.parts.push({ fields: { type: 'step-start' } });
    this.#hasStepEnded = false;
  }
}

/** Copies `content` into `fields`. Returns false if it does not belong to that part. */
function applyContent(fields: PartFields, content: Part): boolean {
  const innerParts = getInnerParts(fields);
  const missingIndex = innerParts.findIndex(isMissingText);
  if (content.type === 'text' && missingIndex >= 0)
    fields.parts = innerParts.with(missingIndex, { ...innerParts[missingIndex], type: 'text', text: content.text });
  else if ('text' in content && fields.type === content.type) fields.text = String(fields.text) + content.text;
  else if (content.type === 'file' && fields.type === 'file') fields.url = content.url;
  else if (content.type === 'data' && fields.type === `data-${content.name}`) fields.data = content.data;
  else return content.type === 'source' && fields.type.startsWith('source-');
  return true;
}

function toUIFile({ mediaType, url = '', name }: FilePart) {
  return { type: 'file', mediaType, url, ...(name !== undefined && { filename: name }) } as const;
}

export function toUIData({ name, id, data }: Extract<Part, { type: 'data' }>) {
  return { type: `data-${name}`, ...(id !== undefined && { id }), data } as const;
}
