//! Applies the `usage` or the `error` of the previous request to the state.

use std::{mem::take, ops::Range};

use super::{
    chat::{StandaloneChat, Turn},
    request::{assemble_fitted_prompt, assemble_prompt},
    state::LastRequest,
};
use crate::{
    context::{
        client::{record_usage::record_usage, response::ModelResponse},
        compaction::plan::backfill_delay,
        errors::failure::{CallFailure, CallbackError},
        retry::SentRequest,
        tokens::{
            model_state::ModelState,
            token_count::{MESSAGE_OVERHEAD_TOKENS, SharedMessage},
        },
    },
    model::{ErrorCode, Part, Result, Role, Usage},
};

/// The parts of a reply that one request produced.
struct ReplyStep {
    reply: SharedMessage,
    range: Range<usize>,
}

impl ReplyStep {
    fn parts(&self) -> &[Part] {
        &self.reply.message.parts[self.range.clone()]
    }

    /// Returns what the step adds to the meter's estimate of the history.
    fn count_live_tokens(&self) -> u32 {
        let counted = self.parts().iter().zip(&self.reply.part_tokens[self.range.clone()]);
        let tokens =
            counted.filter(|(part, _)| !matches!(part, Part::Reasoning(_))).map(|(_, tokens)| tokens);
        tokens.sum::<u32>() + if self.range.start == 0 { MESSAGE_OVERHEAD_TOKENS } else { 0 }
    }
}

#[derive(PartialEq)]
pub enum RequestOutcome {
    /// The history contains its reply.
    Answered,
    /// There was no request, or it can be sent again.
    Unanswered,
    /// No smaller request can avoid its error.
    Failed,
}

pub fn record_outcome(chat: &mut StandaloneChat, turn: &Turn) -> Result<RequestOutcome> {
    let last_request = chat.state.model.last_request.take();
    let step = find_new_step(chat)?;
    let has_usage = !chat.options.usage.is_null();
    let error = chat.options.provider_error();
    let last_request = match last_request {
        Some(last_request) if error.is_none() && (has_usage || step.is_some()) => {
            record_success(chat, last_request, step.as_ref());
            None
        }
        last_request => last_request,
    };
    if !chat.state.is_continued {
        chat.state.model.calibration.reset_usage();
    }
    // The usage belongs to the previous request's model, and all that follows to the current one.
    chat.state.model.calibration = chat.create_meter(0)?.calibration().clone();
    if let Some(error) = error {
        let sent = match last_request {
            Some(last_request) => last_request.sent,
            None => SentRequest::new(&assemble_fitted_prompt(chat, turn)?),
        };
        let can_retry = prepare_retry(chat, &sent, error).is_ok();
        return Ok(if can_retry { RequestOutcome::Unanswered } else { RequestOutcome::Failed });
    }
    if has_usage && chat.options.state.is_null() {
        record_usage_without_state(chat)?;
    }
    Ok(if step.is_some() { RequestOutcome::Answered } else { RequestOutcome::Unanswered })
}

/// Returns the parts that follow the last request in the history, up to the first tool result.
fn find_new_step(chat: &StandaloneChat) -> Result<Option<ReplyStep>> {
    let last_turn = &chat.state.turn;
    if !chat.state.is_continued || last_turn.reply_sequence >= chat.history.message_count {
        return Ok(None);
    }
    let reply = chat.history.read_message(last_turn.reply_sequence)?;
    let start = last_turn.reply_part_count as usize;
    let new_parts = reply.message.parts.get(start..).unwrap_or_default();
    let length = new_parts.iter().take_while(|part| !matches!(part, Part::ToolResult(_))).count();
    let is_reply = length > 0 && reply.message.role == Role::Assistant;
    Ok(is_reply.then_some(ReplyStep { reply, range: start..start + length }))
}

fn record_success(chat: &mut StandaloneChat, request: LastRequest, step: Option<&ReplyStep>) {
    let options = chat.options;
    let history = chat.history;
    let mut usage = Usage::from_reported(&options.usage);
    if step.is_none() {
        // The app has discarded the output, so no later request contains it.
        usage.output_tokens = 0.0;
    }
    let record = &mut chat.state.model;
    let mut model = ModelState {
        settings: &options.settings,
        config: options.model_config,
        calibration: &mut record.calibration,
    };
    take(&mut chat.state.turn.retries).record_success(
        &mut model,
        &request.sent,
        &mut chat.state.turn.file_retry,
    );
    let response = ModelResponse { usage, ..ModelResponse::default() };
    let parts = step.map_or(&[][..], ReplyStep::parts);
    record_usage(&mut model, request.sent.estimate, 0, parts, &response, &|text| history.count_tokens(text));
    record.calibration.last_usage.1 =
        request.history_tokens.saturating_add(step.map_or(0, ReplyStep::count_live_tokens));
    // Only now is it known that the summary did not fail because of an outage.
    if take(&mut record.has_summary_failed) {
        record.backfill_failure_count += 1;
        record.backfill_delay_turns = backfill_delay(record.backfill_failure_count);
    }
}

/// An app that only measures has no state. Its last request was the whole history before the last reply.
fn record_usage_without_state(chat: &mut StandaloneChat) -> Result<()> {
    let history = chat.history;
    let messages = history.read_range(0..history.message_count)?;
    let step = messages
        .into_iter()
        .rfind(|counted| counted.message.role == Role::Assistant)
        .map(|reply| ReplyStep { range: 0..reply.message.parts.len(), reply });
    let end = step.as_ref().map_or(history.message_count, |step| step.reply.sequence);
    let prompt = assemble_prompt(chat, &Turn::between_turns(end))?;
    let history_tokens = chat.create_meter(end)?.history_tokens();
    // A longer history was not sent whole, so `usage` does not measure it.
    if prompt.limits.window.is_none_or(|window| history_tokens <= window) {
        record_success(chat, LastRequest { sent: SentRequest::new(&prompt), history_tokens }, step.as_ref());
    }
    Ok(())
}

fn prepare_retry(chat: &mut StandaloneChat, sent: &SentRequest, error: CallbackError) -> Result<()> {
    let state = &mut chat.state;
    let mut model = ModelState {
        settings: &chat.options.settings,
        config: chat.options.model_config,
        calibration: &mut state.model.calibration,
    };
    // No retry hint applies, because the app sends the request and not a chatfold client.
    let error = CallbackError { retry_hint: None, ..error };
    let failure = CallFailure::from_thrown(error, "The request", ErrorCode::ClientFailed);
    state.turn.retries.prepare_retry(&mut model, failure, sent, &mut state.turn.file_retry)
}
