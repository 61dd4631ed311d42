//! A turn's steps. Each builds a request that fits, reads the response, and runs its tool calls.

use std::rc::Rc;

use super::{
    context::TurnContext, reply::StreamingReply, response_stream::ResponseReader, tools::ToolRunner,
};
use crate::{
    context::{
        client::{record_usage::record_usage, response::ModelResponse},
        compaction::planner::MAX_COMPACTION_ROUNDS,
        errors::classify::ProviderErrorKind,
        prompt::{assembly::Prompt, fit::remove_reasoning, items::PromptSection},
        retry::{RetryState, SentRequest},
        tokens::token_count::SharedMessage,
        tools::toolset::Toolset,
    },
    model::{
        Activity, CompactionTrigger, Event, MessageView, Note, Part, PromptPrefix, ReasoningState, Result,
        SuspendedTurn, TurnConfig, TurnOutcome, find_open_calls, revoke_approvals,
    },
    ports::{Callback, LocalBoxFuture},
    session::{
        branch::reader::BranchReader,
        compaction::run::{CompactionRequest, run_compaction},
        request::builder::RequestBuilder,
    },
};

/// When a turn reads its notes and other chats again, and whether it then also repeats the recall.
#[derive(Clone, Copy, PartialEq)]
enum MemoryReload {
    IfRedacted,
    IfRedactedWithRecall,
    AlwaysWithRecall,
}

pub struct TurnRunner<'a> {
    pub reply: StreamingReply<'a>,
    pub clipped_ids: Vec<String>,
    /// The number of completed steps, including those before a suspension.
    step_count: u32,
    /// Set when the turn waits for the app. Its `reply_index` is assigned at the commit.
    pub suspended_turn: Option<SuspendedTurn>,
    reasoning: ReasoningState,
    context: TurnContext<'a>,
    builder: RequestBuilder<'a>,
    tools: ToolRunner<'a>,
    is_backfill_due: bool,
    /// A summary has failed since the model last answered, and not because of a known outage.
    summary_has_failed: bool,
}

impl<'a> TurnRunner<'a> {
    pub fn new(
        context: TurnContext<'a>,
        reply: StreamingReply<'a>,
        step_count: u32,
        reasoning: ReasoningState,
    ) -> Self {
        Self {
            reply,
            clipped_ids: Vec::new(),
            step_count,
            suspended_turn: None,
            reasoning,
            context,
            builder: context.create_request_builder(),
            tools: ToolRunner::new(context),
            is_backfill_due: false,
            summary_has_failed: false,
        }
    }

    pub async fn run(
        &mut self,
        input: &SharedMessage,
        config: TurnConfig,
        tools: Rc<Toolset>,
    ) -> Result<TurnOutcome> {
        self.tools.configure(config.turn_number, tools.clone());
        self.builder.configure(config, tools);
        let context = self.context;
        for index in 0..context.runtime().options.before_turn_hooks {
            let input = MessageView::uncompacted(
                input.sequence,
                context.chat().branch.branch_position(input.sequence),
                &input.message,
            );
            let result = context.call_app(&Callback::BeforeTurn { index, input }, None).await?;
            let addition = result.get("system").as_string();
            self.builder.add_to_system(&addition.unwrap_or_default());
        }
        self.builder.input = Some(input.clone());
        self.builder.load_memory_and_recall(true).await?;
        self.begin();
        if self.builder.config.client_runs_tools {
            self.run_step().await?;
        } else {
            self.run_tool_loop().await?;
        }
        Ok(self.finish())
    }

    /// A resumed turn starts with its approved calls.
    async fn run_tool_loop(&mut self) -> Result<()> {
        let max_steps = self.context.chat().settings().max_steps;
        self.tools.run_open_calls(&mut self.reply).await?;
        while self.step_count < max_steps && !self.reply.message.awaits_user() {
            self.run_step().await?;
            self.step_count += 1;
            if !self.tools.run_open_calls(&mut self.reply).await? {
                break;
            }
            self.reload_memory(MemoryReload::IfRedacted).await?;
            self.context.restart_wait();
        }
        Ok(())
    }

    fn finish(&mut self) -> TurnOutcome {
        self.suspended_turn = self.create_suspended_turn();
        if self.reply.message.awaits_user() { TurnOutcome::AwaitingUser } else { TurnOutcome::Completed }
    }

    /// Returns `None` if the reply has no open tool call.
    fn create_suspended_turn(&self) -> Option<SuspendedTurn> {
        let reply = &self.reply.message;
        let calls: Vec<_> =
            find_open_calls(&reply.parts).iter().map(|(_, call)| call.to_pending(&reply.id)).collect();
        (!calls.is_empty()).then(|| SuspendedTurn {
            uid: self.context.runtime().new_uid(),
            reply_uid: reply.merge_metadata.uid,
            calls,
            options: self.builder.config.options.clone(),
            client_runs_tools: self.builder.config.client_runs_tools,
            step_count: self.step_count,
            reasoning: self.reasoning,
            ..SuspendedTurn::default()
        })
    }

