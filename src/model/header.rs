//! A session's header record: the fields that a session list shows, and the state that changes with every message.

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use super::{
    backfill::BackfillState,
    calibration::ModelCalibration,
    error::Result,
    json::{
        deserializer::{is_default, take_input_value},
        raw_json::RawJson,
        validate::InputValue,
    },
    merge_metadata::{HlcTimestamp, Uid},
    turn_state::TurnState,
    usage::Usage,
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionRecord {
    pub id: String,
    /// Distinguishes this session from a deleted one with the same `id`.
    pub instance: Uid,
    /// Changes with every write.
    pub revision: Uid,
    /// Copied from the settings record, like `created_at`, `private` and `metadata`, so that a list reads only headers.
    pub title: Option<String>,
    pub created_at: f64,
    /// The fraction orders sessions that were active within one millisecond.
    pub updated_at: f64,
    pub private: bool,
    pub metadata: RawJson,
    /// Counts changes of the model or window setting.
    #[serde(rename = "tuning")]
    pub model_config_version: u32,
    pub usage: Usage,
    /// The highest timestamp in the chat.
    pub clock: HlcTimestamp,
    /// The timestamp of the last update of a message's metadata, which bypasses the job queue.
    #[serde(rename = "annotated")]
    pub metadata_updated_at: HlcTimestamp,
    /// Describes the data that was lost when the chat was rebuilt.
    pub damage: Option<String>,
    /// The first storage index of a block whose search index is already marked stale, so the next write skips that.
    #[serde(rename = "unindexed")]
    pub stale_index_block: Option<u32>,
    /// The change feed has published the chat, so each write stores a dirty marker.
    #[serde(rename = "isJournaled", skip_serializing_if = "is_default")]
    pub is_replicated: bool,
    /// When an import on this device last created the chat or changed its messages.
    #[serde(skip_serializing_if = "is_default")]
    pub imported_at: HlcTimestamp,
    #[serde(rename = "standing", deserialize_with = "deserialize_flat_state")]
    pub state: HistoryState,
}

/// The mutable state of the history. Only the running job may change it.
///
/// The stored record is flat. It omits rarely used fields with default values, because a list reads many headers.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryState {
    /// Changes with every write of the history.
    pub version: Uid,
    /// Changes with every write that does more than append messages.
    pub epoch: Uid,
    /// The number of stored messages and compactions, on all branches.
    #[serde(rename = "slots")]
    pub stored_count: u32,
    /// The timestamp of the message that was stored last.
    #[serde(rename = "latest")]
    pub last_added_at: HlcTimestamp,
    /// The parent of the next message.
    pub tip: Option<Uid>,
    /// Messages on the active branch, summaries included.
    #[serde(rename = "count")]
    pub message_count: u32,
    /// The first characters of the last user or assistant message.
    pub preview: Option<String>,
    pub summary: Option<String>,
    /// The number of bytes at the end of `summary` that are rendered quotes.
    #[serde(rename = "rendered", skip_serializing_if = "is_default")]
    pub rendered_quote_bytes: u32,
    /// The shorter text that other chats receive if `summary` contains rendered quotes.
    #[serde(rename = "brief", skip_serializing_if = "is_default")]
    pub shared_summary: Option<String>,
    /// The hash of the active branch's quotes.
    #[serde(rename = "quotes", skip_serializing_if = "is_default")]
    pub quotes_hash: Uid,
    #[serde(skip_serializing_if = "is_default")]
    pub quote_tokens: u32,
    /// The estimated tokens of the summary and the gap notice in a prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub summary_tokens: u32,
    /// The estimated tokens of the uncompacted user and assistant messages.
    pub live_tokens: u32,
    /// Long tool results before this sequence number are shortened in the prompt.
    #[serde(rename = "shortened", skip_serializing_if = "is_default")]
    pub shortened_before: u32,
    /// The memory flush has read the messages before this sequence number.
    #[serde(rename = "flushed", skip_serializing_if = "is_default")]
    pub flushed_before: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub questions: Vec<PendingQuestion>,
    #[serde(flatten, skip_deserializing)]
    pub turn: TurnState,
    #[serde(flatten, skip_deserializing)]
    pub backfill: BackfillState,
    /// The estimated tokens that each recent user message added to its request, oldest first.
    #[serde(rename = "inputs", skip_serializing_if = "is_default")]
    pub recent_input_tokens: Vec<u32>,
    #[serde(rename = "gauge", skip_serializing_if = "is_default")]
    pub calibration: ModelCalibration,
}

impl HistoryState {
    /// Returns the summary without its rendered quotes.
    pub fn summary_without_quotes(&self) -> Option<&str> {
        let summary = self.summary.as_deref()?;
        summary
            .get(..summary.len().saturating_sub(self.rendered_quote_bytes as usize))
            .filter(|text| !text.is_empty())
    }

    /// Reads each group of fields from the same flat record. The crate's deserializer does not support `flatten`.
    fn parse_flat(record: &InputValue) -> Result<Self> {
        Ok(Self { turn: record.deserialize()?, backfill: record.deserialize()?, ..record.deserialize()? })
    }
}

fn deserialize_flat_state<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HistoryState, D::Error> {
    HistoryState::parse_flat(&take_input_value(deserializer)?).map_err(D::Error::custom)
}

/// The built-in tool `ask_user` takes `{ questions: [{ text, options? }] }`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Question"))]
pub struct PendingQuestion {
    pub id: String,
    pub text: String,
    pub options: Vec<String>,
    pub message_id: String,
}

/// The format version of the database and of exports.
pub const FORMAT_VERSION: u32 = 2;
