//! Opens, tracks and releases sessions.

use std::{cell::RefCell, rc::Rc};

use super::{
    jobs::tab_monitor::{monitor_other_tabs, recover_if_abandoned},
    runtime::Runtime,
    state::session::Session,
};
use crate::{
    history::{Chat, VersionedSettings},
    model::{ErrorCode, HlcTimestamp, InputValue, Result, SessionRecord, Uid},
    ports::{FifoGuard, FifoMutex, LocalBoxFuture},
};

/// The number of recently used sessions that keep their message cache.
const MAX_CACHED_SESSIONS: usize = 4;

pub struct SessionRegistry {
    pub runtime: Rc<Runtime>,
    /// Ordered from least to most recently used.
    sessions: RefCell<Vec<Rc<Session>>>,
    opening: FifoMutex,
}

impl SessionRegistry {
    pub fn new(runtime: Rc<Runtime>) -> Self {
        Self { runtime, sessions: RefCell::default(), opening: FifoMutex::default() }
    }

    pub fn find_open(&self, id: &str) -> Option<Rc<Session>> {
        let sessions = &mut *self.sessions.borrow_mut();
        sessions.retain(|session| !session.is_deleted());
        sessions.iter().find(|session| session.id() == id).cloned()
    }

    /// Marks `session` as the most recently used.
    pub fn mark_used(&self, session: &Rc<Session>) {
        let sessions = &mut *self.sessions.borrow_mut();
        sessions.retain(|open| !Rc::ptr_eq(open, session));
        sessions.push(session.clone());
        if let Some(evicted) = sessions.iter().rev().nth(MAX_CACHED_SESSIONS)
            && evicted.jobs().job_count() == 0
        {
            evicted.clear_cache();
        }
    }

    /// Completes when no session is being opened.
    pub async fn wait_for_openings(&self) {
        drop(self.opening.lock().await);
    }

    /// No session is opened while the guard is held.
    pub async fn lock_openings(&self) -> FifoGuard {
        self.opening.lock().await
    }

    pub fn mark_all_deleted(&self) {
        for session in self.sessions.take() {
            session.mark_deleted();
        }
    }

    /// Returns a new chat that is not stored yet.
    pub fn create_chat(&self, id: &str, created_at: f64) -> Chat {
        let instance = self.runtime.new_uid();
        let mut chat = Chat {
            header: SessionRecord { id: id.into(), instance, ..SessionRecord::default() },
            ..Chat::default()
        };
        chat.set_settings_record(VersionedSettings::new(
            instance,
            created_at,
            &self.runtime.options.defaults,
        ));
        chat
    }

    /// Returns a session that is empty until it is refreshed.
    pub fn create_unloaded_session(&self, id: &str, is_published: bool) -> Rc<Session> {
        let chat =
            Chat { header: SessionRecord { id: id.into(), ..SessionRecord::default() }, ..Chat::default() };
        Session::new(&self.runtime, chat, is_published)
    }

    /// Returns the session with its stored state. If it is not open yet, `is_published` sets whether it emits events.
    pub fn load<'a>(
        &'a self,
        id: &'a str,
        is_published: bool,
    ) -> LocalBoxFuture<'a, Result<Option<Rc<Session>>>> {
        Box::pin(async move {
            // If the open session was deleted, a new session with the same `id` may exist.
            for session in
                self.find_open(id).into_iter().chain([self.create_unloaded_session(id, is_published)])
            {
                match session.refresh().await {
                    Err(error) if error.code == ErrorCode::NotFound => {}
                    outcome => return outcome.map(|()| Some(session)),
                }
            }
            Ok(None)
        })
    }

    /// Opens the session for the app, and returns whether it exists. `needs_snapshot` makes it publish its full state.
    pub fn open<'a>(&'a self, id: &'a str, needs_snapshot: bool) -> LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let guard = self.opening.lock().await;
            if needs_snapshot && let Some(open) = self.find_open(id) {
                open.reset_snapshot();
            }
            let Some(session) = self.load(id, true).await? else { return Ok(false) };
            if self.find_open(id).is_none() {
                self.sessions.borrow_mut().insert(0, session.clone());
                drop(guard);
                recover_if_abandoned(&session).await;
                self.runtime.host.spawn(Box::pin(monitor_other_tabs(session)));
            }
            Ok(true)
        })
    }

    /// Creates a session, or opens the existing one with `id`. Returns its id.
    pub async fn start(
        &self,
        id: Option<String>,
        title: Option<String>,
        settings: &InputValue,
        needs_snapshot: bool,
    ) -> Result<String> {
        let runtime = &self.runtime;
        let now = runtime.monotonic_now();
        let may_exist = id.is_some();
        let id = id.unwrap_or_else(|| runtime.new_id());
        let mut chat = self.create_chat(&id, now.floor());
        let mut settings_record = VersionedSettings::clone(&chat.settings_record);
        let timestamp = HlcTimestamp::from_import_time(now);
        settings_record.update(settings, timestamp, runtime.new_uid())?;
        if let Some(title) = title {
            settings_record.set_title(title, timestamp);
        }
        chat.set_settings_record(settings_record);
        if may_exist && self.open(&id, needs_snapshot).await? {
            return Ok(id);
        }
        let session = Session::new(runtime, chat, false);
        let create = &|_: &_, chat: &mut Chat| {
            // If another tab stored a session with this `id` first, its record stays unchanged.
            if chat.header.revision == Uid::default() {
                chat.header.updated_at = runtime.monotonic_now();
            }
            Ok(())
        };
        session.update_header(create).await?;
        if self.open(&id, needs_snapshot).await? { Ok(id) } else { Err(session.deleted_error()) }
    }

    /// Releases a session that the app no longer references, unless it is busy.
    pub async fn release(&self, id: &str) {
        let _guard = self.opening.lock().await;
        if let Some(session) = self.find_open(id).filter(|session| session.is_idle()) {
            session.release();
            self.sessions.borrow_mut().retain(|open| !Rc::ptr_eq(open, &session));
        }
    }

    pub fn suspend(&self) {
        self.runtime.suspend();
        for session in self.sessions.borrow().iter() {
            session.jobs().interrupt_if_lock_lost();
        }
    }

    /// Stops all jobs, and waits until their results are stored.
    pub async fn close(&self) {
        self.runtime.closing.cancel();
        let sessions = self.sessions.take();
        for session in &sessions {
            session.jobs().stop_all();
        }
        for session in sessions {
            session.jobs().wait_for_queue().await;
            session.wait_for_writes().await;
        }
    }
}
