//! The results of `changes` and `apply`.

use serde::Serialize;

use crate::platform::JsonValue;

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ChangePage {
    /// A key may occur twice. The later change supersedes the earlier one.
    pub changes: Vec<OutgoingChange>,
    pub cursor: String,
    pub remaining: u32,
    pub restarted: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OutgoingChange {
    pub key: String,
    pub session_id: Option<String>,
    #[cfg_attr(test, ts(type = "{ [field: string]: Json }"))]
    pub data: JsonValue,
    /// The range of a Blob or a string that the host slices and sets as `data.value`.
    pub piece: Option<ChunkRange>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ChunkRange {
    #[cfg_attr(test, ts(type = "Blob | string"))]
    pub source: JsonValue,
    pub start: u32,
    pub end: u32,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ApplyResult {
    /// The key of each invalid change, with the reason.
    pub skipped: Vec<(String, String)>,
    /// True if a turn or a compaction is running in the chat, so that the changes were stored but not merged.
    pub is_due: bool,
}

impl ApplyResult {
    pub fn record_skipped(&mut self, key: String, reason: &str) {
        if self.skipped.iter().all(|(skipped, _)| *skipped != key) {
            self.skipped.push((key, reason.into()));
        }
    }
}
