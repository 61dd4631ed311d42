//! The id of the database, and erasing it.

use super::keys;
use crate::{
    model::{ErrorCode, Result},
    platform::JsonValue,
    ports::{TABLES, Transaction},
};

/// Returns `None` until an id is stored.
pub fn read_id(transaction: &Transaction) -> Result<Option<String>> {
    Ok(transaction.parsed(keys::database_id())?.as_string())
}

/// Fails if the database has been cleared since it had this id.
pub fn expect_id(transaction: &Transaction, expected: &str) -> Result<()> {
    if read_id(transaction)?.as_deref() != Some(expected) {
        return Err(ErrorCode::Conflict.error("The database has been cleared, and has a new `databaseId`."));
    }
    Ok(())
}

pub fn set_id(transaction: &Transaction, id: &str) -> Result<()> {
    transaction.batch().put_json(keys::database_id(), &JsonValue::from_serializable(id))
}

pub fn erase(transaction: &Transaction) -> Result<()> {
    transaction.batch().deletes.extend(TABLES.map(keys::whole_table));
    Ok(())
}
