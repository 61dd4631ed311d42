import type { SessionStatus } from 'chatfold';
import { useEngine } from '../model/engine.js';
import { useIsServerStalled } from '../model/idle-timeout.js';
import { useWorkspace } from '../state/workspace.js';

const labels = {
  idle: '',
  awaitingUser: '',
  thinking: 'Thinking…',
  responding: 'Writing…',
  compacting: 'Compacting…',
};

export function ActivityStatus({ state }: Pick<SessionStatus, 'state'>) {
  const { loading } = useEngine();
  const isStalled = useIsServerStalled(useWorkspace().session.id);
  return (
    <span className="activity grow" role="status">
      {loading ? 'Starting the model…' : isStalled && labels[state] ? 'Waiting…' : labels[state]}
    </span>
  );
}
