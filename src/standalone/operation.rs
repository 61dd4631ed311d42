//! The three operations: measure, prepare and compact.

use serde::Serialize;

use super::{
    app::App,
    chat::{StandaloneChat, Turn},
    compaction::{CompactionReport, run_compaction},
    history::AppHistory,
    layout::PromptLayout,
    options::{CallOptions, Operation},
    outcome::{RequestOutcome, record_outcome},
    request::{assemble_fitted_prompt, assemble_prompt},
    state::{LastRequest, TurnRecord},
};
use crate::{
    context::{
        compaction::planner::MAX_COMPACTION_ROUNDS, meter::record_input_tokens,
        prompt::turn_input::check_budget, retry::SentRequest, tokens::budget::create_context_snapshot,
    },
    model::{CompactionTrigger, Context, InputValue, Result},
    platform::JsonValue,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PreparedRequest<'a> {
    layout: PromptLayout,
    state: JsonValue,
    context: Context,
    summary: Option<&'a str>,
    compaction: Option<CompactionReport>,
    max_output_tokens: Option<u32>,
}

/// `src/js/context/wire.ts` declares `input` and the result. The result is null if no retry can avoid `input.error`.
pub async fn run_operation(app: &dyn App, input: JsonValue) -> Result<JsonValue> {
    let options = CallOptions::parse(&InputValue::new("", input))?;
    let history = AppHistory::new(app, options.message_count, options.has_tokenizer);
    let mut turn = Turn::from_history(&history)?;
    let mut chat = StandaloneChat::load(&options, &history, &turn)?;
    let outcome = record_outcome(&mut chat, &turn)?;
    if outcome == RequestOutcome::Failed {
        return Ok(JsonValue::default());
    }
    if options.operation == Operation::Measure {
        let context = chat.create_meter(history.message_count)?.snapshot();
        return Ok(JsonValue::object(&[("context", JsonValue::from_serializable(&context))]));
    }
    check_budget(chat.create_meter(0)?.limits(), chat.system_tokens, chat.tool_tokens)?;

    let is_new_turn = !chat.state.is_continued || chat.state.turn.reply_sequence != turn.reply_sequence();
    if let Some((_, first_valid_index)) = turn.reply.as_mut().filter(|_| !is_new_turn) {
        *first_valid_index = chat.state.turn.reasoning.first_valid_index as usize;
    }
    let mut report = None;
    if options.operation == Operation::Compact {
        report = run_compaction(&mut chat, &turn, CompactionTrigger::Manual, false).await?;
    } else if turn.input.is_none() || is_new_turn && outcome == RequestOutcome::Answered {
        report = compact_between_turns(&mut chat, turn.history_end).await?;
    }
    let backfills =
        chat.state.model.backfill_delay_turns == 0 && turn.reply.is_none() && options.error.is_null();
    if is_new_turn {
        begin_turn(&mut chat, &turn);
    }
    if options.operation == Operation::Prepare {
        let has_failed = report.as_ref().is_some_and(|report| report.has_failed);
        report = compact_until_within_budget(&mut chat, &turn, backfills && !has_failed, report).await?;
    }
    build_result(&mut chat, &turn, report)
}

/// Compacts the messages before `end` if a session would have done so after its last reply.
async fn compact_between_turns(chat: &mut StandaloneChat<'_>, end: u32) -> Result<Option<CompactionReport>> {
    let Some(trigger) = chat.create_meter(end)?.find_compaction_trigger() else { return Ok(None) };
    run_compaction(chat, &Turn::between_turns(end), trigger, false).await
}

fn begin_turn(chat: &mut StandaloneChat, turn: &Turn) {
    let record = &mut chat.state.turn;
    record.reasoning = Default::default();
    if chat.options.error.is_null() {
        record.retries = Default::default();
        record.file_retry = Default::default();
    }
    if let Some(input) = &turn.input {
        let model = &mut chat.state.model;
        record_input_tokens(
            &mut model.recent_input_tokens,
            input.tokens(0).saturating_sub(input.sum_media_tokens()),
        );
        model.backfill_delay_turns = model.backfill_delay_turns.saturating_sub(1);
    }
}

/// Returns `report` merged with the reports of these compactions.
async fn compact_until_within_budget(
    chat: &mut StandaloneChat<'_>,
    turn: &Turn,
    mut backfills: bool,
    mut report: Option<CompactionReport>,
) -> Result<Option<CompactionReport>> {
    backfills &= chat.checkpoint().has_unsummarized();
    for _ in 0..MAX_COMPACTION_ROUNDS {
        let trigger = match chat.state.turn.retries.take_trigger() {
            None => assemble_prompt(chat, turn)?
                .find_compaction_trigger(&chat.create_meter(turn.reply_sequence())?),
            forced => forced,
        };
        let Some(trigger) = trigger.or(backfills.then_some(CompactionTrigger::Repair)) else { break };
        let Some(latest) = run_compaction(chat, turn, trigger, std::mem::take(&mut backfills)).await? else {
            break;
        };
        let merged = latest.after(report.take());
        if report.insert(merged).has_failed {
            break;
        }
    }
    Ok(report)
}

fn build_result(
    chat: &mut StandaloneChat,
    turn: &Turn,
    compaction: Option<CompactionReport>,
) -> Result<JsonValue> {
    let mut prompt = assemble_fitted_prompt(chat, turn)?;
    let layout = PromptLayout::new(chat, turn, &mut prompt)?;
    let meter = chat.create_meter(chat.history.message_count)?;
    let context = if layout.is_clipped {
        let tokens = prompt.limits.request_tokens(prompt.estimate_tokens());
        create_context_snapshot(
            tokens,
            prompt.limits.window,
            true,
            meter.compact_at(),
            &chat.options.settings,
        )
    } else {
        meter.snapshot()
    };
    // After a compaction between two turns, the app has no request to send.
    let is_request = turn.input.is_some() || chat.options.operation == Operation::Prepare;
    let last_request =
        LastRequest { sent: SentRequest::new(&prompt), history_tokens: meter.history_tokens() };
    chat.state.model.last_request = is_request.then_some(last_request);
    chat.state.turn = TurnRecord {
        reply_sequence: turn.reply_sequence(),
        first_kept: chat.checkpoint().first_kept,
        reply_part_count: turn.reply_part_count(),
        ..std::mem::take(&mut chat.state.turn)
    };
    Ok(JsonValue::from_serializable(&PreparedRequest {
        layout,
        state: chat.state.to_value(chat.history),
        context,
        summary: chat.summary(),
        compaction,
        max_output_tokens: prompt.get_max_output(),
    }))
}
