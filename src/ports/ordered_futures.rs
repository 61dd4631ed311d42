//! Runs a few futures concurrently. `futures_util`'s `FuturesOrdered` scales to thousands, at the cost of a task queue
//! that adds kilobytes to the wasm.

use std::{future::poll_fn, pin::Pin, task::Poll};

use futures_util::future::{LocalBoxFuture, MaybeDone};

/// Yields the outputs of its futures in their original order.
pub struct OrderedFutures<'a, T>(Vec<MaybeDone<LocalBoxFuture<'a, T>>>);

impl<'a, T> OrderedFutures<'a, T> {
    pub fn new(futures: impl Iterator<Item = LocalBoxFuture<'a, T>>) -> Self {
        Self(futures.map(MaybeDone::Future).collect())
    }

    /// Polls all futures until the first one is done, and removes it. Returns `None` if there is none.
    pub async fn next_output(&mut self) -> Option<T> {
        poll_fn(|context| {
            for future in &mut self.0 {
                // `MaybeDone` keeps the output.
                let _ = Pin::new(future).poll(context);
            }
            match self.0.first() {
                None => Poll::Ready(None),
                Some(MaybeDone::Future(_)) => Poll::Pending,
                Some(_) => Poll::Ready(Pin::new(&mut self.0.remove(0)).take_output()),
            }
        })
        .await
    }
}
