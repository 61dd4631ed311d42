//! Imports the global notes of an export.

use std::rc::Rc;

use serde::Serialize;

use crate::{
    features::{
        notes::{self, ImportedNoteSet},
        replication::merge_incoming_global_notes,
    },
    model::{InputValue, Result},
    session::runtime::Runtime,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct NoteImportResult {
    pub new_notes: u32,
    /// The error message for each line that was skipped.
    pub faults: Vec<String>,
}

pub async fn import_notes(runtime: &Rc<Runtime>, lines: &InputValue) -> Result<NoteImportResult> {
    let mut input = ImportedNoteSet::default();
    let mut faults = Vec::new();
    for line in lines.parse_array()? {
        if let Err(error) = input.add(&line) {
            faults.push(error.message.clone());
        }
    }
    notes::check_note_count(input.notes.len())?;
    Ok(NoteImportResult { new_notes: merge_incoming_global_notes(runtime, &input, None).await?, faults })
}
