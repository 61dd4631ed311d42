//! Reads and writes notes. Each function runs inside a transaction.

use super::{
    commands, lookup,
    merge::{self, list_ended_versions},
    redact,
    undelete::{
        FindRestoredChat, NoteTombstones, create_deletion_tags, create_own_edit_tag, create_user_edit_tags,
    },
};
use crate::{
    model::{ErrorCode, Event, InputValue, Note, NoteChange, Result, Uid, session_not_found, union_keys},
    ports::Transaction,
    session::runtime::Runtime,
    store::{chats, notes},
};

/// Modifies the global notes and those of one session.
type NoteListEdit<'a> = &'a mut dyn FnMut(&mut Vec<Note>) -> Result<()>;

#[derive(Default)]
pub struct NoteDiff {
    before: Vec<Note>,
    pub after: Vec<Note>,
}

impl NoteDiff {
    pub fn new(before: Vec<Note>, after: Vec<Note>) -> Self {
        Self { before, after }
    }

    /// Adds the changes of another scope.
    pub fn extend(&mut self, other: Self) {
        self.before.extend(other.before);
        self.after.extend(other.after);
    }

    pub fn is_empty(&self) -> bool {
        self.before.len() == self.after.len() && self.after.iter().all(|note| self.before.contains(note))
    }

    /// Returns the number of new or changed notes.
    pub fn count_new(&self) -> u32 {
        self.after.iter().filter(|note| !self.before.contains(note)).count() as u32
    }

    pub fn emit_events(&self, runtime: &Runtime) {
        let emit = |note: &Note, change| {
            runtime.host.emit("", &Event::MemoryChanged { note: note.to_public(), change })
        };
        let find = |notes, note: &Note| lookup::find_note(notes, note.session_id.as_deref(), &note.path);
        for note in self.before.iter().filter(|note| find(&self.after, note).is_none()) {
            emit(note, NoteChange::Deleted);
        }
        for note in &self.after {
            match find(&self.before, note) {
                None => emit(note, NoteChange::Created),
                Some(old) if old.to_public() != note.to_public() => emit(note, NoteChange::Updated),
                Some(_) => {}
            }
        }
    }
}

/// Returns the notes that a session's model may read: the global ones, then its own.
pub fn read_visible_notes(transaction: &Transaction, session_id: &str) -> Result<Vec<Note>> {
    let mut notes = notes::read(transaction, &[None, Some(session_id)])?;
    notes.retain(|note| !note.withheld);
    Ok(notes)
}

/// `None` lists every scope.
pub fn list_notes(transaction: &Transaction, scope: Option<Option<&str>>) -> Result<Vec<Note>> {
    let Some(scope) = scope else {
        let scopes = notes::list_scopes(transaction)?;
        return notes::read(transaction, &scopes.iter().map(Option::as_deref).collect::<Vec<_>>());
    };
    notes::read(transaction, &[scope])
}

/// Removes a deleted chat's words from the global notes if `redacts` is true, and reports its own notes as deleted. It
/// stores tombstones only for a replicated chat, which has `incarnations`.
pub fn remove_chat_notes(
    transaction: &Transaction,
    id: &str,
    redacts: bool,
    incarnations: &[Uid],
) -> Result<NoteDiff> {
    let tombstones = notes::read_tombstones(transaction, None);
    let own_tombstones = notes::read_tombstones(transaction, Some(id));
    let before = notes::read(transaction, &[None, Some(id)])?;
    let global: Vec<Note> = before.iter().filter(|note| note.session_id.is_none()).cloned().collect();
    let mut after = global.clone();
    let mut tombstones = tombstones?;
    let own_tombstones = own_tombstones?;
    if redacts {
        redact::redact_chat(&mut after, id, redact::RedactionReason::Deleted);
        let mut removed = tombstones.clone();
        removed.retain(|version| own_tombstones.contains(&create_own_edit_tag(*version)));
        if !incarnations.is_empty() {
            removed.extend(list_ended_versions(&global, &after));
        }
        let write_ids =
            if incarnations.is_empty() { Vec::new() } else { redact::list_write_ids(&before, id) };
        if after != global || !removed.is_empty() || !write_ids.is_empty() {
            union_keys(
                &mut tombstones,
                &create_deletion_tags(&[&removed[..], &write_ids].concat(), id, incarnations),
            );
            union_keys(&mut tombstones, &removed);
            notes::write(transaction, None, &after, &tombstones)?;
        }
    }
    Ok(NoteDiff { before, after })
}

