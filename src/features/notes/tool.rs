//! The model's `memory` tool.

use super::{
    commands::{CommandKind, MemoryCommand},
    lookup,
    repository::{NoteDiff, edit_notes, read_visible_notes, upsert_note},
};
use crate::{
    model::{InputValue, Note, RawJson, Result, invalid_argument},
    ports::{LocalBoxFuture, Transaction},
    session::{hooks::NoteAccess, state::session::Session, transaction},
    store::chats,
};

pub fn run_memory_tool<'a>(
    session: &'a Session,
    input: &'a InputValue,
    access: &'a mut NoteAccess,
) -> LocalBoxFuture<'a, Result<RawJson>> {
    Box::pin(async move {
        let runtime = session.runtime();
        let command = MemoryCommand::read(input)?;
        if command.kind == CommandKind::View {
            let note =
                transaction::read(runtime, |transaction| view_note(session, transaction, &command)).await?;
            access.mark_seen(&note);
            access.viewed.push(note.clone());
            return Ok(lookup::create_reference(&note));
        }
        if access.is_flush && command.kind == CommandKind::Delete {
            return Err(invalid_argument("A note cannot be deleted now."));
        }
        let max_writes = runtime.options.memory.unwrap_or_default().max_writes_per_turn;
        if access.write_count >= max_writes {
            return Err(invalid_argument(&format!("A turn may write at most {max_writes} notes.")));
        }
        let (diff, known) = transaction::write(runtime, |transaction| {
            write_note(session, transaction, &command, &access.seen)
        })
        .await?;
        diff.emit_events(runtime);
        access.write_count += 1;
        if let Some(note) = &known {
            access.mark_seen(note);
        }
        Ok(RawJson::from_string("Done."))
    })
}

fn get_scope<'a>(session: &'a Session, command: &MemoryCommand, is_private: bool) -> Option<&'a str> {
    (is_private || command.session_scope).then_some(session.id())
}

fn view_note(session: &Session, transaction: &Transaction, command: &MemoryCommand) -> Result<Note> {
    let notes = read_visible_notes(transaction, session.id())?;
    let scopes = [get_scope(session, command, session.chat().settings().private), Some(session.id()), None];
    let note = scopes.into_iter().find_map(|scope| lookup::find_note(&notes, scope, &command.path));
    note.cloned().ok_or_else(|| lookup::note_not_found(&command.path))
}

/// Also returns the new note if the model knows its whole text.
fn write_note(
    session: &Session,
    transaction: &Transaction,
    command: &MemoryCommand,
    seen: &[Note],
) -> Result<(NoteDiff, Option<Note>)> {
    // The header is read in the same transaction, so no note outlives a session that is deleted or made private now.
    let is_private =
        chats::load_header(transaction, session.id())?.ok_or_else(|| session.deleted_error())?.private;
    let scope = get_scope(session, command, is_private);
    let path = command.path.as_str();
    let mut knows_all = false;
    let diff = edit_notes(session.runtime(), transaction, Some(session.id()), &mut |notes| {
        lookup::rename_withheld_note(notes, scope, path);
        let current = lookup::find_note(notes, scope, path);
        let seen = lookup::find_note(seen, scope, path);
        knows_all = current.is_none_or(|note| seen.is_some_and(|seen| seen.content == note.content));
        match command.apply(current, knows_all, session.id(), session.runtime().new_uid())? {
            Some(note) => {
                upsert_note(session.runtime(), notes, Note { session_id: scope.map(Into::into), ..note })?
            }
            None => lookup::remove_note(notes, scope, path),
        }
        Ok(())
    })?;
    let known = lookup::find_note(&diff.after, scope, path).filter(|_| knows_all).cloned();
    Ok((diff, known))
}
