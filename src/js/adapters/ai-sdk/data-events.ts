import type { UIMessageChunk } from 'ai';
import type { ChatfoldError } from '../../error.js';
import type { Compaction, ContextSnapshot, Question, SessionEvent } from '../../types/index.js';

/** The transient data parts that `onData` receives, such as `data-context`. They are not added to any message. */
export type ChatfoldDataTypes = {
  context: ContextSnapshot;
  compactionProgress: { step: 'memoryFlush' | 'summary'; done: number; total: number };
  compaction: Omit<Compaction, 'summary' | 'error'> & { summary: string | null; error: string | null };
  questions: Question[];
  clippedMessageIds: string[];
  error: Pick<ChatfoldError, 'code' | 'message'>;
};

export function toDataChunk(event: SessionEvent): UIMessageChunk | undefined {
  switch (event.type) {
    case 'snapshot':
    case 'contextChanged':
      return createDataChunk('context', event.context);
    case 'compactionProgress':
      return createDataChunk('compactionProgress', { step: event.step, done: event.done, total: event.total });
    case 'contextCompacted': {
      const { summary, error, wasHardTrim, trigger, compactedCount, skippedCount, tokensBefore, tokensAfter } = event;
      const statistics = { wasHardTrim, trigger, compactedCount, skippedCount, tokensBefore, tokensAfter };
      return createDataChunk('compaction', {
        ...statistics,
        summary: summary?.text ?? null,
        error: error?.message ?? null,
      });
    }
    case 'questionsAsked':
      return createDataChunk('questions', event.questions);
    case 'error':
      return createDataChunk('error', { code: event.error.code, message: event.error.message });
    default:
      return undefined;
  }
}

export function createDataChunk<Name extends keyof ChatfoldDataTypes>(
  name: Name,
  data: ChatfoldDataTypes[Name],
): UIMessageChunk {
  return { type: `data-${name}`, data, transient: true };
}
