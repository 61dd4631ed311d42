import type { SourcePart } from '../../types/index.js';

/** Collects a reply's citations, one for each URL. They are emitted last, so that they do not split a text part. */
export class CitationCollector {
  readonly #sourcesByUrl = new Map<string, SourcePart>();

  add(citation: { url?: unknown; title?: unknown } | null | undefined): void {
    const { url, title } = citation ?? {};
    if (typeof url !== 'string' || this.#sourcesByUrl.has(url)) return;
    this.#sourcesByUrl.set(url, { type: 'source', url, ...(typeof title === 'string' && title !== '' && { title }) });
  }

  getSourceParts(): Iterable<SourcePart> {
    return this.#sourcesByUrl.values();
  }
}
