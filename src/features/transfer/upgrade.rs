//! Upgrades a chat of format 1: it is imported, and its old records are deleted in the same transaction.

use std::rc::Rc;

use super::import::{ImportOrigin, try_import_chat};
use crate::{
    history::Chat,
    model::{Error, Result},
    ports::{CorruptionReport, Transaction, retry_on_conflict},
    session::{registry::SessionRegistry, runtime::Runtime},
    store::migrations::v1::{self, LegacyChat},
};

/// The public `damage` of a chat that had a corrupt record.
const LOSS_DESCRIPTION: &str = "a part that could not be upgraded";

/// Returns the ids of the chats to upgrade. If there are any, it deletes the old search index to free disk space.
pub async fn list_legacy_chats(runtime: &Rc<Runtime>) -> Result<Vec<String>> {
    let ids = runtime.read(v1::list_ids).await?;
    if !ids.is_empty() {
        runtime.write(v1::delete_index).await?;
    }
    Ok(ids)
}

pub async fn upgrade_chat(registry: &SessionRegistry, id: &str) -> Result<()> {
    let runtime = &registry.runtime;
    retry_on_conflict(async |_| {
        let Some(legacy) = runtime.read(|transaction| v1::read(transaction, id)).await? else {
            return Ok(());
        };
        let origin = ImportOrigin::Upgrade {
            shortened_before: legacy.shortened_before,
            finish: &|transaction, chat| finish_upgrade(transaction, chat, &legacy),
        };
        try_import_chat(registry, &legacy.lines, origin, &runtime.closing)
            .await
            .map_err(Error::retry_if_concurrent)?;
        if legacy.is_damaged {
            runtime.report_corruption(CorruptionReport { session_id: id.into(), what: LOSS_DESCRIPTION });
        }
        Ok(())
    })
    .await
}

/// Copies the state that export lines cannot hold, and deletes the old records.
fn finish_upgrade(transaction: &Transaction, chat: &mut Chat, legacy: &LegacyChat) -> Result<()> {
    let header = &mut chat.header;
    header.state.calibration = legacy.calibration.clone();
    header.state.flushed_before = legacy.flushed_before.min(chat.branch.first_kept);
    header.state.shortened_before = legacy.shortened_before.min(chat.branch.end);
    header.model_config_version = legacy.model_config_version;
    header.damage = legacy.is_damaged.then(|| LOSS_DESCRIPTION.into());
    v1::delete_records(transaction, &header.id)
}
