import { ChartNoAxesColumn, Menu } from 'lucide-react';
import { describeChatError } from '../state/error-messages.js';
import { useView } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { IconButton } from '../ui/IconButton.js';

const fullLabels = { critical: 'Full' };
const compactLabels = { failed: (error: Error) => `Could not compact. ${describeChatError(error)}` };

export function ChatHeader({ title, isFull }: { title: string; isFull: boolean }) {
  const { session } = useWorkspace();
  const contextOpen = useView((view) => view.contextOpen);

  return (
    <header className="chat-header">
      <IconButton icon={Menu} label="Chats" className="menu" onClick={() => useView.setState({ sidebarOpen: true })} />
      <h1 dir="auto">{title}</h1>
      <div className="context-controls">
        <chatfold-meter session={session} labels={isFull ? fullLabels : undefined} />
        <chatfold-compact-button session={session} labels={compactLabels} />
      </div>
      <IconButton
        icon={ChartNoAxesColumn}
        label="Context details"
        aria-expanded={contextOpen}
        onClick={() => useView.setState({ contextOpen: !contextOpen })}
      />
    </header>
  );
}
