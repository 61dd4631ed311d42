//! Merges the notes of two devices. Each version of a note remains until a tombstone names it.

use super::lookup::{check_note_count, count_in_scope, find_note, find_numbered_path};
use crate::model::{Note, Result, SortedIndex, Uid, combine_hashes, hash_text, split_at_char_boundary};

/// Splits `path` into its stem and the `~N` suffix that a merge may have added, or zero.
fn split_suffix(path: &str) -> (&str, usize) {
    let stem = path.trim_end_matches(|character: char| character.is_ascii_digit());
    let number = path.get(stem.len()..).and_then(|digits| digits.parse::<u16>().ok());
    let numbered = stem.strip_suffix('~').zip(number);
    numbered.map_or((split_at_char_boundary(path, 240).0, 0), |(stem, number)| (stem, number.into()))
}

/// Returns a hash that is equal on every device, and ignores the path's numeric suffix.
pub fn compute_version(note: &Note) -> Uid {
    let texts = [split_suffix(&note.path).0, &note.content, note.description.as_deref().unwrap_or_default()];
    let sources = note.source_session_ids.iter().map(String::as_str);
    Uid::from_bits(
        texts.into_iter().chain(sources).map(hash_text).fold(note.updated_at.to_bits(), combine_hashes),
    )
}

pub fn list_ended_versions(before: &[Note], after: &[Note]) -> Vec<Uid> {
    let kept = SortedIndex::new(&after.iter().map(|note| compute_version(note).bits()).collect::<Vec<_>>());
    before.iter().map(compute_version).filter(|version| kept.first(version.bits()).is_none()).collect()
}

/// Adds `input` to a scope, and removes each version that is in `tombstones`.
pub fn merge_scope(
    notes: &mut Vec<Note>,
    input: &[Note],
    scope: Option<&str>,
    tombstones: &[Uid],
) -> Result<()> {
    let tombstones = SortedIndex::new(&tombstones.iter().map(|version| version.bits()).collect::<Vec<_>>());
    let is_ended = |note: &Note| tombstones.first(compute_version(note).bits()).is_some();
    notes.retain(|note| note.session_id.as_deref() != scope || !is_ended(note));
    for (position, note) in (1..).zip(input).filter(|(_, note)| !is_ended(note)) {
        let order = if note.order > 0.0 { note.order } else { f64::from(position) };
        merge_note(notes, Note { session_id: scope.map(Into::into), order, ..note.clone() });
    }
    check_note_count(count_in_scope(notes, scope))
}

/// Adds `note` without losing any: of two notes with one path, the older gets a numbered path.
pub fn merge_note(notes: &mut Vec<Note>, mut note: Note) {
    let scope = note.session_id.clone();
    let stem = split_suffix(&note.path).0.to_owned();
    let has_same_stem = |other: &Note| {
        other.session_id == scope && other.path.starts_with(&stem) && split_suffix(&other.path).0 == stem
    };
    let recency = |note: &Note| (note.updated_at, compute_version(note).bits());
    if let Some(index) = notes.iter().position(|other| other.content == note.content && has_same_stem(other))
    {
        // Suffixes only increase, so that all devices converge.
        let precedence = |note: &Note| (recency(note), split_suffix(&note.path).1, -note.order);
        if precedence(&notes[index]) >= precedence(&note) {
            return;
        }
        notes.remove(index);
    }
    let same_stem_count = notes.iter().filter(|other| has_same_stem(other)).count();
    if let Some(current) = notes.iter_mut().find(|other| other.session_id == scope && other.path == note.path)
    {
        if recency(current) < recency(&note) {
            std::mem::swap(current, &mut note);
        }
        note.path = find_numbered_path(
            notes,
            scope.as_deref(),
            &stem,
            same_stem_count.max(split_suffix(&note.path).1 + 1),
        );
    }
    notes.push(note);
}

/// Sorts `notes`. A note keeps the order of the one that it replaces, and a new one is last.
pub fn assign_order(notes: &mut [Note], before: &[Note], now: f64) {
    let mut last = before.iter().fold(now - 1.0, |last, note| last.max(note.order));
    for index in 0..notes.len() {
        if notes[index].order == 0.0 {
            last += 1.0;
            let replaced = find_note(before, notes[index].session_id.as_deref(), &notes[index].path);
            let reusable = replaced.filter(|old| notes.iter().all(|note| note.order != old.order));
            notes[index].order = reusable.map_or(last, |old| old.order);
        }
    }
    for key in [|note: &Note| hash_text(&note.path), |note: &Note| note.order as u64] {
        notes.sort_by_cached_key(key);
    }
}
