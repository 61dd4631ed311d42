/** Parses no HTML, so that labels stay text and a page that requires Trusted Types needs no policy. */
export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

/** Null removes an attribute. */
export function setAttributes(element: Element, attributes: Record<string, string | null>): void {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null) element.removeAttribute(name);
    else if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

/** Skips an unchanged text, because a screen reader announces a live region after every write. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

const POPOVER_GAP_PX = 8;

/** Positions `popover` within the viewport: below `anchor`, or above it if there is more space. */
export function positionPopover(popover: HTMLElement, anchor: Element): void {
  const { clientWidth } = document.documentElement;
  const anchorRect = anchor.getBoundingClientRect();
  const spaceAbove = anchorRect.top - 2 * POPOVER_GAP_PX;
  const spaceBelow = innerHeight - anchorRect.bottom - 2 * POPOVER_GAP_PX;
  const isAbove = popover.scrollHeight > spaceBelow && spaceAbove > spaceBelow;
  popover.style.maxHeight = `${isAbove ? spaceAbove : spaceBelow}px`;

  const { offsetWidth, offsetHeight } = popover;
  const left =
    anchorRect.left + anchorRect.width / 2 > clientWidth / 2 ? anchorRect.right - offsetWidth : anchorRect.left;
  popover.style.left = `${Math.max(POPOVER_GAP_PX, Math.min(left, clientWidth - offsetWidth - POPOVER_GAP_PX))}px`;
  popover.style.top = `${isAbove ? anchorRect.top - POPOVER_GAP_PX - offsetHeight : anchorRect.bottom + POPOVER_GAP_PX}px`;
}
