//! A session's job queue in this tab, and the activity that another tab reports.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    model::Activity,
    ports::{CancellationToken, FifoGuard, FifoMutex},
};

/// The state that a job shares with its session.
pub struct JobState {
    stop: CancellationToken,
    /// For a turn: the time since which it has waited to send its next request.
    waiting_since: Cell<Option<f64>>,
    /// `Some` while the job runs. It is cancelled if the page is suspended, which releases the session's lock.
    lock_lost: RefCell<Option<CancellationToken>>,
}

impl JobState {
    pub fn stop_token(&self) -> &CancellationToken {
        &self.stop
    }

    pub fn set_waiting_since(&self, time: f64) {
        self.waiting_since.set(Some(time));
    }

    pub fn start(&self, suspend_token: CancellationToken) {
        self.lock_lost.replace(Some(suspend_token));
    }

    /// Returns true if the job was running.
    pub fn end(&self) -> bool {
        self.lock_lost.take().is_some()
    }

    pub fn is_running(&self) -> bool {
        self.lock_lost.borrow().is_some()
    }

    pub fn has_lost_lock(&self) -> bool {
        self.lock_lost.borrow().as_ref().is_some_and(CancellationToken::is_cancelled)
    }
}

#[derive(Default)]
pub struct JobTracker {
    /// Serializes turns, compactions and history edits.
    queue: FifoMutex,
    /// In queue order.
    jobs: RefCell<Vec<Rc<JobState>>>,
    activity: Cell<Option<Activity>>,
    remote_activity: Cell<Option<Activity>>,
    /// Another tab changed the history during the running job, which had no lock or had lost it.
    has_conflict: Cell<bool>,
}

impl JobTracker {
    /// Appends a job. Returns its state and its position in the queue.
    pub fn add_job(&self, stop: CancellationToken) -> (Rc<JobState>, FifoGuard) {
        let job = Rc::new(JobState { stop, waiting_since: Cell::default(), lock_lost: RefCell::default() });
        self.jobs.borrow_mut().push(job.clone());
        (job, self.queue.enqueue())
    }

    pub fn remove_job(&self, job: &Rc<JobState>) {
        self.jobs.borrow_mut().retain(|other| !Rc::ptr_eq(other, job));
    }

    pub fn job_count(&self) -> usize {
        self.jobs.borrow().len()
    }

    /// Completes when the jobs that are queued now have ended.
    pub async fn wait_for_queue(&self) {
        drop(self.queue.lock().await);
    }

    /// Returns the time since which the first queued or running turn has waited to send a request.
    pub fn turn_waiting_since(&self) -> Option<f64> {
        let jobs = self.jobs.borrow();
        jobs.iter().filter(|job| !job.stop.is_cancelled()).find_map(|job| job.waiting_since.get())
    }

    /// Records that the running turn completed a step, and waits to send its next request from `now`.
    pub fn restart_wait(&self, now: f64) {
        if let Some(job) = self.first_job() {
            job.set_waiting_since(now);
        }
    }

    fn first_job(&self) -> Option<Rc<JobState>> {
        self.jobs.borrow().first().cloned()
    }

    pub fn has_running_job(&self) -> bool {
        self.first_job().is_some_and(|job| job.is_running())
    }

    /// Stops the running job, or the first job if it does not wait for another tab.
    pub fn stop(&self, is_from_another_tab: bool) {
        let Some(job) = self.first_job() else { return };
        let is_about_to_run = !is_from_another_tab && self.remote_activity.get().is_none();
        if job.is_running() || is_about_to_run {
            job.stop.cancel();
        }
    }

    pub fn stop_all(&self) {
        for job in self.jobs.borrow().iter() {
            job.stop.cancel();
        }
    }

    /// Stops a turn or a compaction that has lost its lock. A job that calls no model restarts instead.
    pub fn interrupt_if_lock_lost(&self) {
        if self.activity.get().is_some()
            && let Some(job) = self.first_job().filter(|job| job.has_lost_lock())
        {
            job.stop.cancel();
        }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.activity.get()
    }

    /// Returns true if `activity` differs from the previous value.
    pub fn set_activity(&self, activity: Option<Activity>) -> bool {
        let is_changed = self.activity.replace(activity) != activity;
        self.interrupt_if_lock_lost();
        is_changed
    }

    pub fn remote_activity(&self) -> Option<Activity> {
        self.remote_activity.get()
    }

    pub fn set_remote_activity(&self, activity: Activity) {
        self.remote_activity.set(Some(activity).filter(|activity| *activity != Activity::Idle));
    }

    /// Records that another tab changed the history. `was_in_turn` is true if a turn was running before that change.
    pub fn record_remote_change(&self, was_in_turn: bool) {
        let has_lost_lock = self.first_job().is_some_and(|job| job.has_lost_lock());
        if has_lost_lock || was_in_turn && self.activity.get().is_some() {
            self.has_conflict.set(true);
        }
    }

    pub fn has_conflict(&self) -> bool {
        self.has_conflict.get()
    }

    pub fn clear_conflict(&self) {
        self.has_conflict.set(false);
    }
}
