import { ChatfoldError, type Message, type Quote } from 'chatfold';
import { FoldVertical } from 'lucide-react';
import { memo, useState } from 'react';
import { formatCount } from '../format.js';
import { useChatActionProps } from '../state/busy.js';
import { useMessageEditor, type MessageEditorState } from '../state/editors.js';
import { formatSummary, getTextWithoutQuotes } from '../state/summaries.js';
import { showConfirmation } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';
import { Markdown } from './Markdown.js';
import { Quotes } from './Quotes.js';
import { TextEditor } from './TextEditor.js';

interface Props {
  summary: Message;
  /** The quotes sent with the summary, or null if it is no longer active. */
  quotes: Quote[] | null;
  /** True if the chat was forked from this summary, so an undo would restore no messages. */
  isInherited: boolean;
}

export const SummaryCard = memo(function SummaryCard({ summary, quotes, isInherited }: Props) {
  const editor = useMessageEditor(summary);
  const isActive = !summary.compacted;
  const isEditing = editor.text !== undefined;
  const caption = isInherited ? 'From the chat that this one continues' : 'Sent in place of the folded messages';

  return (
    <article className="summary" aria-label="Summary" tabIndex={-1} data-folded={summary.compacted || undefined}>
      <details open={isActive || isEditing}>
        <summary>
          <FoldVertical />
          <strong>{isActive ? 'Summary' : 'Earlier summary'}</strong>
          <small>{isActive ? caption : 'Folded into a later one'}</small>
        </summary>
        {isEditing ? (
          <SummaryEditor summary={summary} editor={editor} />
        ) : (
          <SummaryText summary={summary} quotes={quotes ?? []} />
        )}
        {isActive && !isEditing && (
          <div className="buttons">
            <button className="button" onClick={() => editor.setText(formatSummary(summary))}>
              Edit summary
            </button>
            {!isInherited && <UndoButton summary={summary} />}
          </div>
        )}
      </details>
    </article>
  );
});

function SummaryText({ summary, quotes }: { summary: Message; quotes: Quote[] }) {
  if (quotes.length === 0) return <Markdown text={formatSummary(summary)} />;
  const written = getTextWithoutQuotes(summary);
  if (!written) {
    return (
      <>
        <p className="muted">No model wrote this summary. It is made of quotes from the chat, word for word.</p>
        <Quotes quotes={quotes} />
      </>
    );
  }
  return (
    <>
      <Markdown text={written} />
      <details className="with-quotes">
        <summary>With {formatCount(quotes.length, 'quote')}, word for word</summary>
        <Quotes quotes={quotes} />
      </details>
    </>
  );
}

function SummaryEditor({ summary, editor }: { summary: Message; editor: MessageEditorState }) {
  const { session } = useWorkspace();
  const [hasConflict, setHasConflict] = useState(false);

  async function save(text: string) {
    try {
      await session.editSummary(text, { summaryId: summary.id });
      editor.close();
    } catch (error) {
      if (!(error instanceof ChatfoldError && error.code === 'conflict' && summary.compacted)) throw error;
      setHasConflict(true);
    }
  }

  return (
    <TextEditor
      editor={editor}
      original={formatSummary(summary)}
      label="Summary text"
      submitLabel="Save"
      onSubmit={save}
    >
      {hasConflict && summary.compacted && (
        <ErrorText>Not saved: a newer summary has replaced this one. Copy what you need into that one.</ErrorText>
      )}
    </TextEditor>
  );
}

function UndoButton({ summary }: { summary: Message }) {
  const { session } = useWorkspace();
  const getActionProps = useChatActionProps();
  const undo = (signal?: AbortSignal) => session.undoCompaction({ summaryId: summary.id, signal });
  const confirmUndo = async () =>
    showConfirmation({
      title: 'Undo this compaction?',
      detail: 'You have changed this summary. It will be discarded, with your changes.',
      confirmLabel: 'Undo and discard',
      onConfirm: undo,
    });

  return (
    <button className="button" {...getActionProps(summary.edited ? confirmUndo : undo)}>
      Undo compaction
    </button>
  );
}
