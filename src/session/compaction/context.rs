//! The operations on a session that a compaction on the queue may perform.

use std::rc::Rc;

use crate::{
    model::{Activity, Result},
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        branch::write::HistoryWrite, jobs::queue::RunningJob, request::builder::RequestBuilder,
        state::session::Session,
    },
};

/// It exists only while a job holds the queue. Code that only reads and summarizes takes a `Session` instead.
#[derive(Clone, Copy)]
pub struct CompactionContext<'a> {
    job: RunningJob<'a>,
    builder: &'a RequestBuilder<'a>,
}

impl<'a> CompactionContext<'a> {
    /// `builder` describes the next request, for which the compaction makes room.
    pub fn new(job: RunningJob<'a>, builder: &'a RequestBuilder<'a>) -> Self {
        Self { job, builder }
    }

    pub(super) fn session(self) -> &'a Rc<Session> {
        self.job.session()
    }

    pub(super) fn builder(self) -> &'a RequestBuilder<'a> {
        self.builder
    }

    pub(super) fn stop_token(self) -> &'a CancellationToken {
        self.job.stop_token()
    }

    pub(super) fn mark_compacting(self) {
        self.session().set_activity(Some(Activity::Compacting));
    }

    pub(super) fn begin_write(self) -> HistoryWrite {
        self.session().begin_write()
    }

    pub(super) fn commit(self, write: HistoryWrite) -> LocalBoxFuture<'a, Result<()>> {
        self.session().commit(write)
    }
}
