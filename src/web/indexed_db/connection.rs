//! Opens, upgrades, suspends and reopens the IndexedDB connection.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use futures_util::future::select;
use gloo_timers::future::TimeoutFuture;
use idb::{
    Database, DatabaseEvent, Event, Factory, KeyPath, ObjectStoreParams, Request, TransactionMode,
    request::OpenDatabaseRequest,
};
use wasm_bindgen_futures::spawn_local;

use super::{
    error::to_storage_error,
    records::{ORDER_INDEX, get_store_name},
    transaction::OpenTransaction,
};
use crate::{
    model::{ErrorCode, FORMAT_VERSION, Result},
    ports::{CancellationToken, TABLES, Table},
};

const MIN_OPEN_TIMEOUT_MS: f64 = 2000.0;
const MAX_OPEN_TIMEOUT_MS: f64 = 8000.0;

/// Closed when dropped, since a leaked connection would block the next upgrade.
struct Connection {
    database: Database,
    /// Cancelled when the browser closes the connection by force.
    force_closed: CancellationToken,
}

impl Connection {
    fn new(mut database: Database) -> Self {
        let force_closed = CancellationToken::default();
        let signal = force_closed.clone();
        database.on_close(move |_| signal.cancel());
        database.on_version_change(|event| {
            if let Some(Ok(database)) = event.target().map(Database::try_from) {
                database.close();
            }
        });
        // A transaction can outlive this value, and still needs the `close` event.
        database.forget_callbacks();
        Self { database, force_closed }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.database.close();
    }
}

#[derive(Default)]
pub struct ConnectionManager {
    database_name: String,
    open_timeout_ms: u32,
    connection: RefCell<Option<Connection>>,
    is_closed: Cell<bool>,
    /// Cancelled and replaced on each `suspend`.
    suspended: RefCell<CancellationToken>,
    /// `Some` while suspended, and cancelled by `resume`.
    resumed: RefCell<Option<CancellationToken>>,
}

impl ConnectionManager {
    pub fn new(database_name: String, timeout_ms: f64) -> Self {
        let open_timeout_ms = timeout_ms.clamp(MIN_OPEN_TIMEOUT_MS, MAX_OPEN_TIMEOUT_MS) as u32;
        Self { database_name, open_timeout_ms, ..Self::default() }
    }

    pub fn suspend(&self) {
        self.resumed.borrow_mut().get_or_insert_default();
        self.suspended.take().cancel();
        self.connection.take();
    }

    pub fn resume(&self) {
        if let Some(resumed) = self.resumed.take() {
            resumed.cancel();
        }
    }

    pub fn close(&self) {
        self.is_closed.set(true);
        self.connection.take();
    }

    /// Waits while suspended. Returns a token that the next `suspend` cancels.
    pub async fn wait_until_active(&self) -> CancellationToken {
        loop {
            let resumed = self.resumed.borrow().clone();
            let Some(resumed) = resumed else { return self.suspended.borrow().clone() };
            resumed.await;
        }
    }

    pub fn is_connected(&self) -> bool {
        self.try_begin_transaction(TransactionMode::ReadOnly).is_some()
    }

    /// Reconnects first if the browser or another tab has closed the connection.
    pub async fn begin_transaction(&self, mode: TransactionMode) -> Result<OpenTransaction> {
        if let Some(transaction) = self.try_begin_transaction(mode) {
            return Ok(transaction);
        }
        if self.can_connect() {
            let connection = self.connect().await?;
            self.connection.replace(self.can_connect().then_some(connection));
        }
        let code = if self.is_closed.get() { ErrorCode::Closed } else { ErrorCode::StorageFailed };
        self.try_begin_transaction(mode).ok_or_else(|| code.error("The database is closed."))
    }

    fn try_begin_transaction(&self, mode: TransactionMode) -> Option<OpenTransaction> {
        let connection = self.connection.borrow();
        let Connection { database, force_closed } = connection.as_ref()?;
        let transaction = database.transaction(&TABLES.map(get_store_name), mode).ok()?;
        Some(OpenTransaction::new(transaction, force_closed.clone()))
    }

    fn can_connect(&self) -> bool {
        !self.is_closed.get() && self.resumed.borrow().is_none()
    }

    async fn connect(&self) -> Result<Connection> {
        let to_error = |error| to_storage_error(ErrorCode::StorageUnavailable, error);
        let request = request_open(&self.database_name).map_err(to_error)?;
        // An open request cannot be cancelled. After a timeout, its own task closes the late connection.
        let result = Rc::new(Cell::new(None));
        let finished = CancellationToken::default();
        spawn_local({
            let result = result.clone();
            let finished = finished.clone();
            async move {
                result.set(Some(request.await.map(Connection::new)));
                finished.cancel();
            }
        });
        select(finished, TimeoutFuture::new(self.open_timeout_ms)).await;
        let Some(result) = result.take() else {
            return Err(ErrorCode::StorageBlocked.error(&format!(
                "The database did not open within {} ms: another tab blocks its upgrade or deletion. Close that tab.",
                self.open_timeout_ms
            )));
        };
        result.map_err(to_error)
    }
}

fn request_open(database_name: &str) -> Result<OpenDatabaseRequest, idb::Error> {
    let mut request = Factory::new()?.open(database_name, Some(FORMAT_VERSION))?;
    request.on_upgrade_needed(|event| {
        if event.database().and_then(|database| create_missing_stores(&database)).is_err()
            && let Some(transaction) = event.target().ok().and_then(|request| request.transaction())
        {
            transaction.abort().ok();
        }
    });
    Ok(request)
}

/// An upgrade only adds object stores. The records are migrated afterwards, one chat at a time.
fn create_missing_stores(database: &Database) -> Result<(), idb::Error> {
    let existing_names = database.store_names();
    for table in TABLES {
        let name = get_store_name(table);
        if existing_names.iter().any(|existing| existing == name) {
            continue;
        }
        let store = database.create_object_store(name, ObjectStoreParams::new())?;
        if table == Table::Chats {
            store.create_index(ORDER_INDEX, KeyPath::new_single(ORDER_INDEX), None)?;
        }
    }
    Ok(())
}
