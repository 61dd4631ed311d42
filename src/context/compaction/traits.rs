//! What a summary needs from its caller.

use std::ops::Range;

use futures_util::future::LocalBoxFuture;

pub use crate::context::client::auxiliary::{ModelClient, ResponseStream};
use crate::{
    context::{errors::failure::CallFailure, tokens::token_count::SharedMessage},
    model::Result,
};

/// The arguments of the app's `compactor`.
pub struct CompactorInput<'a> {
    pub previous: Option<&'a str>,
    pub messages: &'a [SharedMessage],
    pub focus: Option<&'a str>,
    pub instructions: &'a str,
    pub max_words: u32,
}

/// The app's code that writes summaries: a chat client or a compactor.
pub trait Summarizer: ModelClient {
    /// Returns `None` if the compactor's result is not a string.
    fn call_compactor<'a>(
        &'a self,
        input: CompactorInput<'a>,
    ) -> LocalBoxFuture<'a, Result<Option<String>, CallFailure>>;
}

/// The user and assistant messages of a chat, by sequence number.
pub trait MessageSource {
    fn read_messages(&self, range: Range<u32>) -> LocalBoxFuture<'_, Result<Vec<SharedMessage>>>;
    fn read_last_before(&self, sequence: u32) -> LocalBoxFuture<'_, Result<Option<SharedMessage>>>;
    fn count_messages(&self, range: Range<u32>) -> u32;
}

/// For messages in order of their sequence numbers.
impl MessageSource for Vec<SharedMessage> {
    fn read_messages(&self, range: Range<u32>) -> LocalBoxFuture<'_, Result<Vec<SharedMessage>>> {
        Box::pin(async { Ok(slice_by_sequence(self, range).to_vec()) })
    }

    fn read_last_before(&self, sequence: u32) -> LocalBoxFuture<'_, Result<Option<SharedMessage>>> {
        Box::pin(async move { Ok(slice_by_sequence(self, 0..sequence).last().cloned()) })
    }

    fn count_messages(&self, range: Range<u32>) -> u32 {
        slice_by_sequence(self, range).len() as u32
    }
}

fn slice_by_sequence(messages: &[SharedMessage], range: Range<u32>) -> &[SharedMessage] {
    let find_index = |sequence| messages.partition_point(|message| message.sequence < sequence);
    messages.get(find_index(range.start)..find_index(range.end)).unwrap_or_default()
}

/// Decides when a summary stops or pauses, and receives its progress.
pub trait SummaryScheduler {
    fn is_cancelled(&self) -> bool;

    /// Returns true if the summary must stop so that a turn can run. `has_begun` is false before the first request.
    fn must_yield(&self, _has_begun: bool) -> bool {
        false
    }

    /// Called after a request has timed out.
    fn record_timeout(&self) {}

    /// `total` is an estimate of the number of chunks.
    fn report_progress(&self, _done: u32, _total: u32) {}

    /// Lets the event loop run if a time slice has passed.
    fn yield_if_needed(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
