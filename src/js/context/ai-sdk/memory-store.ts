import type { ContextState } from '../types.js';
import type { StateStore } from './types.js';

/** Returns a store that evicts the least recently used states once their JSON exceeds `maxCharacters`. */
export function createMemoryStore(maxCharacters: number): StateStore {
  const jsonByKey = new Map<string, string>();
  let characterCount = 0;

  function remove(key: string): void {
    characterCount -= jsonByKey.get(key)?.length ?? 0;
    jsonByKey.delete(key);
  }

  function insert(key: string, json: string): void {
    remove(key);
    jsonByKey.set(key, json);
    characterCount += json.length;
    for (const oldestKey of jsonByKey.keys()) {
      if (characterCount <= maxCharacters) break;
      remove(oldestKey);
    }
  }

  return {
    get(key) {
      const json = jsonByKey.get(key);
      if (json !== undefined) insert(key, json);
      return Promise.resolve(json === undefined ? null : (JSON.parse(json) as ContextState));
    },
    set: (key, state) => Promise.resolve(insert(key, JSON.stringify(state))),
  };
}
