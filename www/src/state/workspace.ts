import { openSessions, type Options, type Session, type Sessions, type Snapshot } from 'chatfold';
import { createContext, use } from 'react';
import { create } from 'zustand';
import { shallow } from 'zustand/shallow';
import { useModel } from '../model/selected-model.js';
import { createSelectedClient } from '../model/client.js';
import { getOrCreateEmptyChat, tryLockEmptyChat, isEmptyChat } from './empty-chat.js';
import { usePreferences } from './preferences.js';
import { useView, type MessageLocation } from './view.js';

interface Workspace {
  sessions: Sessions;
  /** The chat selected by the URL. */
  session: Session;
}

interface WorkspaceStatus {
  workspace: Workspace | null;
  /** The progress, in chats, of migrating an older version's database. */
  upgrade: { done: number; total: number } | null;
  error: unknown;
}

export const useWorkspaceStatus = create<WorkspaceStatus>(() => ({ workspace: null, upgrade: null, error: null }));

export const WorkspaceContext = createContext<Workspace | null>(null);
export const useWorkspace = () => use(WorkspaceContext)!;

export const getChatHref = (id: string) => `#${new URLSearchParams({ chat: id })}`;

export function showChat(id: string, targetMessage: MessageLocation | null = null) {
  useView.setState({ targetMessage, sidebarOpen: false });
  location.hash = getChatHref(id);
}

export const commonOptions = { defaults: { compaction: { summaryWords: 'auto' } } } satisfies Options;

function buildOptions(): Options {
  const { features } = usePreferences.getState();
  const client = createSelectedClient();
  return {
    ...commonOptions,
    ...(client && { client, titles: true }),
    ...(!(client && features.modelSummaries) && { compactor: 'extractive' }),
    memory: features.tools,
    questions: features.tools,
    recall: { tools: features.tools, auto: features.autoRecall },
    longTermMemory: features.longTermMemory,
    // A model on a CPU can take minutes to process a long prompt. A banner warns about a stalled server sooner.
    timeoutMs: 600_000,
    onUpgradeProgress: (done, total) => useWorkspaceStatus.setState({ upgrade: { done, total } }),
  };
}

let optionsChanged = false;
let reloadQueue = Promise.resolve();
let stopWatchingChat = () => {};

/** Chats in which this tab may be running a turn. */
const chatsInUse = new Set<Session>();

async function getInitialChat(sessions: Sessions) {
  const latest = await sessions.latest();
  return latest && !isEmptyChat(latest) ? latest : getOrCreateEmptyChat(sessions);
}

async function loadWorkspace() {
  const previous = useWorkspaceStatus.getState().workspace?.sessions;
  const reusable = optionsChanged ? undefined : previous;
  optionsChanged = false;
  const sessions = reusable ?? (await openSessions(buildOptions()));

  const { hash } = location;
  const id = new URLSearchParams(hash.slice(1)).get('chat');
  const session = (id ? await sessions.get(id) : null) ?? (await getInitialChat(sessions));
  if (isEmptyChat(session)) await tryLockEmptyChat(session.id);
  if (location.hash === hash) history.replaceState(null, '', getChatHref(session.id));

  stopWatchingChat();
  stopWatchingChat = session.on('deleted', reloadWorkspace);
  useWorkspaceStatus.setState({ workspace: { sessions, session }, upgrade: null, error: null });
  if (previous === sessions) return;
  chatsInUse.clear();
  await previous?.close();
}

function reloadWorkspace() {
  reloadQueue = reloadQueue.then(loadWorkspace).catch((error: unknown) => useWorkspaceStatus.setState({ error }));
}

function reopenDatabase() {
  optionsChanged = true;
  reloadWorkspace();
}

const isIdle = ({ state, queued }: Snapshot) => (state === 'idle' || state === 'awaitingUser') && queued.length === 0;

/** Reopening aborts a running reply, so a feature change, which may come from another tab, waits for it. */
function reopenWhenIdle() {
  const busyChat = [...chatsInUse].find((chat) => !isIdle(chat.getSnapshot()));
  if (!busyChat) return reopenDatabase();
  const unsubscribe = busyChat.onEvent(({ type }) => {
    if (type === 'snapshot' || (type !== 'deleted' && !isIdle(busyChat.getSnapshot()))) return;
    unsubscribe();
    chatsInUse.delete(busyChat);
    reopenWhenIdle();
  });
}

/** Returns the chat once any pending change of model or features has taken effect. */
export async function getChatAfterReload(id: string) {
  await reloadQueue;
  const chat = (await useWorkspaceStatus.getState().workspace?.sessions.get(id)) ?? null;
  if (chat) chatsInUse.add(chat);
  return chat;
}

/** Reopens the database when the model or features change, and switches chats when the URL changes. */
export function openWorkspace() {
  reloadWorkspace();
  addEventListener('hashchange', reloadWorkspace);
  useModel.subscribe(reopenDatabase);
  usePreferences.subscribe(({ features }, previous) => {
    if (!shallow(features, previous.features)) reopenWhenIdle();
  });
}
