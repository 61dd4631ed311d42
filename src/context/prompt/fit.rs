//! Fits a prompt to its budget. It truncates old tool results, then drops quotes, then truncates the longest parts,
//! and only then drops the oldest items.

use std::ops::Range;

use super::{
    items::{PromptItem, PromptSection, sum_item_tokens},
    media_discount::get_discount,
};
use crate::{
    context::{
        quotes::{self, count_heading_tokens, take_within_budget},
        tokens::token_count::{SHORTENED_RESULT_TOKENS, TokenCounter, count_block_tokens},
    },
    model::{Part, ResolvedQuote},
};

/// A shorter excerpt is not useful.
const MIN_EXCERPT_TOKENS: u32 = 56;
/// The smallest budget with which a request is still useful.
pub const MIN_ITEM_BUDGET: u32 = 96;
const DROPPED_NOTE: &str = "[Some messages and tool calls are omitted to fit the context window.]";

/// Reduces `items` to at most `budget` tokens. Returns the ids of the messages that are truncated or dropped.
pub fn fit_items(
    items: &mut Vec<PromptItem>,
    quotes: &[ResolvedQuote],
    budget: u32,
    count: TokenCounter,
) -> Vec<String> {
    let mut clipped = Vec::new();
    // The model has already seen the files of a tool loop's earlier steps, so their full estimate counts.
    let steps = find_old_steps(items);
    for item in &mut items[steps] {
        let discount = get_discount(item);
        item.parts[0].1 += discount;
    }
    if sum_item_tokens(items, u32::MAX) > budget {
        items.retain(|item| item.section != PromptSection::Recall);
        remove_reasoning(items);
        protect_newest_results(items, budget, count);
        shorten_old_tool_uses(items, budget, count);
        drop_old_steps(items, budget, &mut clipped, count);
        shorten_quotes(items, quotes, budget, count);
    }
    if sum_item_tokens(items, MIN_EXCERPT_TOKENS) > budget {
        drop_oldest(items, budget, &mut clipped, count);
    }
    let part_limit = find_max_part_tokens(items, budget);
    truncate_items(items, part_limit, &mut clipped, count);
    clipped
}

/// Returns the range of the running reply's items before its newest step. Without a reply, it is empty and at the end
/// of `items`.
fn find_old_steps(items: &[PromptItem]) -> Range<usize> {
    let start = items
        .iter()
        .rposition(|item| item.section == PromptSection::Input)
        .map_or(items.len(), |index| index + 1);
    start..items.iter().rposition(|item| item.starts_step).unwrap_or(0).max(start)
}

/// Protects the tool results of the newest step from truncation, if they fit beside the minimum size of the other
/// required items.
fn protect_newest_results(items: &mut [PromptItem], budget: u32, count: TokenCounter) {
    let (before, newest) = items.split_at_mut(find_old_steps(items).end);
    let required_items =
        before.iter().filter(|item| matches!(item.section, PromptSection::Summary | PromptSection::Input));
    let min_tokens: u32 =
        required_items.chain(&*newest).map(|item| item.capped_tokens(MIN_EXCERPT_TOKENS)).sum();
    let mut remaining = budget.saturating_sub(min_tokens + count_block_tokens(DROPPED_NOTE, count));
    for item in newest {
        if let [_, (_, tokens)] = item.parts[..]
            && let Some(rest) = remaining.checked_sub(tokens.saturating_sub(MIN_EXCERPT_TOKENS))
        {
            item.keeps_result = true;
            remaining = rest;
        }
    }
}

/// Rounds `excess` up to about a quarter of `budget`, so that the next few requests have the same prefix. The step is a
/// power of two, so that a calibration does not change it.
fn round_up_excess(excess: u32, budget: u32) -> u32 {
    let step = 1 << (budget / 3).max(1).ilog2();
    excess.div_ceil(step).saturating_mul(step)
}

