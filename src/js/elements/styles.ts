// `light-dark()` follows the color-scheme that the element inherits, so the page decides, not the system.
const SHARED_STYLES = `
  :host {
    --_accent: var(--chatfold-accent, light-dark(#3d63c9, #8fabf5));
    --_warning: var(--chatfold-warning, light-dark(#935a00, #e9b45c));
    --_critical: var(--chatfold-critical, light-dark(#b9302b, #f5938b));
    --_muted: var(--chatfold-muted, color-mix(in srgb, currentColor 76%, transparent));
    --_border: var(--chatfold-border, color-mix(in srgb, currentColor 20%, transparent));
    --_hover: color-mix(in srgb, currentColor 7%, transparent);
    --_radius: var(--chatfold-radius, 0.55em);
    display: inline-flex;
    align-items: center;
    vertical-align: middle;
    font-size: 0.875em;
    line-height: 1.4;
    font-variant-numeric: tabular-nums;
  }
  :host([hidden]), [hidden] { display: none !important; }
  *, ::before, ::after { box-sizing: border-box; }
  button { margin: 0; font: inherit; color: inherit; background: none; white-space: nowrap; cursor: pointer; }
  button:disabled { cursor: default; opacity: 0.55; }
`;

const FOCUS_RING = 'outline: 2px solid var(--_accent); outline-offset: 1px;';

export const METER_STYLES = `${SHARED_STYLES}
  :host { --_level: var(--_accent); }
  :host([data-pressure='warning']) { --_level: var(--_warning); }
  :host([data-pressure='critical']) { --_level: var(--_critical); }

  [part~='base'] {
    position: relative;
    display: flex;
    flex: auto;
    align-items: center;
    gap: 0.6em;
    min-height: max(2.25em, 24px);
    padding-inline: 0.65em;
    border-radius: var(--_radius);
  }
  [part~='base']:has(:enabled:hover) { background: var(--_hover); }
  [part~='button'] { display: flex; gap: 0.5em; padding: 0; border: 0; outline: 0; }
  /* The bar is a sibling, since a button hides its children's roles. This makes it part of the target. */
  [part~='button']::after { content: ''; position: absolute; inset: 0; border-radius: var(--_radius); }
  [part~='button']:focus-visible::after { ${FOCUS_RING} }
  [part~='level'] { color: var(--_level); font-weight: 500; }

  [part~='track'] {
    position: relative;
    flex: auto;
    width: var(--chatfold-meter-width, 4.5em);
    height: 0.43em;
    border-radius: 1em;
    pointer-events: none;
    background: var(--chatfold-track, color-mix(in srgb, currentColor 15%, transparent));
  }
  [part~='fill'], [part~='share'] { width: 0; height: 100%; border-radius: inherit; background: var(--_level); }
  [part~='mark'] { position: absolute; inset-block: -0.2em; width: 2px; margin-inline-start: -1px; border-radius: 1px; background: var(--_muted); }
  .announcer { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

  [part~='panel'] {
    inset: auto;
    width: min(20em, 100vw - 16px);
    margin: 0;
    padding: 1em 1.15em;
    border: 1px solid var(--_border);
    border-radius: calc(var(--_radius) * 1.5);
    background: var(--chatfold-surface, light-dark(#fff, #222428));
    color: var(--chatfold-text, light-dark(#1d2025, #e9eaed));
    box-shadow: 0 0.5em 1.75em light-dark(#0000001a, #00000066);
    text-align: start;
    white-space: normal;
    overflow-wrap: break-word;
  }
  [part~='panel']:focus-visible { ${FOCUS_RING} }
  p, dl, dd { margin: 0; }
  [part~='heading'], [part~='note'] { color: var(--_muted); font-size: 0.93em; }
  [part~='total'] { margin-block: 0.1em; font-size: 1.15em; font-weight: 600; }
  [part~='breakdown'] { margin-top: 0.9em; padding-top: 0.9em; border-top: 1px solid var(--_border); }
  dl { display: grid; grid-template-columns: 1fr 4.5em auto; gap: 0 0.75em; }
  [part~='row'], dd { display: grid; grid-template-columns: subgrid; align-items: center; }
  [part~='row'] { grid-column: span 3; margin-top: 0.45em; }
  dd { grid-column: span 2; text-align: end; }
  [part~='share'] { min-width: 2px; height: 0.43em; border-radius: 1em; background: var(--_accent); }

  @media (prefers-reduced-motion: no-preference) {
    [part~='fill'] { transition: width 0.35s ease-out, background-color 0.35s; }
  }
  @media (forced-colors: active) {
    [part~='track'] { height: 0.6em; border: 1px solid CanvasText; }
    [part~='fill'], [part~='share'] { background: Highlight; }
    [part~='mark'] { background: CanvasText; }
  }
`;

export const COMPACT_BUTTON_STYLES = `${SHARED_STYLES}
  :host { flex-wrap: wrap; }
  [part~='button'] {
    display: grid;
    flex: none;
    grid-auto-flow: column;
    align-items: center;
    gap: 0.5em;
    min-height: max(2.25em, 24px);
    padding: 0 0.8em;
    border: 1px solid var(--_border);
    border-radius: var(--_radius);
    font-weight: 500;
  }
  [part~='button']:enabled:hover { background: var(--_hover); }
  [part~='button']:focus-visible { ${FOCUS_RING} }
  /* Both labels take up room, so the button keeps its size under the pointer. */
  [part~='label'] { display: grid; }
  [part~='label'] > * { grid-area: 1 / 1; }
  :host([data-state='busy']) .compact, :host(:not([data-state='busy'])) .stop { visibility: hidden; }

  [part~='icon'] {
    width: 1em;
    height: 1em;
    background: currentColor;
    clip-path: polygon(
      22% 4%, 78% 4%, 50% 36%, 22% 4%, 4% 45%, 96% 45%, 96% 55%, 4% 55%,
      22% 96%, 50% 64%, 78% 96%, 22% 96%, 4% 55%, 4% 45%
    );
  }
  :host([data-state='busy']) [part~='icon'] {
    border: 2px solid var(--_border);
    border-top-color: var(--_accent);
    border-radius: 50%;
    background: none;
    clip-path: none;
  }

  [part~='status'] { color: var(--_muted); overflow-wrap: anywhere; }
  [part~='status']:not(:empty) { margin-inline-start: 0.75em; }
  :host([data-state='trimmed']) [part~='status'] { color: var(--_warning); }
  :host([data-state='failed']) [part~='status'] { color: var(--_critical); }

  @keyframes turn { to { rotate: 1turn; } }
  @media (prefers-reduced-motion: no-preference) {
    :host([data-state='busy']) [part~='icon'] { animation: turn 1s linear infinite; }
  }
  @media (forced-colors: active) {
    [part~='icon'] { forced-color-adjust: none; color: ButtonText; --_accent: Highlight; }
    :disabled > [part~='icon'] { color: GrayText; }
    button:disabled { color: GrayText; opacity: 1; }
  }
`;
