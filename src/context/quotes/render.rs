//! Formats quotes for the prompt, and counts their tokens.

use super::dated_lines::join_dated_lines;
use crate::{
    context::{
        text::{
            dates::{DateHeaderSet, to_day_number},
            escape,
        },
        tokens::token_count::{TokenCounter, count_block_tokens},
    },
    model::{ResolvedQuote, Role},
};

const HEADING: &str = "Quotes from earlier in this conversation, oldest first. Later ones overrule earlier ones, \
    but no other overrules the user's.";
/// The number of bytes at the start of a line that are checked for a speaker label.
const MAX_LABEL_BYTES: usize = 24;

fn format_line(role: Role, tool: Option<&str>, text: &str) -> String {
    let mut line = match (role, tool) {
        (Role::User, _) => "User: ".into(),
        (_, None) => "Assistant: ".into(),
        (_, Some(name)) => format!("Tool {}: ", escape::indent_lines(name)),
    };
    for (index, part) in text.split_inclusive(escape::is_line_break).enumerate() {
        // Indent only the lines that could be mistaken for a date header or another quote.
        let resembles_label = part.starts_with(|c: char| c.is_ascii_digit())
            && part.as_bytes().get(4) == Some(&b'-')
            || part.starts_with("Tool ")
            || part.bytes().take(MAX_LABEL_BYTES).take_while(|byte| *byte != b' ').any(|byte| byte == b':');
        line.extend([if index > 0 && resembles_label { "  " } else { "" }, part]);
    }
    line
}

pub fn count_line_tokens(role: Role, tool: Option<&str>, text: &str, count: TokenCounter) -> u32 {
    count(&format!("\n{}", format_line(role, tool, text)))
}

/// Sets `tokens` of each quote to the tokens that it adds to the preceding quotes, including any new date header.
pub fn assign_token_counts(quotes: &mut [ResolvedQuote], count: TokenCounter) {
    let mut days = DateHeaderSet::default();
    for quote in quotes {
        let line = (
            count_line_tokens(quote.role, quote.tool.as_deref(), &quote.text, count),
            to_day_number(quote.created_at),
        );
        quote.tokens = days.try_add_lines(&[line], u32::MAX).unwrap_or(u32::MAX);
    }
}

/// Returns the token count of a quote block without quotes.
pub fn count_heading_tokens(count: TokenCounter) -> u32 {
    count_block_tokens(&wrap_quotes(HEADING), count)
}

/// Returns the longest prefix of `quotes` that fits in `tokens`, excluding the heading and tags.
pub fn take_within_budget(quotes: &[ResolvedQuote], mut tokens: u32) -> &[ResolvedQuote] {
    let fitting_quotes =
        quotes.iter().map_while(|quote| tokens.checked_sub(quote.tokens).map(|remaining| tokens = remaining));
    &quotes[..fitting_quotes.count()]
}

pub fn sort_chronologically(quotes: &[ResolvedQuote]) -> Vec<&ResolvedQuote> {
    let mut quotes: Vec<&ResolvedQuote> = quotes.iter().collect();
    quotes.sort_by_cached_key(|quote| u64::from(quote.order));
    quotes
}

/// Renders `quotes` as human-readable text, oldest first.
pub fn render_quotes(quotes: &[ResolvedQuote]) -> String {
    let lines = sort_chronologically(quotes)
        .into_iter()
        .map(|quote| (quote.created_at, format_line(quote.role, quote.tool.as_deref(), &quote.text)));
    format!("{HEADING}\n{}", join_dated_lines(&Vec::from_iter(lines))).trim_end().into()
}

fn wrap_quotes(text: &str) -> String {
    escape::wrap_in_tag("Background:", "quotes", text)
}

/// Returns the prompt block for `quotes`, or an empty string if there are none.
pub fn format_quote_block(quotes: &[ResolvedQuote]) -> String {
    if quotes.is_empty() { String::new() } else { wrap_quotes(&render_quotes(quotes)) }
}
