import type { ImportReport } from 'chatfold';
import { PlainText } from '../chat/PlainText.js';
import { formatCount } from '../format.js';
import { removeChatIds } from '../state/import-report.js';
import { useImport, type ImportResult } from '../state/import.js';
import { closeDialog } from '../state/view.js';
import { showChat } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';

export function ImportResults() {
  const { results } = useImport();
  if (results.length === 0) return null;
  return (
    <ul className="items">
      {results.map((result, index) => (
        <li key={index}>
          <div className="grow">
            <strong>{result.name}</strong>
            <ErrorText>{result.error && removeChatIds(result.error)}</ErrorText>
            {result.report && <ImportReportView {...result} report={result.report} />}
          </div>
          {result.report?.sessionIds[0] !== undefined && <OpenButton chatId={result.report.sessionIds[0]} />}
        </li>
      ))}
    </ul>
  );
}

function describeImportedItems({ sessionIds, messages, notes }: ImportReport) {
  const chats =
    sessionIds.length > 0 && `${formatCount(messages, 'message')} in ${formatCount(sessionIds.length, 'chat')}`;
  return [chats, notes > 0 && formatCount(notes, 'note')].filter(Boolean).join(', and ');
}

function ImportReportView({ report, error, stopped }: ImportResult & { report: ImportReport }) {
  const { skipped } = report;
  const imported = describeImportedItems(report);
  const isComplete = !error && !stopped;
  return (
    <>
      <small role="status">
        {stopped && 'Stopped. '}
        {imported && (isComplete ? `Imported ${imported}` : `Imported ${imported} before that.`)}
        {!imported && (isComplete ? 'Nothing new was imported.' : 'Nothing was imported.')}
        {imported && stopped && ' Import it again to get the rest.'}
      </small>
      {skipped.length > 0 && (
        <details className="secondary-text">
          <summary>{formatCount(skipped.length, 'item')} skipped</summary>
          <PlainText text={skipped.map(({ what, why }) => removeChatIds(`${what}: ${why}`)).join('\n')} />
        </details>
      )}
    </>
  );
}

function OpenButton({ chatId }: { chatId: string }) {
  function open() {
    closeDialog();
    showChat(chatId);
  }
  return (
    <button className="button" onClick={open}>
      Open
    </button>
  );
}
