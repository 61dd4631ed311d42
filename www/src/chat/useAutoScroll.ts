import { useCallback, useRef, useState, type RefObject } from 'react';
import type { VirtualizerHandle } from 'virtua';

const endTolerancePixels = 16;

const isAtEnd = (element: HTMLElement) =>
  element.scrollHeight - element.scrollTop - element.clientHeight < endTolerancePixels;

/** Keeps a container scrolled to its end as it grows, until the user scrolls up. */
export function useAutoScroll(scroller: RefObject<HTMLElement | null>, list: RefObject<VirtualizerHandle | null>) {
  const isEnabled = useRef(true);
  const lastPosition = useRef({ top: 0, maxTop: 0 });
  const [isScrolledUp, setScrolledUp] = useState(false);

  function recordPosition(element: HTMLElement) {
    lastPosition.current = { top: element.scrollTop, maxTop: element.scrollHeight - element.clientHeight };
    setScrolledUp(!isEnabled.current && !isAtEnd(element));
  }

  function onResize() {
    const element = scroller.current;
    if (!element) return;
    if (isEnabled.current) element.scrollTop = element.scrollHeight;
    recordPosition(element);
  }

  function onScroll() {
    const element = scroller.current;
    if (!element) return;
    // Shrinking content or a growing viewport also reduces the offset, which is not a scroll by the user.
    const { top, maxTop } = lastPosition.current;
    const shrinkPixels = Math.max(0, maxTop - (element.scrollHeight - element.clientHeight));
    if (isAtEnd(element)) isEnabled.current = true;
    else if (top - element.scrollTop > shrinkPixels) isEnabled.current = false;
    recordPosition(element);
  }

  function scrollToEnd() {
    // The virtualizer keeps correcting towards its last scroll target until it gets a new one.
    if (!isEnabled.current) list.current?.scrollTo(2 * list.current.scrollSize);
    isEnabled.current = true;
    onResize();
  }

  const disable = useCallback(() => void (isEnabled.current = false), []);
  return { isScrolledUp, onResize, onScroll, scrollToEnd, disable };
}
