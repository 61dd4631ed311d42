//! Retries after an error whose cause the server does not disclose.
//!
//! Such an error may be a rejected file, an overflow or an outage. Each retry changes only the request. A limit is
//! learned after two consecutive steps have failed at full size and succeeded with less.

use super::sent_request::SentRequest;
use crate::{
    context::{
        errors::overflow::ContextOverflow,
        prompt::attachments::AttachmentRetry,
        tokens::{model_state::ModelState, window_inference::RejectedRequest},
    },
    model::MaskedOutcome,
};

/// A request with at most this many estimated tokens is never shortened.
const MIN_SHORTENED_TOKENS: u32 = 1024;
/// How often one step's request is shortened.
const MAX_SHORTENED_REQUESTS: u32 = 2;

#[derive(Default)]
pub struct MaskedRetries {
    has_resent: bool,
    has_omitted_files: bool,
    shortened_count: u32,
    /// The last request that failed and was then shortened.
    oversized: Option<RejectedRequest>,
}

impl MaskedRetries {
    /// Returns the token limit for the messages of the next request.
    pub fn max_message_tokens(&self) -> u32 {
        self.oversized.as_ref().map_or(u32::MAX, RejectedRequest::next_item_budget)
    }

    /// Prepares the next request: unchanged, then with fewer files, then shorter. Returns false if none is left.
    pub fn prepare_retry(
        &mut self,
        model: &mut ModelState,
        sent: &SentRequest,
        file_retry: &mut AttachmentRetry,
    ) -> bool {
        let can_shorten = self.shortened_count < MAX_SHORTENED_REQUESTS && self.may_overflow(model, sent);
        if !self.has_resent && (can_shorten || !sent.files.is_empty()) {
            self.has_resent = true;
            return true;
        }
        if file_retry.omit_more(&sent.files, &model.file_limits(), false) {
            self.has_omitted_files = true;
            return true;
        }
        if can_shorten {
            self.shortened_count += 1;
            self.oversized = Some(sent.to_rejected(self.shortened_count));
            return true;
        }
        model.calibration.masked_outcome = MaskedOutcome::Failed;
        model.calibration.files.record_rejected(&sent.files, model.config);
        false
    }

    /// Records that the step succeeded. Clears `file_retry` unless its files are confirmed as the cause.
    pub fn record_success(self, model: &mut ModelState, file_retry: &mut AttachmentRetry) {
        let calibration = &mut *model.calibration;
        let was_reduced = self.has_omitted_files || self.oversized.is_some();
        let is_confirmed = calibration.masked_outcome == MaskedOutcome::Recovered;
        if self.oversized.is_some() || self.has_omitted_files && !is_confirmed {
            *file_retry = AttachmentRetry::default();
        }
        calibration.masked_outcome = if was_reduced { MaskedOutcome::Recovered } else { MaskedOutcome::None };
        if let Some(oversized) = self.oversized.filter(|_| is_confirmed) {
            let rejected = RejectedRequest { retry_count: 0, ..oversized };
            calibration.record_overflow(ContextOverflow::default(), &rejected, model.config);
        }
    }

    /// Under a quarter of the window, the size is suspected only after the previous step has failed too.
    fn may_overflow(&self, model: &ModelState, sent: &SentRequest) -> bool {
        let limits = model.limits();
        let request_tokens = limits.request_tokens(sent.estimate.estimated_tokens);
        let is_suspected = self.oversized.is_some()
            || model.calibration.masked_outcome != MaskedOutcome::None
            || limits.window.is_none_or(|window| request_tokens > window / 4);
        is_suspected && sent.estimate.text_tokens() > MIN_SHORTENED_TOKENS && model.compacts_automatically()
    }
}
