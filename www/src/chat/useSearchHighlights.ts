import { useEffect, useEffectEvent, type RefObject } from 'react';
import type { MessageLocation } from '../state/view.js';

const maxHighlights = 500;

function findWordRanges(words: string[], row: Element) {
  const ranges: Range[] = [];
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode());) {
    const text = node.nodeValue ?? '';
    for (const word of new Set(words)) {
      for (
        let offset = text.indexOf(word);
        offset >= 0 && ranges.length < maxHighlights;
        offset = text.indexOf(word, offset + word.length)
      ) {
        const range = new Range();
        range.setStart(node, offset);
        range.setEnd(node, offset + word.length);
        ranges.push(range);
      }
    }
  }
  return ranges;
}

/**
 * Highlights the search words in the target message, and calls `onLocated` once with the first match's offset in the
 * row.
 */
export function useSearchHighlights(
  scroller: RefObject<HTMLElement | null>,
  targetMessage: MessageLocation | null,
  onLocated: (messageId: string, pixels: number) => void,
) {
  const reportLocation = useEffectEvent(onLocated);
  useEffect(() => {
    const list = scroller.current;
    if (!list || !targetMessage?.words) return;
    const { messageId, words } = targetMessage;
    let isLocated = false;
    function highlightWords(list: HTMLElement) {
      const row = list.querySelector('article[aria-current=true]');
      const ranges = row ? findWordRanges(words, row) : [];
      // Firefox before 140 has no `CSS.highlights`.
      CSS.highlights?.set('search-match', new Highlight(...ranges));
      if (isLocated || !row || !ranges[0]) return;
      isLocated = true;
      reportLocation(messageId, ranges[0].getBoundingClientRect().top - row.getBoundingClientRect().top);
    }
    // The row is mounted later, and remounted each time it scrolls into view.
    const observer = new MutationObserver(() => highlightWords(list));
    observer.observe(list, { subtree: true, childList: true });
    highlightWords(list);
    return () => {
      observer.disconnect();
      CSS.highlights?.delete('search-match');
    };
  }, [scroller, targetMessage]);
}
