import type { Session } from 'chatfold';
import { useEffect } from 'react';
import { isBusy } from '../state/busy.js';

const closesOnEscape = (target: EventTarget) =>
  target instanceof Element && target.matches('dialog, [popover], [popovertarget][aria-expanded=true]');

/** Stops the reply on Escape, unless the key closes a dialog or popover. */
export function useEscapeToStop(session: Session) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (event.key !== 'Escape' || event.isComposing || event.defaultPrevented) return;
      if (isBusy(session) && !event.composedPath().some(closesOnEscape)) session.stop();
    }
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [session]);
}
