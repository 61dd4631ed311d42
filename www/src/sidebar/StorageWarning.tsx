import { dismissStorageWarning, usePersistence } from '../state/persistence.js';
import { openDialog } from '../state/view.js';
import { useSync } from '../sync/sync-store.js';

export function StorageWarning() {
  const { answer, adviceDismissed } = usePersistence();
  const isSynced = useSync(({ account }) => account !== null);
  if (answer !== 'refused' || adviceDismissed || isSynced) return null;
  return (
    <div className="storage-warning">
      <p>
        <strong>This browser may erase your chats.</strong> To be safe, install the app from the browser’s menu, sync
        them or keep an export.
      </p>
      <div className="row">
        <button className="link-button" onClick={() => openDialog('sync')}>
          Set up sync
        </button>
        <button className="link-button" onClick={() => openDialog('data')}>
          Export
        </button>
        <button className="link-button" onClick={dismissStorageWarning}>
          Got it
        </button>
      </div>
    </div>
  );
}
