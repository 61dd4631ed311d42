import { ErrorBoundary } from 'react-error-boundary';
import { ChatView } from './chat/ChatView.js';
import { ContextPanel } from './context/ContextPanel.js';
import { Dialogs } from './dialogs/Dialogs.js';
import { DropZone } from './dialogs/DropZone.js';
import { describeError, formatNumber } from './format.js';
import { Sidebar } from './sidebar/Sidebar.js';
import { useWorkspaceStatus, WorkspaceContext } from './state/workspace.js';
import { Progress } from './ui/Progress.js';
import { Toast } from './ui/Toast.js';

export function App() {
  const { workspace, upgrade, error } = useWorkspaceStatus();
  if (error) return <StartupErrorScreen error={error} />;
  if (!workspace) return upgrade && <UpgradeScreen {...upgrade} />;

  return (
    <ErrorBoundary FallbackComponent={StartupErrorScreen}>
      <WorkspaceContext value={workspace}>
        <div className="app">
          <Sidebar />
          <ChatView key={workspace.session.id} />
          <ContextPanel />
        </div>
        <Dialogs />
        <DropZone />
        <Toast />
      </WorkspaceContext>
    </ErrorBoundary>
  );
}

function UpgradeScreen({ done, total }: { done: number; total: number }) {
  const detail = `${formatNumber(done)} of ${formatNumber(total)}`;
  return (
    <main className="startup">
      <h1>Updating your chats</h1>
      <p role="status">This happens once. If you close the page, it goes on the next time.</p>
      <Progress label="Chats updated" fraction={total && done / total} detail={detail} />
    </main>
  );
}

function StartupErrorScreen({ error }: { error: unknown }) {
  return (
    <main className="startup">
      <h1>Your chats could not be opened</h1>
      <p role="alert">{describeError(error)}</p>
      <button className="button primary" onClick={() => location.reload()}>
        Try again
      </button>
    </main>
  );
}
