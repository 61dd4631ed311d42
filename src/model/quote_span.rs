//! How a compaction names its quotes.

use serde::{Deserialize, Serialize};

use super::{json::deserializer::is_default, merge_metadata::Uid};

/// Where a quote's words are. It holds none of them, so they go with their message.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct QuoteSpan {
    #[serde(rename = "key")]
    pub message_uid: Uid,
    /// How many messages come before its own on the branch, deleted ones included.
    pub depth: u32,
    #[serde(rename = "part", default, skip_serializing_if = "is_default")]
    pub part_index: u32,
    /// Byte offsets into the part's text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: u32,
    pub end: u32,
    /// Enough of a hash to tell that the text has changed, and too little to recover it.
    #[serde(rename = "check")]
    pub text_hash: u32,
}

/// The quotes that a compaction chose.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QuoteSelection {
    /// The last is the first to give way.
    #[serde(rename = "passages")]
    pub spans: Vec<QuoteSpan>,
    /// The summary's last part only repeats them, for people to read.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rendered: bool,
    /// Messages before this depth are not quoted again, since a person has rewritten their quotes.
    #[serde(rename = "floor", skip_serializing_if = "is_default")]
    pub min_depth: u32,
}
