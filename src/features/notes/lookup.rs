//! Finds, inserts and removes notes in a list, and checks their limits.

use crate::{
    model::{Error, ErrorCode, MemoryLimits, Note, RawJson, Result, split_at_char_boundary},
    platform::JsonValue,
};

/// A scope is one record, and is searched linearly.
const MAX_NOTES_PER_SCOPE: usize = 5000;

pub fn note_not_found(path: &str) -> Error {
    ErrorCode::NotFound.error(&format!("There is no note \"{path}\" in that scope."))
}

pub fn find_note<'a>(notes: &'a [Note], session_id: Option<&str>, path: &str) -> Option<&'a Note> {
    notes.iter().find(|note| note.path == path && note.session_id.as_deref() == session_id)
}

/// Returns what is stored for a viewed note: its version without its text, which must not outlive the note.
pub fn create_reference(note: &Note) -> RawJson {
    let fields = [
        ("path", JsonValue::from_serializable(&note.path)),
        ("sessionId", JsonValue::from_serializable(&note.session_id)),
        ("updatedAt", JsonValue::from_serializable(&note.updated_at)),
    ];
    RawJson::from_value(&JsonValue::object(&fields))
}

/// Returns the text that the model receives for the reference `stored`, or `None` if it is no reference.
pub fn resolve_reference(stored: &JsonValue, notes: &[Note]) -> Option<RawJson> {
    let path = stored.get("path").as_string()?;
    let version = stored.get("updatedAt").as_number()?;
    let viewed = notes.iter().find(|note| {
        note.path == path
            && note.updated_at == version
            && note.session_id == stored.get("sessionId").as_string()
    });
    Some(RawJson::from_string(
        viewed.map_or("[The note has been changed or deleted since.]", |note| &note.content),
    ))
}

/// Adds `note`, or replaces the note that has its scope and path.
pub fn insert_note(notes: &mut Vec<Note>, note: Note) {
    match notes.iter_mut().find(|other| other.path == note.path && other.session_id == note.session_id) {
        Some(other) => *other = note,
        None => notes.push(note),
    }
}

/// Renames a withheld note that has `path`, since a model can neither read nor overwrite it.
pub fn rename_withheld_note(notes: &mut [Note], session_id: Option<&str>, path: &str) {
    let has_path =
        |note: &Note| note.withheld && note.path == path && note.session_id.as_deref() == session_id;
    if let Some(index) = notes.iter().position(has_path) {
        notes[index].path = find_numbered_path(notes, session_id, path, 1);
    }
}

pub(super) fn find_numbered_path(notes: &[Note], scope: Option<&str>, path: &str, first: usize) -> String {
    let mut numbered = (first..).map(|number| format!("{}~{number}", split_at_char_boundary(path, 240).0));
    numbered.find(|path| find_note(notes, scope, path).is_none()).unwrap_or_default()
}

pub fn remove_note(notes: &mut Vec<Note>, session_id: Option<&str>, path: &str) {
    notes.retain(|note| note.path != path || note.session_id.as_deref() != session_id);
}

/// Checks that storing `note` among `notes` exceeds no limit. A note may always shrink.
pub fn check_limits(notes: &[Note], note: &Note, limits: &MemoryLimits) -> Result<()> {
    let before = find_note(notes, note.session_id.as_deref(), &note.path).map_or(0, Note::byte_size);
    let scope: usize =
        notes.iter().filter(|other| other.session_id == note.session_id).map(Note::byte_size).sum();
    let longest = note.content.len().max(note.description.as_ref().map_or(0, String::len));
    if note.byte_size() <= before {
        return Ok(());
    }
    if longest > limits.max_note_bytes as usize {
        let limit = limits.max_note_bytes;
        return Err(ErrorCode::TooLarge
            .error(&format!("A note holds at most {limit} bytes (`maxNoteBytes`), got {longest}.")));
    }
    let scope_bytes = scope - before + note.byte_size();
    if scope_bytes > limits.max_scope_bytes as usize {
        let limit = limits.max_scope_bytes;
        return Err(ErrorCode::TooLarge.error(&format!(
            "The notes of a scope hold at most {limit} bytes (`maxScopeBytes`), got {scope_bytes}."
        )));
    }
    check_note_count(count_in_scope(notes, note.session_id.as_deref()) + usize::from(before == 0))
}

pub(super) fn count_in_scope(notes: &[Note], scope: Option<&str>) -> usize {
    notes.iter().filter(|note| note.session_id.as_deref() == scope).count()
}

pub fn check_note_count(count: usize) -> Result<()> {
    if count > MAX_NOTES_PER_SCOPE {
        return Err(ErrorCode::TooLarge
            .error(&format!("A scope holds at most {MAX_NOTES_PER_SCOPE} notes, got {count}.")));
    }
    Ok(())
}
