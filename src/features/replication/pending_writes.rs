//! The writes that accompany a merge: the changes that stay pending, and the retractions of deleted ones.

use super::{
    change_key,
    incoming_change::IncomingChange,
    local_state::{LocalSyncState, SyncScope},
    resolve_dependencies::{ApplyPlan, ChangeStatus},
    storage::{pending_changes, sync_state},
    tombstones::Tombstones,
    update_log::log_retractions,
};
use crate::{
    history::Incarnations,
    model::{Event, HlcTimestamp, Result, Uid},
    platform::JsonValue,
    ports::Transaction,
    session::transaction,
};

pub struct PendingWrites<'a> {
    scope: SyncScope<'a>,
    local: &'a LocalSyncState,
    incarnations: &'a Incarnations,
    tombstones: &'a Tombstones,
    message_imported_at: HlcTimestamp,
    /// True if a stored pending change was resolved, so that `bundles` replaces all stored bundles.
    replaces_bundles: bool,
    bundles: Vec<(String, JsonValue)>,
    /// The name prefixes of the chunks that are no longer needed.
    unused_prefixes: Vec<String>,
    /// The names of deleted changes. Their senders must receive retractions.
    retracted_names: Vec<String>,
}

impl<'a> PendingWrites<'a> {
    pub async fn collect(
        scope: SyncScope<'a>,
        local: &'a LocalSyncState,
        changes: &[IncomingChange],
        plan: &'a ApplyPlan,
    ) -> Self {
        let all = || changes.iter().zip(plan.statuses.iter().copied());
        let replaces_bundles =
            all().any(|(change, status)| change.was_pending && status != ChangeStatus::Pending);
        let mut still_pending = Vec::new();
        let mut unused_prefixes = Vec::new();
        let mut retracted_names = Vec::new();
        let mut bundles = Vec::new();
        for (change, status) in all() {
            if status == ChangeStatus::Pending {
                if replaces_bundles || !change.was_pending {
                    still_pending.push(change.source.clone());
                }
            } else if !local.chunks.is_empty() {
                unused_prefixes.extend(change.list_chunk_sets().into_iter().map(|chunks| chunks.prefix));
            }
            if status == ChangeStatus::Deleted {
                retracted_names.push(change.envelope.name.clone());
            }
        }
        let tombstones = &plan.tombstones;
        // This relays a deletion through a device that did not have every deleted message.
        retracted_names
            .extend(tombstones.get_added().iter().map(|tombstone| change_key::message_name(tombstone.uid)));
        if tombstones.chat != local.state.tombstone {
            retracted_names.push(change_key::SESSION.into());
        }
        let is_deleted = |name: &&String| match change_key::parse_message_uid(name) {
            None => {
                tombstones.chat != local.state.tombstone
                    && local.state.incarnations.has_deleted_all(&local.state.chunk_incarnations)
            }
            uid => tombstones.deletes(uid, local.state.chunk_incarnations.imported_at),
        };
        unused_prefixes.extend(local.chunks.iter().filter(is_deleted).cloned());
        let message_imported_at = changes
            .iter()
            .map(IncomingChange::get_imported_at)
            .fold(local.state.message_imported_at, HlcTimestamp::max);
        // A restarted chat may have the same files as the deleted one.
        let pending =
            all().filter(|(_, status)| *status == ChangeStatus::Pending && !unused_prefixes.is_empty());
        let needed: Vec<_> = pending.flat_map(|(change, _)| change.list_chunk_sets()).collect();
        unused_prefixes.retain(|prefix| needed.iter().all(|chunks| chunks.prefix != *prefix));
        let mut time_slicer = scope.runtime.time_slicer();
        for bundle in pending_changes::create_bundles(&still_pending) {
            bundles.push(bundle);
            time_slicer.yield_if_needed().await;
        }
        Self {
            scope,
            local,
            incarnations: &plan.incarnations,
            tombstones,
            message_imported_at,
            replaces_bundles,
            bundles,
            unused_prefixes,
            retracted_names,
        }
    }

    /// `instance` identifies the chat that the same transaction writes.
    pub fn write(&self, transaction: &Transaction, instance: Option<Uid>) -> Result<()> {
        let SyncScope { runtime, id, .. } = self.scope;
        let retracted = log_retractions(runtime, transaction, id, &self.retracted_names);
        self.local.update(transaction, self.scope, &|state| {
            state.instance = instance.or(state.instance);
            state.incarnations = self.incarnations.clone();
            state.add_tombstone(&self.tombstones.chat);
            state.message_imported_at = self.message_imported_at;
        })?;
        sync_state::add_tombstones(transaction, id, runtime.new_uid(), self.tombstones.get_added());
        if self.replaces_bundles {
            pending_changes::remove_all(transaction, id);
        }
        pending_changes::add_bundles(transaction, id, &self.bundles);
        for prefix in &self.unused_prefixes {
            pending_changes::remove_chunks(transaction, id, prefix);
        }
        if self.local.is_due {
            pending_changes::set_due(transaction, id, false);
        }
        retracted
    }

    /// Commits these writes when the chat itself does not change.
    pub async fn commit_alone(&self) -> Result<()> {
        let has_changed_feed =
            !self.retracted_names.is_empty() || *self.incarnations != self.local.state.incarnations;
        if has_changed_feed
            || self.local.is_due
            || self.replaces_bundles
            || !self.bundles.is_empty()
            || !self.unused_prefixes.is_empty()
        {
            transaction::write(self.scope.runtime, |transaction| self.write(transaction, None)).await?;
        }
        if has_changed_feed {
            self.scope.runtime.host.emit(self.scope.id, &Event::Committed);
        }
        Ok(())
    }
}
