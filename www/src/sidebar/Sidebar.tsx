import { Cpu, Database, NotebookText, RefreshCw, Search, Settings2, SquarePen, X } from 'lucide-react';
import { useState } from 'react';
import { getOrCreateEmptyChat } from '../state/empty-chat.js';
import { reportIfRejected } from '../state/notice.js';
import { closeSidebar, openDialog, useView } from '../state/view.js';
import { showChat, useWorkspace } from '../state/workspace.js';
import { SyncStatusTag } from '../sync/SyncStatusTag.js';
import { useMediaQuery } from '../ui/hooks.js';
import { IconButton } from '../ui/IconButton.js';
import { Modal } from '../ui/Modal.js';
import { ChatList } from './ChatList.js';
import { SearchResults } from './SearchResults.js';
import { StorageWarning } from './StorageWarning.js';

const links = [
  { dialog: 'model', label: 'Model', Icon: Cpu },
  { dialog: 'memory', label: 'Memory', Icon: NotebookText },
  { dialog: 'data', label: 'Import and export', Icon: Database },
  { dialog: 'sync', label: 'Sync', Icon: RefreshCw },
  { dialog: 'settings', label: 'Settings', Icon: Settings2 },
] as const;

export function Sidebar() {
  const { sessions } = useWorkspace();
  const open = useView((view) => view.sidebarOpen);
  const wide = useMediaQuery('(width >= 52rem)');
  const [query, setQuery] = useState('');

  async function startChat() {
    setQuery('');
    showChat((await getOrCreateEmptyChat(sessions)).id);
  }

  const sidebar = (
    <nav className="sidebar" aria-label="Chats">
      <div className="brand">
        <img src="./icon.svg" alt="" />
        <span className="grow">chatfold</span>
        <IconButton icon={SquarePen} label="New chat" onClick={() => reportIfRejected(startChat())} />
        {!wide && <IconButton icon={X} label="Close" onClick={closeSidebar} />}
      </div>
      <div className="search" role="search">
        <Search />
        <input
          type="search"
          aria-label="Search all chats"
          placeholder="Search all chats"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      </div>
      <div className="sidebar-list">{query.trim() ? <SearchResults query={query} /> : <ChatList />}</div>
      <StorageWarning />
      <div className="sidebar-links">
        {links.map(({ dialog, label, Icon }) => (
          <div key={dialog}>
            <button onClick={() => openDialog(dialog)}>
              <Icon />
              {label}
            </button>
            {dialog === 'sync' && <SyncStatusTag />}
          </div>
        ))}
      </div>
    </nav>
  );

  if (wide) return sidebar;
  if (!open) return null;
  return (
    <Modal label="Chats" className="drawer left" onClose={closeSidebar}>
      {sidebar}
    </Modal>
  );
}
