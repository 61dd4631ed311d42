//! Memory notes and their limits.

use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    json::{
        deserializer::{is_default, names},
        raw_json::RawJson,
        validate::InputValue,
    },
};

names!(Author { User = "user", Assistant = "assistant" });
names!(NoteChange { Created = "created", Updated = "updated", Deleted = "deleted" });

/// A memory note, written by the user or the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Note {
    pub path: String,
    /// Null for a note that every session sees.
    #[serde(default)]
    pub session_id: Option<String>,
    pub content: String,
    #[serde(default)]
    pub description: Option<String>,
    /// The sessions in which the model wrote to the note. A session is removed when it is deleted or made private.
    #[serde(default)]
    pub source_session_ids: Vec<String>,
    #[serde(default)]
    pub updated_by: Author,
    #[serde(default)]
    pub updated_at: f64,
    /// Set if 0.1.0 wrote the note and it may contain text from a deleted or private chat. It is hidden from the model
    /// until it is saved again.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(type = "true"))]
    pub withheld: bool,
    /// True if the user wrote to the note before the assistant's last write.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(skip))]
    pub shared_with_user: bool,
    /// The author of each line. It is parsed only when the note changes.
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    #[cfg_attr(test, ts(skip))]
    pub authors: RawJson,
    /// The sort key in lists: approximately the creation time.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, ts(skip))]
    pub order: f64,
}

impl Note {
    pub fn empty(path: &str, session_id: Option<&str>) -> Self {
        Self {
            path: path.into(),
            session_id: session_id.map(Into::into),
            content: String::new(),
            description: None,
            source_session_ids: Vec::new(),
            updated_by: Author::Assistant,
            updated_at: 0.0,
            withheld: false,
            shared_with_user: false,
            authors: RawJson::default(),
            order: 0.0,
        }
    }

    /// Deserializes `note`, and validates `path` and `sessionId`.
    pub fn parse(note: &InputValue) -> Result<Self> {
        note.get("path").parse_id()?;
        note.get("sessionId").optional(InputValue::parse_id)?;
        note.deserialize()
    }

    /// Returns a copy without the internal fields.
    pub fn to_public(&self) -> Self {
        Self { shared_with_user: false, authors: RawJson::default(), order: 0.0, ..self.clone() }
    }

    /// Sets `updated_at` to a time after `replaced_at`, so that each version has a distinct time.
    pub fn mark_changed(&mut self, replaced_at: Option<f64>, now: f64) {
        self.updated_at = now.max(replaced_at.map_or(0.0, |time| time + 1.0));
    }

    pub fn byte_size(&self) -> usize {
        self.path.len() + self.content.len() + self.description.as_ref().map_or(0, String::len)
    }

    pub fn has_source(&self, session_id: &str) -> bool {
        self.source_session_ids.iter().any(|id| id == session_id)
    }

    pub fn has_user_text(&self) -> bool {
        self.shared_with_user || self.updated_by == Author::User
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(test, derive(Serialize, ts_rs::TS), serde(rename_all = "camelCase"))]
pub struct MemoryLimits {
    pub max_note_bytes: u32,
    pub max_scope_bytes: u32,
    /// Notes are also limited to a tenth of the context window.
    pub max_prompt_tokens: u32,
    pub max_writes_per_turn: u32,
}

impl Default for MemoryLimits {
    fn default() -> Self {
        Self {
            max_note_bytes: 16 << 10,
            max_scope_bytes: 256 << 10,
            max_prompt_tokens: 1500,
            max_writes_per_turn: 20,
        }
    }
}

impl MemoryLimits {
    /// Returns `None` if memory is disabled.
    pub fn parse(option: &InputValue) -> Result<Option<Self>> {
        let mut limits = Self::default();
        if let Ok(is_enabled) = option.parse_optional_bool() {
            return Ok(is_enabled.then_some(limits));
        }
        for (key, input) in
            option.parse_object(&["maxNoteBytes", "maxScopeBytes", "maxPromptTokens", "maxWritesPerTurn"])?
        {
            *match key.as_str() {
                "maxNoteBytes" => &mut limits.max_note_bytes,
                "maxScopeBytes" => &mut limits.max_scope_bytes,
                "maxPromptTokens" => &mut limits.max_prompt_tokens,
                _ => &mut limits.max_writes_per_turn,
            } = input.parse_count()?;
        }
        Ok(Some(limits))
    }
}
