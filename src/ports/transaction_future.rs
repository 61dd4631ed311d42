//! Passes a transaction function's value to its caller, so that the code between the two is not generic.

use std::{
    cell::Cell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

use super::async_util::LocalBoxFuture;
use crate::model::{Error, ErrorCode, Result};

/// Holds the value of a transaction function's last successful run.
pub struct OutputSlot<T>(Rc<Cell<Option<T>>>);

impl<T> OutputSlot<T> {
    /// Stores the value of `result`, or returns its error.
    pub fn set(&self, result: Result<T>) -> Result<()> {
        self.0.set(Some(result?));
        Ok(())
    }
}

/// A transaction whose function returns `T`.
#[must_use = "a transaction runs only when it is awaited"]
pub struct TransactionFuture<'a, T> {
    transaction: LocalBoxFuture<'a, Result<()>>,
    output: Rc<Cell<Option<T>>>,
}

impl<'a, T> TransactionFuture<'a, T> {
    /// `start` returns a transaction that succeeds only after its function has set the slot.
    pub fn new(start: impl FnOnce(OutputSlot<T>) -> LocalBoxFuture<'a, Result<()>>) -> Self {
        let output = Rc::new(Cell::new(None));
        Self { transaction: start(OutputSlot(output.clone())), output }
    }
}

fn missing_output_error() -> Error {
    ErrorCode::StorageFailed.error("A transaction committed without a return value.")
}

impl<T> Future for TransactionFuture<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        ready!(self.transaction.as_mut().poll(context))?;
        Poll::Ready(self.output.take().ok_or_else(missing_output_error))
    }
}
