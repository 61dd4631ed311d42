//! The notes. Each scope has one record of notes, and one of tombstones.

use super::{keys, record::decode};
use crate::{
    model::{InputValue, Note, Result, Uid},
    platform::JsonValue,
    ports::{Record, RecordChange, Table, Transaction},
};

const TOMBSTONES_SUFFIX: &str = "past";

fn read_scope(transaction: &Transaction, scope: Option<&str>, record: &Record, notes: &mut Vec<Note>) {
    // A record that is not an array counts as one corrupt note.
    for (index, item) in (1..).zip(record.parse().as_array().unwrap_or_else(|| vec![JsonValue::default()])) {
        match Note::parse(&InputValue::without_path(item)) {
            Ok(note) => notes
                .push(Note { order: if note.order > 0.0 { note.order } else { f64::from(index) }, ..note }),
            Err(_) => transaction.report_corruption(scope.unwrap_or_default(), "notes"),
        }
    }
}

/// Returns the notes of `scopes`, in that order. `None` is the global scope.
pub fn read(transaction: &Transaction, scopes: &[Option<&str>]) -> Result<Vec<Note>> {
    let found: Vec<_> =
        scopes.iter().map(|scope| transaction.get(keys::notes(*scope).key("").all())).collect();
    let mut notes = Vec::new();
    for (scope, found) in scopes.iter().zip(found) {
        found?.iter().for_each(|record| read_scope(transaction, *scope, record, &mut notes));
    }
    Ok(notes)
}

/// Returns the scopes that have notes.
pub fn list_scopes(transaction: &Transaction) -> Result<Vec<Option<String>>> {
    let keys = transaction.keys(keys::all_chats(Table::Notes, true).keys())?;
    let ids = keys.iter().filter_map(|key| keys::split_key(key)).filter(|(_, suffix)| suffix.is_empty());
    Ok(ids.map(|(id, _)| (!id.is_empty()).then(|| id.into())).collect())
}

/// Returns the hashes of the note versions that were replaced or deleted, and their tags.
pub fn read_tombstones(transaction: &Transaction, scope: Option<&str>) -> Result<Vec<Uid>> {
    Ok(decode(transaction.parsed(keys::notes(scope).key(TOMBSTONES_SUFFIX))?).unwrap_or_default())
}

pub fn write(
    transaction: &Transaction,
    scope: Option<&str>,
    notes: &[Note],
    tombstones: &[Uid],
) -> Result<()> {
    let prefix = keys::notes(scope);
    let mut items = Vec::new();
    let old = transaction.parsed(prefix.key(""))?.as_array().unwrap_or_default();
    for (index, note) in notes.iter().enumerate() {
        // A note that has not changed keeps its record, with any fields that this version does not know.
        let same = old.get(index).filter(|old| decode::<Note>((*old).clone()).as_ref() == Some(note));
        items.push(same.cloned().unwrap_or_else(|| JsonValue::from_serializable(note)));
    }
    let batch = &mut *transaction.batch();
    batch.deletes.push(prefix.whole());
    batch.changes.push(RecordChange::Notes { session_id: scope.map(Into::into) });
    if !items.is_empty() {
        batch.put_json(prefix.key(""), &JsonValue::array(&items))?;
    }
    if !tombstones.is_empty() {
        batch.put_json(prefix.key(TOMBSTONES_SUFFIX), &JsonValue::from_serializable(tombstones))?;
    }
    Ok(())
}
