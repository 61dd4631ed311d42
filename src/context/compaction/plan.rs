//! Finds the first message that a compaction keeps.

use crate::{context::tokens::token_count::SharedMessage, model::Role};

/// `keepRecentMessages` applies only if the prompt then takes less than this fraction of the budget.
pub const KEEP_RECENT_BUDGET_FRACTION: f64 = 0.8;
/// Otherwise messages are compacted down to this fraction, so that the next turn does not compact again.
const TARGET_BUDGET_FRACTION: f64 = 0.55;
/// A forced compaction removes more than this fraction of the messages' tokens.
const MIN_SAVED_FRACTION: f64 = 0.125;

pub struct PlanInput<'a> {
    /// The newest uncompacted user and assistant messages: all of them, or more than could be kept.
    pub messages: &'a [SharedMessage],
    pub keep_count: u32,
    /// The last of `messages` is being answered.
    pub in_turn: bool,
    /// The size of the rest of the prompt, including the new summary.
    pub other_tokens: u32,
    /// The tokens of the pins that precede `messages`.
    pub earlier_pin_tokens: u32,
    /// The limit for compacted pins.
    pub pin_budget: u32,
    pub budget: Option<u32>,
    pub shortened_before: u32,
    /// The user requested the compaction while the meter shows a warning.
    pub is_forced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionPlan {
    /// The sequence number of the first kept message. `None` if no message leaves the prompt.
    pub first_kept: Option<u32>,
    pub shortened_before: u32,
}

pub fn plan_compaction(input: &PlanInput) -> CompactionPlan {
    let PlanInput { messages, keep_count, in_turn, budget, mut shortened_before, is_forced, .. } = *input;
    let mut protected_start = messages.len().saturating_sub(in_turn.into());
    if protected_start > 0 && messages[protected_start - 1].message.awaits_user() {
        protected_start -= 1;
    }
    let newest_turn =
        messages.iter().rposition(|counted| counted.message.role == Role::User).unwrap_or(messages.len());
    let compactable_end = newest_turn.min(protected_start);
    let saves_anything = |first_kept: usize| {
        let pins = messages[..first_kept]
            .iter()
            .fold(input.earlier_pin_tokens, |sum, pin| sum.saturating_add(pin.tokens(0)));
        messages[..first_kept].iter().any(|counted| !counted.message.pinned) || pins > input.pin_budget
    };
    let mut first_kept = messages.len().saturating_sub(keep_count as usize).min(protected_start);
    if let Some(budget) = budget.map(f64::from) {
        let keep_recent_limit = budget * KEEP_RECENT_BUDGET_FRACTION;
        let target = budget * TARGET_BUDGET_FRACTION;
        let mut tokens = input.count_prompt_tokens(first_kept, shortened_before);
        if tokens >= keep_recent_limit && !is_forced {
            for counted in messages.get(first_kept..newest_turn).unwrap_or_default() {
                let saved =
                    count_saved_tokens(counted, shortened_before) - count_saved_tokens(counted, u32::MAX);
                if tokens > target && saved > 0.0 {
                    tokens -= saved;
                    shortened_before = counted.sequence + 1;
                }
            }
        }
        if tokens >= keep_recent_limit || is_forced && !saves_anything(first_kept) {
            while tokens > target && first_kept < compactable_end {
                let compacted = &messages[first_kept];
                first_kept += 1;
                tokens = if compacted.message.pinned {
                    input.count_prompt_tokens(first_kept, shortened_before)
                } else {
                    tokens - count_saved_tokens(compacted, shortened_before)
                };
            }
        }
    }
    if is_forced {
        // The provider may count more than the estimate, or the newest turn may be nearly the whole prompt.
        let saved = |first_kept: usize| {
            messages[..first_kept]
                .iter()
                .map(|counted| count_saved_tokens(counted, shortened_before))
                .sum::<f64>()
        };
        let saves_enough =
            |first_kept: &usize| saved(*first_kept) > saved(protected_start) * MIN_SAVED_FRACTION;
        first_kept = [first_kept, compactable_end].into_iter().find(saves_enough).unwrap_or(protected_start);
    }
    let last_compacted = messages[..first_kept].last().filter(|_| saves_anything(first_kept));
    CompactionPlan { first_kept: last_compacted.map(|counted| counted.sequence + 1), shortened_before }
}

impl PlanInput<'_> {
    /// Returns the size of the prompt after the messages before the index `first_kept` are compacted.
    fn count_prompt_tokens(&self, first_kept: usize, shortened_before: u32) -> f64 {
        let (compacted, kept) = self.messages.split_at(first_kept);
        let pins = |entries: &[SharedMessage]| -> f64 {
            entries.iter().filter(|counted| counted.message.pinned).map(|pin| f64::from(pin.tokens(0))).sum()
        };
        let compacted_pin_tokens =
            (f64::from(self.earlier_pin_tokens) + pins(compacted)).min(self.pin_budget.into());
        f64::from(self.other_tokens)
            + compacted_pin_tokens
            + pins(kept)
            + kept.iter().map(|counted| count_saved_tokens(counted, shortened_before)).sum::<f64>()
    }
}

/// Returns the tokens that compacting the message removes from the prompt.
fn count_saved_tokens(counted: &SharedMessage, shortened_before: u32) -> f64 {
    if counted.message.pinned { 0.0 } else { f64::from(counted.tokens(shortened_before)) }
}

/// Returns the number of turns to wait after `failure_count` failed summaries in a row: 0, 1, 3, then always 7.
pub fn backfill_delay(failure_count: u32) -> u32 {
    (1 << failure_count.saturating_sub(1).min(3)) - 1
}
