import { ChatfoldError } from '../error.js';
import type { Session, SessionEvent, Snapshot, Unsubscribe } from '../types/index.js';
import { createElement, setAttributes, setText } from './dom.js';
import { DEFAULT_COMPACT_BUTTON_LABELS, type CompactButtonLabels, type CompactionResult } from './labels.js';
import { SessionElement } from './session-element.js';
import { COMPACT_BUTTON_STYLES } from './styles.js';

type CompactionProgress = Extract<SessionEvent, { type: 'compactionProgress' }>;

type CompactFunction = (options: { signal: AbortSignal }) => Promise<CompactionResult | null>;

type CompactionOutcome =
  | { state: 'saved' | 'trimmed'; compaction: CompactionResult }
  | { state: 'failed'; error: Error }
  | { state: 'idle' | 'nothing' | 'stopped' };

/** `<chatfold-compact-button>`: compacts the session, and shows or stops any compaction, automatic ones too. */
export class ChatfoldCompactButton extends SessionElement<CompactButtonLabels> {
  static readonly observedAttributes = ['disabled'];

  readonly #compactLabel = createElement('span', { class: 'compact' });
  readonly #stopLabel = createElement('span', { class: 'stop' });
  readonly #button = createElement(
    'button',
    { part: 'button', type: 'button', 'aria-describedby': 'status' },
    createElement('span', { part: 'icon' }),
    createElement('span', { part: 'label' }, this.#compactLabel, this.#stopLabel),
  );
  readonly #status = createElement('span', { part: 'status', id: 'status', role: 'status' });

  /** Set while a compaction that this button requested is queued or running. */
  #abortController: AbortController | null = null;
  #compact: CompactFunction | null = null;
  #progress: CompactionProgress | null = null;
  #outcome: CompactionOutcome = { state: 'idle' };

