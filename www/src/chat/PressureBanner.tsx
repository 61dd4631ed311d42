import type { ContextSnapshot, SessionStatus } from 'chatfold';
import { X } from 'lucide-react';
import { useState } from 'react';
import { useChatActionProps } from '../state/busy.js';
import { showNotice } from '../state/notice.js';
import { useWorkspace } from '../state/workspace.js';
import { IconButton } from '../ui/IconButton.js';
import { continueInNewChat } from './navigation.js';

export const isContextFull = ({ percentUsed }: ContextSnapshot) => (percentUsed ?? 0) >= 1;

function getBannerText(context: ContextSnapshot) {
  if (context.pressure === 'warning')
    return ['This chat is getting long.', 'Fold older messages into a summary. None is lost.'];
  if (isContextFull(context))
    return ['The window is full.', 'If folding is not enough, enlarge it or shorten the instructions.'];
  const automatic = context.compactAt !== null;
  return [
    'The window is almost full.',
    automatic ? 'Older messages will soon fold by themselves.' : 'The next message may not fit.',
  ];
}

export function PressureBanner({ context }: Pick<SessionStatus, 'context'>) {
  const { sessions, session } = useWorkspace();
  const getActionProps = useChatActionProps();
  const { pressure } = context;
  const [dismissed, setDismissed] = useState<typeof pressure>(null);
  if (dismissed && dismissed !== pressure) setDismissed(null);
  if (!pressure || pressure === 'normal' || pressure === dismissed) return null;

  async function compactChat() {
    if (!(await session.compact())) showNotice('Only recent or pinned messages are left, so there is nothing to fold.');
  }

  const [headline, advice] = getBannerText(context);
  return (
    <div className={`banner with-actions ${pressure}`}>
      <p className="grow" role="alert">
        <strong>{headline}</strong> {advice}
      </p>
      <div className="buttons">
        <button className="button" {...getActionProps(compactChat)}>
          Fold now
        </button>
        <button className="button" {...getActionProps(() => continueInNewChat(sessions, session))}>
          New chat from summary
        </button>
      </div>
      <IconButton icon={X} label="Dismiss" onClick={() => setDismissed(pressure)} />
    </div>
  );
}
