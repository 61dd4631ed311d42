//! The outcome of a summary, which may be partial.

use super::config::SummarizerState;
use crate::{
    context::{
        errors::failure::CallFailure, meter::ContextMeter, quotes::QuoteBudget,
        tokens::model_state::ModelState,
    },
    model::{Error, ErrorCode},
};

/// The quotes of an extractive summary may take this many tokens, however few tokens were compacted.
const MIN_EXTRACTIVE_TOKENS: u32 = 128;

#[derive(Default)]
pub struct SummaryResult {
    /// `None` if no new summary was written.
    pub text: Option<String>,
    /// The summary covers the messages before this sequence number.
    pub summarized_end: u32,
    pub failure: Option<CallFailure>,
    /// An error for each message before `summarized_end` that the summarizer rejected.
    pub skip_errors: Vec<Error>,
    /// The summary stopped early so that a turn can run. `failure` has the reason.
    pub has_yielded: bool,
    /// No model has read the messages, so the summary is `text`, which may be empty, and their quotes.
    pub is_extractive: bool,
    /// The input for the next summary.
    pub state: SummarizerState,
    /// The chat model's window, if one of its errors stated a smaller one than the known one.
    pub learned_window: Option<u32>,
    /// The chat model answered a request with the chat's prefix without a tagged summary.
    pub was_instruction_ignored: bool,
}

impl SummaryResult {
    /// Records what the summary has shown about the chat model.
    pub fn update_model(&self, model: &mut ModelState) {
        if let Some(window) = self.learned_window {
            model.calibration.learn_window(window, model.config);
        }
        model.calibration.ignores_summary_instruction |= self.was_instruction_ignored;
    }

    /// Returns the error of the failure, unless the summary was aborted.
    pub fn error(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error).filter(|error| error.code != ErrorCode::Aborted)
    }

    pub fn is_aborted(&self) -> bool {
        self.failure.is_some() && self.error().is_none()
    }

    /// Returns true if the summary failed for a reason other than an outage, an abort or a waiting turn.
    pub fn may_fail_again(&self, uses_chat_model: bool) -> bool {
        !self.is_aborted()
            && self.failure.as_ref().is_some_and(|failure| !failure.kind.is_transient(uses_chat_model))
    }

    /// Returns true if a failure removed messages from the prompt that no summary covers. `first_kept_before` is the
    /// value before the compaction. `first_kept` and `summarized_end` are the values after it.
    pub fn is_hard_trim(&self, first_kept_before: u32, first_kept: u32, summarized_end: u32) -> bool {
        self.error().is_some() && first_kept > first_kept_before.max(summarized_end)
    }

    /// Returns `None` if a compaction up to `first_kept` selects no new quotes. `meter` describes the chat before it.
    pub fn quote_budget(&self, meter: &ContextMeter, first_kept: u32) -> Option<QuoteBudget> {
        let statement_tokens = match meter.quote_selection_budget() {
            0 if self.is_extractive => meter.summary_tokens(),
            budget => budget,
        };
        let is_unchanged = self.text.is_none() && first_kept == meter.history.first_kept;
        let min_statement_tokens = if self.is_extractive { MIN_EXTRACTIVE_TOKENS } else { 0 };
        (statement_tokens > 0 && !is_unchanged)
            .then_some(QuoteBudget { statement_tokens, min_statement_tokens })
    }
}
