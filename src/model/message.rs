//! A message as it is stored, and as the app receives it.

use serde::{Deserialize, Serialize};

use super::{
    error::{ErrorCode, Result},
    file::File,
    json::{
        deserializer::{is_default, names},
        raw_json::RawJson,
        validate::InputValue,
    },
    merge_metadata::{HlcTimestamp, MergeMetadata},
    part::Part,
    quote_span::QuoteSelection,
    role::Role,
    tool_calls::find_open_calls,
    usage::Usage,
};
use crate::platform::JsonValue;

pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// In UTF-16 code units.
const MAX_PREVIEW_LENGTH: usize = 200;
/// The approximate size of a serialized `QuoteSpan`.
const QUOTE_SPAN_BYTES: usize = 64;

names!(Status { Complete = "complete", Streaming = "streaming", Interrupted = "interrupted", Failed = "failed" });
names!(FinishReason {
    Stop = "stop",
    Length = "length",
    ToolCalls = "toolCalls",
    ContentFilter = "contentFilter",
    Other = "other",
});

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StoredQuestion"))]
pub struct Question {
    pub text: String,
    #[serde(default)]
    pub options: Vec<String>,
}

/// A stored message or compaction. Its sequence number and compaction status are derived from the chat's tree.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StoredMessage"))]
pub struct Message {
    pub id: String,
    pub role: Role,
    #[serde(default)]
    pub status: Status,
    #[serde(default)]
    pub parts: Vec<Part>,
    #[serde(default)]
    pub created_at: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<FinishReason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub metadata: RawJson,
    #[serde(default)]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The quotes that a compaction selected.
    #[serde(rename = "quotation", default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub quote_selection: Option<QuoteSelection>,
    /// The timestamp of each resumption of a reply. Replicas whose lists diverge resumed it independently.
    #[serde(rename = "wentOn", default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(skip))]
    pub resumed_at: Vec<HlcTimestamp>,
    /// True for a tombstone, which keeps its position, id and time, but no text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
    #[serde(rename = "lineage", default)]
    #[cfg_attr(test, ts(type = "{ edited?: number }"))]
    pub merge_metadata: MergeMetadata,
}

impl Message {
    pub fn new(id: String, role: Role, parts: Vec<Part>, created_at: f64) -> Self {
        Self {
            id,
            role,
            status: Status::Complete,
            parts,
            created_at,
            finish_reason: None,
            model: None,
            usage: None,
            metadata: RawJson::default(),
            pinned: false,
            context_tokens: None,
            questions: Vec::new(),
            quote_selection: None,
            resumed_at: Vec::new(),
            deleted: false,
            merge_metadata: MergeMetadata::default(),
        }
    }

    /// Returns `None` if `record` is corrupt.
    pub fn from_record(record: &JsonValue) -> Option<Self> {
        InputValue::without_path(record.clone()).deserialize().ok()
    }

    /// Returns a copy without text. A summary becomes a hard trim, and keeps its quotes.
    pub fn without_content(&self) -> Self {
        Self { deleted: false, quote_selection: self.quote_selection.clone(), ..self.to_tombstone() }
    }

    pub fn to_tombstone(&self) -> Self {
        let parts = if self.carries_quotes() { self.parts.clone() } else { Vec::new() };
        let empty = Self::new(self.id.clone(), self.role, parts, self.created_at);
        Self { deleted: true, merge_metadata: self.merge_metadata, ..empty }
    }

    /// Returns true if it represents a message of a fork's original chat, and contains only the quoted text.
    pub fn carries_quotes(&self) -> bool {
        self.merge_metadata.is_quote_carrier && !self.merge_metadata.is_quote_dropped
    }

    /// Returns the length of the rendered quotes at the end of a summary.
    pub fn rendered_bytes(&self) -> u32 {
        match (&self.quote_selection, self.parts.last()) {
            (Some(QuoteSelection { is_rendered: true, .. }), Some(Part::Text(text_part))) => {
                text_part.text.len() as u32
            }
            _ => 0,
        }
    }

