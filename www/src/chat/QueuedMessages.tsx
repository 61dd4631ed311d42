import type { Snapshot } from 'chatfold';
import { X } from 'lucide-react';
import { reportIfRejected } from '../state/notice.js';
import { useWorkspace } from '../state/workspace.js';
import { IconButton } from '../ui/IconButton.js';

/** A cancelled message returns to the composer, since its `send` rejects without storing it. */
export function QueuedMessages({ queued }: Pick<Snapshot, 'queued'>) {
  const { session } = useWorkspace();
  return queued.map(({ id, text }) => (
    <div key={id} className="queued row">
      <p dir="auto">
        <span className="tag">Queued</span> {text.slice(0, 200) || 'An attachment'}
      </p>
      <IconButton icon={X} label="Cancel this message" onClick={() => reportIfRejected(session.cancelQueued(id))} />
    </div>
  ));
}
