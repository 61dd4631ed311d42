//! Derives the input of `plan_compaction` from the meter and the turn.

use super::plan::{CompactionPlan, KEEP_RECENT_BUDGET_FRACTION, PlanInput, plan_compaction};
use crate::{
    context::{
        meter::ContextMeter,
        prompt::{media_discount::discount_messages, turn_input::TurnInput},
        quotes::COMPACTED_TOKENS_PER_QUOTE_TOKEN,
        tokens::token_count::{SharedMessage, TokenCounter},
    },
    model::{CompactionTrigger, Pressure},
};

/// The compactions before one request. The second is for a summary that is longer than planned.
pub const MAX_COMPACTION_ROUNDS: u32 = 2;

/// A plan needs all uncompacted messages, or enough of the newest to exceed both limits.
pub struct ReadLimits {
    pub tokens: u32,
    pub message_count: u32,
}

pub struct CompactionPlanner<'a> {
    meter: &'a ContextMeter<'a>,
    turn: &'a TurnInput<'a>,
    trigger: CompactionTrigger,
    /// The user asks for a compaction while the meter shows a warning, so the plan must end below the warning level.
    is_forced: bool,
    /// In estimated tokens.
    budget: Option<u32>,
    /// The tokens to leave free for the user's next message.
    reserved_tokens: u32,
}

impl<'a> CompactionPlanner<'a> {
    pub fn new(meter: &'a ContextMeter<'a>, turn: &'a TurnInput<'a>, trigger: CompactionTrigger) -> Self {
        let limits = meter.limits();
        let is_manual = trigger == CompactionTrigger::Manual;
        let is_forced = is_manual && meter.snapshot().pressure.is_some_and(|level| level != Pressure::Normal);
        let mut budget = limits.estimated_threshold();
        if let Some(window) = limits.window.filter(|_| is_forced) {
            let warning_tokens = meter.history.settings.warning_threshold * f64::from(window);
            let warning_budget =
                limits.estimated_tokens_within((warning_tokens / KEEP_RECENT_BUDGET_FRACTION) as u32);
            budget = Some(warning_budget.min(budget.unwrap_or(u32::MAX)));
        }
        let reserved_tokens =
            if is_manual || turn.input.is_some() { 0 } else { meter.expected_input_tokens() };
        Self { meter, turn, trigger, is_forced, budget, reserved_tokens }
    }

    /// Plans for the request as it is, with no tokens reserved for a next message.
    pub fn without_reserve(self) -> Self {
        Self { reserved_tokens: 0, ..self }
    }

    pub fn read_limits(&self) -> ReadLimits {
        match self.budget {
            Some(tokens) => ReadLimits { tokens, message_count: 2 },
            None => ReadLimits { tokens: 0, message_count: self.keep_count().saturating_add(2) },
        }
    }

    fn keep_count(&self) -> u32 {
        self.meter.history.settings.compaction.kept_message_count()
    }

    /// `messages` are the newest uncompacted messages before the turn's input.
    pub fn plan(&self, mut messages: Vec<SharedMessage>, count: TokenCounter) -> CompactionPlan {
        let history = &self.meter.history;
        let unchanged = CompactionPlan { first_kept: None, shortened_before: history.shortened_before };
        if self.trigger == CompactionTrigger::Repair {
            return unchanged;
        }
        let mut input = self.turn.input.cloned();
        if !self.is_forced && !self.turn.has_overflowed {
            discount_messages(&mut messages, self.meter.calibration().confirmed_file_tokens);
            discount_messages(input.as_mut_slice(), 0);
        }
        messages.extend(input);
        let first_read = messages.first().map_or(u32::MAX, |first| first.sequence);
        let earlier_pins = history.pins.iter().filter(|(sequence, _)| *sequence < first_read);
        let plan = plan_compaction(&PlanInput {
            messages: &messages,
            keep_count: self.keep_count(),
            in_turn: self.turn.input.is_some(),
            other_tokens: self.count_other_tokens(count),
            earlier_pin_tokens: earlier_pins.map(|(_, tokens)| tokens).sum(),
            pin_budget: self.meter.limits().pin_budget(),
            budget: self.budget,
            shortened_before: history.shortened_before,
            is_forced: self.is_forced,
        });
        // A manual compaction that removes no message returns null, so it must not shorten tool results either.
        if self.trigger == CompactionTrigger::Manual && plan.first_kept.is_none() { unchanged } else { plan }
    }

    /// Returns the size of the prompt after the compaction, without its stored messages.
    fn count_other_tokens(&self, count: TokenCounter) -> u32 {
        let Self { meter, turn, .. } = self;
        let summary_tokens = meter.history.summary_tokens.max(meter.summary_tokens());
        let max_compacted_tokens =
            if meter.history.first_kept == 0 { meter.history.live_tokens } else { u32::MAX };
        let quote_tokens = meter.quote_budget().min(max_compacted_tokens / COMPACTED_TOKENS_PER_QUOTE_TOKEN);
        let reply_tokens = turn.reply.map_or(0, |(reply, _)| reply.tokens(0));
        let turn_tokens = turn.fixed_tokens
            + turn.memory_tokens
            + count(turn.recall)
            + turn.retrieved.map_or(0, |retrieved| retrieved.reserved_tokens(&meter.limits()));
        summary_tokens.saturating_add(turn_tokens + quote_tokens + reply_tokens + self.reserved_tokens)
    }
}
