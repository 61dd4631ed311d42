import { ChevronDown } from 'lucide-react';
import { isModelReady, useModel } from '../model/selected-model.js';
import { useInstallation } from '../model/installed-models.js';
import { openDialog } from '../state/view.js';
import { useOnline } from '../ui/hooks.js';

export function ModelButton() {
  const state = useModel();
  const online = useOnline();
  // A download continues while the user reads the sample chat.
  const { progress, error } = useInstallation();
  const percent = progress?.storedBytes && Math.floor((progress.storedBytes / progress.file.bytes) * 100);
  return (
    <>
      <button className="model-button" onClick={() => openDialog('model')}>
        <span>{state.model?.name ?? 'Choose a model'}</span>
        <ChevronDown />
      </button>
      {state.model && !isModelReady(state) && <span className="tag">Key needed</span>}
      {typeof percent === 'number' && <span className="tag">Getting the model: {percent}%</span>}
      {error && !state.model && <span className="tag">Setup failed</span>}
      {!online && <span className="tag">Offline</span>}
    </>
  );
}
