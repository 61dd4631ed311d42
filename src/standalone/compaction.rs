//! Runs one compaction, and adds its checkpoint to the state.

use futures_util::future::LocalBoxFuture;
use serde::Serialize;

use super::{
    chat::{StandaloneChat, Turn},
    layout::PromptLayout,
    state::Checkpoint,
    summarizer::AppSummarizer,
};
use crate::{
    context::{
        compaction::{
            chunked_summary::{SummaryTask, summarize_range},
            config::{SummarizerConfig, SummarizerState},
            input_range::{SummaryInputRange, create_skipped_messages_error},
            planner::CompactionPlanner,
            result::SummaryResult,
        },
        meter::ContextMeter,
        prompt::{assembly::Prompt, chat_prefix::ChatPrefix, turn_input::TurnInput},
        quotes::{QuoteRequest, QuoteSelector},
        tokens::model_state::ModelState,
    },
    model::{CompactionTrigger, Error, QuoteSelection, Result, SummarizerKind, aborted_error},
    platform::JsonValue,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionReport {
    pub was_hard_trim: bool,
    pub error: Option<Error>,
    pub tokens_before: u32,
    pub tokens_after: u32,
    #[serde(skip)]
    pub has_failed: bool,
}

impl CompactionReport {
    /// Returns the report of `earlier` followed by this compaction.
    pub fn after(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        Self {
            was_hard_trim: self.was_hard_trim || earlier.was_hard_trim,
            error: self.error.or(earlier.error),
            tokens_before: earlier.tokens_before,
            ..self
        }
    }
}

/// Returns `None` if there was nothing to summarize. With `backfills`, hard-trimmed messages count too.
pub fn run_compaction<'a>(
    chat: &'a mut StandaloneChat,
    turn: &'a Turn,
    trigger: CompactionTrigger,
    backfills: bool,
) -> LocalBoxFuture<'a, Result<Option<CompactionReport>>> {
    Box::pin(async move {
        let history = chat.history;
        let before = chat.checkpoint();
        let is_manual = trigger == CompactionTrigger::Manual;
        let meter = chat.create_meter(turn.reply_sequence())?;
        let plan = CompactionPlanner::new(&meter, &chat.create_turn_input(turn), trigger)
            .plan(history.read_range(before.first_kept..turn.history_end)?, &|text| {
                history.count_tokens(text)
            });
        let has_backlog = backfills && before.has_unsummarized() || is_manual && before.has_gap();
        if plan.first_kept.is_none() && !has_backlog {
            if plan.shortened_before != chat.state.turn.shortened_before {
                chat.set_shortened_before(plan.shortened_before);
            }
            return Ok(None);
        }

        let first_kept = plan.first_kept.unwrap_or(before.first_kept);
        let config = SummarizerConfig::new(&meter, chat.options.summarizer, chat.options.summary_client, "");
        let (input, result) = summarize(chat, &meter, &config, first_kept, is_manual).await?;
        let mut checkpoint =
            Checkpoint { first_kept, shortened_before: plan.shortened_before, ..before.clone() };
        let mut skipped_count = 0;
        if let Some(text) = &result.text {
            checkpoint.summary = Some(text.clone()).filter(|text| !text.is_empty());
            checkpoint.summarized_end = result.summarized_end;
            checkpoint.skipped_end = 0;
            checkpoint.quotes.is_rendered = false;
            if !result.is_extractive {
                checkpoint.skipped_end = input.skipped_end.min(result.summarized_end);
                skipped_count = input.skipped_count;
            }
        }
        if let Some(quotes) = select_quotes(chat, &meter, &result, first_kept).await? {
            checkpoint.quotes = quotes;
            checkpoint.quotes_end = first_kept;
        }
        let was_hard_trim = skipped_count > 0
            || result.is_hard_trim(before.first_kept, first_kept, checkpoint.summarized_end);
        let tokens_before = meter.snapshot().current_tokens.max(meter.history_request_tokens());

        record_summarizer_outcome(chat, &result, config.uses_chat_model);
        chat.add_checkpoint(checkpoint)?;
        Ok(Some(CompactionReport {
            was_hard_trim,
            error: result
                .error()
                .or(result.skip_errors.first())
                .cloned()
                .or(create_skipped_messages_error(skipped_count)),
            tokens_before,
            tokens_after: chat.create_meter(turn.reply_sequence())?.history_request_tokens(),
            has_failed: result.failure.is_some(),
        }))
    })
}

