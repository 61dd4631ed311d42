//! Runs transactions, and repairs each chat that they find corrupt.

use std::rc::Rc;

use super::{merge::rebuild::rebuild_chat, runtime::Runtime};
use crate::{
    model::{Result, RetryAction},
    ports::{LocalBoxFuture, Transaction, TransactionFn, TransactionFuture},
};

pub fn transact<'a>(
    runtime: &'a Rc<Runtime>,
    is_write: bool,
    function: Box<TransactionFn<'a>>,
) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let mut repaired_ids = Vec::new();
        let mut repair_error = None;
        loop {
            let error = match runtime.transact(is_write, Box::new(&*function)).await {
                Ok(()) => return Ok(()),
                Err(error) => error,
            };
            let Some(RetryAction::Repair(id)) = &error.retry_action else { return Err(error) };
            if repaired_ids.contains(id) {
                return Err(repair_error.unwrap_or(error));
            }
            // Another tab's repair may succeed where this one fails, so the transaction runs again in both cases.
            repair_error = rebuild_chat(runtime, id).await.err();
            repaired_ids.push(id.clone());
        }
    })
}

pub fn read<'a, T: 'static>(
    runtime: &'a Rc<Runtime>,
    function: impl Fn(&Transaction) -> Result<T> + 'a,
) -> TransactionFuture<'a, T> {
    TransactionFuture::new(|output| {
        transact(runtime, false, Box::new(move |transaction| output.set(function(transaction))))
    })
}

pub fn write<'a, T: 'static>(
    runtime: &'a Rc<Runtime>,
    function: impl Fn(&Transaction) -> Result<T> + 'a,
) -> TransactionFuture<'a, T> {
    TransactionFuture::new(|output| {
        transact(runtime, true, Box::new(move |transaction| output.set(function(transaction))))
    })
}
