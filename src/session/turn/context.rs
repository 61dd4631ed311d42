//! The operations on a session that a running turn may perform.

use std::rc::Rc;

use crate::{
    context::{meter::ContextMeter, tokens::model_state::ModelState, tools::toolset::Toolset},
    history::Chat,
    model::{Activity, Event, Message, MessageView, RawJson, Result, ToolCall, TurnConfig, Usage},
    platform::JsonValue,
    ports::{Callback, LocalBoxFuture, Transaction, TransactionFuture},
    session::{
        branch::{reader::BranchReader, write::HistoryWrite},
        compaction::context::CompactionContext,
        hooks::{NoteAccess, SharedHooks},
        jobs::queue::RunningJob,
        request::{
            builder::RequestBuilder,
            callback::{CallbackStream, call_once, start_callback},
            setup::{begin_turn, resolve_turn_tools},
        },
        runtime::Runtime,
        state::session::{HeaderUpdate, Session, turn_recovered_error},
    },
    store::pending_messages::{PendingMessage, delete_checkpoints},
};

/// It exists only while the turn's job holds the queue. Each call to the app is aborted when that job is stopped.
#[derive(Clone, Copy)]
pub struct TurnContext<'a> {
    job: RunningJob<'a>,
    hooks: SharedHooks,
}

impl<'a> TurnContext<'a> {
    pub fn new(job: RunningJob<'a>, hooks: SharedHooks) -> Self {
        Self { job, hooks }
    }

    fn session(self) -> &'a Rc<Session> {
        self.job.session()
    }

    pub fn runtime(self) -> &'a Runtime {
        self.session().runtime()
    }

    pub fn chat(self) -> Rc<Chat> {
        self.session().chat()
    }

    pub fn is_stopped(self) -> bool {
        self.job.stop_token().is_cancelled()
    }

    pub fn read_branch<'f, T: 'static>(
        self,
        function: impl Fn(&BranchReader) -> Result<T> + 'f,
    ) -> TransactionFuture<'f, T>
    where
        'a: 'f,
    {
        self.session().read_branch(function)
    }

    pub fn begin_write(self) -> HistoryWrite {
        self.session().begin_write()
    }

    /// Returns a write that marks the turn as running, with `config` and `tools`.
    pub fn begin_start_write(self, config: &TurnConfig, tools: &Rc<Toolset>) -> HistoryWrite {
        let mut write = self.begin_write();
        begin_turn(self.session(), &mut write, config, tools);
        write
    }

    /// Commits `write`. The same transaction stores `checkpoint`, and removes `queued` from the message queue.
    pub async fn commit_start(
        self,
        write: HistoryWrite,
        checkpoint: &dyn Fn(&Chat) -> Option<PendingMessage>,
        queued: Option<&PendingMessage>,
    ) -> Result<()> {
        let session = self.session();
        let update = |transaction: &Transaction, chat: &mut Chat| {
            if let Some(checkpoint) = checkpoint(chat) {
                checkpoint.write(transaction, session.id())?;
            }
            queued.map_or(Ok(()), |queued| queued.claim(transaction, session.id()))
        };
        let remove_queued = || {
            if let Some(queued) = queued {
                session.pending().remove(&queued.name);
            }
        };
        session.commit_with(write, &update, &remove_queued).await
    }

    pub async fn commit(self, write: HistoryWrite) -> Result<()> {
        self.session().commit(write).await
    }

    /// Fails if the session was deleted, or if another tab has recovered the turn.
    pub fn check_running(self) -> Result<()> {
        let session = self.session();
        if session.is_deleted() {
            return Err(session.deleted_error());
        }
        if session.jobs().has_conflict() || !self.chat().state().turn.is_running() {
            return Err(turn_recovered_error());
        }
        Ok(())
    }

    /// Commits the `write` that ends the turn, with `update`, and deletes the reply's checkpoints.
    pub async fn commit_end(self, write: HistoryWrite, update: HeaderUpdate<'_>) -> Result<()> {
        let session = self.session();
        let update = |transaction: &Transaction, chat: &mut Chat| {
            delete_checkpoints(transaction, session.id());
            update(transaction, chat)
        };
        session.commit_with(write, &update, &|| session.pending().remove_checkpoint()).await
    }

    pub async fn write_checkpoint(self, checkpoint: &PendingMessage) -> Result<()> {
        let session = self.session();
        let write = |transaction: &Transaction| {
            if session.jobs().has_conflict() {
                return Err(turn_recovered_error());
            }
            checkpoint.write(transaction, session.id())
        };
        session.write_without_header(&write).await
    }

    pub fn emit(self, event: &Event) {
        self.session().emit(event);
    }

    pub fn set_activity(self, activity: Activity) {
        self.session().set_activity(Some(activity));
    }

    pub fn reply_view(self, reply: &Message) -> MessageView {
        self.session().reply_view(reply)
    }

    pub fn meter(self, chat: &Chat) -> ContextMeter<'_> {
        self.session().meter(chat)
    }

    /// Changes the calibration in memory. The turn's next commit stores it.
    pub fn update_model<T>(self, update: impl FnOnce(&mut ModelState) -> T) -> T {
        self.session().update_model(update)
    }

    /// Publishes the meter after a usage report.
    pub fn mark_usage_fresh(self) {
        self.session().mark_usage_fresh();
    }

    pub fn record_input(self, memory_tokens: u32, input_tokens: u32) {
        self.session().record_turn_input(memory_tokens, input_tokens);
    }

    pub fn record_summary_failure(self) {
        self.session().record_summary_failure();
    }

    /// Records that a step has ended, so that the time limit on compaction starts again.
    pub fn restart_wait(self) {
        self.session().jobs().restart_wait(self.runtime().host.now());
    }

    pub fn add_usage(self, usage: Usage) {
        self.session().add_usage(usage);
    }

    pub fn create_request_builder(self) -> RequestBuilder<'a> {
        RequestBuilder::new(self.session(), self.hooks)
    }

    /// Returns the context for a compaction before the request that `builder` builds.
    pub fn create_compaction_context<'b>(self, builder: &'b RequestBuilder<'b>) -> CompactionContext<'b>
    where
        'a: 'b,
    {
        CompactionContext::new(self.job, builder)
    }

    /// Returns the tools that a turn with `config` offers. Fails if one of `required_names` does not exist.
    pub async fn resolve_tools(self, config: &TurnConfig, required_names: &[String]) -> Result<Rc<Toolset>> {
        resolve_turn_tools(self.session(), config, required_names, self.job.stop_token()).await
    }

    pub fn start_stream(self, callback: &Callback) -> Result<CallbackStream<'a>> {
        start_callback(self.session(), callback, self.runtime().options.timeout_ms, self.job.stop_token())
    }

    /// Calls a callback that returns one value. `timeout_ms` defaults to the option `timeoutMs`.
    pub async fn call_app(self, callback: &Callback<'_>, timeout_ms: Option<f64>) -> Result<JsonValue> {
        let timeout_ms = timeout_ms.unwrap_or(self.runtime().options.timeout_ms);
        let result = call_once(self.session(), callback, timeout_ms, self.job.stop_token()).await;
        result.map_err(|failure| failure.error)
    }

    pub fn run_feature_tool<'f>(
        self,
        call: &'f ToolCall,
        notes: &'f mut NoteAccess,
    ) -> LocalBoxFuture<'f, Result<RawJson>>
    where
        'a: 'f,
    {
        self.hooks.run_tool(self.session(), call, notes)
    }
}
