import { useIsServerStalled } from '../model/idle-timeout.js';
import { openDialog } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';

export function StalledServerBanner() {
  const { session } = useWorkspace();
  if (!useIsServerStalled(session.id)) return null;
  return (
    <div className="banner with-actions warning">
      <p className="grow" role="alert">
        <strong>The server is not answering.</strong> A slow model may need a few minutes. Otherwise check that it is
        running.
      </p>
      <div className="buttons">
        <button className="button" onClick={() => openDialog('model')}>
          Check the model
        </button>
      </div>
    </div>
  );
}