  constructor() {
    super(COMPACT_BUTTON_STYLES, DEFAULT_COMPACT_BUTTON_LABELS);
    this.root.append(this.#button, this.#status);
    this.#button.addEventListener('click', (event) => {
      // The second click of a double click would stop what the first one started.
      if (event.detail > 1) return;
      if (this.#isBusy) this.#stop();
      else if (this.#activeCompact) void this.#runCompaction(this.#activeCompact);
    });
  }

  /** What the button calls while it has no `session`. */
  get compact(): CompactFunction | null {
    return this.#compact;
  }

  set compact(value: CompactFunction | null | undefined) {
    const compact = value ?? null;
    if (compact !== null && typeof compact !== 'function')
      throw new TypeError(`<${this.localName}>.compact must be a function or null, got ${typeof compact}.`);
    // A framework may pass a new function in each render, so only its removal resets the button.
    if (!compact && !this.session) this.reset();
    this.#compact = compact;
    this.renderIfAttached();
  }

  get disabled(): boolean {
    return this.hasAttribute('disabled');
  }

  set disabled(disabled: boolean | undefined) {
    this.toggleAttribute('disabled', Boolean(disabled));
  }

  override connectedCallback(): void {
    this.upgradeProperty('disabled');
    this.upgradeProperty('compact');
    super.connectedCallback();
  }

  attributeChangedCallback(): void {
    if (this.isConnected) this.render();
  }

  protected override watch(session: Session): Unsubscribe {
    return session.onEvent((event) => {
      if (this.#applyEvent(event, session)) this.render();
    });
  }

  protected override reset(): void {
    this.#abortController = this.#progress = null;
    this.#outcome = { state: 'idle' };
  }

  protected override render(): void {
    const state = this.#isBusy ? 'busy' : this.#outcome.state;
    setAttributes(this, { 'data-state': state === 'idle' ? null : state });
    this.#button.disabled = !this.#activeCompact || this.hasAttribute('disabled');
    setText(this.#compactLabel, this.text.compact);
    setText(this.#stopLabel, this.text.stop);
    setText(this.#status, this.#isBusy ? this.#getProgressText() : this.#getOutcomeText());
  }

  get #activeCompact(): CompactFunction | null {
    const { session } = this;
    return session ? (options) => session.compact(options) : this.#compact;
  }

  get #isBusy(): boolean {
    return this.#abortController !== null || this.session?.state === 'compacting';
  }

  /** Returns true if `event` requires a render. */
  #applyEvent(event: SessionEvent, session: Session): boolean {
    switch (event.type) {
      case 'compactionProgress':
        this.#progress = event;
        return true;
      case 'contextCompacted':
        this.#outcome = toOutcome(event);
        return true;
      case 'snapshot':
      case 'stateChanged':
        if (event.state !== 'compacting') this.#progress = null;
        return true;
      case 'messageAdded':
        // The outcome is shown until the next user message.
        if (event.message.role === 'user') this.#outcome = { state: 'idle' };
        return true;
      case 'historyChanged':
        if (!isOutcomeCurrent(this.#outcome, session.getSnapshot())) this.#outcome = { state: 'idle' };
        return true;
      default:
        return false;
    }
  }

  async #runCompaction(compact: CompactFunction): Promise<void> {
    const controller = new AbortController();
    this.#abortController = controller;
    this.render();
    const outcome = await getOutcome(compact, controller.signal);
    if (this.#abortController !== controller) return;
    this.#abortController = null;
    this.#outcome = outcome;
    this.render();
  }

  #stop(): void {
    this.#outcome = { state: 'stopped' };
    // A compaction that is queued behind a reply is cancelled, and the reply continues.
    const isRunning = this.session?.state === 'compacting';
    this.#abortController?.abort();
    if (isRunning) this.session?.stop();
  }

  #getProgressText(): string {
    const state = this.session?.state;
    if (state === 'thinking' || state === 'responding') return this.text.waiting;
    if (this.#progress?.step === 'memoryFlush') return this.text.savingNotes;
    const { done = 0, total = 1 } = this.#progress ?? {};
    if (total <= 1) return this.text.summarizing;
    return this.text.summarizingPart(this.format(Math.min(done + 1, total)), this.format(total));
  }

  #getOutcomeText(): string {
    const outcome = this.#outcome;
    switch (outcome.state) {
      case 'idle':
        return '';
      case 'nothing':
        return this.text.nothingToFold;
      case 'stopped':
        return this.text.stopped;
      case 'failed':
        return this.text.failed(outcome.error);
      case 'trimmed':
        return this.text.trimmed(outcome.compaction);
      case 'saved': {
        const saved = outcome.compaction.tokensBefore - outcome.compaction.tokensAfter;
        return saved > 0 ? this.text.saved(this.format(saved), outcome.compaction) : this.text.savedNothing;
      }
    }
  }
}

function toOutcome(compaction: CompactionResult | null): CompactionOutcome {
  if (!compaction) return { state: 'nothing' };
  const { summary, error, wasHardTrim } = compaction;
  if (wasHardTrim) return { state: 'trimmed', compaction };
  if (error) return { state: 'failed', error };
  return summary === null ? { state: 'nothing' } : { state: 'saved', compaction };
}

/** An undo, a deletion or a branch switch can invalidate an outcome. */
function isOutcomeCurrent(outcome: CompactionOutcome, { messages }: Snapshot): boolean {
  switch (outcome.state) {
    case 'saved':
      return messages.some(({ id, compacted }) => id === outcome.compaction.summary?.id && !compacted);
    case 'trimmed':
    case 'failed':
      return messages.some(({ compacted, compactedIntoMessageId }) => compacted && compactedIntoMessageId === null);
    default:
      return outcome.state === 'stopped';
  }
}

async function getOutcome(compact: CompactFunction, signal: AbortSignal): Promise<CompactionOutcome> {
  try {
    return toOutcome(await compact({ signal }));
  } catch (error) {
    if (signal.aborted || (error instanceof ChatfoldError && error.code === 'aborted')) return { state: 'stopped' };
    return { state: 'failed', error: error instanceof Error ? error : new Error(String(error)) };
  }
}
