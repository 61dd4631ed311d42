import { useEffect, useRef, type FormEvent } from 'react';
import { AddressField, ErrorText, Field, readForm } from '../ui/fields.js';
import { useAsyncAction } from '../ui/hooks.js';
import { useUnsavedFormProps } from '../ui/unsaved.js';
import { getDisplayUrl, getUserName, type SyncAccount } from './account.js';
import { signIn } from './sync-store.js';
import { describeSignInError } from './status-text.js';

export const privateChatsField = {
  label: 'Upload private chats too',
  hint: 'Otherwise they stay on this device. What was uploaded before a chat became private stays there.',
  type: 'checkbox',
};

export function SyncForm({ previous, onDone }: { previous: SyncAccount | null; onDone: () => void }) {
  const { run, busy, error, clearError } = useAsyncAction(describeSignInError);
  const unsavedProps = useUnsavedFormProps();
  // Abort on unmount, so that a closed form cannot start a sync later.
  const connectController = useRef<AbortController>(null);
  useEffect(() => () => connectController.current?.abort(), []);

  function submit(event: FormEvent<HTMLFormElement>) {
    const form = readForm(event);
    if (form.getText('repeated') !== form.getText('passphrase'))
      return form.showFieldError('repeated', 'The two are not the same.');
    const login = {
      address: form.getText('address'),
      user: form.getText('user'),
      password: form.getRawText('password'),
    };
    if (busy) return;
    const { signal } = (connectController.current = new AbortController());
    run(() => signIn(login, form.getText('passphrase'), form.isChecked('private'), signal).then(onDone));
  }

  const passphraseProps = { type: 'password', required: true, autoComplete: 'new-password' };
  return (
    <form className="stack" onSubmit={submit} onChange={clearError} {...unsavedProps}>
      <p className="muted">
        Have the same chats on every device, through a CouchDB server of your choice. They are encrypted here first, so
        the server cannot read them.
      </p>
      <AddressField
        label="Database address"
        name="address"
        placeholder="https://couch.example.org/chats"
        defaultValue={previous ? getDisplayUrl(previous) : ''}
      />
      <div className="field-grid">
        <Field
          label="User name"
          name="user"
          autoComplete="username"
          autoCapitalize="off"
          defaultValue={previous ? getUserName(previous) : ''}
        />
        <Field label="Password" name="password" type="password" autoComplete="current-password" />
        <Field
          label="Passphrase"
          name="passphrase"
          pattern="\s*\S.{6,}\S\s*"
          invalidMessage="Passphrase takes 8 characters or more."
          {...passphraseProps}
        />
        <Field label="Passphrase again" name="repeated" invalidMessage="Type it once more." {...passphraseProps} />
      </div>
      <p className="banner warning">
        <span>
          <strong>A lost passphrase cannot be recovered.</strong> Choose several words, write them down, and use the
          same on every device.
        </span>
      </p>
      <Field {...privateChatsField} name="private" defaultChecked={previous?.uploadsPrivateChats} />
      <ErrorText>{error}</ErrorText>
      <div className="buttons">
        {previous && (
          <button type="button" className="button" onClick={onDone}>
            Cancel
          </button>
        )}
        <button className="button primary" aria-disabled={busy}>
          {busy ? 'Connecting…' : 'Start syncing'}
        </button>
      </div>
    </form>
  );
}
