// Content blocks that have no equivalent part, such as `compaction`, are stored on a text part and sent back unchanged.

import type { PromptMessage, PromptPart } from '../../types/index.js';
import { getProviderData, isRecord } from '../shared/client.js';
import type { Fallback } from '../shared/dialect.js';

export interface OpaqueBlock {
  type: string;
}

export interface OpaqueBlockDialect {
  /** The block types that the server has refused, as it does once their beta header is removed. */
  refusedBlockTypes: string[];
}

export const OPAQUE_BLOCK_FALLBACK: Fallback<OpaqueBlockDialect> = {
  matches: () => true,
  apply: ({ errorText, dialect, messages }) => {
    const namedTypes = listOpaqueBlockTypes(messages).filter((type) => errorText.includes(type));
    return { refusedBlockTypes: [...dialect.refusedBlockTypes, ...namedTypes] };
  },
};

export function getOpaqueBlock(part: PromptPart): OpaqueBlock | undefined {
  const block = part.type === 'text' ? getProviderData(part, 'anthropic').block : undefined;
  return isRecord(block) && typeof block.type === 'string' ? { ...block, type: block.type } : undefined;
}

export function removeOpaqueBlocks(messages: PromptMessage[], types: string[]): PromptMessage[] {
  function removeBlock(part: PromptPart): PromptPart {
    const isRemoved = part.type === 'text' && types.some((type) => type === getOpaqueBlock(part)?.type);
    return isRemoved ? { type: 'text', text: part.text } : part;
  }

  return messages.map((message) => ({ ...message, parts: message.parts.map(removeBlock) }));
}

function listOpaqueBlockTypes(messages: PromptMessage[]): string[] {
  return messages.flatMap(({ parts }) => parts.flatMap((part) => getOpaqueBlock(part)?.type ?? []));
}
