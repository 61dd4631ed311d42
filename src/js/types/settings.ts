import type { CompactionSettings, Settings } from './generated.js';

export type { CompactionSettings, Settings };

export type SettingsInput = Omit<Settings, 'compaction'> & { compaction: Partial<CompactionSettings> };
