//! Applies a model's command or a user's save to a note.

use super::{
    attribution::AttributedText,
    lookup::note_not_found,
    word_diff::{AttributionMode, WordAuthor},
};
use crate::model::{Author, InputValue, Note, Result, Uid, invalid_argument, is_blank, names};

names!(CommandKind { View = "view", Create = "create", Replace = "replace", Append = "append", Delete = "delete" });

pub struct MemoryCommand {
    pub kind: CommandKind,
    pub path: String,
    content: String,
    description: Option<String>,
    old_text: Option<String>,
    pub session_scope: bool,
}

impl MemoryCommand {
    pub fn read(input: &InputValue) -> Result<Self> {
        let kind = CommandKind::read(&input.get("command"))?;
        let content = input.get("content");
        Ok(Self {
            kind,
            path: input.get("path").parse_id()?,
            content: if matches!(kind, CommandKind::View | CommandKind::Delete) {
                String::new()
            } else {
                content.parse_string()?
            },
            description: input.get("description").optional(InputValue::parse_string)?,
            old_text: input
                .get("oldText")
                .optional(InputValue::parse_string)?
                .filter(|text| !text.is_empty()),
            session_scope: input
                .get("scope")
                .optional(|scope| scope.parse_variant_index(&["global", "session"]))?
                == Some(1),
        })
    }

    /// Returns the new note, or `None` to delete it. `is_seen` is true if the model has seen the note's whole current
    /// text.
    pub fn apply(
        &self,
        current: Option<&Note>,
        is_seen: bool,
        session_id: &str,
        write_id: Uid,
    ) -> Result<Option<Note>> {
        let mut text = current.map(AttributedText::from_note).unwrap_or_default();
        let author = WordAuthor::Chat(session_id, write_id);
        match (self.kind, current, &self.old_text) {
            (CommandKind::Create, None, _) | (CommandKind::Append, ..) => text.append(&self.content, author),
            (_, None, _) => return Err(note_not_found(&self.path)),
            (CommandKind::Create, Some(_), _) => {
                return Err(invalid_argument("That note exists. Use `append` or `replace`."));
            }
            (CommandKind::Replace, Some(note), Some(old)) => match note.content.split_once(old.as_str()) {
                Some((before, after)) if after.split_once(old.as_str()).is_none() => {
                    text.rewrite(&[before, &self.content, after].concat(), author, AttributionMode::Edit);
                }
                _ => return Err(invalid_argument("`oldText` must stand in the note exactly once.")),
            },
            _ if !is_seen => {
                return Err(invalid_argument("You have not seen that note as it is now. View it first."));
            }
            (CommandKind::Replace, ..) => text.rewrite(&self.content, author, AttributionMode::NewWords),
            _ => return Ok(None),
        }
        if self.description.is_some() {
            text.set_description(self.description.as_deref(), author, AttributionMode::Edit);
        }
        let mut note = current.cloned().unwrap_or_else(|| Note::empty(&self.path, None));
        note.shared_with_user = note.has_user_text();
        note.updated_by = Author::Assistant;
        if !note.has_source(session_id) {
            note.source_session_ids.push(session_id.into());
        }
        text.write_to(&mut note);
        if is_blank(&note.content) {
            return Err(invalid_argument("A note cannot be blank."));
        }
        Ok(Some(note))
    }
}

/// Returns the note after the user saves `input`. Saving a withheld note attributes all of it to the user.
pub fn apply_save(current: Option<&Note>, input: &Note, description: Option<&str>) -> Note {
    let current = current.filter(|note| !note.withheld);
    let mut text = current.map(AttributedText::from_note).unwrap_or_default();
    text.rewrite(&input.content, WordAuthor::User, AttributionMode::WholeLine);
    text.set_description(description, WordAuthor::User, AttributionMode::WholeLine);
    let mut note = current.cloned().unwrap_or_else(|| Note::empty(&input.path, input.session_id.as_deref()));
    note.updated_by = Author::User;
    text.write_to(&mut note);
    note
}
