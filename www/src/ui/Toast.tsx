import { X } from 'lucide-react';
import { useEffect } from 'react';
import { reportIfRejected, dismissNotice, useNotice } from '../state/notice.js';
import { IconButton } from './IconButton.js';

export function Toast() {
  const { notice } = useNotice();
  useEffect(() => {
    if (!notice || notice.isPersistent) return;
    const timer = setTimeout(dismissNotice, 7000);
    return () => clearTimeout(timer);
  }, [notice]);

  const action = notice?.action;
  return (
    <div role="status">
      {notice && (
        <div className="toast">
          <span className="grow">{notice.text}</span>
          {action && (
            <button
              className="link-button"
              onClick={() => {
                dismissNotice();
                reportIfRejected(action.run());
              }}
            >
              {action.label}
            </button>
          )}
          <IconButton icon={X} label="Dismiss" onClick={dismissNotice} />
        </div>
      )}
    </div>
  );
}
