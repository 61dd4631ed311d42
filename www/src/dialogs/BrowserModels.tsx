import { Trash2 } from 'lucide-react';
import { useRef } from 'react';
import { formatBytes } from '../format.js';
import { useModel, useSavedModels, contextWindowRange } from '../model/selected-model.js';
import * as installedModels from '../model/installed-models.js';
import { closeDialog, showConfirmation, useView } from '../state/view.js';
import { ErrorText, FileButton, NumberField } from '../ui/fields.js';
import { useAsyncValue } from '../ui/hooks.js';
import { IconButton } from '../ui/IconButton.js';
import { hasUnsavedForm } from '../ui/unsaved.js';
import { InstallStatus } from './InstallStatus.js';

const { defaultModel } = installedModels;

export function BrowserModels() {
  const selected = useModel(({ model }) => (model?.kind === 'browser' ? model : null));
  const recent = useSavedModels((saved) => saved.recent.browser);
  const busy = installedModels.useInstallation((state) => state.progress !== null);
  const { value: stored, error, reload } = useAsyncValue(installedModels.listStoredModels);
  const windowInput = useRef<HTMLInputElement>(null);

  async function install(start: (contextWindow: number) => Promise<boolean>) {
    if (!windowInput.current?.reportValidity()) return;
    const started = await start(windowInput.current.valueAsNumber);
    reload();
    if (started && useView.getState().dialog === 'model' && !hasUnsavedForm()) closeDialog();
  }

  const confirmDeleteModel = (file: installedModels.ModelFile) =>
    showConfirmation({
      title: 'Delete this model?',
      detail: `This frees the ${formatBytes(file.bytes)} that ${file.name} takes in this browser. Your chats stay.`,
      onConfirm: () => installedModels.removeModel(file).then(reload),
    });

  return (
    <div className="stack">
      <p className="muted">The model runs on this device, so nothing that you write leaves it.</p>
      <ul className="items">
        {stored?.every(({ url }) => url !== defaultModel.url) && (
          <li>
            <span className="grow">
              <strong>{defaultModel.name}</strong>
              <small>{formatBytes(defaultModel.bytes)} from huggingface.co</small>
            </span>
            <button
              className="button primary"
              disabled={busy}
              onClick={() => void install(installedModels.downloadDefaultModel)}
            >
              Download
            </button>
          </li>
        )}
        {stored?.map((file) => (
          <li key={file.url}>
            <span className="grow">
              <strong>{file.name}</strong>
              <small>
                {formatBytes(file.bytes)}, {file.url === selected?.url ? 'in use' : 'stored in this browser'}
              </small>
            </span>
            <IconButton
              icon={Trash2}
              label={`Delete ${file.name}`}
              disabled={busy}
              onClick={() => confirmDeleteModel(file)}
            />
            <button
              className="button"
              disabled={busy}
              onClick={() => void install((contextWindow) => installedModels.startStoredModel(file, contextWindow))}
            >
              {file.url === selected?.url ? 'Restart' : 'Use'}
            </button>
          </li>
        ))}
        <li>
          <span className="grow">
            <strong>A GGUF file</strong>
            <small>A chat model, up to 2&nbsp;GiB</small>
          </span>
          <FileButton
            accept=".gguf"
            disabled={busy}
            onFiles={([file]) =>
              file && void install((contextWindow) => installedModels.addModelFile(file, contextWindow))
            }
          >
            Choose a file
          </FileButton>
        </li>
      </ul>
      <InstallStatus />
      <ErrorText>{error}</ErrorText>
      <NumberField
        ref={windowInput}
        label="Context window"
        unit="tokens"
        hint="Set when the model starts. A larger one needs more memory."
        required
        min={contextWindowRange.min}
        max={installedModels.maxContextWindow}
        defaultValue={(selected ?? recent)?.contextWindow ?? installedModels.defaultContextWindow}
      />
    </div>
  );
}