/// Summarizes the messages before `end`. A manual compaction also reads those that an automatic one has skipped.
async fn summarize(
    chat: &StandaloneChat<'_>,
    meter: &ContextMeter<'_>,
    config: &SummarizerConfig,
    end: u32,
    is_manual: bool,
) -> Result<(SummaryInputRange, SummaryResult)> {
    let history = chat.history;
    let mut summarizer = AppSummarizer { app: history.app, prefix_layout: JsonValue::default() };
    let newest = chat.checkpoint();
    let mut input = if is_manual && newest.skipped_end > 0 {
        let complete = chat.state.checkpoints.find_newest(|checkpoint| checkpoint.skipped_end == 0);
        SummaryInputRange::new(complete.summary, complete.summarized_end..end, 0)
    } else {
        SummaryInputRange::new(
            chat.summary().map(String::from),
            newest.summarized_end..end,
            newest.skipped_end,
        )
    };
    if !is_manual && config.kind != SummarizerKind::Extractive {
        input.limit_to_newest(config, None, history, &summarizer).await?;
    }
    let mut prefix = None;
    if config.uses_chat_model && ChatPrefix::is_available(meter, input.range.start) {
        let prompt = assemble_whole_history(chat, meter)?;
        summarizer.prefix_layout =
            JsonValue::from_serializable(&PromptLayout::from_history(chat, end, &prompt)?.0);
        let options = chat.options;
        prefix =
            Some(ChatPrefix::new(prompt, end, meter, options.settings.system.clone(), options.tools.clone()));
    }
    let result = summarize_range(SummaryTask {
        config,
        input: &input,
        prefix: prefix.as_ref(),
        focus: None,
        state: SummarizerState { max_chunk_tokens: chat.state.model.max_chunk_tokens },
        summarizer: &summarizer,
        source: history,
        scheduler: &summarizer,
        count: &|text| history.count_tokens(text),
    })
    .await?;
    if result.is_aborted() { Err(aborted_error()) } else { Ok((input, result)) }
}

/// Returns the prompt of all uncompacted messages on `meter`, with no input and no placeholder.
fn assemble_whole_history(chat: &StandaloneChat, meter: &ContextMeter) -> Result<Prompt> {
    let view = &meter.history;
    let messages = chat.history.read_range(view.first_kept..view.first_kept + view.uncompacted_count)?;
    let turn = TurnInput { fixed_tokens: chat.system_tokens + chat.tool_tokens, ..TurnInput::default() };
    Ok(turn.assemble_prompt(meter, messages, view.shortened_before, &|text| chat.history.count_tokens(text)))
}

/// Returns `None` if the current quotes stay.
async fn select_quotes(
    chat: &StandaloneChat<'_>,
    meter: &ContextMeter<'_>,
    result: &SummaryResult,
    end: u32,
) -> Result<Option<QuoteSelection>> {
    let Some(budget) = result.quote_budget(meter, end) else { return Ok(None) };
    let history = chat.history;
    let count = &|text: &str| history.count_tokens(text);
    let request = QuoteRequest {
        earlier: chat.checkpoint().quotes.clone(),
        earlier_end: chat.checkpoint().quotes_end,
        end,
        message_count: meter.history.first_kept + meter.history.uncompacted_count,
        budget,
        focus: "",
    };
    let mut selector = QuoteSelector::new(request, count);
    while let Some(sequences) = selector.next_depths() {
        for sequence in sequences {
            selector.add_message(sequence, &history.read_message(sequence)?);
        }
        history.app.yield_if_needed().await;
        if history.app.is_aborted() {
            return Err(aborted_error());
        }
    }
    Ok(Some(QuoteSelection { is_rendered: result.is_extractive, ..selector.finish() }))
}

fn record_summarizer_outcome(chat: &mut StandaloneChat, result: &SummaryResult, uses_chat_model: bool) {
    let model = &mut chat.state.model;
    model.max_chunk_tokens = result.state.max_chunk_tokens;
    model.has_summary_failed = result.may_fail_again(uses_chat_model);
    if !model.has_summary_failed {
        model.backfill_failure_count = 0;
        model.backfill_delay_turns = 0;
    }
    result.update_model(&mut ModelState {
        settings: &chat.options.settings,
        config: chat.options.model_config,
        calibration: &mut model.calibration,
    });
}
