import { create } from 'zustand';
import { persist, type PersistOptions } from 'zustand/middleware';

/**
 * Creates a store in `localStorage` that is synchronized across tabs. `update` rereads it first, so it keeps other
 * tabs' changes.
 */
export function createCrossTabStore<State extends object>(initial: State, options: PersistOptions<State>) {
  const useStore = create(persist(() => initial, options));
  addEventListener('storage', ({ key }) => key === options.name && void useStore.persist.rehydrate());

  function update(change: (stored: State) => Partial<State>) {
    // With `localStorage`, this is synchronous.
    void useStore.persist.rehydrate();
    useStore.setState(change);
  }
  return [useStore, update] as const;
}