    /// Includes the files of tool results.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.parts.iter().flat_map(Part::files)
    }

    pub fn files_mut(&mut self) -> Vec<&mut File> {
        self.parts.iter_mut().flat_map(Part::files_mut).collect()
    }

    /// Removes each file for which `predicate` returns false. A file part is replaced with its prompt text.
    pub fn retain_files(&mut self, predicate: &mut dyn FnMut(&mut File) -> bool) {
        for part in &mut self.parts {
            if let Part::ToolResult(result) = part {
                result.files.retain_mut(&mut *predicate);
            } else if let Part::File(file) = part
                && !predicate(file)
            {
                *part = Part::text(file.to_prompt_text());
            }
        }
    }

    /// Returns true if the content of an external file has not been loaded from the store.
    pub fn has_unloaded_files(&self) -> bool {
        self.files().any(|file| file.external.is_some() && file.content.is_none())
    }

    pub fn has_external_files(&self) -> bool {
        self.files().any(|file| file.external.is_some())
    }

    /// Returns true for a user or assistant message that is not deleted.
    pub fn is_chat_message(&self) -> bool {
        self.role != Role::Summary && !self.deleted
    }

    /// Returns the text parts joined by `separator`.
    pub fn text(&self, separator: &str) -> String {
        let mut texts = Vec::new();
        for part in &self.parts {
            if let Part::Text(text_part) = part {
                texts.push(text_part.text.as_str());
            }
        }
        texts.join(separator)
    }

    /// Returns the text for search and recall, which includes attached text files.
    pub fn searchable_text(&self) -> String {
        let mut searchable = if self.is_chat_message() { self.model_view_text("\n") } else { String::new() };
        for part in &self.parts {
            if let Part::File(file) = part
                && let Some(text) = file.decode_text()
            {
                searchable.extend(["\n", &text]);
            }
        }
        searchable
    }

    pub fn byte_size(&self) -> usize {
        let base_bytes = self.metadata.byte_size() + self.model.as_ref().map_or(0, String::len);
        self.parts.iter().fold(base_bytes, |bytes, part| bytes.saturating_add(part.byte_size()))
    }

    /// Returns the size without externally stored content.
    pub fn record_bytes(&self) -> usize {
        let inline_bytes = |file: &File| file.url.as_ref().map_or(0, |url| url.len());
        let span_count = self.quote_selection.as_ref().map_or(0, |selection| selection.spans.len());
        self.files().fold(self.byte_size() + span_count * QUOTE_SPAN_BYTES, |bytes, file| {
            bytes.saturating_sub(file.byte_size()) + inline_bytes(file)
        })
    }

    /// Returns the start of the text, for the session list.
    pub fn preview_text(&self) -> String {
        let mut preview = String::new();
        let mut remaining_length = MAX_PREVIEW_LENGTH;
        for part in &self.parts {
            let Part::Text(text_part) = part else { continue };
            for character in text_part.text.chars() {
                let Some(remaining) = remaining_length.checked_sub(character.len_utf16()) else {
                    return preview;
                };
                remaining_length = remaining;
                preview.push(character);
            }
        }
        preview
    }

    pub fn check_size(&self) -> Result<()> {
        check_size(self.byte_size())
    }

    /// Returns true if it has questions, or tool calls without a result.
    pub fn awaits_user(&self) -> bool {
        !self.questions.is_empty() || !find_open_calls(&self.parts).is_empty()
    }

    pub fn close_open_calls(&mut self) {
        for (_, call) in find_open_calls(&self.parts) {
            self.parts.push(Part::ToolResult(call.interrupted_result()));
        }
    }

    /// Ends a reply early, with an error result for each call that has none.
    pub fn end_early(&mut self, status: Status) {
        self.close_open_calls();
        self.questions.clear();
        self.status = status;
    }
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_MESSAGE_BYTES {
        return Err(ErrorCode::TooLarge.error(&format!(
            "A message must be at most {} MiB, got {bytes} bytes.",
            MAX_MESSAGE_BYTES >> 20
        )));
    }
    Ok(())
}

/// A message's index among its alternatives.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Branch {
    pub index: u32,
    pub count: u32,
}

impl Branch {
    pub const ONLY: Self = Self { index: 0, count: 1 };
}

/// A message with its position, as the app receives it. The records of a page are not deserialized.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct MessageView {
    #[cfg_attr(test, ts(as = "Message"))]
    pub record: JsonValue,
    pub sequence: u32,
    pub branch: Branch,
    pub compacted: bool,
    pub compacted_into: Option<String>,
}

impl MessageView {
    pub fn uncompacted(sequence: u32, branch: Branch, message: &Message) -> Self {
        Self {
            record: JsonValue::from_serializable(message),
            sequence,
            branch,
            compacted: false,
            compacted_into: None,
        }
    }
}
