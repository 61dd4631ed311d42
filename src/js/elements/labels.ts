import type { Compaction, PromptPreview } from '../types/index.js';

/** Numbers are passed formatted for the page's language. The keys of `preview().tokens` name the breakdown's rows. */
export interface MeterLabels extends Record<keyof PromptPreview['tokens'], string> {
  /** The meter's accessible name, and the heading of its panel. */
  name: string;
  /** The accessible name of the button that opens the panel, given the text that it shows. */
  details: (visibleText: string) => string;
  /** Marks a number as an estimate. */
  estimate: (count: string) => string;
  /** The count, when the window is unknown. */
  tokens: (used: string) => string;
  tokensOf: (used: string, window: string) => string;
  warning: string;
  critical: string;
  /** The heading of the breakdown. */
  breakdown: string;
  empty: string;
  /** Explains the mark on the bar. */
  compactsAt: (tokens: string) => string;
  estimateNote: string;
  unknownWindowNote: string;
  breakdownFailed: (error: Error) => string;
}

export const DEFAULT_METER_LABELS: MeterLabels = {
  name: 'Context used',
  details: (visibleText) => `${visibleText}, context details`,
  estimate: (count) => `≈${count}`,
  tokens: (used) => `${used} tokens`,
  tokensOf: (used, window) => `${used} of ${window} tokens`,
  warning: 'Getting full',
  critical: 'Almost full',
  breakdown: 'In the next request',
  system: 'Instructions',
  tools: 'Tools',
  memory: 'Memory',
  summary: 'Summary',
  quotes: 'Quotes',
  recall: 'Recalled messages',
  messages: 'Messages',
  draft: 'Draft',
  empty: 'Nothing yet.',
  compactsAt: (tokens) => `Compacts by itself at the mark, from about ${tokens} tokens.`,
  estimateNote: 'Estimated until the model reports a count.',
  unknownWindowNote: 'The model’s limit is not known.',
  breakdownFailed: (error) => `Could not load the breakdown. ${error.message}`,
};

/** A session's compaction has every field. That of the button's `compact` function needs only these four. */
export type CompactionResult = Partial<Compaction> &
  Pick<Compaction, 'wasHardTrim' | 'error' | 'tokensBefore' | 'tokensAfter'>;

/** Numbers are passed formatted for the page's language. */
export interface CompactButtonLabels {
  compact: string;
  stop: string;
  /** The compaction is queued behind a reply. */
  waiting: string;
  savingNotes: string;
  summarizing: string;
  /** A long backlog is summarized in several parts. */
  summarizingPart: (part: string, total: string) => string;
  saved(tokens: string, compaction: CompactionResult): string;
  /** The summary is no shorter than what it replaced. */
  savedNothing: string;
  /** Summarizing failed, and older messages left the prompt without a summary. */
  trimmed(compaction: CompactionResult): string;
  nothingToFold: string;
  stopped: string;
  failed: (error: Error) => string;
}

export const DEFAULT_COMPACT_BUTTON_LABELS: CompactButtonLabels = {
  compact: 'Compact',
  stop: 'Stop',
  waiting: 'Waiting for the reply…',
  savingNotes: 'Saving notes…',
  summarizing: 'Summarizing…',
  summarizingPart: (part, total) => `Summarizing part ${part} of ${total}…`,
  saved: (tokens) => `Saved about ${tokens} tokens.`,
  savedNothing: 'Summarized, but saved no tokens.',
  trimmed: () => 'Could not summarize, so only trimmed. No message is lost.',
  nothingToFold: 'Nothing to compact yet.',
  stopped: 'Stopped.',
  failed: (error) => `Could not compact. ${error.message}`,
};
