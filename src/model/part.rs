//! The parts of a message.

use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    file::File,
    json::{
        deserializer::{is_default, names, read_with},
        raw_json::RawJson,
        validate::{InputValue, is_blank},
    },
    role::Role,
    text::SharedText,
};

names!(PartKind {
    Text = "text",
    Reasoning = "reasoning",
    File = "file",
    ToolCall = "toolCall",
    ToolResult = "toolResult",
    Source = "source",
    Data = "data",
});

#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StoredPart"))]
pub enum Part {
    Text(TextPart),
    Reasoning(TextPart),
    File(File),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    Source(SourcePart),
    Data(DataPart),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TextPart {
    pub text: SharedText,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub provider_data: RawJson,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub input: RawJson,
    /// Set by a client that could not parse the model's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub input_error: Option<String>,
    /// Present if the call required the user's approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub provider_data: RawJson,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub struct Approval {
    /// Absent until the user answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub output: RawJson,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub provider_data: RawJson,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SourcePart {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "RawJson::is_null")]
    pub provider_data: RawJson,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct DataPart {
    pub name: String,
    /// A chunk replaces an earlier part of the reply that has the same `name` and `id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub id: Option<String>,
    #[serde(default)]
    pub data: RawJson,
}

impl ToolCall {
    /// Creates the result of this call. An `Err` contains the text of an error result.
    pub fn to_result(&self, outcome: Result<RawJson, String>) -> ToolResult {
        let is_error = outcome.is_err();
        let output = outcome.unwrap_or_else(|message| RawJson::from_string(&message));
        ToolResult {
            id: self.id.clone(),
            name: self.name.clone(),
            output,
            is_error,
            files: Vec::new(),
            provider_data: RawJson::default(),
        }
    }

    pub fn interrupted_result(&self) -> ToolResult {
        self.to_result(Err("The call was interrupted and has no result.".into()))
    }
}

impl ToolResult {
    /// Adds a file part to `files`, or appends the text part that replaced the file to `output`.
    pub fn attach_file(&mut self, file: Part) {
        match file {
            Part::File(file) => self.files.push(file),
            Part::Text(placeholder) => {
                self.output = RawJson::from_string(&(self.output.to_readable_text() + &placeholder.text))
            }
            _ => {}
        }
    }
}

/// The `providerData` of text that the user added to a running reply.
const USER_AUTHOR_DATA: &str = r#"{"author":"user"}"#;

impl Part {
    pub fn text(text: String) -> Self {
        Self::Text(TextPart { text: text.into(), provider_data: RawJson::default() })
    }

    /// Creates the part for text that the user added to a running reply.
    pub fn user_text(text: String) -> Self {
        Self::Text(TextPart { text: text.into(), provider_data: RawJson::from_source(USER_AUTHOR_DATA) })
    }

    /// Returns who wrote this part of a message with `message_role`.
    pub fn author(&self, message_role: Role) -> Role {
        match self {
            Self::Text(text_part) if text_part.provider_data.source() == USER_AUTHOR_DATA => Role::User,
            _ => message_role,
        }
    }

    pub fn parse(part: &InputValue) -> Result<Self> {
        Ok(match PartKind::read(&part.get("type"))? {
            PartKind::Text => Self::Text(part.deserialize()?),
            PartKind::Reasoning => Self::Reasoning(part.deserialize()?),
            PartKind::File => Self::File(File::parse(part)?),
            PartKind::ToolCall => Self::ToolCall(part.deserialize()?),
            PartKind::ToolResult => Self::ToolResult(part.deserialize()?),
            PartKind::Source => Self::Source(part.deserialize()?),
            PartKind::Data => Self::Data(part.deserialize()?),
        })
    }

    /// Parses a string or an array of parts.
    pub fn parse_all(input: &InputValue, is_from_user: bool) -> Result<Vec<Self>> {
        if let Some(text) = SharedText::from_value(&input.value) {
            return Ok(vec![Self::Text(TextPart { text, provider_data: RawJson::default() })]);
        }
        let mut parts = Vec::new();
        for item in input.parse_array().map_err(|_| input.type_error("a string or an array of parts"))? {
            let part = Self::parse(&item)?;
            if is_from_user && !matches!(part, Self::Text(_) | Self::File(_) | Self::Data(_)) {
                return Err(item.get("type").type_error("one of [text, file, data] in a user message"));
            }
            parts.push(part);
        }
        Ok(parts)
    }

    /// Returns the file of a file part, or the files of a tool result.
    pub fn files(&self) -> &[File] {
        match self {
            Self::File(file) => std::slice::from_ref(file),
            Self::ToolResult(result) => &result.files,
            _ => &[],
        }
    }

    pub fn files_mut(&mut self) -> &mut [File] {
        match self {
            Self::File(file) => std::slice::from_mut(file),
            Self::ToolResult(result) => &mut result.files,
            _ => &mut [],
        }
    }

    pub fn byte_size(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let add_file_bytes = |bytes: usize, file: &File| {
            let metadata_bytes = file.media_type.len() + length(&file.name) + file.provider_data.byte_size();
            bytes.saturating_add(file.byte_size()).saturating_add(metadata_bytes)
        };
        let content_bytes = match self {
            Self::Text(text_part) | Self::Reasoning(text_part) => {
                text_part.text.len() + text_part.provider_data.byte_size()
            }
            Self::File(_) => 0,
            Self::ToolCall(call) => {
                call.id.len()
                    + call.name.len()
                    + call.input.byte_size()
                    + length(&call.input_error)
                    + call.approval.as_ref().map_or(0, |approval| length(&approval.reason))
                    + call.provider_data.byte_size()
            }
            Self::ToolResult(result) => {
                result.id.len()
                    + result.name.len()
                    + result.output.byte_size()
                    + result.provider_data.byte_size()
            }
            Self::Source(source) => {
                length(&source.url) + length(&source.title) + source.provider_data.byte_size()
            }
            Self::Data(data) => data.name.len() + length(&data.id) + data.data.byte_size(),
        };
        self.files().iter().fold(content_bytes, add_file_bytes)
    }

    /// Returns true if the part is sent to the model in later turns.
    pub fn is_content(&self) -> bool {
        match self {
            Self::Text(text_part) => !is_blank(&text_part.text),
            Self::Reasoning(_) | Self::Source(_) | Self::Data(_) => false,
            _ => true,
        }
    }
}

read_with!(Part, Part::parse);
