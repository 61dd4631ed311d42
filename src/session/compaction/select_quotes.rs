//! Loads the messages that a compaction selects its quotes from.

use crate::{
    context::quotes::{QuoteBudget, QuoteRequest, QuoteSelector},
    model::{QuoteSelection, Result, aborted_error},
    ports::CancellationToken,
    session::{branch::resolve_quotes::read_quote_selection, state::session::Session},
};

/// Selects quotes from the messages before the sequence number `first_kept`.
pub async fn select_quotes(
    session: &Session,
    first_kept: u32,
    budget: QuoteBudget,
    focus: &str,
    cancellation: &CancellationToken,
) -> Result<QuoteSelection> {
    let branch = session.chat().branch.clone();
    // `min_depth` is valid only as long as the edited summary that set it.
    let earlier = session
        .read_branch(read_quote_selection)
        .await?
        .filter(|earlier| earlier.min_depth <= branch.depth(branch.summarized_end));
    let earlier_source = branch.quote_source().filter(|_| earlier.is_some());
    let request = QuoteRequest {
        earlier: earlier.unwrap_or_default(),
        earlier_end: earlier_source.map_or(0, |(_, end)| branch.depth(end)),
        end: branch.depth(first_kept),
        message_count: branch.depth(branch.end),
        budget,
        focus,
    };
    let count = |text: &str| session.count_tokens(text);
    let mut selector = QuoteSelector::new(request, &count);
    let mut time_slicer = session.runtime().time_slicer();
    while let Some(depths) = selector.next_depths() {
        let sequences = Vec::from_iter(depths.iter().map(|depth| branch.sequence_at_depth(*depth)));
        let messages = session.read_branch(|reader| reader.read_sequences(&sequences, false)).await?;
        for (depth, message) in depths.into_iter().zip(&messages) {
            selector.add_message(depth, message);
            time_slicer.yield_if_needed().await;
        }
        if cancellation.is_cancelled() {
            return Err(aborted_error());
        }
    }
    Ok(selector.finish())
}
