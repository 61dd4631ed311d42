import { useState } from 'react';
import { formatNumber } from '../format.js';
import { useView } from '../state/view.js';

const previewLength = 10_000;

/** Truncates long text until the user expands it, since laying out megabytes would block the page. */
export function PlainText({ text }: { text: string }) {
  const [isExpanded, setExpanded] = useState(false);
  const hasMatchPastPreview = useView(({ targetMessage }) =>
    targetMessage?.words?.some((word) => text.indexOf(word) + word.length > previewLength),
  );
  const isTruncated = !isExpanded && !hasMatchPastPreview && text.length > previewLength;
  return (
    <p className="plain-text">
      {isTruncated ? `${text.slice(0, previewLength)}… ` : text}
      {isTruncated && (
        <button className="link-button" onClick={() => setExpanded(true)}>
          Show all {formatNumber(text.length)} characters
        </button>
      )}
    </p>
  );
}