fn shorten_old_tool_uses(items: &mut [PromptItem], budget: u32, count: TokenCounter) {
    let mut excess = round_up_excess(sum_item_tokens(items, u32::MAX).saturating_sub(budget), budget);
    let end = find_old_steps(items).end;
    let may_shorten =
        |item: &&mut PromptItem| (item.is_tool_use() || item.is_result_file) && !item.is_pinned();
    for item in items[..end].iter_mut().filter(may_shorten) {
        if excess == 0 {
            break;
        }
        let before = item.capped_tokens(u32::MAX);
        item.truncate(SHORTENED_RESULT_TOKENS, count);
        excess = excess.saturating_sub(before.saturating_sub(item.capped_tokens(u32::MAX)));
    }
}

/// Drops the oldest steps of a long tool loop, so that the summary and the user's message are not truncated.
fn drop_old_steps(items: &mut Vec<PromptItem>, budget: u32, dropped: &mut Vec<String>, count: TokenCounter) {
    let steps = find_old_steps(items);
    let excess_over_half = sum_item_tokens(&items[steps.clone()], u32::MAX).saturating_sub(budget / 2);
    let mut excess = round_up_excess(
        sum_item_tokens(items, u32::MAX).saturating_sub(budget).min(excess_over_half),
        budget,
    );
    if excess == 0 {
        return;
    }
    let mut indexes = 0..;
    remove_items(items, &mut |item| {
        let should_remove = indexes.next().is_some_and(|index| steps.contains(&index)) && excess > 0;
        if should_remove {
            excess = excess.saturating_sub(item.capped_tokens(u32::MAX));
            record_clipped_id(dropped, item);
        }
        should_remove
    });
    items.insert(0, PromptItem::from_text(PromptSection::Summary, DROPPED_NOTE, count));
}

/// Drops whole quotes to keep the messages whole. An oversized summary or memory block causes no quote to be dropped.
fn shorten_quotes(items: &mut Vec<PromptItem>, quotes: &[ResolvedQuote], budget: u32, count: TokenCounter) {
    let Some(index) = items.iter().position(|item| item.section == PromptSection::Quotes) else { return };
    let original = items.remove(index);
    let rest = &*items;
    let get_part_limit = |item: &PromptItem| {
        if matches!(item.section, PromptSection::Summary | PromptSection::Memory) {
            budget / 6
        } else {
            u32::MAX
        }
    };
    let required_tokens =
        rest.iter().fold(0_u32, |sum, item| sum.saturating_add(item.capped_tokens(get_part_limit(item))));
    // If the messages are truncated anyway, the best quotes are more useful than a longer excerpt.
    let min_tokens = (original.capped_tokens(u32::MAX) / 3)
        .min(budget.saturating_sub(sum_item_tokens(rest, MIN_EXCERPT_TOKENS)) / 3);
    let remaining = budget.checked_sub(required_tokens).unwrap_or(min_tokens);
    let kept = take_within_budget(quotes, remaining.saturating_sub(count_heading_tokens(count)));
    let item = if original.capped_tokens(u32::MAX) <= remaining {
        original
    } else {
        PromptItem::from_text(PromptSection::Quotes, &quotes::format_quote_block(kept), count)
    };
    if !kept.is_empty() && item.capped_tokens(u32::MAX) <= remaining {
        items.insert(index, item);
    }
}

/// Limits the pins before the sequence number `first_kept` to `budget` tokens: it truncates long ones and drops the oldest.
/// Returns the ids of those messages.
pub fn fit_pins(
    items: &mut Vec<PromptItem>,
    first_kept: u32,
    budget: u32,
    count: TokenCounter,
) -> Vec<String> {
    let sequence = |item: &PromptItem| {
        item.origin.as_ref().map(|origin| origin.sequence).filter(|sequence| *sequence < first_kept)
    };
    let start = items.iter().position(|item| sequence(item).is_some()).unwrap_or(0);
    let end = start + items[start..].iter().take_while(|item| sequence(item).is_some()).count();
    let mut clipped = Vec::new();
    if sum_item_tokens(&items[start..end], u32::MAX) <= budget {
        return clipped;
    }
    let note = PromptItem::from_text(PromptSection::Messages, DROPPED_NOTE, count);
    let budget = budget.saturating_sub(note.capped_tokens(u32::MAX));
    let mut first = start;
    while sum_item_tokens(&items[first..end], MIN_EXCERPT_TOKENS.max(budget / 8)) > budget {
        record_clipped_id(&mut clipped, &items[first]);
        first += 1 + items[first + 1..end].iter().take_while(|item| !item.starts_step).count();
    }
    let part_limit = find_max_part_tokens(&items[first..end], budget);
    truncate_items(&mut items[first..end], part_limit, &mut clipped, count);
    items.splice(start..first, (first > start).then_some(note));
    clipped
}

