import type { Message } from 'chatfold';
import { useCallback, useEffectEvent, useLayoutEffect, useState, type RefObject } from 'react';
import type { VirtualizerHandle } from 'virtua';
import { useView } from '../state/view.js';
import { getRowKey } from './rows.js';

/** Keeps a row's bottom edge, where its arrows are, at the same position when it switches to `branchIndex`. */
export type SetScrollAnchor = (key: string, branchIndex: number, element: HTMLElement) => void;

export function useScrollAnchor(
  rows: readonly Message[],
  list: RefObject<VirtualizerHandle | null>,
  onAnchor: () => void,
) {
  const [anchor, setAnchor] = useState<{ key: string; branchIndex: number; pixelsBelow: number }>();
  const index = anchor ? rows.findLastIndex((_, rowIndex) => getRowKey(rows, rowIndex) === anchor.key) : -1;
  const isBranchShown = anchor !== undefined && rows[index]?.branch.index === anchor.branchIndex;

  const restorePosition = useEffectEvent((offset: number) =>
    list.current?.scrollToIndex(index, { align: 'end', offset }),
  );
  useLayoutEffect(() => {
    if (isBranchShown) restorePosition(anchor.pixelsBelow);
  }, [anchor, isBranchShown]);

  const setScrollAnchor: SetScrollAnchor = useCallback(
    (key, branchIndex, element) => {
      const viewport = element.closest('.scroller')!.getBoundingClientRect();
      onAnchor();
      // Otherwise the list would scroll to the target message again when its branch becomes active.
      useView.setState({ targetMessage: null });
      setAnchor({
        key,
        branchIndex,
        pixelsBelow: Math.max(0, viewport.bottom - element.getBoundingClientRect().bottom),
      });
    },
    [onAnchor],
  );
  return { setScrollAnchor, index };
}
