const isFocusLost = () => document.activeElement?.matches('body, :disabled') ?? true;

/**
 * When the focused control is removed or disabled, moves the focus to its nearest focusable ancestor, or else to the
 * open dialog or the element with `data-focus-home`. Otherwise keyboard navigation would restart at the top.
 */
export function installFocusRecovery() {
  let path: EventTarget[] = [];
  addEventListener('focusin', (event) => (path = event.composedPath()));

  function restoreFocus() {
    const [focused] = path;
    const isUnavailable = focused instanceof Element && (!focused.isConnected || focused.matches(':disabled'));
    if (!isUnavailable) return;
    for (const target of [...path, ...document.querySelectorAll(':modal, [data-focus-home]')]) {
      if (isFocusLost() && target instanceof HTMLElement) target.focus({ preventScroll: true });
    }
  }

  new MutationObserver(restoreFocus).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ['disabled'],
  });
}