/// Deletes the writes of the chat `id` for which `is_deleted` is true from the global notes.
pub fn delete_global_writes(
    transaction: &Transaction,
    id: &str,
    incarnations: &[Uid],
    is_deleted: &dyn Fn(Uid, &NoteTombstones) -> bool,
) -> Result<NoteDiff> {
    let tombstones = notes::read_tombstones(transaction, None);
    let before = notes::read(transaction, &[None])?;
    let mut tombstones = tombstones?;
    let index = NoteTombstones::new(&tombstones);
    let mut write_ids = redact::list_write_ids(&before, id);
    write_ids.retain(|write_id| is_deleted(*write_id, &index));
    if write_ids.is_empty() {
        return Ok(NoteDiff::default());
    }
    let mut after = before.clone();
    redact::redact_writes(&mut after, id, &|write_id| write_ids.contains(&write_id));
    let ended = list_ended_versions(&before, &after);
    after.retain(|note| !tombstones.contains(&merge::compute_version(note)));
    union_keys(&mut tombstones, &create_deletion_tags(&[&ended[..], &write_ids].concat(), id, incarnations));
    union_keys(&mut tombstones, &ended);
    notes::write(transaction, None, &after, &tombstones)?;
    Ok(NoteDiff { before, after })
}

pub fn edit_notes(
    runtime: &Runtime,
    transaction: &Transaction,
    session_id: Option<&str>,
    edit: NoteListEdit,
) -> Result<NoteDiff> {
    edit_with_tombstones(runtime, transaction, session_id, None, edit)
}

/// Adds each version that `edit` ends to its scope's tombstones, so that no import restores it. `received` has the
/// tombstones that a merge adds to one scope.
fn edit_with_tombstones(
    runtime: &Runtime,
    transaction: &Transaction,
    session_id: Option<&str>,
    received: Option<(Option<&str>, &[Uid])>,
    edit: NoteListEdit,
) -> Result<NoteDiff> {
    let scopes = &[None, session_id][..1 + usize::from(session_id.is_some())];
    let scope_tombstones: Vec<_> =
        scopes.iter().map(|scope| notes::read_tombstones(transaction, *scope)).collect();
    let before = notes::read(transaction, scopes)?;
    let mut after = before.clone();
    edit(&mut after)?;
    merge::assign_order(&mut after, &before, runtime.host.now());
    let mut own_edits = Vec::new();
    for (&scope, tombstones) in scopes.iter().zip(scope_tombstones) {
        let in_scope = |notes: &[Note]| {
            Vec::from_iter(notes.iter().filter(|note| note.session_id.as_deref() == scope).cloned())
        };
        let old = in_scope(&before);
        let new = in_scope(&after);
        let mut tombstones = tombstones?;
        let stored_count = tombstones.len();
        let ended = list_ended_versions(&old, &new);
        union_keys(&mut tombstones, &ended);
        match received {
            Some((received_scope, versions)) if received_scope == scope => {
                union_keys(&mut tombstones, versions)
            }
            Some(_) => {}
            None if session_id.is_none() => union_keys(&mut tombstones, &create_user_edit_tags(&old, &new)),
            None if scope.is_none() => own_edits = ended.into_iter().map(create_own_edit_tag).collect(),
            None => union_keys(&mut tombstones, &own_edits),
        }
        if old != new || tombstones.len() != stored_count {
            notes::write(transaction, scope, &new, &tombstones)?;
        }
    }
    Ok(NoteDiff { before, after })
}

/// Merges a scope's notes and tombstones. The words of the chat `private_id` move from the global notes to its own.
pub fn merge_notes(
    runtime: &Runtime,
    transaction: &Transaction,
    scope: Option<&str>,
    input: &[Note],
    incoming_tombstones: &[Uid],
    private_id: Option<&str>,
) -> Result<NoteDiff> {
    let mut tombstones = notes::read_tombstones(transaction, scope);
    edit_with_tombstones(
        runtime,
        transaction,
        private_id.or(scope),
        Some((scope, incoming_tombstones)),
        &mut |notes| {
            let tombstones = tombstones.as_mut().map_err(|error| error.clone())?;
            tombstones.extend(incoming_tombstones);
            // This runs first, since the sender may have changed or deleted those words.
            if let Some(id) = private_id {
                redact::move_to_own_scope(notes, id);
            }
            merge::merge_scope(notes, input, scope, tombstones)
        },
    )
}

