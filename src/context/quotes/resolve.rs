//! Resolves the spans of a selection to their text.

use super::{render::assign_token_counts, split::resolve_span};
use crate::{
    context::tokens::token_count::TokenCounter,
    model::{Message, QuoteSelection, ResolvedQuote, sort_indices},
};

/// Returns the depths of the messages that `selection` refers to, in ascending order.
pub fn list_quoted_depths(selection: &QuoteSelection) -> Vec<u32> {
    let mut depths = Vec::from_iter(selection.spans.iter().map(|span| span.depth));
    depths.sort_by_cached_key(|depth| u64::from(*depth));
    depths.dedup();
    depths
}

/// Returns the quotes of `selection`, highest priority first. `get_message` returns the compacted message at a
/// depth. A span is skipped if its message is missing, changed, pinned or dropped.
pub fn resolve_quotes<'a>(
    selection: &QuoteSelection,
    get_message: &dyn Fn(u32) -> Option<&'a Message>,
    count: TokenCounter,
) -> Vec<ResolvedQuote> {
    let spans = &selection.spans;
    let get_position = |index: usize| (spans[index].depth, spans[index].part_index, spans[index].start);
    let chronological =
        sort_indices(spans.len(), &|left, right| get_position(left).cmp(&get_position(right)));
    let mut quotes = vec![None; spans.len()];
    for (order, index) in (0..).zip(chronological) {
        let quote = get_message(spans[index].depth).and_then(|message| resolve_span(&spans[index], message));
        quotes[index] = quote.map(|quote| ResolvedQuote { order, ..quote });
    }
    let mut quotes = Vec::from_iter(quotes.into_iter().flatten());
    assign_token_counts(&mut quotes, count);
    quotes
}
