//! Single-threaded synchronization primitives.

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    rc::{Rc, Weak},
    task::{Context, Poll, Waker},
};

pub use futures_util::future::LocalBoxFuture;

/// A one-shot signal that all clones share. As a future, it is ready once it is cancelled.
#[derive(Default)]
pub struct CancellationToken {
    shared: Rc<TokenState>,
    /// Each clone owns its waker, so that a long-lived token does not retain the wakers of dropped waiters.
    waiter: Option<Rc<Waker>>,
}

#[derive(Default)]
struct TokenState {
    is_cancelled: Cell<bool>,
    waiters: RefCell<Vec<Weak<Waker>>>,
}

impl CancellationToken {
    pub fn cancel(&self) {
        self.shared.is_cancelled.set(true);
        for waker in self.shared.waiters.take().iter().filter_map(Weak::upgrade) {
            waker.wake_by_ref();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.shared.is_cancelled.get()
    }
}

impl Clone for CancellationToken {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), waiter: None }
    }
}

impl Future for CancellationToken {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if self.is_cancelled() {
            return Poll::Ready(());
        }
        if !self.waiter.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
            let waiter = Rc::downgrade(self.waiter.insert(Rc::new(context.waker().clone())));
            let mut waiters = self.shared.waiters.borrow_mut();
            waiters.retain(|other| other.strong_count() > 0);
            waiters.push(waiter);
        }
        Poll::Pending
    }
}

/// A mutex that is granted in the order of the requests.
#[derive(Clone, Default)]
pub struct FifoMutex(Rc<RefCell<Vec<CancellationToken>>>);

/// An entry in a `FifoMutex`'s queue. Dropping it releases the mutex or cancels the request.
pub struct FifoGuard {
    mutex: FifoMutex,
    /// Ready once this guard holds the mutex.
    pub turn: CancellationToken,
}

impl FifoMutex {
    pub fn enqueue(&self) -> FifoGuard {
        let turn = CancellationToken::default();
        let mut queue = self.0.borrow_mut();
        queue.push(turn.clone());
        queue[0].cancel();
        FifoGuard { mutex: self.clone(), turn }
    }

    pub async fn lock(&self) -> FifoGuard {
        let guard = self.enqueue();
        guard.turn.clone().await;
        guard
    }

    pub fn length(&self) -> usize {
        self.0.borrow().len()
    }
}

impl Drop for FifoGuard {
    fn drop(&mut self) {
        let mut queue = self.mutex.0.borrow_mut();
        queue.retain(|turn| !Rc::ptr_eq(&turn.shared, &self.turn.shared));
        if let Some(front) = queue.first() {
            front.cancel();
        }
    }
}
