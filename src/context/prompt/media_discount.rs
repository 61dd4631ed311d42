//! The cost of a media file is only an estimate, so it counts toward the budget as far as reported usage confirms it.

use std::rc::Rc;

use super::items::{PromptItem, PromptSection};
use crate::{
    context::tokens::token_count::{SharedMessage, sum_media_tokens},
    model::Part,
};

/// Returns the share of `estimate` that counts, if `confirmed` tokens were reported for estimates that add up to `total`.
fn scale_estimate(estimate: u32, confirmed: u32, total: u32) -> u32 {
    (u64::from(estimate) * u64::from(confirmed.min(total)) / u64::from(total.max(1))) as u32
}

/// Lowers the tokens of earlier files to `confirmed` in all, and those of the input's files to 0.
pub fn discount_items(items: &mut [PromptItem], confirmed: u32) {
    let earlier = items.iter().filter(|item| item.section != PromptSection::Input);
    let total = earlier.map(|item| sum_media_tokens(&item.parts[0].0)).fold(0, u32::saturating_add);
    for item in items {
        if let (Part::File(_), tokens) = &mut item.parts[0] {
            *tokens = if item.section == PromptSection::Input {
                0
            } else {
                scale_estimate(*tokens, confirmed, total)
            };
        }
    }
}

/// Lowers the tokens of the files in `messages` to `confirmed` in all.
pub fn discount_messages(messages: &mut [SharedMessage], confirmed: u32) {
    let total = messages.iter().map(|counted| counted.sum_media_tokens()).fold(0, u32::saturating_add);
    for counted in messages.iter_mut().filter(|counted| counted.sum_media_tokens() > 0) {
        let counted = Rc::make_mut(counted);
        for (part, tokens) in counted.message.parts.iter().zip(&mut counted.part_tokens) {
            let estimate = sum_media_tokens(part);
            *tokens = tokens.saturating_sub(estimate - scale_estimate(estimate, confirmed, total));
        }
    }
}

/// Returns the tokens that `discount_items` subtracted from `item`.
pub fn get_discount(item: &PromptItem) -> u32 {
    let (part, tokens) = &item.parts[0];
    sum_media_tokens(part).saturating_sub(*tokens)
}
