import { withBackgroundSessions } from '../state/background.js';
import { resetNewChatSettings } from '../state/preferences.js';
import { runUnlessImporting } from '../state/import.js';
import { clearDraftStorage } from '../state/draft-storage.js';
import { stopWarningBeforeLeaving } from '../ui/unsaved.js';
import { stopSyncing } from './sync-store.js';

const channel = new BroadcastChannel('chatfold-app:sign-out');

/** Reloading discards the keys and text that the page holds in memory. */
function reloadPage() {
  stopWarningBeforeLeaving();
  history.replaceState(null, '', location.pathname);
  location.reload();
}

export function listenForSignOut() {
  channel.onmessage = reloadPage;
}

/** Erases the user's data from this device, in every tab. Other devices and downloaded models are unaffected. */
export const signOut = () =>
  runUnlessImporting(async () => {
    // Reset first, since each tab creates an empty chat as soon as its open chat is deleted.
    resetNewChatSettings();
    await withBackgroundSessions((sessions) => sessions.clear());
    await Promise.all([stopSyncing(), clearDraftStorage()]);
    // These keys include the offline queue and the API keys.
    for (const key of Object.keys(localStorage)) if (key.startsWith('chatfold-app:')) localStorage.removeItem(key);
    channel.postMessage(null);
    reloadPage();
  });
