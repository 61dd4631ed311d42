//! The one hook through which replication observes writes.

use std::rc::Rc;

use super::storage::change_log::mark_dirty;
use crate::{
    model::{Result, SortedIndex, hash_text},
    ports::{LocalBoxFuture, RecordChange, Store, Transaction, TransactionFn, TransactionOutput, WriteBatch},
};

/// Wraps a store, and adds dirty markers to each transaction that changes a chat or a note.
pub struct ChangeTrackingStore(pub Rc<dyn Store>);

fn add_dirty_markers(batch: &mut WriteBatch) {
    let changes = std::mem::take(&mut batch.changes);
    let mut replicated_ids = Vec::new();
    for change in &changes {
        // A chat that is not replicated yet keeps the marker from its creation, and is logged in full.
        if let RecordChange::Chat { header, is_new } = change
            && (*is_new || header.is_replicated)
        {
            mark_dirty(batch, &header.id, None);
            if header.is_replicated {
                replicated_ids.push(&header.id);
            }
        }
    }
    let id_hashes = SortedIndex::new(&replicated_ids.iter().map(|id| hash_text(id)).collect::<Vec<_>>());
    let is_replicated =
        |id: &String| id_hashes.matches(hash_text(id)).iter().any(|(_, index)| replicated_ids[*index] == id);
    for change in &changes {
        match change {
            RecordChange::Message { session_id, storage_index } if is_replicated(session_id) => {
                mark_dirty(batch, session_id, Some(*storage_index));
            }
            RecordChange::Notes { session_id } => {
                mark_dirty(batch, session_id.as_deref().unwrap_or_default(), None)
            }
            _ => {}
        }
    }
}

impl Store for ChangeTrackingStore {
    fn transact<'a>(
        &'a self,
        writes: bool,
        function: &'a TransactionFn<'a>,
    ) -> LocalBoxFuture<'a, Result<TransactionOutput>> {
        let tracked = move |transaction: &Transaction| {
            function(transaction)?;
            add_dirty_markers(&mut transaction.batch());
            Ok(())
        };
        Box::pin(async move { self.0.transact(writes, &tracked).await })
    }

    fn suspend(&self) {
        self.0.suspend();
    }

    fn resume(&self) {
        self.0.resume();
    }

    fn close(&self) {
        self.0.close();
    }
}
