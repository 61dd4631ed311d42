import type { Note } from 'chatfold';
import { Pencil, Trash2 } from 'lucide-react';
import { useCallback, useEffect, useState } from 'react';
import { PlainText } from '../chat/PlainText.js';
import { formatDate } from '../format.js';
import { setFeatures, usePreferences } from '../state/preferences.js';
import { showConfirmation } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';
import { useAsyncValue } from '../ui/hooks.js';
import { IconButton } from '../ui/IconButton.js';
import { NoteForm } from './NoteForm.js';

export function MemoryPanel() {
  const { sessions, session } = useWorkspace();
  const toolsOn = usePreferences(({ features }) => features.tools);
  const [editing, setEditing] = useState<Note | 'new' | null>(null);

  const loadNotes = useCallback(async () => {
    const scopes = [null, session.id].map((sessionId) => sessions.memory.list({ sessionId }));
    return (await Promise.all(scopes)).flat();
  }, [sessions, session]);
  const { value: notes, error, reload } = useAsyncValue(loadNotes);
  useEffect(() => sessions.subscribe(reload), [sessions, reload]);

  if (editing) return <NoteForm note={editing === 'new' ? null : editing} onDone={() => setEditing(null)} />;

  const confirmDeleteNote = ({ path, sessionId }: Note) =>
    showConfirmation({
      title: 'Delete this note?',
      detail: `“${path}” will be removed for good.`,
      onConfirm: () => sessions.memory.delete(path, sessionId ?? undefined),
    });

  return (
    <>
      <p className="muted">Notes outlast every compaction. The model reads and writes them, and so can you.</p>
      {!toolsOn && (
        <div className="banner">
          <p className="grow">The model sees notes only when it has tools.</p>
          <button className="button" onClick={() => setFeatures({ tools: true })}>
            Turn on
          </button>
        </div>
      )}
      <ErrorText>{error}</ErrorText>
      <ul className="items">
        {notes?.length === 0 && <li className="muted">No notes yet.</li>}
        {notes?.map((note) => (
          <li key={`${note.sessionId} ${note.path}`} className="note">
            <div className="grow">
              <strong>{note.path}</strong>
              <PlainText text={note.content} />
              <small>
                {note.sessionId ? 'This chat' : 'All chats'} · {note.updatedBy === 'user' ? 'You' : 'The model'},{' '}
                {formatDate(note.updatedAt)}
              </small>
            </div>
            <IconButton icon={Pencil} label={`Edit ${note.path}`} onClick={() => setEditing(note)} />
            <IconButton icon={Trash2} label={`Delete ${note.path}`} onClick={() => confirmDeleteNote(note)} />
          </li>
        ))}
      </ul>
      <div className="buttons">
        <button className="button primary" onClick={() => setEditing('new')}>
          Add a note
        </button>
      </div>
    </>
  );
}
