//! The notes and tombstones of one scope, parsed from the lines of an export or a change.

use super::lookup::check_note_count;
use crate::model::{InputValue, Note, Result, Uid};

#[derive(Clone, Default)]
pub struct ImportedNoteSet {
    pub notes: Vec<Note>,
    pub tombstones: Vec<Uid>,
}

impl ImportedNoteSet {
    pub fn parse_lines(lines: &InputValue) -> Result<Self> {
        let mut notes = Self::default();
        lines.parse_array()?.iter().try_for_each(|line| notes.add(line))?;
        check_note_count(notes.notes.len()).map(|()| notes)
    }

    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.tombstones.is_empty()
    }

    pub fn add(&mut self, line: &InputValue) -> Result<()> {
        if line.get("type").parse_variant_index(&["note", "pastNotes"])? == 1 {
            self.tombstones.append(&mut line.get("versions").deserialize()?);
            return Ok(());
        }
        self.notes.push(Note::parse(line)?);
        Ok(())
    }
}
