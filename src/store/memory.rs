use std::{cell::RefCell, ops::Range};

use crate::{
    model::Result,
    platform::JsonValue,
    ports::{
        KeyRange, LocalBoxFuture, Put, Query, Record, Store, TABLES, Transaction, TransactionFn,
        TransactionOutput, TransactionStep, WriteBatch,
    },
};

/// Each table as a list sorted by key, and the ordered records a second time, sorted by their order.
#[derive(Clone, Default)]
pub struct MemoryStore {
    tables: RefCell<[Rows; BY_ORDER + 1]>,
}

const BY_ORDER: usize = TABLES.len();

#[derive(Clone, Default)]
struct Rows(Vec<(String, Put)>);

impl Rows {
    fn position(&self, key: &str) -> usize {
        self.0.partition_point(|(other, _)| other.as_str() < key)
    }

    fn range(&self, span: &KeyRange) -> Range<usize> {
        let start = self.position(&span.from);
        let end = self.position(span.to.as_ref().unwrap_or(&[&span.from, "\0"].concat()));
        start..end.max(start)
    }

    fn insert(&mut self, key: &str, put: &Put) {
        self.0.insert(self.position(key), (key.into(), put.clone()));
    }
}

impl MemoryStore {
    pub fn answer(&self, query: &Query) -> Vec<Record> {
        let rows = &self.tables.borrow()[if query.by_order { BY_ORDER } else { query.span.table as usize }];
        let record = |(_, put): &(String, Put)| match query.keys_only {
            true => Record::Value(JsonValue::from_serializable(&put.key.from)),
            false => put.record.clone(),
        };
        rows.0[rows.range(&query.span)].iter().take(query.limit as usize).map(record).collect()
    }

    fn delete(&self, span: &KeyRange) {
        let [tables @ .., by_order] = &mut *self.tables.borrow_mut();
        let rows = &mut tables[span.table as usize];
        for order in rows.0.drain(rows.range(span)).filter_map(|(_, put)| put.order) {
            by_order.0.remove(by_order.position(&order));
        }
    }

    pub fn apply(&self, batch: &WriteBatch) {
        batch.deletes.iter().for_each(|span| self.delete(span));
        for put in &batch.puts {
            self.delete(&put.key);
            let tables = &mut *self.tables.borrow_mut();
            tables[put.key.table as usize].insert(&put.key.from, put);
            if let Some(order) = &put.order {
                tables[BY_ORDER].insert(order, put);
            }
        }
    }

    /// Runs `function` to completion, and returns its writes without applying them.
    pub fn rehearse(&self, function: &TransactionFn) -> Result<(WriteBatch, TransactionOutput)> {
        let mut transaction = Transaction::default();
        loop {
            match transaction.run(function)? {
                TransactionStep::Read(queries) => {
                    queries.iter().for_each(|query| transaction.answer(self.answer(query)))
                }
                TransactionStep::Commit(batch, output) => return Ok((batch, output)),
            }
        }
    }
}

impl Store for MemoryStore {
    fn transact<'a>(
        &'a self,
        _: bool,
        function: &'a TransactionFn<'a>,
    ) -> LocalBoxFuture<'a, Result<TransactionOutput>> {
        Box::pin(async move {
            let (batch, output) = self.rehearse(function)?;
            self.apply(&batch);
            Ok(output)
        })
    }
}
