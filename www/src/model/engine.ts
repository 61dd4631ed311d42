import type { Wllama } from '@wllama/wllama';
import { create } from 'zustand';
import { useModel, type BrowserModel } from './selected-model.js';

export const useEngine = create(() => ({ loading: false }));

let current: { model: BrowserModel; engine: Promise<Wllama> } | null = null;

async function startEngine({ url, name, contextWindow }: BrowserModel) {
  useEngine.setState({ loading: true });
  try {
    const { cache, startWllama } = await import('./wllama.js');
    const file = await cache.open(await cache.getNameFromURL(url));
    if (!file) throw new Error(`${name} is no longer stored in this browser. Choose a model again.`);
    return await startWllama(file, contextWindow);
  } finally {
    useEngine.setState({ loading: false });
  }
}

function unloadEngine() {
  // A failed load has already been reported to its caller.
  current?.engine.then((engine) => engine.exit()).catch(() => {});
  current = null;
}

/** Loads `model` and unloads any other. A failed load is retried on the next call. */
export function loadEngine(model: BrowserModel) {
  if (current?.model === model) return current.engine;
  unloadEngine();
  const engine = startEngine(model);
  current = { model, engine };
  engine.catch(() => {
    if (current?.engine === engine) current = null;
  });
  return engine;
}

useModel.subscribe(({ model }) => {
  if (model !== current?.model) unloadEngine();
});
