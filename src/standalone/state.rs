//! The state that the app stores, and its validation.
//!
//! The state is a set of records. The checksum of each covers its own content and the prefix of the history that it
//! depends on. So one comparison rejects a record that is damaged, is from another chat, or precedes an edit.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    history::{AppHistory, extend_hash},
    plain_range::PlainRange,
};
use crate::{
    context::{
        prompt::attachments::AttachmentRetry,
        retry::{RetryState, SentRequest},
    },
    model::{InputValue, ModelCalibration, QuoteSelection, RawJson, ReasoningState, Uid},
    platform::JsonValue,
};

/// After an edit, the newest checkpoint that does not cover the message applies. This many are kept.
const MAX_CHECKPOINTS: usize = 8;

/// The result of one compaction. It depends on the messages before `first_kept`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoint {
    pub first_kept: u32,
    /// Without rendered quotes, so that the state holds no text of the history.
    pub summary: Option<String>,
    /// The summary covers the messages before this sequence number.
    pub summarized_end: u32,
    /// The summary omits some of the messages before this sequence number.
    pub skipped_end: u32,
    pub shortened_before: u32,
    pub quotes: QuoteSelection,
    /// The `first_kept` for which `quotes` was selected.
    pub quotes_end: u32,
}

impl Checkpoint {
    pub fn has_unsummarized(&self) -> bool {
        self.summarized_end < self.first_kept
    }

    pub fn has_gap(&self) -> bool {
        self.has_unsummarized() || self.skipped_end > 0
    }
}

/// The request that the previous call returned.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastRequest {
    pub sent: SentRequest,
    /// The meter's estimate of the history at that time.
    pub history_tokens: u32,
}

/// What is known about the model and the summarizer. It depends only on the first message, which identifies the chat.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelRecord {
    pub calibration: ModelCalibration,
    pub recent_input_tokens: Vec<u32>,
    pub last_request: Option<LastRequest>,
    pub max_chunk_tokens: Option<u32>,
    /// A summary has failed since the model last answered, and not by a known outage.
    pub has_summary_failed: bool,
    pub backfill_failure_count: u32,
    pub backfill_delay_turns: u32,
}

/// The turn of the last request. It depends on the messages before `reply_sequence`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnRecord {
    pub reply_sequence: u32,
    /// That of the request's checkpoint. The record does not apply to another one.
    pub first_kept: u32,
    /// The number of parts of the reply that the request already contained.
    pub reply_part_count: u32,
    pub shortened_before: u32,
    pub plain_range: Option<PlainRange>,
    pub reasoning: ReasoningState,
    pub retries: RetryState,
    pub file_retry: AttachmentRetry,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateRecord {
    /// The length of the prefix of the history that the record depends on.
    message_count: u32,
    /// Text, so that a database that reorders keys or reformats numbers does not change it.
    json: String,
    checksum: Uid,
}

impl StateRecord {
    fn new(value: &JsonValue, message_count: u32, history: &AppHistory) -> Self {
        let json = String::from(RawJson::from_value(value).source());
        Self { message_count, checksum: compute_checksum(&json, message_count, history), json }
    }

    /// Returns `None` unless `value` is a record that matches `history`.
    fn parse(value: JsonValue, history: &AppHistory) -> Option<Self> {
        let record: Self = InputValue::without_path(value).deserialize().ok()?;
        let is_valid = record.message_count <= history.message_count
            && record.checksum == compute_checksum(&record.json, record.message_count, history);
        is_valid.then_some(record)
    }

    fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        InputValue::without_path(RawJson::from_source(&self.json).parse()).deserialize().ok()
    }
}

fn compute_checksum(json: &str, message_count: u32, history: &AppHistory) -> Uid {
    Uid::from_bits(extend_hash(history.hash_prefix(message_count), json))
}

/// The valid checkpoints, in order of `first_kept`.
pub struct Checkpoints(Vec<StateRecord>);

impl Checkpoints {
    /// Returns the newest checkpoint that satisfies `predicate`, or an empty one.
    pub fn find_newest(&self, predicate: fn(&Checkpoint) -> bool) -> Checkpoint {
        self.0.iter().rev().filter_map(StateRecord::decode).find(predicate).unwrap_or_default()
    }

    pub fn push(&mut self, checkpoint: &Checkpoint, history: &AppHistory) {
        let end = checkpoint.first_kept;
        self.0.retain(|record| record.message_count < end);
        self.0.push(StateRecord::new(&JsonValue::from_serializable(checkpoint), end, history));
        if self.0.len() > MAX_CHECKPOINTS {
            self.remove_most_redundant(end);
        }
    }

    /// Removes the checkpoint that leaves the smallest gap in proportion to its distance from `end`. The gaps then
    /// grow geometrically, so the messages to summarize again stay proportional to the depth of an edit.
    fn remove_most_redundant(&mut self, end: u32) {
        let get_relative_gap = |index: usize| {
            let previous_end = index.checked_sub(1).map_or(0, |previous| self.0[previous].message_count);
            f64::from(self.0[index + 1].message_count - previous_end)
                / f64::from(end - self.0[index].message_count)
        };
        let candidates = 0..self.0.len() - 1;
        if let Some(index) = candidates.min_by(|a, b| get_relative_gap(*a).total_cmp(&get_relative_gap(*b))) {
            self.0.remove(index);
        }
    }
}

/// The part of the app's state that is valid for the current history.
pub struct State {
    pub checkpoints: Checkpoints,
    pub model: ModelRecord,
    pub turn: TurnRecord,
    /// The history starts with the messages of the last request.
    pub is_continued: bool,
}

impl State {
    /// Ignores each checkpoint that has compacted the message `max_first_kept`.
    pub fn parse(value: &JsonValue, history: &AppHistory, max_first_kept: u32) -> Self {
        let mut checkpoints: Vec<StateRecord> = Vec::new();
        for item in value.get("checkpoints").as_array().unwrap_or_default() {
            let min_end = checkpoints.last().map_or(0, |last| last.message_count) + 1;
            let is_in_order =
                |record: &StateRecord| (min_end..=max_first_kept).contains(&record.message_count);
            checkpoints.extend(StateRecord::parse(item, history).filter(is_in_order));
        }
        let first_kept = checkpoints.last().map_or(0, |last| last.message_count);
        let turn: Option<TurnRecord> =
            StateRecord::parse(value.get("turn"), history).and_then(|record| record.decode());
        let turn = turn.filter(|turn| turn.first_kept == first_kept);
        let model = StateRecord::parse(value.get("model"), history).and_then(|record| record.decode());
        Self {
            checkpoints: Checkpoints(checkpoints),
            model: model.unwrap_or_default(),
            is_continued: turn.is_some(),
            turn: turn.unwrap_or_default(),
        }
    }

    pub fn to_value(&self, history: &AppHistory) -> JsonValue {
        let to_record = |value: JsonValue, message_count: u32| {
            JsonValue::from_serializable(&StateRecord::new(&value, message_count, history))
        };
        JsonValue::object(&[
            ("checkpoints", JsonValue::from_serializable(&self.checkpoints.0)),
            ("model", to_record(JsonValue::from_serializable(&self.model), history.message_count.min(1))),
            ("turn", to_record(JsonValue::from_serializable(&self.turn), self.turn.reply_sequence)),
        ])
    }
}
