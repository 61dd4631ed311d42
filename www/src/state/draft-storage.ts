import type { Sessions } from 'chatfold';
import { clear, createStore, entries, promisifyRequest } from 'idb-keyval';
import { create } from 'zustand';
import { reportIfRejected } from './notice.js';
import { useWorkspaceStatus } from './workspace.js';

/** A chat's unsent text, attachments and open editors. */
interface ChatDraftState {
  text?: string;
  files?: readonly File[];
  [editor: `editor:${string}`]: string;
}

type DraftField = keyof ChatDraftState;
type DraftEntry = [key: [chatId: string, slot: DraftField], value: ChatDraftState[DraftField]];

const storageName = 'chatfold-app:unsent';
// Each field is a separate record, so that a keystroke does not rewrite the files.
const records = createStore(storageName, 'slots');
const channel = new BroadcastChannel(storageName);

export const useDraftStorage = create<ReadonlyMap<string, ChatDraftState>>(() => new Map());

function applyEntry([[chatId, field], value]: DraftEntry) {
  const chats = new Map(useDraftStorage.getState());
  const { [field]: _, ...others } = chats.get(chatId) ?? {};
  const draftState = value === undefined ? others : { ...others, [field]: value };
  if (Object.keys(draftState).length > 0) chats.set(chatId, draftState);
  else chats.delete(chatId);
  useDraftStorage.setState(chats, true);
}

async function persistEntry([key, value]: DraftEntry) {
  await records('readwrite', (objectStore) => {
    if (value === undefined) objectStore.delete(key);
    else objectStore.put(value, key);
    // An explicit commit completes even if the page reloads right away.
    objectStore.transaction.commit();
    return promisifyRequest(objectStore.transaction);
  });
}

/**
 * Stores a field and broadcasts it, so that no tab overwrites a value it has not seen. `undefined` deletes the field.
 */
export function setDraftField<S extends DraftField>(chatId: string, field: S, value: ChatDraftState[S] | undefined) {
  const entry: DraftEntry = [[chatId, field], value];
  applyEntry(entry);
  channel.postMessage(entry);
  reportIfRejected(persistEntry(entry));
}

export const clearDraftStorage = () => clear(records);

const watchedChats = new Map<string, Sessions>();

function deleteChatDrafts(chatId: string) {
  for (const field of Object.keys(useDraftStorage.getState().get(chatId) ?? {}))
    setDraftField(chatId, field as DraftField, undefined);
  watchedChats.delete(chatId);
}

function pruneDeletedChats() {
  const sessions = useWorkspaceStatus.getState().workspace?.sessions;
  for (const id of useDraftStorage.getState().keys()) {
    if (!sessions || watchedChats.get(id) === sessions) continue;
    watchedChats.set(id, sessions);
    sessions.get(id).then(
      (chat) => (chat ? chat.on('deleted', () => deleteChatDrafts(id)) : deleteChatDrafts(id)),
      () => watchedChats.delete(id),
    );
  }
}

async function loadEntries() {
  for (const entry of await entries<DraftEntry[0], DraftEntry[1]>(records)) applyEntry(entry);
}

/** Loads drafts and open editors, and deletes them when their chat is deleted. */
export function initDraftStorage() {
  reportIfRejected(loadEntries());
  channel.onmessage = ({ data }: MessageEvent<DraftEntry>) => applyEntry(data);
  useDraftStorage.subscribe(pruneDeletedChats);
  useWorkspaceStatus.subscribe(pruneDeletedChats);
}
