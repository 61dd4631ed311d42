//! The storage interface, and how a synchronous transaction function reads and writes it.
//!
//! A transaction function reads from a `Transaction`. A read of a record that is not loaded yet returns `NotLoaded`.
//! The store then loads every requested record and replays the function, all in one transaction. So the function is an
//! `Fn`: its writes go into the `Transaction`, and any other effect is part of its return value.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
};

use super::async_util::LocalBoxFuture;
use crate::{
    model::{Error, ErrorCode, Result, RetryAction, SessionRecord},
    platform::JsonValue,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    /// Format 1's headers.
    Sessions,
    Chats,
    Records,
    Files,
    Index,
    Outlines,
    Notes,
    Changes,
}

pub const TABLES: [Table; 8] = [
    Table::Sessions,
    Table::Chats,
    Table::Records,
    Table::Files,
    Table::Index,
    Table::Outlines,
    Table::Notes,
    Table::Changes,
];

#[derive(Clone)]
pub enum Record {
    /// JSON text, a key or a file's content.
    Value(JsonValue),
    Bytes(Rc<Vec<u8>>),
}

/// The keys in `from..to`, or only the key `from` if `to` is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyRange {
    pub table: Table,
    pub from: String,
    pub to: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Query {
    pub span: KeyRange,
    pub limit: u32,
    /// If true, the range applies to `Put::order` instead of the key.
    pub by_order: bool,
    /// If true, the query returns keys instead of records.
    pub keys_only: bool,
}

impl KeyRange {
    pub fn all(self) -> Query {
        self.first(u32::MAX)
    }

    pub fn first(self, limit: u32) -> Query {
        Query { span: self, limit, by_order: false, keys_only: false }
    }

    pub fn keys(self) -> Query {
        Query { keys_only: true, ..self.all() }
    }
}

#[derive(Clone)]
pub struct Put {
    pub key: KeyRange,
    pub record: Record,
    pub order: Option<String>,
}

/// Deletes are applied before puts. A store may write a file first, so no delete may cover a file's put.
#[derive(Clone, Default)]
pub struct WriteBatch {
    pub deletes: Vec<KeyRange>,
    pub puts: Vec<Put>,
    /// Describes the writes, for a `Store` that wraps another one to observe them.
    pub changes: Vec<RecordChange>,
}

/// What a transaction has written.
#[derive(Clone)]
pub enum RecordChange {
    Chat {
        header: Box<SessionRecord>,
        is_new: bool,
    },
    /// A stored message was replaced, or its branch was selected. The batch also has the `Chat` change.
    Message {
        session_id: String,
        storage_index: u32,
    },
    /// `session_id` is `None` for the global notes.
    Notes {
        session_id: Option<String>,
    },
}

/// Describes the data that was lost with a corrupt record.
#[derive(Clone, PartialEq)]
pub struct CorruptionReport {
    /// Empty for the global notes.
    pub session_id: String,
    pub what: &'static str,
}

pub type QueryResult = Rc<Vec<Record>>;

/// The result of a read whose records the store has yet to load.
#[derive(Clone, Copy, Debug)]
pub struct NotLoaded;

impl From<NotLoaded> for Error {
    fn from(_: NotLoaded) -> Self {
        ErrorCode::StorageFailed.error("A record is not loaded yet.").with_retry_action(RetryAction::Load)
    }
}

/// Runs all `reads` before it returns the first error, so that one round trip loads the records of all of them.
pub fn read_all<T, E>(reads: impl IntoIterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    Vec::from_iter(reads).into_iter().collect()
}

/// The reads and the buffered writes of a transaction function.
#[derive(Default)]
pub struct Transaction {
    queries: RefCell<Vec<Query>>,
    /// The results of the first `results.len()` queries.
    results: Vec<QueryResult>,
    has_cache_miss: Cell<bool>,
    /// True if the store verifies the record that was passed to `assume`.
    is_optimistic: bool,
    assumed: RefCell<Option<(Query, Record)>>,
    batch: RefCell<WriteBatch>,
    corruption_reports: RefCell<Vec<CorruptionReport>>,
}

