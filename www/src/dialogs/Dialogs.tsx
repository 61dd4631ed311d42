import { useState } from 'react';
import { closeDialog, confirmDiscard, useView, type ConfirmationRequest } from '../state/view.js';
import { SyncPanel } from '../sync/SyncPanel.js';
import { ErrorText } from '../ui/fields.js';
import { useAsyncAction } from '../ui/hooks.js';
import { Dialog } from '../ui/Modal.js';
import { hasUnsavedForm } from '../ui/unsaved.js';
import { DataPanel } from './DataPanel.js';
import { ImportProgress } from './ImportProgress.js';
import { MemoryPanel } from './MemoryPanel.js';
import { ModelPanel } from './ModelPanel.js';
import { SettingsPanel } from './SettingsPanel.js';

const panels = {
  model: { label: 'Model', content: <ModelPanel /> },
  memory: { label: 'Memory', content: <MemoryPanel /> },
  data: { label: 'Import and export', content: <DataPanel /> },
  sync: { label: 'Sync', content: <SyncPanel /> },
  settings: { label: 'Settings', content: <SettingsPanel /> },
};

const requestCloseDialog = () => (hasUnsavedForm() ? confirmDiscard(closeDialog) : closeDialog());

export function Dialogs() {
  const { dialog, confirmation } = useView();
  return (
    <>
      {dialog && (
        <Dialog key={dialog} label={panels[dialog].label} onClose={requestCloseDialog}>
          {dialog !== 'data' && <ImportProgress />}
          {panels[dialog].content}
        </Dialog>
      )}
      {!dialog && <ImportProgress className="floating-import" />}
      {confirmation && <ConfirmationDialog {...confirmation} />}
    </>
  );
}

function ConfirmationDialog({
  title,
  detail,
  confirmLabel = 'Delete',
  cancelLabel = 'Cancel',
  onConfirm,
}: ConfirmationRequest) {
  const { run, busy, error } = useAsyncAction();
  const [controller] = useState(() => new AbortController());
  function close() {
    controller.abort();
    useView.setState({ confirmation: null });
  }
  const confirm = () => run(() => onConfirm(controller.signal).then(() => controller.signal.aborted || close()));
  return (
    <Dialog label={title} className="small" onClose={close}>
      <p>{detail}</p>
      <ErrorText>{error}</ErrorText>
      <div className="buttons">
        <button className="button" onClick={close}>
          {cancelLabel}
        </button>
        <button className="button danger" disabled={busy} onClick={confirm}>
          {busy ? 'Waiting…' : confirmLabel}
        </button>
      </div>
    </Dialog>
  );
}
