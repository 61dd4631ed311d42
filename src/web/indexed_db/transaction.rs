//! The requests of one IndexedDB transaction. Awaiting anything else would end the transaction.

use futures_util::future::{Either, select};
use idb::{Transaction, request::GetStoreRequest};
use js_sys::Array;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{IdbRequest, IdbTransaction};

use super::{
    blob_fallback::BlobFallback,
    records::{ORDER_INDEX, decode_record, encode_key_range, encode_record, get_store_name},
};
use crate::ports::{CancellationToken, Put, Query, Record, Table, WriteBatch};

type IdbResult<T> = Result<T, idb::Error>;

#[derive(Clone)]
pub struct OpenTransaction {
    /// `idb::Transaction` is not `Clone`, and `suspend` must abort a transaction that another task awaits.
    handle: IdbTransaction,
    connection_closed: CancellationToken,
}

impl PartialEq for OpenTransaction {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl OpenTransaction {
    pub fn new(transaction: Transaction, connection_closed: CancellationToken) -> Self {
        Self { handle: transaction.into(), connection_closed }
    }

    fn to_idb(&self) -> Transaction {
        self.handle.clone().into()
    }

    fn get_object_store(&self, table: Table) -> IdbResult<idb::ObjectStore> {
        self.to_idb().object_store(get_store_name(table))
    }

    /// Takes effect synchronously. Does nothing if the transaction has ended.
    pub fn abort(&self) {
        self.to_idb().abort().ok();
    }

    /// Returns the records of each query, in one round trip.
    pub async fn read(&self, queries: &[Query]) -> IdbResult<Vec<Vec<Record>>> {
        let requests = queries.iter().map(|query| self.start_read(query)).collect::<IdbResult<Vec<_>>>()?;
        // Requests finish in the order in which they started.
        if let Some(last) = requests.last() {
            last.wait_until_done().await;
        }
        requests.iter().map(ReadRequest::get_records).collect()
    }

    fn start_read<'a>(&self, query: &'a Query) -> IdbResult<ReadRequest<'a>> {
        let store = self.get_object_store(query.span.table)?;
        let range = encode_key_range(&query.span)?;
        let limit = Some(query.limit);
        let handle = match (query.by_order, query.keys_only) {
            (true, true) => store.index(ORDER_INDEX)?.get_all_keys(Some(range), limit)?.into(),
            (true, false) => store.index(ORDER_INDEX)?.get_all(Some(range), limit)?.into(),
            (false, true) => store.get_all_keys(Some(range), limit)?.into(),
            (false, false) if query.span.to.is_none() => store.get(range)?.into(),
            (false, false) => store.get_all(Some(range), limit)?.into(),
        };
        Ok(ReadRequest { handle, query })
    }

    /// Starts the writes of `batch`, and before them the read `precondition`, whose request it returns.
    ///
    /// It never calls `commit()`, after which WebKit keeps the other writes when one fails. Blobs go first, because
    /// WebKit never ends a transaction that rejects a Blob while another request is pending.
    pub fn start_write<'a>(
        &self,
        batch: &WriteBatch,
        precondition: Option<&'a Query>,
        blob_fallback: &BlobFallback,
    ) -> IdbResult<Option<ReadRequest<'a>>> {
        for put in batch.puts.iter().filter(|put| is_blob(put)) {
            self.start_put(put, blob_fallback)?;
        }
        let request = precondition.map(|query| self.start_read(query)).transpose()?;
        for range in &batch.deletes {
            self.get_object_store(range.table)?.delete(encode_key_range(range)?)?;
        }
        for put in batch.puts.iter().filter(|put| !is_blob(put)) {
            self.start_put(put, blob_fallback)?;
        }
        Ok(request)
    }

    fn start_put(&self, put: &Put, blob_fallback: &BlobFallback) -> IdbResult<()> {
        let key = JsValue::from(&put.key.from);
        self.get_object_store(put.key.table)?.put(&encode_record(put, blob_fallback), Some(&key))?;
        Ok(())
    }

    /// Starts to listen for the end of the transaction.
    pub fn watch_completion(&self) -> TransactionCompletion {
        let mut completion = TransactionCompletion {
            transaction: self.to_idb(),
            committed: CancellationToken::default(),
            aborted: CancellationToken::default(),
            connection_closed: self.connection_closed.clone(),
        };
        let committed = completion.committed.clone();
        completion.transaction.on_complete(move |_| committed.cancel());
        let aborted = completion.aborted.clone();
        completion.transaction.on_abort(move |_| aborted.cancel());
        completion
    }
}

fn is_blob(put: &Put) -> bool {
    put.key.table == Table::Files && matches!(&put.record, Record::Value(file) if file.blob_size().is_some())
}

pub struct ReadRequest<'a> {
    handle: IdbRequest,
    query: &'a Query,
}

impl ReadRequest<'_> {
    pub async fn wait_until_done(&self) {
        // idb's request types differ only in how they convert the result, which `get_records` does here.
        GetStoreRequest::from(self.handle.clone()).await.ok();
    }

    /// Call it once the request is done. A stored `null`, which idb would report as absent, is a corrupt record.
    pub fn get_records(&self) -> IdbResult<Vec<Record>> {
        if let Some(exception) = self.handle.error().map_err(idb::Error::RequestErrorNotFound)? {
            return Err(idb::Error::DomException(exception));
        }
        let Query { span, keys_only, .. } = self.query;
        let values = match self.handle.result().map_err(idb::Error::RequestResultNotFound)? {
            values if span.to.is_some() || *keys_only => values.unchecked_into::<Array>().to_vec(),
            value if value.is_undefined() => Vec::new(),
            value => vec![value],
        };
        Ok(values.into_iter().map(|value| decode_record(span.table, value)).collect())
    }
}

/// The end of a transaction. idb's own future ends at a request's `error` event, and loses the exception.
pub struct TransactionCompletion {
    transaction: Transaction,
    committed: CancellationToken,
    aborted: CancellationToken,
    /// When Chromium closes a connection by force, it may fire no event on the transaction.
    connection_closed: CancellationToken,
}

impl TransactionCompletion {
    pub async fn wait_for_commit(mut self) -> IdbResult<()> {
        let failed = select(&mut self.aborted, &mut self.connection_closed);
        if let Either::Left(_) = select(&mut self.committed, failed).await {
            return Ok(());
        }
        Err(self.transaction.error().map_or(idb::Error::DomExceptionNotFound, idb::Error::DomException))
    }
}

impl Drop for TransactionCompletion {
    fn drop(&mut self) {
        // An event that is still to come must not call a freed closure.
        if !self.committed.is_cancelled() && !self.aborted.is_cancelled() {
            self.transaction.forget_callbacks();
        }
    }
}
