import { create } from 'zustand';
import { setFeatures } from '../state/preferences.js';
import { createCrossTabStore } from '../state/cross-tab-store.js';

export interface BrowserModel {
  kind: 'browser';
  /** The file's source URL, which is also its cache key. */
  url: string;
  name: string;
  contextWindow: number;
}

export interface ServerModel {
  kind: 'openai' | 'anthropic';
  baseUrl: string;
  name: string;
  contextWindow: number | null;
  needsKey: boolean;
}

type Model = BrowserModel | ServerModel;
export type ServerKind = ServerModel['kind'];

/** The range of context windows that the user may enter, in tokens. */
export const contextWindowRange = { min: 512, max: 20_000_000 };

interface SavedModels {
  /** The model that a newly opened page uses. */
  model: Model | null;
  /** The most recently selected model of each kind. */
  recent: { browser?: BrowserModel } & Partial<Record<ServerKind, ServerModel>>;
  /** The API keys for `recent`, if the user chose to store them. */
  rememberedKeys: Partial<Record<ServerKind, string | undefined>>;
}

const [useSavedModels, updateSavedModels] = createCrossTabStore<SavedModels>(
  { model: null, recent: {}, rememberedKeys: {} },
  {
    name: 'chatfold-app:model',
    version: 1,
    migrate(stored) {
      const { model, apiKey } = stored as ModelState;
      return {
        model,
        recent: model ? { [model.kind]: model } : {},
        rememberedKeys: model && apiKey ? { [model.kind]: apiKey } : {},
      };
    },
  },
);
export { useSavedModels };

/** API keys by base URL, kept in memory until the page closes. */
const sessionApiKeys = new Map<string, string>();

/** Returns the API key for `baseUrl`. A key is never used for a URL other than the one it was entered for. */
export function getApiKey({ kind, baseUrl }: Pick<ServerModel, 'kind' | 'baseUrl'>) {
  const { recent, rememberedKeys } = useSavedModels.getState();
  const remembered = recent[kind]?.baseUrl === baseUrl ? rememberedKeys[kind] : undefined;
  return remembered ?? sessionApiKeys.get(baseUrl) ?? '';
}

interface ModelState {
  model: Model | null;
  apiKey: string;
}

const createModelState = (model: Model | null): ModelState => ({
  model,
  apiKey: model && model.kind !== 'browser' ? getApiKey(model) : '',
});

/** This tab's model. It ignores selections in other tabs, since switching would abort a running reply. */
export const useModel = create(() => createModelState(useSavedModels.getState().model));

export const isModelReady = ({ model, apiKey }: ModelState) =>
  model !== null && (model.kind === 'browser' || !model.needsKey || apiKey !== '');

export function selectModel(model: Model | null) {
  // Tool definitions use much of a small model's context window, so in-browser models start without tools.
  if (model && model.kind !== useModel.getState().model?.kind) setFeatures({ tools: model.kind !== 'browser' });
  updateSavedModels(({ recent }) => ({ model, recent: model ? { ...recent, [model.kind]: model } : recent }));
  useModel.setState(createModelState(model));
}

export function selectServerModel(model: ServerModel, apiKey: string, rememberKey: boolean) {
  sessionApiKeys.set(model.baseUrl, apiKey);
  // A single write, so that no tab can pair this key with the previous URL.
  updateSavedModels(({ recent, rememberedKeys }) => ({
    recent: { ...recent, [model.kind]: model },
    rememberedKeys: { ...rememberedKeys, [model.kind]: rememberKey ? apiKey : undefined },
  }));
  selectModel(model);
}
