import 'chatfold/elements';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { registerSW } from 'virtual:pwa-register';
import { App } from './App.js';
import { showNotice } from './state/notice.js';
import { retryWhenOnline } from './state/offline-retry.js';
import { requestPersistentStorageWhenNeeded } from './state/persistence.js';
import { applyTheme } from './state/preferences.js';
import { initDraftStorage } from './state/draft-storage.js';
import { openWorkspace } from './state/workspace.js';
import './styles/index.css';
import { resumeSync } from './sync/sync-store.js';
import { listenForSignOut } from './sync/signOut.js';
import { suppressDoubleClicks } from './ui/clicks.js';
import { installFocusRecovery } from './ui/focus.js';
import { warnBeforeLeaving } from './ui/unsaved.js';

applyTheme();
suppressDoubleClicks();
installFocusRecovery();
warnBeforeLeaving();
openWorkspace();
initDraftStorage();
retryWhenOnline();
requestPersistentStorageWhenNeeded();
resumeSync();
listenForSignOut();

const activateUpdate = registerSW({
  onNeedRefresh: () =>
    showNotice('A new version is ready.', { action: { label: 'Reload', run: activateUpdate }, isPersistent: true }),
});

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
