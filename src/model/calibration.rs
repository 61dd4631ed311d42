//! The values that a session learns about a model from usage reports and errors.

use serde::{Deserialize, Serialize};

use super::json::deserializer::names;

/// The learned tokenizer scale, window and file limits of one model. Zero means that a value is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelCalibration {
    pub model: Option<String>,
    /// The latest ratios of reported to estimated tokens, oldest first.
    pub ratios: Vec<f64>,
    /// The tokens that every request costs in addition to its known content.
    pub overhead: u32,
    /// The estimated and the reported size of a few small requests and then of the newest, without their files.
    pub samples: Vec<(u32, u32)>,
    /// The hash of the last request's files.
    pub files_key: u32,
    /// The inferred tokens of those files when they were first sent together.
    pub files_cost: u32,
    /// The part of the estimate for the last request's files that its reported usage confirmed, uncalibrated.
    pub confirmed_file_tokens: u32,
    /// The estimate for files in `last_usage`, if no usage was reported.
    pub unreported_file_tokens: u32,
    /// Tokens in the last report that the calibrated estimate does not explain.
    #[serde(rename = "unexplained")]
    pub unexplained_tokens: u32,
    /// The estimated and the reported size of the last request, while the prompt has only grown since.
    pub last_report: (u32, u32),
    pub highest_report: u32,
    /// Grows with reports that stall although the prompt grew.
    #[serde(rename = "suspicion")]
    pub truncation_score: u32,
    /// The number of consecutive reports that stalled close to `highest_report`.
    pub flat_reports: u32,
    /// The largest request that the model accepted.
    #[serde(rename = "accepted")]
    pub max_accepted_tokens: u32,
    pub learned_window: u32,
    /// While the learned window is a guess, the size of the last rejected request.
    #[serde(rename = "refused")]
    pub rejected_tokens: u32,
    pub learned_at: f64,
    /// The configured window and the header's `model_config_version` under which the window was learned.
    #[serde(rename = "learnedUnder")]
    pub learned_config: (u32, u32),
    /// The meter's count after the last reply, and the estimate of the stored chat at that time.
    #[serde(rename = "reading")]
    pub last_usage: (u32, u32),
    #[serde(rename = "readingReported")]
    pub is_last_usage_reported: bool,
    /// The estimated tokens of the notes and other sessions' summaries in the last request.
    #[serde(rename = "background")]
    pub memory_tokens: u32,
    /// The estimated tokens of the recalled excerpts in the last request.
    #[serde(rename = "recalled")]
    pub recall_tokens: u32,
    pub files: FileLimits,
    /// Whether the last step got a masked error, and then failed or recovered with a smaller request.
    pub masked_outcome: MaskedOutcome,
    /// The model answered a summary instruction at the end of the chat's prompt without a tagged summary.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_summary_instruction: bool,
}

impl ModelCalibration {
    pub fn record_memory_tokens(&mut self, tokens: u32) {
        self.memory_tokens = tokens;
    }

    pub fn record_recall_tokens(&mut self, tokens: u32) {
        self.recall_tokens = tokens;
    }

    /// Records that the next request does not extend the last one, so their usage reports are not comparable.
    pub fn clear_last_report(&mut self) {
        self.last_report = (0, 0);
    }

    /// Associates the meter's count with `history_tokens`, the estimate of the chat with its new reply. `None` discards
    /// the count, because the reply is incomplete.
    pub fn record_stored_reply(&mut self, history_tokens: Option<u32>) {
        self.last_usage = match (self.last_usage.0, history_tokens) {
            (count @ 1.., Some(history_tokens)) => (count, history_tokens),
            _ => (0, 0),
        };
    }
}

names!(MaskedOutcome { None = "none", Failed = "failed", Recovered = "recovered" });

/// The learned limits on the files that a model accepts. A file is identified by its hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileLimits {
    /// A rejected request succeeded without these files.
    #[serde(rename = "leftOut")]
    pub omitted_files: Vec<u32>,
    /// These files were in a rejected request with no other files.
    #[serde(rename = "suspects")]
    pub suspect_files: Vec<u32>,
    /// The file count of the last request that succeeded only after files were omitted.
    #[serde(rename = "lastCarried")]
    pub last_accepted_count: Option<u32>,
    #[serde(rename = "most")]
    pub max_count: Option<u32>,
    #[serde(rename = "mostBytes")]
    pub max_bytes: Option<u32>,
    pub learned_at: f64,
    #[serde(rename = "learnedUnder")]
    pub learned_config: (u32, u32),
}
