//! A deterministic executor with a virtual clock that advances only when all tasks are pending.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::Future,
    pin::Pin,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use chatfold::ports::LocalBoxFuture;

/// More iterations than this are treated as an infinite loop.
const MAX_ITERATIONS: u32 = 1_000_000;

#[derive(Default)]
pub struct Executor {
    now: Cell<u64>,
    tasks: RefCell<Vec<Task>>,
    /// Keyed by due time, then by creation order.
    timers: RefCell<BTreeMap<(u64, u64), Option<Waker>>>,
    timer_count: Cell<u64>,
}

struct Task {
    future: LocalBoxFuture<'static, ()>,
    wake_flag: Arc<WakeFlag>,
    is_owner_dead: Rc<Cell<bool>>,
}

struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Executor {
    pub fn now(&self) -> u64 {
        self.now.get()
    }

    /// The task is dropped without being polled again once `is_owner_dead` is set.
    pub fn spawn(&self, is_owner_dead: Rc<Cell<bool>>, future: LocalBoxFuture<'static, ()>) {
        let wake_flag = Arc::new(WakeFlag(AtomicBool::new(true)));
        self.tasks.borrow_mut().push(Task { future, wake_flag, is_owner_dead });
    }

    pub fn sleep(self: &Rc<Self>, milliseconds: u32) -> LocalBoxFuture<'static, ()> {
        let key =
            (self.now() + u64::from(milliseconds), self.timer_count.replace(self.timer_count.get() + 1));
        self.timers.borrow_mut().insert(key, None);
        Box::pin(Timer { executor: self.clone(), key })
    }

    /// Runs until no task is ready and no timer is pending.
    pub fn run_until_idle(&self) {
        self.run_until(u64::MAX);
    }

    pub fn advance(&self, milliseconds: u64) {
        let end = self.now() + milliseconds;
        self.run_until(end);
        self.now.set(end);
    }

    fn run_until(&self, end: u64) {
        for _ in 0..MAX_ITERATIONS {
            if !self.poll_tasks() && !self.fire_timer(end) {
                return;
            }
        }
        panic!("the engine is not idle after {MAX_ITERATIONS} iterations");
    }

    fn poll_tasks(&self) -> bool {
        let mut tasks = self.tasks.take();
        let mut has_run = false;
        tasks.retain_mut(|task| {
            let is_dead = task.is_owner_dead.get();
            let is_woken = task.wake_flag.0.swap(false, Relaxed);
            has_run |= is_dead || is_woken;
            let waker = Waker::from(task.wake_flag.clone());
            !is_dead
                && (!is_woken || task.future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending())
        });
        tasks.append(&mut self.tasks.borrow_mut());
        self.tasks.replace(tasks);
        has_run
    }

    fn fire_timer(&self, end: u64) -> bool {
        let mut timers = self.timers.borrow_mut();
        let Some(timer) = timers.first_entry().filter(|timer| timer.key().0 <= end) else { return false };
        self.now.set(timer.key().0);
        if let Some(waker) = timer.remove() {
            waker.wake();
        }
        true
    }
}

struct Timer {
    executor: Rc<Executor>,
    key: (u64, u64),
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let mut timers = self.executor.timers.borrow_mut();
        let Some(waker) = timers.get_mut(&self.key) else { return Poll::Ready(()) };
        *waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.executor.timers.borrow_mut().remove(&self.key);
    }
}
