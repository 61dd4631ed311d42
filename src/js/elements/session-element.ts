import type { Session, Unsubscribe } from '../types/index.js';

// With no DOM the classes are only ever declared, never constructed.
const BaseElement = ('HTMLElement' in globalThis ? HTMLElement : Object) as typeof HTMLElement;

/** The base of both elements: labels, styles, and a session subscription while the element is connected. */
export abstract class SessionElement<Labels extends object> extends BaseElement {
  readonly #defaultLabels: Labels;
  #labels: Partial<Labels> = {};
  #session: Session | null = null;
  #unsubscribe: Unsubscribe | undefined;
  #isAttached = false;

  protected readonly root = this.attachShadow({ mode: 'open', delegatesFocus: true });
  /** The default labels, merged with the app's overrides. */
  protected text: Labels;

  constructor(styles: string, defaultLabels: Labels) {
    super();
    this.text = this.#defaultLabels = defaultLabels;
    // Unlike a <style> element, a constructed sheet needs no 'unsafe-inline'.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    this.root.adoptedStyleSheets = [sheet];
  }

  get session(): Session | null {
    return this.#session;
  }

  set session(value: Session | null | undefined) {
    const session = value ?? null;
    if (session === this.#session) return;
    if (session !== null && typeof session.getSnapshot !== 'function') {
      throw new TypeError(
        `<${this.localName}>.session must be a session or null, got ${Object.prototype.toString.call(session)}. Await sessions.start() first.`,
      );
    }
    this.#session = session;
    this.reset();
    this.#resubscribe();
  }

  /** Replaces any of the English texts. */
  get labels(): Partial<Labels> {
    return this.#labels;
  }

  set labels(labels: Partial<Labels> | null | undefined) {
    this.#labels = labels ?? {};
    const overrides = Object.entries(this.#labels).filter(([, label]) => label !== undefined);
    this.text = { ...this.#defaultLabels, ...Object.fromEntries(overrides) };
    this.renderIfAttached();
  }

  connectedCallback(): void {
    this.upgradeProperty('labels');
    this.upgradeProperty('session');
    this.#isAttached = true;
    this.#resubscribe();
  }

  disconnectedCallback(): void {
    this.#isAttached = false;
    this.#resubscribe();
  }

  protected abstract watch(session: Session): Unsubscribe;
  protected abstract render(): void;
  /** Clears the state that belonged to the previous session. */
  protected abstract reset(): void;

  protected renderIfAttached(): void {
    if (this.#isAttached) this.render();
  }

  /** A property that was set before the element was defined hides its accessor. */
  protected upgradeProperty(name: string): void {
    if (!Object.hasOwn(this, name)) return;
    const value: unknown = Reflect.get(this, name);
    Reflect.deleteProperty(this, name);
    Reflect.set(this, name, value);
  }

  /** Formats `value` in the language of the surrounding page. */
  protected format(value: number, options?: Intl.NumberFormatOptions): string {
    const language = (this.closest('[lang]') ?? document.documentElement).getAttribute('lang');
    try {
      return value.toLocaleString(language ?? undefined, options);
    } catch {
      // HTML tolerates a `lang` that Intl refuses, such as "" or "en_US".
      return value.toLocaleString(undefined, options);
    }
  }

  #resubscribe(): void {
    this.#unsubscribe?.();
    this.#unsubscribe = this.#isAttached && this.#session ? this.watch(this.#session) : undefined;
    this.renderIfAttached();
  }
}
