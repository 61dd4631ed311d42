//! Loads the messages that a chat's quotes refer to, and stores the resolved quotes in the chat.

use std::rc::Rc;

use super::reader::BranchReader;
use crate::{
    context::{
        quotes::{
            count_heading_tokens, format_quote_block, list_quoted_depths, render_quotes, resolve_quotes,
            take_within_budget,
        },
        tokens::token_count::{TokenCounter, count_block_tokens},
    },
    history::Chat,
    model::{Message, Part, QuoteSelection, ResolvedQuote, Result, join_paragraphs},
    store,
};

/// Returns the selection that applies to the active branch, or `None` if its compaction selected no quotes.
pub fn read_quote_selection(reader: &BranchReader) -> Result<Option<QuoteSelection>> {
    let Some((storage_index, _)) = reader.chat.branch.quote_source() else { return Ok(None) };
    Ok(decode_messages(reader, &[storage_index])?.pop().and_then(|message| message.quote_selection))
}

fn decode_messages(reader: &BranchReader, storage_indices: &[u32]) -> Result<Vec<Message>> {
    Ok(reader.records(storage_indices)?.iter().map(|record| reader.decode(record)).collect())
}

/// Resolves the spans of `selection` that lie before the sequence number `first_kept`.
pub fn resolve_selection(
    reader: &BranchReader,
    selection: &QuoteSelection,
    first_kept: u32,
) -> Result<Vec<ResolvedQuote>> {
    let branch = &reader.chat.branch;
    let mut depths = list_quoted_depths(selection);
    depths.retain(|depth| *depth < branch.depth(first_kept));
    let storage_indices =
        depths.iter().filter_map(|depth| branch.storage_index(branch.sequence_at_depth(*depth)));
    let messages = decode_messages(reader, &Vec::from_iter(storage_indices))?;
    let get_message = |depth| messages.get(depths.binary_search(&depth).ok()?);
    Ok(resolve_quotes(selection, &get_message, &|text| reader.count_tokens(text)))
}

/// Resolves the quotes of the active branch from its messages.
pub fn resolve_active_quotes(reader: &BranchReader) -> Result<Vec<ResolvedQuote>> {
    let selection = read_quote_selection(reader)?.unwrap_or_default();
    resolve_selection(reader, &selection, reader.chat.branch.first_kept)
}

/// Returns the stored copy of the active branch's quotes, or resolves them again if that copy is corrupt.
pub fn load_quotes(reader: &BranchReader) -> Result<Vec<ResolvedQuote>> {
    store::quotes::read(reader.records, &reader.chat.header)?
        .map_or_else(|| resolve_active_quotes(reader), Ok)
}

/// Returns the last part of an extractive summary, which follows `part_index` other parts.
pub fn render_quotes_part(quotes: &[ResolvedQuote], part_index: usize) -> Part {
    let separator = if part_index > 0 { "\n\n" } else { "" };
    Part::text([separator, &render_quotes(quotes)].concat())
}

/// Sets `chat.quotes`, and the header fields that are derived from them.
pub fn set_quotes(chat: &mut Chat, quotes: Vec<ResolvedQuote>, count: TokenCounter) {
    let summary_words = chat.settings().summary_words(chat.settings().context_window);
    let state = &mut chat.header.state;
    state.quotes_hash = store::quotes::hash_quotes(&quotes);
    state.quote_tokens = count_block_tokens(&format_quote_block(&quotes), count);
    state.shared_summary = (state.rendered_quote_bytes > 0).then(|| {
        // A word takes at least one token, so `summary_words` is a safe token limit.
        let best_quotes =
            take_within_budget(&quotes, summary_words.saturating_sub(count_heading_tokens(count)));
        let rendered = if best_quotes.is_empty() { String::new() } else { render_quotes(best_quotes) };
        join_paragraphs(state.summary_without_quotes().unwrap_or_default(), &rendered)
    });
    chat.quotes = Rc::new(quotes);
}
