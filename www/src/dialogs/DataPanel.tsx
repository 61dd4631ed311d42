import { useCallback } from 'react';
import { formatBytes } from '../format.js';
import { exportChats, exportMarkdown, useExport } from '../state/export.js';
import { requestPersistentStorage } from '../state/persistence.js';
import { importFiles, useImport } from '../state/import.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText, FileButton } from '../ui/fields.js';
import { useAsyncAction, useAsyncValue } from '../ui/hooks.js';
import { Progress } from '../ui/Progress.js';
import { ImportProgress } from './ImportProgress.js';
import { ImportResults } from './ImportResults.js';

export function DataPanel() {
  const finishedImports = useImport(({ results }) => results.length);
  return (
    <>
      <section>
        <h3>Import</h3>
        <p className="muted">
          An export from ChatGPT, Claude, DeepSeek, AI Studio, Grok, llama.cpp, Open WebUI, LibreChat or chatfold. You
          can also drop it anywhere on the page.
        </p>
        <div className="row">
          <FileButton multiple onFiles={importFiles}>
            Choose files
          </FileButton>
        </div>
        <ImportProgress />
        <ImportResults />
      </section>
      <ExportSection />
      <StorageStatus key={finishedImports} />
    </>
  );
}

function ExportSection() {
  const { session } = useWorkspace();
  const { running } = useExport();
  const { run, busy, error } = useAsyncAction();
  const exportActions = {
    'Export all chats': () => exportChats(),
    'Export this chat': () => exportChats([session.id]),
    'This chat as Markdown': () => exportMarkdown(session),
  };
  return (
    <section>
      <h3>Export</h3>
      <p className="muted">
        An export has every message, branch, summary and note, and can be imported again. Markdown is for reading and
        sharing.
      </p>
      <div className="row wrap">
        {Object.entries(exportActions).map(([label, start]) => (
          <button key={label} className="button" disabled={busy || running !== null} onClick={() => run(start)}>
            {label}
          </button>
        ))}
      </div>
      {running && <Progress label="Exporting" fraction={running.fraction} onCancel={running.cancel} />}
      <ErrorText>{error}</ErrorText>
    </section>
  );
}

function StorageStatus() {
  const { sessions } = useWorkspace();
  const { value: status, reload, ...loading } = useAsyncValue(useCallback(() => sessions.storageStatus(), [sessions]));
  const { run, error } = useAsyncAction();

  async function persist() {
    if (await requestPersistentStorage(sessions)) reload();
    else throw new Error('The browser declined. It is more likely to agree once the app is installed.');
  }

  return (
    <section>
      <h3>Storage</h3>
      {status && (
        <p className="muted">
          {status.usedBytes !== null &&
            status.quotaBytes !== null &&
            `${formatBytes(status.usedBytes)} of ${formatBytes(status.quotaBytes)} is in use, models included. `}
          {status.persisted
            ? 'The browser keeps it until you delete it.'
            : 'The browser may clear it when space runs low, and Safari does after seven days without a visit. Install the app, sync or export what matters.'}
        </p>
      )}
      {status?.persisted === false && (
        <div className="row">
          <button className="button" onClick={() => run(persist)}>
            Ask the browser to keep it
          </button>
        </div>
      )}
      <ErrorText>{error ?? loading.error}</ErrorText>
    </section>
  );
}