    fn begin(&mut self) {
        self.is_backfill_due = self.context.chat().is_backfill_due();
        self.tools.notes.seen = self.builder.memory.shown_notes.clone();
        self.context.record_input(self.builder.memory_tokens, self.builder.input_tokens());
    }

    /// Reloads the prompt's memory if `reload` requires it, and returns whether it did. An ordinary update waits for
    /// the next turn, because a new prefix invalidates the provider's cache and the reply's reasoning.
    fn reload_memory(&mut self, reload: MemoryReload) -> LocalBoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let known = &self.builder.memory;
            let viewed = &mut self.tools.notes.viewed;
            let mut is_outdated = reload == MemoryReload::AlwaysWithRecall;
            if !known.other_chats.is_empty() || !known.notes.is_empty() || !viewed.is_empty() {
                let current = self.builder.read_memory().await?;
                let is_current = |note: &Note| !self.builder.hooks.is_note_redacted(note, &current.notes);
                is_outdated |= !known.other_chats.is_empty() && known.other_chats != current.other_chats;
                is_outdated |= !viewed.iter().chain(&known.notes).all(is_current);
                viewed.retain(is_current);
            }
            if is_outdated {
                self.builder.load_memory_and_recall(reload != MemoryReload::IfRedacted).await?;
                self.context.update_model(|model| {
                    model.calibration.record_memory_tokens(self.builder.memory_tokens);
                    model.calibration.clear_last_report();
                });
                for note in &self.builder.memory.shown_notes {
                    self.tools.notes.mark_seen(note);
                }
                self.drop_reasoning();
            }
            Ok(is_outdated)
        })
    }

    /// Sends one request, with its retries, and reads the response.
    async fn run_step(&mut self) -> Result<()> {
        let mut retries = RetryState::default();
        loop {
            let forced_trigger = retries.take_trigger();
            self.builder.has_overflowed = forced_trigger.is_some();
            let mut prompt = self.prepare_prompt(forced_trigger, retries.item_budget()).await?;
            self.validate_reasoning(&mut prompt);
            let mut clipped_ids = std::mem::take(&mut prompt.clipped_ids);
            let mut sent_request = SentRequest::new(&prompt);
            let recall_tokens = prompt.section_tokens(PromptSection::Recall);
            self.context.update_model(|model| model.calibration.record_recall_tokens(recall_tokens));
            let request = self.builder.build_request(prompt);

            let first_part = self.reply.message.parts.len();
            let mut response_reader = ResponseReader::new(
                self.context,
                &mut self.reply,
                &self.builder.config,
                self.tools.may_suspend_turn(),
            );
            let outcome = response_reader.read_stream(&request).await;
            let retained_count = response_reader.retained_part_count();
            let response = response_reader.response;
            clipped_ids.extend(sent_request.remove_files(&response.omitted_files));
            let Err(failure) = outcome else {
                self.record_clipped(clipped_ids);
                self.context.update_model(|model| {
                    retries.record_success(model, &sent_request, &mut self.builder.attachment_retry)
                });
                self.record_success(&sent_request, first_part, &response);
                return Ok(());
            };
            if failure.kind == ProviderErrorKind::Undelivered
                && revoke_approvals(&mut self.reply.message.parts)
            {
                self.suspended_turn = self.create_suspended_turn();
                return Err(failure.error);
            }
            // A request that has produced output was not refused, so an unexplained error is not retried.
            let is_unexplained =
                matches!(failure.kind, ProviderErrorKind::Masked | ProviderErrorKind::Corrected);
            if is_unexplained
                && retained_count
                    .is_none_or(|retained_count| has_output(&self.reply.message.parts[retained_count..]))
            {
                self.record_clipped(clipped_ids);
                return Err(failure.error);
            }
            let final_error = failure.to_final_error();
            let prepared = self.context.update_model(|model| {
                retries.prepare_retry(model, failure, &sent_request, &mut self.builder.attachment_retry)
            });
            match prepared.and(retained_count.ok_or(final_error)) {
                Ok(part_count) => self.reply.truncate(part_count),
                Err(error) => {
                    self.record_clipped(clipped_ids);
                    return Err(error);
                }
            }
            self.drop_reasoning();
            self.reload_memory(MemoryReload::IfRedacted).await?;
        }
    }

    fn record_clipped(&mut self, ids: Vec<String>) {
        for id in ids {
            if !self.clipped_ids.contains(&id) {
                self.clipped_ids.push(id);
            }
        }
    }

    fn record_success(&mut self, sent_request: &SentRequest, first_part: usize, response: &ModelResponse) {
        let context = self.context;
        // This response shows that the summary did not fail because of a lost connection.
        if std::mem::take(&mut self.summary_has_failed) {
            context.record_summary_failure();
        }
        let parts = &self.reply.message.parts[first_part..];
        let transient_tokens = self.builder.transient_tokens();
        let count = |text: &str| context.runtime().count_tokens(text);
        let outcome = context.update_model(|model| {
            record_usage(model, sent_request.estimate, transient_tokens, parts, response, &count)
        });
        if let Some(error) = &outcome.truncation_error {
            context.emit(&Event::Error { error });
        }
        context.mark_usage_fresh();
        self.reply.message.finish_reason = Some(outcome.finish_reason);
    }

    /// Compacts if that is due, and returns a prompt that fits `item_budget` and the window.
    async fn prepare_prompt(
        &mut self,
        mut forced_trigger: Option<CompactionTrigger>,
        item_budget: u32,
    ) -> Result<Prompt> {
        let context = self.context;
        self.builder.check_budget()?;
        if !self.reply.message.parts.is_empty() {
            self.builder.reply = Some((
                context.read_branch(|reader| self.resolve_reply(reader)).await?,
                self.reasoning.first_valid_index as usize,
            ));
        }
        let mut rounds_left = MAX_COMPACTION_ROUNDS;
        loop {
            let chat = context.chat();
            let mut prompt = context
                .read_branch(|reader| self.builder.assemble_prompt(reader, chat.state().shortened_before))
                .await?;
            let backfills = std::mem::take(&mut self.is_backfill_due);
            let due = forced_trigger
                .take()
                .or_else(|| prompt.find_compaction_trigger(&context.meter(&context.chat())))
                .or(backfills.then_some(CompactionTrigger::Repair));
            let Some(trigger) = due.filter(|_| rounds_left > 0) else {
                self.fit_prompt(&mut prompt, item_budget);
                return Ok(prompt);
            };
            drop(prompt);
            let compaction = run_compaction(
                context.create_compaction_context(&self.builder),
                CompactionRequest { trigger, backfills, ..CompactionRequest::AUTOMATIC },
            )
            .await?;
            context.set_activity(Activity::Thinking);
            let has_changed = context.chat().state().epoch != chat.state().epoch;
            // The flush may have saved what has just left the prompt.
            let reload =
                if has_changed { MemoryReload::AlwaysWithRecall } else { MemoryReload::IfRedactedWithRecall };
            if (has_changed || compaction.is_some()) && self.reload_memory(reload).await? {
                self.reply.emit_draft();
            }
            self.summary_has_failed =
                compaction.as_ref().map_or(self.summary_has_failed, |compaction| compaction.may_fail_again);
            rounds_left = if compaction.is_some_and(|compaction| {
                compaction.summary.is_some() && !context.chat().has_deferred_backfill()
            }) {
                rounds_left - 1
            } else {
                0
            };
        }
    }

    fn resolve_reply(&self, reader: &BranchReader) -> Result<SharedMessage> {
        let mut reply = [reader.runtime.count_message(u32::MAX, self.reply.message.clone())];
        self.builder.hooks.resolve_references(reader, &mut reply, &self.tools.notes.viewed)?;
        let [reply] = reply;
        Ok(reply)
    }

    fn fit_prompt(&mut self, prompt: &mut Prompt, item_budget: u32) {
        let unfitted_tokens = prompt.estimate_tokens();
        prompt.fit_to_budget(item_budget, &|text| self.context.runtime().count_tokens(text));
        if prompt.estimate_tokens() != unfitted_tokens {
            self.reasoning.first_valid_index = self.reply.message.parts.len() as u32;
            self.context.update_model(|model| model.calibration.clear_last_report());
        }
    }

    /// Removes the reply's reasoning from `prompt` unless `prompt` starts with the previous request.
    fn validate_reasoning(&mut self, prompt: &mut Prompt) {
        let preamble = self.builder.hash_preamble();
        if self.reasoning.prefix.is_some_and(|prefix| !prefix.is_prefix_of(preamble, &prompt.items)) {
            remove_reasoning(&mut prompt.items);
            self.drop_reasoning();
        }
        self.reasoning.prefix = Some(PromptPrefix::from_items(preamble, &prompt.items));
    }

    fn drop_reasoning(&mut self) {
        self.reasoning.first_valid_index = self.reply.message.parts.len() as u32;
        if let Some((_, reasoning_from)) = &mut self.builder.reply {
            *reasoning_from = self.reasoning.first_valid_index as usize;
        }
    }
}

fn has_output(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.is_content() || matches!(part, Part::Reasoning(_)))
}
