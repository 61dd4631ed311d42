import { ChatfoldError, type Note } from 'chatfold';
import { useState, type FormEvent } from 'react';
import { PlainText } from '../chat/PlainText.js';
import { describeError } from '../format.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText, Field, readForm, TextArea } from '../ui/fields.js';
import { useAsyncAction } from '../ui/hooks.js';
import { useUnsavedFormProps } from '../ui/unsaved.js';

const describeNoteError = (error: unknown) =>
  error instanceof ChatfoldError && error.code === 'too-large'
    ? 'There is no room for this note. Shorten it, or delete others.'
    : describeError(error);

export function NoteForm({ note, onDone }: { note: Note | null; onDone: () => void }) {
  const { sessions, session } = useWorkspace();
  const { run, error } = useAsyncAction(describeNoteError);
  const unsavedProps = useUnsavedFormProps();
  /** The note after a concurrent change by the model or another tab. Null if it was deleted. */
  const [conflictingNote, setConflictingNote] = useState<Note | null>();

  async function createNote(path: string, content: string, sessionId: string | null) {
    const notes = await sessions.memory.list({ sessionId });
    if (notes.some((other) => other.path === path)) throw new Error(`There is already a note called “${path}”.`);
    await sessions.memory.save({ path, content, sessionId });
  }

  async function updateNote(opened: Note, content: string) {
    const baseNote = conflictingNote === undefined ? opened : conflictingNote;
    const { path, sessionId, description } = baseNote ?? opened;
    try {
      await sessions.memory.save({ path, content, sessionId, description, ifUpdatedAt: baseNote?.updatedAt ?? 0 });
    } catch (error) {
      if (!(error instanceof ChatfoldError && error.code === 'conflict')) throw error;
      const current = (await sessions.memory.list({ sessionId })).find((other) => other.path === path);
      setConflictingNote(current ?? null);
      const conflictText = current
        ? 'changed meanwhile, to the text below. Save again to replace that.'
        : 'deleted meanwhile. Save again to bring it back.';
      throw new Error(`The note was ${conflictText}`, { cause: error });
    }
  }

  function save(event: FormEvent<HTMLFormElement>) {
    const form = readForm(event);
    run(async () => {
      if (note) await updateNote(note, form.getText('content'));
      else
        await createNote(form.getText('path'), form.getText('content'), form.isChecked('thisChat') ? session.id : null);
      onDone();
    });
  }

  return (
    <form className="stack" onSubmit={save} {...unsavedProps}>
      <Field
        label="Name"
        name="path"
        required
        maxLength={256}
        autoFocus={!note}
        readOnly={!!note}
        defaultValue={note?.path}
      />
      <TextArea label="Note" name="content" required autoFocus={!!note} rows={6} defaultValue={note?.content} />
      {!note && <Field label="For this chat only" name="thisChat" type="checkbox" />}
      <ErrorText>{error}</ErrorText>
      {conflictingNote && <PlainText text={conflictingNote.content} />}
      <div className="buttons">
        <button type="button" className="button" onClick={onDone}>
          Cancel
        </button>
        <button className="button primary">Save</button>
      </div>
    </form>
  );
}
