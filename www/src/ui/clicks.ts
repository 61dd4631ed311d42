const isControl = (target: EventTarget) => target instanceof HTMLButtonElement || target instanceof HTMLAnchorElement;

/**
 * Makes a double click on a button or link trigger one action. The second click would repeat it, or hit whatever
 * replaced the control. A button that is meant for repeated clicks has `data-repeats`.
 */
export function suppressDoubleClicks() {
  let pressed: HTMLElement | undefined;

  function filterClick(event: MouseEvent) {
    const control = event.composedPath().find(isControl);
    if (event.detail <= 1) pressed = control;
    else if (pressed && !(control === pressed && 'repeats' in pressed.dataset)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  addEventListener('mousedown', filterClick, { capture: true });
  addEventListener('click', filterClick, { capture: true });
}
