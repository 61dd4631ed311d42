// Converts a chat's settings to form fields and back.
import type { Settings } from 'chatfold';
import { mergeSettings, type NewChatSettings } from '../state/preferences.js';

const formatOptionalNumber = (value: number | 'auto' | null) => (typeof value === 'number' ? `${value}` : '');
const formatPercent = (fraction: number | null) => formatOptionalNumber(fraction && Math.round(fraction * 100));
const parseOptionalNumber = (value: string) => (value === '' ? null : Number(value));

export const toFields = ({ compaction, ...settings }: Settings) => ({
  system: settings.system,
  contextWindow: formatOptionalNumber(settings.contextWindow),
  maxOutputTokens: formatOptionalNumber(settings.maxOutputTokens),
  warningThreshold: formatPercent(settings.warningThreshold),
  criticalThreshold: formatPercent(settings.criticalThreshold),
  autoCompactThreshold: formatPercent(compaction.autoCompactThreshold),
  maxMessages: formatOptionalNumber(compaction.maxMessages),
  keepRecentMessages: formatOptionalNumber(compaction.keepRecentMessages),
  summaryWords: formatOptionalNumber(compaction.summaryWords),
});

export type SettingsFields = ReturnType<typeof toFields>;

const fieldParsers: Record<keyof SettingsFields, (value: string) => NewChatSettings> = {
  system: (value) => ({ system: value.trim() }),
  contextWindow: (value) => ({ contextWindow: parseOptionalNumber(value) }),
  maxOutputTokens: (value) => ({ maxOutputTokens: parseOptionalNumber(value) }),
  warningThreshold: (value) => ({ warningThreshold: Number(value) / 100 }),
  criticalThreshold: (value) => ({ criticalThreshold: Number(value) / 100 }),
  autoCompactThreshold: (value) => ({ compaction: { autoCompactThreshold: value ? Number(value) / 100 : null } }),
  maxMessages: (value) => ({ compaction: { maxMessages: parseOptionalNumber(value) } }),
  keepRecentMessages: (value) => ({ compaction: { keepRecentMessages: Number(value) } }),
  summaryWords: (value) => ({ compaction: { summaryWords: parseOptionalNumber(value) ?? 'auto' } }),
};

/** Returns a change that contains only the settings of `fields`. */
export const toSettingsChange = (fields: Partial<SettingsFields>) =>
  Object.entries(fields)
    .map(([name, value]) => fieldParsers[name as keyof SettingsFields](value))
    .reduce(mergeSettings, {});

/** The two thresholds are only valid as a pair. */
export function withBothThresholds(
  edits: Partial<SettingsFields>,
  { warningThreshold, criticalThreshold }: SettingsFields,
) {
  return edits.warningThreshold || edits.criticalThreshold ? { ...edits, warningThreshold, criticalThreshold } : edits;
}
