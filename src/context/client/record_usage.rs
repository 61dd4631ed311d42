//! Updates the calibration and the meter from a request that has succeeded.

use std::{borrow::Cow, ops::Range};

use super::response::ModelResponse;
use crate::{
    context::tokens::{
        budget::TokenLimits,
        model_state::ModelState,
        token_count::{TokenCounter, count_part_tokens},
        window_inference::RequestEstimate,
    },
    model::{Error, ErrorCode, FinishReason, Part, Role},
};

pub struct UsageOutcome {
    pub finish_reason: FinishReason,
    /// Set if the usage shows that the server silently truncates prompts.
    pub truncation_error: Option<Error>,
}

/// `parts` are the parts of `response`. `transient_tokens` of the request are not part of any later request.
pub fn record_usage(
    model: &mut ModelState,
    mut estimate: RequestEstimate,
    transient_tokens: u32,
    parts: &[Part],
    response: &ModelResponse,
    count: TokenCounter,
) -> UsageOutcome {
    let reported_input = response.usage.input();
    let last_step = find_last_step(parts);
    estimate.estimated_tokens += sum_part_tokens(&parts[..last_step.start], Part::is_content, count);
    let truncated_at = model.calibration.record_success(estimate, reported_input, model.config);

    let limits = model.limits();
    let estimated_input = limits.request_tokens(estimate.estimated_tokens);
    let input_tokens = reported_input.unwrap_or(estimated_input);
    let output_tokens = count_retained_output(parts, last_step.clone(), response, limits, count);
    let result_tokens =
        limits.to_model_tokens(sum_part_tokens(&parts[last_step.end..], Part::is_content, count));
    let file_tokens = input_tokens.saturating_sub(limits.request_tokens(estimate.text_tokens()));

    let calibration = &mut *model.calibration;
    if reported_input.is_some() {
        calibration.confirmed_file_tokens = limits.to_estimated_tokens(file_tokens).min(estimate.file_tokens);
        calibration.unreported_file_tokens = 0;
    } else {
        calibration.confirmed_file_tokens = 0;
        calibration.unreported_file_tokens = file_tokens;
    }
    calibration.unexplained_tokens = input_tokens.saturating_sub(estimated_input);
    calibration.last_usage.0 = input_tokens
        .saturating_add(output_tokens)
        .saturating_add(result_tokens)
        .saturating_sub(limits.to_model_tokens(transient_tokens));
    calibration.is_last_usage_reported =
        reported_input.is_some() && transient_tokens == 0 && result_tokens == 0;

    let has_tool_call = parts[last_step].iter().any(|part| matches!(part, Part::ToolCall(_)));
    let inferred_finish = if has_tool_call { FinishReason::ToolCalls } else { FinishReason::Stop };
    UsageOutcome {
        finish_reason: response.finish.unwrap_or(inferred_finish),
        truncation_error: truncated_at.map(|window| {
            ErrorCode::ContextOverflow.error(&format!(
                "The server silently truncates prompts at about {window} tokens, which is now taken as the window."
            ))
        }),
    }
}

/// Returns the range of the last step in `parts`. A client that runs tools may take several steps in one request.
fn find_last_step(parts: &[Part]) -> Range<usize> {
    let is_output = |part: &Part| matches!(part, Part::Text(_) | Part::Reasoning(_) | Part::ToolCall(_));
    let end = parts.iter().rposition(is_output).map_or(0, |index| index + 1);
    let last_result = parts[..end].iter().rposition(|part| matches!(part, Part::ToolResult(_)));
    last_result.map_or(0, |index| index + 1)..end
}

/// Returns the output of `parts[step]` that the next request contains, in the model's tokens.
fn count_retained_output(
    parts: &[Part],
    step: Range<usize>,
    response: &ModelResponse,
    limits: TokenLimits,
    count: TokenCounter,
) -> u32 {
    let usage = response.usage;
    let estimate = |filter| limits.to_model_tokens(sum_part_tokens(&parts[step.clone()], filter, count));
    let reported = usage.output().or((response.reports_output && usage.input().is_some()).then_some(0));
    // The next request replaces an inline image with a note, so the reported output does not apply.
    let is_sent_unchanged =
        parts.iter().all(|part| matches!(part.to_model_view(Role::Assistant), Cow::Borrowed(_)));
    match reported.filter(|_| is_sent_unchanged) {
        Some(output) => output.saturating_sub(usage.reasoning().unwrap_or_else(|| estimate(is_reasoning))),
        None => estimate(|part| !is_reasoning(part)),
    }
}

fn is_reasoning(part: &Part) -> bool {
    matches!(part, Part::Reasoning(_))
}

fn sum_part_tokens(parts: &[Part], filter: fn(&Part) -> bool, count: TokenCounter) -> u32 {
    let included = parts.iter().filter(|part| filter(part));
    included.map(|part| count_part_tokens(&part.to_model_view(Role::Assistant), count)).sum()
}