/// Merges global notes and their tombstones from a file or another device.
pub fn merge_global_notes(
    runtime: &Runtime,
    transaction: &Transaction,
    incoming: &[Note],
    incoming_tombstones: &[Uid],
    find_restored_chat: FindRestoredChat,
) -> Result<NoteDiff> {
    let tombstones = notes::read_tombstones(transaction, None);
    let mut stored = notes::read(transaction, &[None])?;
    let mut tombstones = [&tombstones?[..], incoming_tombstones].concat();
    let index = NoteTombstones::new(&tombstones);
    let mut incoming = incoming.to_vec();
    index.undelete(&mut stored, find_restored_chat)?;
    tombstones.extend(index.apply(&mut stored));
    tombstones.extend(index.apply(&mut incoming));
    merge::merge_scope(&mut stored, &incoming, None, &tombstones)?;
    edit_with_tombstones(runtime, transaction, None, Some((None, &tombstones)), &mut |notes| {
        notes.clone_from(&stored);
        Ok(())
    })
}

/// Adds `note` to `notes`, or replaces the note that has its scope and path.
pub fn upsert_note(runtime: &Runtime, notes: &mut Vec<Note>, mut note: Note) -> Result<()> {
    lookup::check_limits(notes, &note, &runtime.options.memory.unwrap_or_default())?;
    let replaced = lookup::find_note(notes, note.session_id.as_deref(), &note.path);
    note.mark_changed(replaced.map(|old| old.updated_at), runtime.host.now());
    lookup::insert_note(notes, note);
    Ok(())
}

pub fn save_note(
    runtime: &Runtime,
    transaction: &Transaction,
    value: &InputValue,
) -> Result<(NoteDiff, Option<Note>)> {
    let input = Note::parse(value)?;
    let scope = input.session_id.as_deref();
    let expected = value.get("ifUpdatedAt").optional(InputValue::parse_time)?;
    let keeps_description =
        !value.value.entries().unwrap_or_default().iter().any(|(key, _)| key == "description");
    let header =
        scope.map(|id| chats::load_header(transaction, id)?.ok_or_else(|| session_not_found(id))).transpose();
    let diff = edit_notes(runtime, transaction, scope, &mut |notes| {
        header.clone()?;
        let current = lookup::find_note(notes, scope, &input.path);
        let updated_at = current.map_or(0.0, |note| note.updated_at);
        if let Some(expected) = expected
            && expected != updated_at
        {
            return Err(ErrorCode::Conflict.error(&format!(
                "The note has changed: `ifUpdatedAt` must be {}, got {}. Read the note again, then save.",
                updated_at as u64, expected as u64
            )));
        }
        let described = if keeps_description { current } else { Some(&input) };
        let note =
            commands::apply_save(current, &input, described.and_then(|note| note.description.as_deref()));
        upsert_note(runtime, notes, note)
    })?;
    let saved = lookup::find_note(&diff.after, scope, &input.path).map(Note::to_public);
    Ok((diff, saved))
}

pub fn delete_note(
    runtime: &Runtime,
    transaction: &Transaction,
    path: &str,
    scope: Option<&str>,
) -> Result<NoteDiff> {
    edit_notes(runtime, transaction, scope, &mut |notes| {
        lookup::remove_note(notes, scope, path);
        Ok(())
    })
}

pub fn clear_notes(runtime: &Runtime, transaction: &Transaction) -> Result<NoteDiff> {
    let mut all = NoteDiff::default();
    for scope in notes::list_scopes(transaction)? {
        let cleared = edit_notes(runtime, transaction, scope.as_deref(), &mut |notes| {
            notes.retain(|note| note.session_id != scope);
            Ok(())
        })?;
        all.before.extend(cleared.before.into_iter().filter(|note| note.session_id == scope));
    }
    Ok(all)
}
