//! One tab's connection to the shared store, with latency and fault injection.

use std::{cell::Cell, rc::Rc};

use chatfold::{
    model::{ErrorCode, Result},
    ports::{LocalBoxFuture, Store, Transaction, TransactionFn, TransactionOutput, TransactionStep},
};

use super::Browser;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreFault {
    FailsOnce,
    KeepsFailing,
    /// From then on, only reads and deletes work.
    DiskFull,
    /// The tab crashes, and the call has no effect.
    CrashBefore,
    /// The call takes effect, and the tab crashes before it receives the result.
    CrashAfter,
}

impl StoreFault {
    pub const ALL: [Self; 5] =
        [Self::FailsOnce, Self::KeepsFailing, Self::DiskFull, Self::CrashBefore, Self::CrashAfter];
}

pub struct Connection {
    browser: Rc<Browser>,
    is_dead: Rc<Cell<bool>>,
    /// The fault, and the number of calls that succeed before it.
    scheduled_fault: Cell<Option<(StoreFault, u32)>>,
    was_fault_triggered: Cell<bool>,
}

impl Connection {
    pub fn new(browser: Rc<Browser>, is_dead: Rc<Cell<bool>>) -> Self {
        Self { browser, is_dead, scheduled_fault: Cell::new(None), was_fault_triggered: Cell::new(false) }
    }

    pub fn schedule_fault(&self, fault: StoreFault, after_calls: u32) {
        self.scheduled_fault.set(Some((fault, after_calls)));
    }

    /// Removes the scheduled fault, and returns true if it was triggered.
    pub fn clear_fault(&self) -> bool {
        self.scheduled_fault.set(None);
        self.was_fault_triggered.take()
    }

    fn take_due_fault(&self) -> Option<StoreFault> {
        let (fault, calls) = self.scheduled_fault.get()?;
        self.scheduled_fault
            .set((calls > 0 || fault != StoreFault::FailsOnce).then_some((fault, calls.saturating_sub(1))));
        self.was_fault_triggered.set(calls == 0);
        (calls == 0).then_some(fault)
    }
}

impl Store for Connection {
    fn transact<'a>(
        &'a self,
        writes: bool,
        function: &'a TransactionFn<'a>,
    ) -> LocalBoxFuture<'a, Result<TransactionOutput>> {
        Box::pin(async move {
            if !writes && let TransactionStep::Commit(_, output) = Transaction::default().run(function)? {
                return Ok(output);
            }
            let fault = self.take_due_fault();
            let store = &self.browser.store;
            let result = match fault {
                Some(StoreFault::FailsOnce | StoreFault::KeepsFailing | StoreFault::CrashBefore) => {
                    Err(ErrorCode::StorageFailed.error("The store failed."))
                }
                _ => store.rehearse(function).and_then(|(batch, output)| {
                    assert!(
                        writes || batch.puts.is_empty() && batch.deletes.is_empty(),
                        "a read-only transaction has writes"
                    );
                    if fault == Some(StoreFault::DiskFull) && !batch.puts.is_empty() {
                        return Err(ErrorCode::StorageFull.error("The disk is full."));
                    }
                    store.apply(&batch);
                    Ok(output)
                }),
            };
            if matches!(fault, Some(StoreFault::CrashBefore | StoreFault::CrashAfter)) {
                self.is_dead.set(true);
            }
            self.browser.executor.sleep(1).await;
            result
        })
    }
}
