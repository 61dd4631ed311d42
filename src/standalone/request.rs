//! Assembles the prompt of a turn, and fits it to the budget.

use super::chat::{StandaloneChat, Turn};
use crate::{context::prompt::assembly::Prompt, model::Result};

/// The messages of the chat's plain range are one placeholder item at the start.
pub fn assemble_prompt(chat: &StandaloneChat, turn: &Turn) -> Result<Prompt> {
    let meter = chat.create_meter(turn.reply_sequence())?;
    let messages = chat.read_uncached(turn.history_end)?;
    let count = &|text: &str| chat.history.count_tokens(text);
    let mut prompt = chat.create_turn_input(turn).assemble_prompt(
        &meter,
        messages,
        chat.state.turn.shortened_before,
        count,
    );
    if let Some(range) = chat.plain_range_before(turn.history_end) {
        prompt.items.insert(0, range.to_placeholder());
    }
    Ok(prompt)
}

pub fn assemble_fitted_prompt(chat: &mut StandaloneChat, turn: &Turn) -> Result<Prompt> {
    let mut prompt = assemble_prompt(chat, turn)?;
    let item_budget = chat.state.turn.retries.item_budget();
    let may_truncate = prompt.remaining_tokens() == 0 || item_budget < u32::MAX;
    if may_truncate && chat.state.turn.plain_range.take().is_some() {
        prompt = assemble_prompt(chat, turn)?;
    }
    let tokens_before = prompt.estimate_tokens();
    prompt.fit_to_budget(item_budget, &|text| chat.history.count_tokens(text));
    if prompt.estimate_tokens() != tokens_before {
        chat.state.model.calibration.last_report = (0, 0);
    }
    Ok(prompt)
}
