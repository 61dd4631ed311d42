import type { ContextSnapshot, PromptPreview, Session, Snapshot, Unsubscribe } from '../types/index.js';
import { createElement, positionPopover, setAttributes, setText } from './dom.js';
import { DEFAULT_METER_LABELS, type MeterLabels } from './labels.js';
import { SessionElement } from './session-element.js';
import { METER_STYLES } from './styles.js';

type TokenBreakdown = PromptPreview['tokens'];

const ROW_ORDER: (keyof TokenBreakdown)[] = [
  'system',
  'tools',
  'memory',
  'summary',
  'quotes',
  'recall',
  'messages',
  'draft',
];

/** `<chatfold-meter>`: how full the model's context is. It opens to a breakdown of the next request. */
export class ChatfoldMeter extends SessionElement<MeterLabels> {
  readonly #fill = createElement('div', { part: 'fill' });
  readonly #mark = createElement('div', { part: 'mark' });
  readonly #track = createElement('div', { part: 'track' }, this.#fill, this.#mark);
  readonly #value = createElement('span', { part: 'value' });
  readonly #level = createElement('span', { part: 'level' });
  readonly #button = createElement(
    'button',
    { part: 'button', type: 'button', popovertarget: 'panel', 'aria-expanded': 'false' },
    this.#value,
    this.#level,
  );
  readonly #announcer = createElement('span', { class: 'announcer', role: 'status' });

  readonly #heading = createElement('p', { part: 'heading', id: 'heading' });
  readonly #total = createElement('p', { part: 'total' });
  readonly #note = createElement('p', { part: 'note' });
  readonly #breakdown = createElement('div', { part: 'breakdown' });
  readonly #panel = createElement(
    'div',
    { part: 'panel', id: 'panel', popover: '', role: 'group', tabindex: '0', 'aria-labelledby': 'heading' },
    this.#heading,
    this.#total,
    this.#note,
    this.#breakdown,
  );

  /** Set while the panel is open. Aborting it removes the listeners that reposition the panel. */
  #panelListeners: AbortController | null = null;
  #tokens: TokenBreakdown | Error | null = null;
  #latestPreview: Promise<unknown> | null = null;
  #context: ContextSnapshot | null = null;

  constructor() {
    super(METER_STYLES, DEFAULT_METER_LABELS);
    this.root.append(createElement('div', { part: 'base' }, this.#track, this.#button, this.#announcer), this.#panel);
    this.#panel.addEventListener('beforetoggle', (event) => {
      if (event.newState === 'open') this.#onOpen();
      else this.#onClose();
    });
  }

  /** What the meter shows while it has no `session`. */
  get context(): ContextSnapshot | null {
    return this.#context;
  }

  set context(value: ContextSnapshot | null | undefined) {
    const context = value ?? null;
    if (context !== null && typeof context.currentTokens !== 'number') {
      throw new TypeError(
        `<${this.localName}>.context must be a ContextSnapshot or null, got ${Object.prototype.toString.call(context)} without a numeric currentTokens.`,
      );
    }
    this.#context = context;
    this.renderIfAttached();
  }

  override connectedCallback(): void {
    this.upgradeProperty('context');
    super.connectedCallback();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    // Removal hides a popover without an event.
    this.#onClose();
  }

  protected override watch(session: Session): Unsubscribe {
    let renderedValues: unknown[] = [];
    const unsubscribeSnapshots = session.subscribe((snapshot) => {
      // Most snapshots only add text to a streaming reply, which does not affect the meter.
      const values = getRenderDependencies(snapshot);
      if (values.every((value, index) => value === renderedValues[index])) return;
      renderedValues = values;
      this.render();
      void this.#loadBreakdown();
    });
    const unsubscribeMemory = session.on('memoryChanged', () => void this.#loadBreakdown());
    return () => {
      unsubscribeSnapshots();
      unsubscribeMemory();
    };
  }

  protected override reset(): void {
    this.#tokens = this.#latestPreview = null;
    setText(this.#announcer, '');
  }

  protected override render(): void {
    const context = this.session?.getSnapshot().context ?? this.#context;
    const pressure = context?.pressure ?? null;
    const level = pressure === 'warning' || pressure === 'critical' ? this.text[pressure] : '';
    const value = context ? this.#formatShortValue(context) : '–';

    setAttributes(this, { 'data-pressure': pressure, 'data-estimate': context?.isEstimate ? '' : null });
    setText(this.#value, value);
    setText(this.#level, level);
    this.#level.hidden = !level;
    setText(this.#announcer, level && `${this.text.name}: ${level}`);
    this.#button.disabled = !context;
    this.#button.setAttribute('aria-label', this.text.details(`${value} ${level}`.trim()));
    this.#renderTrack(context, level);
    if (!this.#panelListeners) return;
    if (context) this.#renderPanel(context);
    else this.#panel.hidePopover();
  }

  #renderTrack(context: ContextSnapshot | null, level: string): void {
    const percent = Math.min(context?.percentUsed ?? 0, 1) * 100;
    // Without a context the empty bar only reserves its space. With an unknown window it is hidden.
    this.#track.hidden = context?.percentUsed === null;
    this.#fill.style.width = `${percent}%`;
    const mark = context && getCompactionThreshold(context);
    this.#mark.hidden = mark === null;
    this.#mark.style.insetInlineStart = `${(mark ?? 0) * 100}%`;
    setAttributes(this.#track, {
      role: context && 'meter',
      'aria-label': context && this.text.name,
      'aria-valuemin': context && '0',
      'aria-valuemax': context && '100',
      'aria-valuenow': context && String(Math.round(percent)),
      'aria-valuetext': context && [this.#formatLongValue(context), level].filter(Boolean).join(', '),
    });
  }

  #renderPanel(context: ContextSnapshot): void {
    const { text } = this;
    const notes = [
      context.isEstimate && text.estimateNote,
      context.maxTokens === null && text.unknownWindowNote,
      context.compactAt !== null && text.compactsAt(this.format(context.compactAt)),
    ];
    setText(this.#heading, text.name);
    setText(this.#total, this.#formatLongValue(context));
    setText(this.#note, notes.filter(Boolean).join(' '));
    // Only a session can preview the next request.
    this.#breakdown.hidden = !this.session;
    this.#breakdown.replaceChildren(
      ...(this.session ? [createElement('p', { part: 'heading' }, text.breakdown), this.#createBreakdownRows()] : []),
    );
    positionPopover(this.#panel, this);
  }

  #createBreakdownRows(): HTMLElement {
    const tokens = this.#tokens;
    if (tokens === null) return createElement('p', { 'aria-busy': 'true' }, '…');
    if (tokens instanceof Error) return createElement('p', {}, this.text.breakdownFailed(tokens));
    const nonEmptyKeys = ROW_ORDER.filter((key) => tokens[key] > 0);
    if (nonEmptyKeys.length === 0) return createElement('p', {}, this.text.empty);

    const sum = nonEmptyKeys.reduce((total, key) => total + tokens[key], 0);
    const rows = nonEmptyKeys.map((key) => {
      const share = createElement('span', { part: 'share' });
      share.style.width = `${(tokens[key] / sum) * 100}%`;
      const count = createElement('dd', {}, share, this.format(tokens[key]));
      return createElement('div', { part: `row ${key}` }, createElement('dt', {}, this.text[key]), count);
    });
    return createElement('dl', {}, ...rows);
  }

  #formatShortValue(context: ContextSnapshot): string {
    return context.percentUsed === null
      ? this.#formatLongValue(context)
      : this.#markEstimate(context, this.format(context.percentUsed, { style: 'percent' }));
  }

  #formatLongValue(context: ContextSnapshot): string {
    const used = this.#markEstimate(context, this.format(context.currentTokens));
    return context.maxTokens === null
      ? this.text.tokens(used)
      : this.text.tokensOf(used, this.format(context.maxTokens));
  }

  #markEstimate(context: ContextSnapshot, count: string): string {
    return context.isEstimate ? this.text.estimate(count) : count;
  }

  #onOpen(): void {
    this.#panelListeners = new AbortController();
    const { signal } = this.#panelListeners;
    const updatePosition = (): void => {
      positionPopover(this.#panel, this);
    };
    addEventListener('resize', updatePosition, { signal });
    addEventListener('scroll', updatePosition, { signal, capture: true, passive: true });
    // The panel has no size until it is shown, which happens between this event and the next frame.
    requestAnimationFrame(updatePosition);
    this.#button.setAttribute('aria-expanded', 'true');
    this.render();
    void this.#loadBreakdown();
  }

  #onClose(): void {
    this.#panelListeners?.abort();
    this.#panelListeners = this.#tokens = this.#latestPreview = null;
    this.#button.setAttribute('aria-expanded', 'false');
  }

  async #loadBreakdown(): Promise<void> {
    if (!this.#panelListeners || !this.session) return;
    const preview = this.session.preview();
    this.#latestPreview = preview;
    const tokens = await preview.then(
      (result) => result.tokens,
      (error: unknown) => error as Error,
    );
    if (this.#latestPreview !== preview) return;
    this.#tokens = tokens;
    this.render();
  }
}

/** Returns the fraction of the context window at which automatic compaction starts. */
function getCompactionThreshold({ compactAt, maxTokens }: ContextSnapshot): number | null {
  return compactAt === null || maxTokens === null ? null : compactAt / maxTokens;
}

/** Returns the snapshot's values that the meter shows or that affect the next request. */
function getRenderDependencies({ context, settings, summary, messageCount, state }: Snapshot): unknown[] {
  const { currentTokens, maxTokens, pressure, isEstimate, compactAt } = context;
  return [currentTokens, maxTokens, pressure, isEstimate, compactAt, settings.system, summary, messageCount, state];
}
