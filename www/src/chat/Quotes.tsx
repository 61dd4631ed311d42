import type { Quote } from 'chatfold';
import { X } from 'lucide-react';
import { useState } from 'react';
import { formatCount } from '../format.js';
import { useChatActionProps } from '../state/busy.js';
import { reportIfRejected } from '../state/notice.js';
import { useWorkspace } from '../state/workspace.js';
import { IconButton } from '../ui/IconButton.js';
import { showMessage } from './navigation.js';

/** A large context window can hold hundreds of quotes. */
const initialQuoteCount = 20;

export function Quotes({ quotes }: { quotes: Quote[] }) {
  const { session } = useWorkspace();
  const getActionProps = useChatActionProps();
  const [isExpanded, setExpanded] = useState(false);
  const visibleQuotes = isExpanded ? quotes : quotes.slice(0, initialQuoteCount);

  return (
    <>
      <ul className="quotes" aria-label="Quotes">
        {visibleQuotes.map(({ messageId, role, text }, index) => (
          <li key={`${messageId} ${index}`}>
            <button
              className="quote"
              dir="auto"
              title="Go to this message"
              onClick={() => reportIfRejected(showMessage(session, messageId))}
            >
              <strong>{role === 'user' ? 'You' : 'Assistant'}:</strong> {text}
            </button>
            <IconButton icon={X} label="Drop this quote" {...getActionProps(() => session.dropQuote(messageId))} />
          </li>
        ))}
      </ul>
      {visibleQuotes.length < quotes.length && (
        <button className="link-button" onClick={() => setExpanded(true)}>
          Show all {formatCount(quotes.length, 'quote')}
        </button>
      )}
    </>
  );
}
