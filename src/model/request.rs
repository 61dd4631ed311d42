//! A request to the model, and the chunks of its response.

use serde::Serialize;

use super::{
    error::Result,
    json::{deserializer::names, raw_json::RawJson, validate::InputValue},
    message::FinishReason,
    part::Part,
    role::Role,
};
use crate::platform::JsonValue;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Purpose {
    Reply,
    Summary,
    MemoryFlush,
    Title,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum PromptRole {
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WirePromptMessage"))]
pub struct PromptMessage {
    pub role: PromptRole,
    pub parts: Vec<Part>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: RawJson,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireRequest"))]
pub struct Request {
    pub purpose: Purpose,
    pub session_id: String,
    pub model: Option<String>,
    /// Empty when there is none. `messages` never holds a system role.
    pub system: String,
    pub messages: Vec<PromptMessage>,
    pub tools: Vec<ToolSpec>,
    /// For a reply, the session's setting, limited to the tokens that remain in the window. Otherwise usually null.
    pub max_output_tokens: Option<u32>,
    /// For a reply, the turn's `options`. Otherwise null.
    pub options: RawJson,
    /// True for a summary or a memory flush that starts with the prompt of the chat's replies. To hit the provider's
    /// cache, a client must send it with the same tools and settings as a reply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub shares_prefix: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub transcript: Option<Vec<TranscriptEntry>>,
}

/// The parts of a stored message that a request contains. An entry without an id is text that chatfold added.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "WireTranscriptEntry"))]
pub struct TranscriptEntry {
    pub id: Option<String>,
    #[cfg_attr(test, ts(type = "'user' | 'assistant'"))]
    pub role: Role,
    pub parts: Vec<Part>,
    pub metadata: RawJson,
    /// True if no part is omitted or truncated.
    pub is_whole: bool,
}

names!(ChunkKind {
    Usage = "usage",
    Finish = "finish",
    Start = "start",
    Metadata = "metadata",
    ToolInputDelta = "toolInputDelta",
    OmittedFile = "omittedFile",
    Text = "text",
    Reasoning = "reasoning",
    File = "file",
    Source = "source",
    Data = "data",
    ToolCall = "toolCall",
    ToolResult = "toolResult",
});

pub enum StreamChunk {
    Part(Part),
    Usage(JsonValue),
    Finish(FinishReason),
    /// The finish reason `interrupted`. It sets the status of a reply, and is not stored as its `finish_reason`.
    Interrupted,
    Start {
        message_id: Option<String>,
        model: Option<String>,
    },
    Metadata(RawJson),
    /// The client sent a placeholder instead of the request's file with this index.
    OmittedFile(u32),
    ToolInput {
        id: String,
        name: String,
        text: String,
    },
}

impl StreamChunk {
    pub fn parse(chunk: JsonValue) -> Result<Self> {
        if let Some(text) = chunk.as_string() {
            return Ok(Self::Part(Part::text(text)));
        }
        let chunk = InputValue::new("chunk", chunk);
        Ok(match ChunkKind::read(&chunk.get("type"))? {
            ChunkKind::Usage => Self::Usage(chunk.value),
            ChunkKind::Finish if chunk.value.get("reason").as_string().as_deref() == Some("interrupted") => {
                Self::Interrupted
            }
            ChunkKind::Finish => {
                Self::Finish(FinishReason::read(&chunk.get("reason")).unwrap_or(FinishReason::Other))
            }
            ChunkKind::Start => Self::Start {
                message_id: chunk.get("messageId").optional(InputValue::parse_id)?,
                model: chunk.get("model").optional(InputValue::parse_string)?,
            },
            ChunkKind::Metadata => Self::Metadata(RawJson::from_value(&chunk.value.get("metadata"))),
            ChunkKind::ToolInputDelta => Self::ToolInput {
                id: chunk.get("id").parse_string()?,
                name: chunk.get("name").parse_string()?,
                text: chunk.get("text").parse_string()?,
            },
            ChunkKind::OmittedFile => Self::OmittedFile(chunk.get("index").deserialize()?),
            _ => Self::Part(Part::parse(&chunk)?),
        })
    }
}
