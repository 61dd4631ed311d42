//! Selects the parts of compacted messages that stay in the prompt verbatim, and resolves them to text.
//!
//! Everything here is stateless: the caller supplies the messages and stores the `QuoteSelection`.

mod dated_lines;
mod fork;
mod identifiers;
mod keywords;
mod render;
mod resolve;
mod score;
mod selector;
mod similarity;
mod split;
mod statements;
#[cfg(test)]
mod tests;

pub use dated_lines::{LineCost, LineSelection, join_dated_lines};
pub use fork::create_quote_carriers;
pub use keywords::KeywordTable;
pub use render::{
    count_heading_tokens, format_quote_block, render_quotes, sort_chronologically, take_within_budget,
};
pub use resolve::{list_quoted_depths, resolve_quotes};
pub use selector::{COMPACTED_TOKENS_PER_QUOTE_TOKEN, QuoteBudget, QuoteRequest, QuoteSelector};
pub use similarity::{SimilarityIndex, StatementFeatures};
pub use split::split_paragraphs;
