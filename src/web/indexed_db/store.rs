//! The `Store` over IndexedDB: replays a transaction function until its records are loaded, and retries.

use std::cell::RefCell;

use idb::TransactionMode;

use super::{
    blob_fallback::BlobFallback,
    connection::ConnectionManager,
    error::{get_exception, to_storage_error},
    transaction::OpenTransaction,
};
use crate::{
    model::{Error, ErrorCode, Result, retryable_conflict},
    ports::{LocalBoxFuture, Record, Store, Transaction, TransactionFn, TransactionOutput, TransactionStep},
};

pub struct IndexedDbStore {
    connections: ConnectionManager,
    /// A frozen page runs no callback, so `suspend` must abort these, or they would block every other tab.
    open_transactions: RefCell<Vec<OpenTransaction>>,
}

/// The state that the attempts at one transaction share.
struct AttemptState {
    mode: TransactionMode,
    /// Whether the writes may be sent together with the check of the header.
    is_optimistic: bool,
    has_reconnected: bool,
    blob_fallback: BlobFallback,
    /// The current attempt's transaction, once it has begun.
    transaction: Option<OpenTransaction>,
}

enum AttemptError {
    /// The stored header is not the one that an optimistic write assumed.
    StaleAssumption,
    Request(idb::Error),
    Other(Error),
}

impl From<idb::Error> for AttemptError {
    fn from(error: idb::Error) -> Self {
        Self::Request(error)
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<AttemptError> for Error {
    fn from(error: AttemptError) -> Self {
        match error {
            AttemptError::StaleAssumption => retryable_conflict(),
            AttemptError::Request(error) => to_storage_error(ErrorCode::StorageFailed, error),
            AttemptError::Other(error) => error,
        }
    }
}

fn is_same_record(stored: &[Record], expected: &Record) -> bool {
    matches!((stored, expected), ([Record::Value(stored)], Record::Value(expected)) if stored.0 == expected.0)
}

/// Runs `function` for the first time. An optimistic run counts only if it needs no record but the one that it assumes.
fn run_first_step(function: &TransactionFn, is_optimistic: bool) -> Result<(Transaction, TransactionStep)> {
    if is_optimistic {
        let transaction = Transaction::optimistic();
        if let Ok(step @ TransactionStep::Commit(..)) = transaction.run(function) {
            return Ok((transaction, step));
        }
    }
    let transaction = Transaction::default();
    let step = transaction.run(function)?;
    Ok((transaction, step))
}

impl IndexedDbStore {
    pub fn new(database_name: String, timeout_ms: f64) -> Self {
        Self {
            connections: ConnectionManager::new(database_name, timeout_ms),
            open_transactions: RefCell::default(),
        }
    }

    async fn run_attempt(
        &self,
        function: &TransactionFn<'_>,
        state: &mut AttemptState,
    ) -> Result<TransactionOutput, AttemptError> {
        let is_read_only = state.mode == TransactionMode::ReadOnly;
        let (mut transaction, mut step) = run_first_step(function, state.is_optimistic)?;
        if is_read_only && let TransactionStep::Commit(_, output) = step {
            return Ok(output);
        }
        let open_transaction =
            &*state.transaction.insert(self.connections.begin_transaction(state.mode).await?);
        self.open_transactions.borrow_mut().push(open_transaction.clone());
        let (batch, output) = loop {
            match step {
                TransactionStep::Commit(batch, output) => break (batch, output),
                TransactionStep::Read(queries) => {
                    for result in open_transaction.read(&queries).await? {
                        transaction.answer(result);
                    }
                    step = transaction.run(function)?;
                }
            }
        };
        if is_read_only {
            return Ok(output);
        }
        let (precondition, expected) = transaction.assumption().unzip();
        let request = open_transaction.start_write(&batch, precondition.as_ref(), &state.blob_fallback)?;
        let completion = open_transaction.watch_completion();
        if let Some((request, expected)) = request.zip(expected) {
            request.wait_until_done().await;
            if request.get_records().is_ok_and(|stored| !is_same_record(&stored, &expected)) {
                return Err(AttemptError::StaleAssumption);
            }
        }
        completion.wait_for_commit().await?;
        Ok(output)
    }

    /// Returns true if another attempt can succeed. The failed one wrote nothing.
    async fn prepare_retry(&self, error: &AttemptError, state: &mut AttemptState) -> bool {
        match error {
            AttemptError::StaleAssumption => true,
            AttemptError::Request(_) if state.mode == TransactionMode::ReadOnly => {
                !self.connections.is_connected() && !std::mem::replace(&mut state.has_reconnected, true)
            }
            AttemptError::Request(error) => {
                let is_unknown_error =
                    get_exception(error).get("name").as_string().as_deref() == Some("UnknownError");
                is_unknown_error && state.blob_fallback.load_bytes().await
            }
            AttemptError::Other(_) => false,
        }
    }
}

impl Store for IndexedDbStore {
    fn transact<'a>(
        &'a self,
        writes: bool,
        function: &'a TransactionFn<'a>,
    ) -> LocalBoxFuture<'a, Result<TransactionOutput>> {
        Box::pin(async move {
            let mut state = AttemptState {
                mode: if writes { TransactionMode::ReadWrite } else { TransactionMode::ReadOnly },
                is_optimistic: writes,
                has_reconnected: false,
                blob_fallback: BlobFallback::default(),
                transaction: None,
            };
            loop {
                let suspended = self.connections.wait_until_active().await;
                let result = self.run_attempt(function, &mut state).await;
                if let Some(transaction) = state.transaction.take() {
                    self.open_transactions.borrow_mut().retain(|open| *open != transaction);
                    if result.is_err() {
                        transaction.abort();
                    }
                }
                match result {
                    Err(error)
                        if suspended.is_cancelled() || self.prepare_retry(&error, &mut state).await =>
                    {
                        state.is_optimistic = false;
                    }
                    result => return Ok(result?),
                }
            }
        })
    }

    fn suspend(&self) {
        self.connections.suspend();
        for transaction in self.open_transactions.take() {
            transaction.abort();
        }
    }

    fn resume(&self) {
        self.connections.resume();
    }

    fn close(&self) {
        self.connections.close();
    }
}
