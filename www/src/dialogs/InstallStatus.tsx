import { formatBytes } from '../format.js';
import { defaultModel, downloadDefaultModel, useInstallation } from '../model/installed-models.js';
import { ErrorText } from '../ui/fields.js';
import { Progress } from '../ui/Progress.js';

export function DownloadButton() {
  if (useInstallation((state) => state.progress !== null)) return null;
  return (
    <button className="button primary" onClick={() => void downloadDefaultModel()}>
      Download the model ({formatBytes(defaultModel.bytes)})
    </button>
  );
}

export function InstallStatus() {
  const { progress, error } = useInstallation();
  if (!progress) return <ErrorText>{error}</ErrorText>;

  const { file, storedBytes, cancel } = progress;
  if (storedBytes === null) return <Progress label="Starting the model…" fraction={null} onCancel={cancel} />;
  return (
    <Progress
      label={file === defaultModel ? 'Downloading' : 'Copying'}
      fraction={storedBytes / (file.bytes || 1)}
      detail={`${formatBytes(storedBytes)} of ${formatBytes(file.bytes)}`}
      onCancel={cancel}
    />
  );
}
