import { useState } from 'react';
import { showConfirmation } from '../state/view.js';
import { ErrorText, Field } from '../ui/fields.js';
import { useAsyncAction } from '../ui/hooks.js';
import { getDisplayUrl, type SyncAccount } from './account.js';
import { setUploadsPrivateChats, stopSyncing, useSync } from './sync-store.js';
import { signOut } from './signOut.js';
import { privateChatsField, SyncForm } from './SyncForm.js';
import { describeSyncStatus, describeSyncError, needsNewSignIn } from './status-text.js';

export function SyncPanel() {
  const account = useSync((state) => state.account);
  const [isReauthenticating, setReauthenticating] = useState(false);
  return (
    <>
      <section>
        {account && !isReauthenticating ? (
          <SyncStatusView account={account} onSignIn={() => setReauthenticating(true)} />
        ) : (
          <SyncForm previous={account} onDone={() => setReauthenticating(false)} />
        )}
      </section>
      <SignOutSection />
    </>
  );
}

function SyncStatusView({ account, onSignIn }: { account: SyncAccount; onSignIn: () => void }) {
  const { sync, status } = useSync();
  const { run, error } = useAsyncAction();
  const { headline, detail } = describeSyncStatus(status);
  // Its failure shows in the status.
  const syncNow = () => void sync?.syncNow().catch(() => {});

  return (
    <div className="stack">
      <ul className="items">
        <li>
          <div className="grow">
            <strong role="status">{headline}</strong>
            <small>{detail}</small>
            <small className="address">{getDisplayUrl(account)}</small>
          </div>
          {status && needsNewSignIn(status) ? (
            <button className="button primary" onClick={onSignIn}>
              Sign in again
            </button>
          ) : (
            <button className="button" aria-disabled={!sync} onClick={syncNow}>
              Sync now
            </button>
          )}
        </li>
      </ul>
      <ErrorText>{error ?? (status?.error && describeSyncError(status.error))}</ErrorText>
      <Field
        {...privateChatsField}
        checked={account.uploadsPrivateChats}
        onChange={({ target }) => run(() => setUploadsPrivateChats(target.checked))}
      />
      <p className="muted">
        This device keeps the server’s password and a key, but not the passphrase. A lost passphrase cannot be
        recovered.
      </p>
      <div className="row">
        <button className="button" onClick={() => run(stopSyncing)}>
          Stop syncing
        </button>
        <small>Your chats stay, here and on the server.</small>
      </div>
    </div>
  );
}

function describeDataLoss() {
  const { account, status } = useSync.getState();
  if (!account) return 'Sync is off, so what you have not exported or synced before is lost for good.';
  return [
    'Synced chats stay on the server.',
    status?.state !== 'idle' && 'This device is not up to date, so its newest changes are lost for good.',
    !account.uploadsPrivateChats && 'Private chats are not uploaded, so they are lost for good.',
  ]
    .filter(Boolean)
    .join(' ');
}

function SignOutSection() {
  const isSyncEnabled = useSync(({ account }) => account !== null);
  const confirmSignOut = () =>
    showConfirmation({
      title: 'Erase this device?',
      detail: `Every chat, note, draft and key leaves this browser. ${describeDataLoss()}`,
      confirmLabel: 'Erase',
      onConfirm: signOut,
    });
  return (
    <section>
      <h3>Leaving this device</h3>
      <p className="muted">Remove your chats, drafts and keys from this browser. Nothing is deleted anywhere else.</p>
      <div className="row">
        <button className="button" onClick={confirmSignOut}>
          {isSyncEnabled ? 'Sign out and erase' : 'Erase this device'}
        </button>
      </div>
    </section>
  );
}
