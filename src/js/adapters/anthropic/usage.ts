// Converts the usage fields of the Messages API to usage chunks.

import type { Chunk } from '../../types/index.js';
import { createUsageChunk, hasServerToolRequests } from '../shared/client.js';

export interface WireUsage {
  input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  cache_read_input_tokens?: number | null;
  output_tokens?: number | null;
  output_tokens_details?: { thinking_tokens?: number } | null;
  /** The number of requests to each server-side tool. */
  server_tool_use?: Record<string, number> | null;
  /** One entry for each of the server's internal model calls. */
  iterations?: (WireUsage & { type: string })[] | null;
}

/** Every count in a stream is cumulative, so a later value replaces an earlier one. */
export function mergeUsage(usage: WireUsage, update: WireUsage | undefined): WireUsage {
  return { ...usage, ...Object.fromEntries(Object.entries(update ?? {}).filter(([, value]) => value !== null)) };
}

/** `input_tokens` excludes cache reads and writes, which `inputTokens` includes. */
export function toUsageChunk(usage: WireUsage): Extract<Chunk, { type: 'usage' }> {
  const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens } = usage;
  return createUsageChunk({
    inputTokens: (input_tokens ?? 0) + (cache_creation_input_tokens ?? 0) + (cache_read_input_tokens ?? 0),
    outputTokens: usage.output_tokens,
    cachedInputTokens: cache_read_input_tokens,
    reasoningTokens: usage.output_tokens_details?.thinking_tokens,
  });
}

/** Returns true if `usage` reports that the server called the model more than once. */
export function hasMultipleModelCalls({ server_tool_use, iterations }: WireUsage): boolean {
  return hasServerToolRequests(server_tool_use) || (iterations?.length ?? 0) > 1;
}

/** The top-level counts exclude server-side compactions, so each one is billed as a step of its own. */
export function getCompactionUsageChunks({ iterations }: WireUsage): Chunk[] {
  const compactions = (iterations ?? []).filter(({ type }) => type === 'compaction');
  return compactions.map((usage) => ({ ...toUsageChunk(usage), startsStep: true }));
}