impl Transaction {
    /// Registers `query` to be loaded with the next cache miss, and returns its index.
    pub fn prefetch(&self, query: Query) -> usize {
        let mut queries = self.queries.borrow_mut();
        queries.iter().position(|other| *other == query).unwrap_or_else(|| {
            queries.push(query);
            queries.len() - 1
        })
    }

    /// For a store that sends the writes together with the read of `assumption`, and aborts if the record differs.
    pub fn optimistic() -> Self {
        Self { is_optimistic: true, ..Self::default() }
    }

    /// Supplies the expected result of `query`, which may save the store a round trip.
    pub fn assume(&self, query: Query, record: Record) {
        if self.is_optimistic {
            self.assumed.replace(Some((query, record)));
        }
    }

    pub fn assumption(&self) -> Option<(Query, Record)> {
        self.assumed.borrow().clone()
    }

    pub fn is_prefetched(&self, query: &Query) -> bool {
        self.queries.borrow().contains(query)
    }

    pub fn get(&self, query: Query) -> Result<QueryResult, NotLoaded> {
        if let Some((_, record)) = self.assumed.borrow().as_ref().filter(|(assumed, _)| *assumed == query) {
            return Ok(Rc::new(vec![record.clone()]));
        }
        self.results.get(self.prefetch(query)).cloned().ok_or_else(|| {
            self.has_cache_miss.set(true);
            NotLoaded
        })
    }

    /// Returns the records of each query. They are loaded in one round trip.
    pub fn get_many(&self, queries: impl IntoIterator<Item = Query>) -> Result<Vec<QueryResult>, NotLoaded> {
        read_all(queries.into_iter().map(|query| self.get(query)))
    }

    pub fn batch(&self) -> RefMut<'_, WriteBatch> {
        self.batch.borrow_mut()
    }

    pub fn report_corruption(&self, session_id: &str, what: &'static str) {
        self.corruption_reports.borrow_mut().push(CorruptionReport { session_id: session_id.into(), what });
    }

    pub fn corruption_reports(&self) -> Vec<CorruptionReport> {
        self.corruption_reports.borrow().clone()
    }

    /// For a store: runs `function` once.
    pub fn run(&self, function: &TransactionFn) -> Result<TransactionStep> {
        let result = function(self);
        let batch = self.batch.take();
        let corruption_reports = self.corruption_reports.take();
        if self.has_cache_miss.take() {
            return Ok(TransactionStep::Read(self.queries.borrow()[self.results.len()..].to_vec()));
        }
        result?;
        Ok(TransactionStep::Commit(batch, TransactionOutput { corruption_reports }))
    }

    /// For a store: supplies the records for the next query of `TransactionStep::Read`.
    pub fn answer(&mut self, records: Vec<Record>) {
        self.results.push(Rc::new(records));
    }
}

pub enum TransactionStep {
    Read(Vec<Query>),
    Commit(WriteBatch, TransactionOutput),
}

/// Passes its value through an `OutputSlot`, so that stores are not generic over it.
pub type TransactionFn<'a> = dyn Fn(&Transaction) -> Result<()> + 'a;

/// The corruption that the last run of a transaction function found.
pub struct TransactionOutput {
    pub corruption_reports: Vec<CorruptionReport>,
}

pub trait Store {
    /// Runs `function` in one transaction, and commits all of its writes or none. No transaction is opened if it reads
    /// nothing and `writes` is false.
    fn transact<'a>(
        &'a self,
        writes: bool,
        function: &'a TransactionFn<'a>,
    ) -> LocalBoxFuture<'a, Result<TransactionOutput>>;
    /// Releases everything that would block other tabs. Running and new transactions wait for `resume`.
    fn suspend(&self) {}
    fn resume(&self) {}
    fn close(&self) {}
}
