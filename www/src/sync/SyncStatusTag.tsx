import { useSync } from './sync-store.js';

const labels = { idle: 'On', syncing: 'Syncing', offline: 'Offline', failed: 'Failed', stopped: 'Stopped' };

export function SyncStatusTag() {
  const state = useSync(({ status }) => status?.state);
  return state && <span className={`tag sync-status ${state}`}>{labels[state]}</span>;
}
