import { type ChatfoldError, attachReport } from '../error.js';
import type { ImportReport } from '../types/index.js';

/** Collects the report of one `importChats` call over all its files, with the errors after which it continued. */
export class ReportBuilder {
  readonly report: ImportReport = { sessionIds: [], messages: 0, notes: 0, skipped: [] };
  /** Whether any chat could be read. */
  hasChats = false;
  #fatalError: ChatfoldError | undefined;
  #firstRecoverableError: ChatfoldError | undefined;

  mergeReport({ sessionIds, messages, notes, skipped }: ImportReport): void {
    const { report } = this;
    report.sessionIds = [...new Set([...report.sessionIds, ...sessionIds])];
    report.messages += messages;
    report.notes += notes;
    report.skipped = [...report.skipped, ...skipped];
  }

  addSkipped(what: string, why: string): void {
    this.report.skipped.push({ what, why });
  }

  /** Records an error that affects only the item `what`. `finishReport` throws it only if no chat could be read. */
  addRecoverableError(what: string, error: ChatfoldError): void {
    this.#firstRecoverableError ??= error;
    this.addSkipped(what, error.message);
  }

  /**
   * Records that the file `what` could not be read to its end, so that unknown chats may be missing. `finishReport`
   * throws the error.
   */
  addFatalError(what: string, error: ChatfoldError): void {
    this.#fatalError ??= error;
    this.addSkipped(what, error.message);
  }

  finishReport(): ImportReport {
    const error = this.#fatalError ?? (this.hasChats ? undefined : this.#firstRecoverableError);
    if (error) throw attachReport(error, this.report);
    return this.report;
  }
}

export function formatFileNames(files: { name: string }[]): string {
  const names = files.slice(0, 10).map(({ name }) => name);
  const omittedCount = files.length - names.length;
  return names.join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '');
}
