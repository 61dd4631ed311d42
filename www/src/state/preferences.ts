import type { SettingsInput } from 'chatfold';
import { createCrossTabStore } from './cross-tab-store.js';

export interface FeatureFlags {
  /** Memory, questions and searching other chats. */
  tools: boolean;
  autoRecall: boolean;
  longTermMemory: boolean;
  modelSummaries: boolean;
}

export type Theme = 'system' | 'light' | 'dark';

export type NewChatSettings = Partial<Omit<SettingsInput, 'private'>>;

interface Preferences {
  theme: Theme;
  features: FeatureFlags;
  newChatSettings: NewChatSettings;
  /** When `newChatSettings` last changed. */
  newChatSettingsAt: number;
}

const [usePreferences, updatePreferences] = createCrossTabStore<Preferences>(
  {
    theme: 'system',
    features: { tools: false, autoRecall: true, longTermMemory: false, modelSummaries: true },
    newChatSettings: {},
    newChatSettingsAt: 0,
  },
  { name: 'chatfold-app:preferences' },
);
export { usePreferences };

export const setTheme = (theme: Theme) => updatePreferences(() => ({ theme }));

export const setFeatures = (change: Partial<FeatureFlags>) =>
  updatePreferences(({ features }) => ({ features: { ...features, ...change } }));

export const mergeSettings = (base: NewChatSettings, change: NewChatSettings): NewChatSettings => ({
  ...base,
  ...change,
  compaction: { ...base.compaction, ...change.compaction },
});

export const changeNewChatSettings = (change: NewChatSettings) =>
  updatePreferences(({ newChatSettings }) => ({
    newChatSettings: mergeSettings(newChatSettings, change),
    newChatSettingsAt: Date.now(),
  }));

export const resetNewChatSettings = () =>
  updatePreferences(() => ({ newChatSettings: {}, newChatSettingsAt: Date.now() }));

/** A new chat is never private, whatever 0.1.0 stored here. */
export const getNewChatSettings = (): Partial<SettingsInput> => ({
  ...usePreferences.getState().newChatSettings,
  private: false,
});

export function applyTheme() {
  const apply = ({ theme }: Preferences) => document.documentElement.setAttribute('data-theme', theme);
  apply(usePreferences.getState());
  usePreferences.subscribe(apply);
}
