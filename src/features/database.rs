//! Operations on the whole database: its id, and deleting all its data.

use crate::{
    model::{Event, Result},
    ports::{LocalBoxFuture, Transaction},
    session::{registry::SessionRegistry, runtime::Runtime},
    store::database,
};

/// Returns the database's id, and first stores a random one if it has none.
pub fn get_or_create_id(runtime: &Runtime) -> LocalBoxFuture<'_, Result<String>> {
    Box::pin(async move {
        if let Some(id) = runtime.read(database::read_id).await? {
            return Ok(id);
        }
        let new_id = runtime.host.random_id() + &runtime.host.random_id();
        let get_or_create = |transaction: &Transaction| {
            // Another tab may have stored an id since the read above.
            let id = database::read_id(transaction)?.unwrap_or_else(|| new_id.clone());
            database::set_id(transaction, &id)?;
            Ok(id)
        };
        runtime.write(get_or_create).await
    })
}

/// Deletes all records. It writes none, so that it works on a full disk. `get_or_create_id` creates the next id.
pub async fn clear_database(registry: &SessionRegistry) -> Result<()> {
    let runtime = &registry.runtime;
    let _guard = registry.lock_openings().await;
    runtime.write(database::erase).await?;
    registry.mark_all_deleted();
    runtime.host.emit("", &Event::Cleared);
    Ok(())
}
