import type { Message, Snapshot } from 'chatfold';
import { ArrowDown } from 'lucide-react';
import { useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import { Virtualizer, type VirtualizerHandle } from 'virtua';
import { useEditedMessageIds } from '../state/editors.js';
import { reportIfRejected } from '../state/notice.js';
import { useView } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { IconButton } from '../ui/IconButton.js';
import { MessageRow } from './MessageRow.js';
import { getRowKey, moveSummariesToCutPoints } from './rows.js';
import { SummaryCard } from './SummaryCard.js';
import { useAutoScroll } from './useAutoScroll.js';
import { useSearchHighlights } from './useSearchHighlights.js';
import { useScrollAnchor } from './useScrollAnchor.js';

const loadAheadPixels = 1200;
/** The space left above a row when scrolling to it. */
const scrollMarginPixels = 120;

/** Returns true for a user message or a regenerated reply. */
const isUserInitiated = ({ role, branch }: Message) => role === 'user' || branch.count > 1;

/** Returns true if the latest change only prepended older messages, which must not move the visible rows. */
function usePrepended(messages: readonly Message[]) {
  const [last, setLast] = useState({ messages, prepended: false });
  if (last.messages === messages) return last.prepended;
  const startsEarlier = (messages[0]?.sequence ?? 0) < (last.messages[0]?.sequence ?? 0);
  const prepended = startsEarlier && messages.at(-1)?.id === last.messages.at(-1)?.id;
  setLast({ messages, prepended });
  return prepended;
}

/** A virtualized list: only the rows near the viewport are in the DOM. */
export function Transcript({ messages, hasEarlier, quotes }: Pick<Snapshot, 'messages' | 'hasEarlier' | 'quotes'>) {
  const { session } = useWorkspace();
  const list = useRef<VirtualizerHandle>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const autoScroll = useAutoScroll(scroller, list);
  const prepended = usePrepended(messages);
  const rows = useMemo(() => moveSummariesToCutPoints(messages), [messages]);
  const anchor = useScrollAnchor(rows, list, autoScroll.disable);

  const loading = useRef(false);
  function onScroll(offset: number) {
    autoScroll.onScroll();
    if (!hasEarlier || loading.current || offset > loadAheadPixels) return;
    loading.current = true;
    reportIfRejected(session.loadEarlier().finally(() => (loading.current = false)));
  }

  const findRowIndex = (id: string | undefined) => (id === undefined ? -1 : rows.findIndex((row) => row.id === id));
  const mountedRows = [...useEditedMessageIds(session.id).map(findRowIndex), anchor.index].filter(
    (index) => index >= 0,
  );
  const scrollToMessage = useEffectEvent((id: string, offsetPixels = 0) => {
    if (findRowIndex(id) < 0) return;
    autoScroll.disable();
    list.current?.scrollToIndex(findRowIndex(id), { align: 'start', offset: offsetPixels - scrollMarginPixels });
  });

  const targetMessage = useView((view) => (view.targetMessage?.sessionId === session.id ? view.targetMessage : null));
  const isTargetLoaded = findRowIndex(targetMessage?.messageId) >= 0;
  useEffect(() => {
    if (!targetMessage) return;
    if (isTargetLoaded) scrollToMessage(targetMessage.messageId);
    else reportIfRejected(session.loadEarlier({ through: targetMessage.sequence }));
  }, [session, targetMessage, isTargetLoaded]);
  useSearchHighlights(scroller, targetMessage, scrollToMessage);

  const [manualSummaryId, setManualSummaryId] = useState<string>();
  useEffect(() => {
    if (manualSummaryId) scrollToMessage(manualSummaryId);
  }, [manualSummaryId]);

  const scrollToEnd = useEffectEvent(autoScroll.scrollToEnd);
  useEffect(
    () =>
      session.onEvent((event) => {
        if (event.type === 'messageAdded' && isUserInitiated(event.message)) scrollToEnd();
        if (event.type === 'contextCompacted' && event.trigger === 'manual') setManualSummaryId(event.summary?.id);
      }),
    [session],
  );

  return (
    <div className="transcript">
      <div ref={scroller} className="scroller" role="region" aria-label="Messages" tabIndex={0}>
        <Virtualizer
          ref={list}
          data={rows}
          shift={prepended}
          bufferSize={600}
          keepMounted={mountedRows}
          onScroll={onScroll}
          onResize={autoScroll.onResize}
        >
          {(message, index) => (
            <div key={getRowKey(rows, index)} className="column">
              {message.role === 'summary' ? (
                <SummaryCard
                  summary={message}
                  quotes={message.compacted ? null : quotes}
                  isInherited={!hasEarlier && message === messages[0]}
                />
              ) : (
                <MessageRow
                  message={message}
                  rowKey={getRowKey(rows, index)}
                  setScrollAnchor={anchor.setScrollAnchor}
                  isTarget={message.id === targetMessage?.messageId}
                />
              )}
            </div>
          )}
        </Virtualizer>
      </div>
      {autoScroll.isScrolledUp && (
        <IconButton
          icon={ArrowDown}
          label="Go to the newest message"
          className="scroll-to-end"
          onClick={autoScroll.scrollToEnd}
        />
      )}
    </div>
  );
}