fn truncate_items(items: &mut [PromptItem], part_limit: u32, clipped: &mut Vec<String>, count: TokenCounter) {
    for item in items {
        item.truncate(part_limit, count);
        if item.is_clipped {
            record_clipped_id(clipped, item);
        }
    }
}

fn record_clipped_id(ids: &mut Vec<String>, item: &PromptItem) {
    if let Some(origin) = item.origin.as_ref().filter(|origin| !ids.contains(&origin.message.id)) {
        ids.push(origin.message.id.clone());
    }
}

pub fn remove_reasoning(items: &mut Vec<PromptItem>) {
    remove_items(items, &mut |item| matches!(item.parts[0].0, Part::Reasoning(_)));
}

/// If a removed item starts a step, the next item starts it instead.
fn remove_items(items: &mut Vec<PromptItem>, should_remove: &mut dyn FnMut(&PromptItem) -> bool) {
    let mut starts_step = false;
    items.retain_mut(|item| {
        item.starts_step |= starts_step;
        let should_remove = should_remove(item);
        starts_step = should_remove && item.starts_step;
        !should_remove
    });
}

fn drop_oldest(items: &mut Vec<PromptItem>, budget: u32, dropped: &mut Vec<String>, count: TokenCounter) {
    if dropped.is_empty() {
        items.insert(0, PromptItem::from_text(PromptSection::Summary, DROPPED_NOTE, count));
    }
    let mut input_seen = false;
    let mut protects_newest = true;
    // The summary, the start of the input and the newest item are dropped last.
    for section in [
        PromptSection::Messages,
        PromptSection::Memory,
        PromptSection::Context,
        PromptSection::Input,
        PromptSection::Messages,
    ] {
        let mut excess = sum_item_tokens(items, MIN_EXCERPT_TOKENS).saturating_sub(budget);
        let mut remaining = items.len();
        remove_items(items, &mut |item| {
            remaining -= 1;
            let is_first_input = section == PromptSection::Input
                && item.section == section
                && !std::mem::replace(&mut input_seen, true);
            let is_new_file = section == PromptSection::Input && matches!(item.parts[0].0, Part::File(_));
            let is_protected =
                is_first_input || is_new_file || protects_newest && (remaining == 0 || item.keeps_result);
            let should_remove = excess > 0 && item.section == section && !is_protected;
            if should_remove {
                // The overhead of a step may move to the next item, so it is not counted as saved.
                let saved: u32 = item.parts.iter().map(|(_, tokens)| MIN_EXCERPT_TOKENS.min(*tokens)).sum();
                excess = excess.saturating_sub(saved.max(1));
                record_clipped_id(dropped, item);
            }
            should_remove
        });
        protects_newest &= section != PromptSection::Input;
    }
}

/// Returns the largest limit per part at which `items` fit in `budget` tokens.
fn find_max_part_tokens(items: &[PromptItem], budget: u32) -> u32 {
    if sum_item_tokens(items, u32::MAX) <= budget {
        return u32::MAX;
    }
    let mut low = 0;
    let mut high = budget;
    while low < high {
        let middle = high - (high - low) / 2;
        if sum_item_tokens(items, middle) <= budget { low = middle } else { high = middle - 1 }
    }
    low
}
