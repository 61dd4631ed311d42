//! Retries after a context overflow or a rejected file.

use serde::{Deserialize, Serialize};

use super::{masked::MaskedRetries, sent_request::SentRequest};
use crate::{
    context::{
        errors::{classify::ProviderErrorKind, failure::CallFailure, overflow::ContextOverflow},
        prompt::attachments::AttachmentRetry,
        tokens::{model_state::ModelState, window_inference::MAX_OVERFLOW_RETRIES},
    },
    model::{CompactionTrigger, Error, ErrorCode, Result, json::deserializer::names},
    platform::JsonValue,
};

/// How often one step's request is sent again because the client has corrected it.
const MAX_CORRECTIONS: u32 = 4;

/// The retries of one step of a turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryState {
    overflow_count: u32,
    item_budget: Option<u32>,
    must_compact: bool,
    input_file_test: InputFileTest,
    correction_count: u32,
    /// Only a session's client reports masked errors, and a session does not store its retries.
    #[serde(skip)]
    masked: MaskedRetries,
}

// The last attempt to find out whether the input's files or the text caused an overflow.
names!(InputFileTest { NotStarted = "notStarted", CompactedText = "compactedText", OmittedFiles = "omittedFiles" });

impl RetryState {
    /// Returns the trigger of the compaction that must precede the next request, if there is one.
    pub fn take_trigger(&mut self) -> Option<CompactionTrigger> {
        std::mem::take(&mut self.must_compact).then_some(CompactionTrigger::Overflow)
    }

    /// Returns the token limit for the messages of the next request.
    pub fn item_budget(&self) -> u32 {
        self.item_budget.unwrap_or(u32::MAX).min(self.masked.max_message_tokens())
    }

    /// Records that the request `sent` succeeded, and resets `file_retry`.
    pub fn record_success(
        self,
        model: &mut ModelState,
        sent: &SentRequest,
        file_retry: &mut AttachmentRetry,
    ) {
        self.masked.record_success(model, file_retry);
        model.calibration.files.record_accepted(&sent.files, &std::mem::take(file_retry), model.config);
    }

    /// Prepares the next request after `sent` ended in `failure`. Returns an error if no retry can succeed.
    pub fn prepare_retry(
        &mut self,
        model: &mut ModelState,
        failure: CallFailure,
        sent: &SentRequest,
        file_retry: &mut AttachmentRetry,
    ) -> Result<()> {
        let CallFailure { error, kind } = failure;
        let overflow = match kind {
            ProviderErrorKind::TooLong(overflow) => Some(overflow),
            ProviderErrorKind::BadRequest => None,
            ProviderErrorKind::Corrected if self.correction_count < MAX_CORRECTIONS => {
                self.correction_count += 1;
                return Ok(());
            }
            ProviderErrorKind::Masked => {
                return self.masked.prepare_retry(model, sent, file_retry).ok_or(error);
            }
            _ => return Err(error),
        };
        let is_about_bytes = overflow.is_some_and(|overflow| overflow.is_about_bytes);
        let may_be_file_tokens = model.compacts_automatically()
            && overflow.is_some_and(|overflow| !sent.text_exceeds_window(overflow, model.limits()));
        if (overflow.is_none() || is_about_bytes || may_be_file_tokens)
            && file_retry.omit_more(&sent.files, &model.file_limits(), is_about_bytes)
        {
            return Ok(());
        }
        let Some(overflow) = overflow.filter(|_| !(is_about_bytes && sent.is_mostly_file_bytes())) else {
            model.calibration.files.record_rejected(&sent.files, model.config);
            return Err(error);
        };
        if may_be_file_tokens
            && !is_about_bytes
            && !sent.files.is_empty()
            && self.input_file_test != InputFileTest::OmittedFiles
        {
            model.calibration.learn_stated_window(overflow, model.config);
            self.test_input_files(sent, sent.may_fit_after_compaction(overflow, model.limits()), file_retry);
            return Ok(());
        }
        self.shorten_request(model, overflow, sent, file_retry)
            .ok_or_else(|| to_overflow_error(error, overflow))
    }

    /// A request with files is no basis for a window estimate. The user has just attached them, so the text is
    /// compacted before they are omitted.
    fn test_input_files(&mut self, sent: &SentRequest, may_fit: bool, file_retry: &mut AttachmentRetry) {
        if self.input_file_test == InputFileTest::NotStarted && may_fit {
            file_retry.omitted_files.clear();
            self.must_compact = true;
            self.input_file_test = InputFileTest::CompactedText;
        } else {
            file_retry.omitted_files.extend(sent.file_keys());
            self.input_file_test = InputFileTest::OmittedFiles;
        }
    }

    /// Returns false if automatic compaction is off, or if no retry is left.
    fn shorten_request(
        &mut self,
        model: &mut ModelState,
        overflow: ContextOverflow,
        sent: &SentRequest,
        file_retry: &mut AttachmentRetry,
    ) -> bool {
        if !model.compacts_automatically() {
            return false;
        }
        let rejected = sent.to_rejected(self.overflow_count);
        model.calibration.record_overflow(overflow, &rejected, model.config);
        match self.overflow_count {
            MAX_OVERFLOW_RETRIES => return false,
            // Omitting files did not help, and they may fit beside a summary.
            0 => file_retry.omitted_files.clear(),
            // A lower budget does not remove a file whose estimate is unconfirmed.
            _ => file_retry.omitted_files.extend(sent.file_keys()),
        }
        self.overflow_count += 1;
        self.item_budget = Some(rejected.next_item_budget());
        self.must_compact = true;
        true
    }
}

fn to_overflow_error(mut error: Error, overflow: ContextOverflow) -> Error {
    error.details = Some(JsonValue::object(&[("window", JsonValue::from_serializable(&overflow.window))]));
    error.with_context(ErrorCode::ContextOverflow, "The request is too long for the model")
}
