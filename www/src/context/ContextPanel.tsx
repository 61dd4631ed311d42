import type { Snapshot } from 'chatfold';
import { useSession } from 'chatfold/react';
import { formatCount, formatNumber } from '../format.js';
import { useView } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { useMediaQuery } from '../ui/hooks.js';
import { Modal, PanelHeader } from '../ui/Modal.js';
import { ContextChart } from './ContextChart.js';
import { NextRequest } from './NextRequest.js';

const closePanel = () => useView.setState({ contextOpen: false });

export function ContextPanel() {
  const open = useView((view) => view.contextOpen);
  const wide = useMediaQuery('(width >= 75rem)');
  if (!open) return null;

  const panel = (
    <aside className="context-panel" aria-label="Context">
      <PanelHeader label="Context" onClose={closePanel} />
      <ContextDetails />
    </aside>
  );
  if (wide) return panel;
  return (
    <Modal label="Context" className="drawer right" onClose={closePanel}>
      {panel}
    </Modal>
  );
}

function describeUsage({ requests, inputTokens, outputTokens }: Snapshot['usage']) {
  if (requests === 0) return 'No requests yet.';
  if (inputTokens + outputTokens === 0) return `${formatCount(requests, 'request')}. The model gave no counts.`;
  const tokens = `${formatNumber(inputTokens)} tokens in and ${formatNumber(outputTokens)} out`;
  return `${formatCount(requests, 'request')}, with ${tokens}.`;
}

function ContextDetails() {
  const chat = useSession(useWorkspace().session);
  return (
    <div className="panel-body" tabIndex={0}>
      <section>
        <h3>Over the chat</h3>
        <ContextChart chat={chat} />
      </section>
      <NextRequest chat={chat} />
      <section>
        <h3>Usage so far</h3>
        <p className="muted">{describeUsage(chat.usage)}</p>
      </section>
    </div>
  );
}
