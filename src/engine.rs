//! The entry point of the core: dispatches commands.

use std::{cell::Cell, future::ready, rc::Rc};

use futures_util::FutureExt;
use serde::Serialize;

use crate::{
    features::{
        FeatureHooks, database, notes, replication,
        search::query,
        session_list,
        transfer::{
            bulk_import::import_new_chats, export, fork, import, import_notes::import_notes, upgrade,
        },
    },
    model::{Command, InputValue, Note, Options, Result, SessionCommand, session_not_found},
    platform::JsonValue,
    ports::{CancellationToken, Host, LocalBoxFuture, Store, Transaction},
    session::{
        branch::pages::PAGE_SIZE,
        compaction::schedule::compact_manually,
        edit::{
            append::append_messages,
            operations::{self, HistoryEdit, run_edit},
            pin::set_pinned,
            update::update_message,
        },
        read::{get_message, get_messages},
        registry::SessionRegistry,
        request::builder::preview_request,
        runtime::Runtime,
        state::session::Session,
        transaction,
        turn::{
            enqueue::{cancel_queued, enqueue_turn},
            resume::{ResumeKind, resume_turn},
            start::TurnKind,
        },
    },
};

type CommandFuture<'a> = LocalBoxFuture<'a, Result<JsonValue>>;

/// A transaction function that returns the changes to the notes, and the saved note, if any.
type NoteEdit<'a> = Box<dyn Fn(&Transaction) -> Result<(notes::NoteDiff, Option<Note>)> + 'a>;

/// The state of one `openSessions` call: a database, the app's callbacks and the open sessions.
pub struct Engine {
    registry: SessionRegistry,
    is_list_checked: Cell<bool>,
}

fn to_json_result<T: Serialize>(result: Result<T>) -> Result<JsonValue> {
    result.map(|value| JsonValue::from_serializable(&value))
}

/// Boxes `future`, and serializes its value.
fn to_command<'a, T: Serialize + 'a>(future: impl Future<Output = Result<T>> + 'a) -> CommandFuture<'a> {
    Box::pin(future.map(to_json_result))
}

impl Engine {
    pub fn new(host: Rc<dyn Host>, store: Rc<dyn Store>, options: Options) -> Result<Self> {
        Ok(Self {
            registry: SessionRegistry::new(Runtime::new(
                host,
                Rc::new(replication::ChangeTrackingStore(store)),
                options,
            )?),
            is_list_checked: Cell::new(false),
        })
    }

    /// Returns the uncalibrated token count of `text`.
    pub fn count_tokens(&self, text: &str) -> u32 {
        self.registry.runtime.count_tokens(text)
    }

    /// Call when the page is frozen or unloaded. A suspended page holds no lock, so other tabs may write before
    /// `resume`.
    pub fn suspend(&self) {
        self.registry.suspend();
    }

    pub fn resume(&self) {
        self.registry.runtime.resume();
    }

    pub fn close_store(&self) {
        self.registry.runtime.disconnect();
    }

    /// Runs a `Command`, or a `SessionCommand` if `session_id` is set. Cancelling `stop` aborts it.
    pub async fn run(
        &self,
        session_id: Option<&str>,
        command: JsonValue,
        stop: CancellationToken,
    ) -> Result<JsonValue> {
        self.registry.runtime.check_open()?;
        let command = InputValue::new("", command);
        let Some(id) = session_id else { return self.run_command(command.deserialize()?, &stop).await };
        let command = command.deserialize()?;
        if let SessionCommand::Refresh = command {
            // A session that is being opened may have been read just before the commit.
            self.registry.wait_for_openings().await;
        }
        let session = self.registry.find_open(id).ok_or_else(|| session_not_found(id))?;
        if !matches!(
            command,
            SessionCommand::Refresh | SessionCommand::Observe { .. } | SessionCommand::IsAtWork
        ) {
            self.registry.mark_used(&session);
        }
        run_session_command(&session, command, stop).await
    }

    fn run_command<'a>(&'a self, command: Command, stop: &'a CancellationToken) -> CommandFuture<'a> {
        let registry = &self.registry;
        let runtime = &self.registry.runtime;
        let edit_notes = |function: NoteEdit<'a>| -> CommandFuture {
            Box::pin(async move {
                let (changes, note) = transaction::write(runtime, function).await?;
                changes.emit_events(runtime);
                to_json_result(Ok(note))
            })
        };
        match command {
            Command::Start { id, title, settings, needs_snapshot } => Box::pin(async move {
                let settings = InputValue::new("", settings.value);
                to_json_result(
                    session_list::start_session(
                        registry,
                        id.map(|id| id.0),
                        title,
                        &settings,
                        needs_snapshot,
                    )
                    .await,
                )
            }),
            Command::Get { id, needs_snapshot } => {
                Box::pin(async move { to_json_result(registry.open(&id, needs_snapshot).await) })
            }
            Command::Release { id } => Box::pin(async move {
                registry.release(&id).await;
                Ok(JsonValue::default())
            }),
            Command::List { cursor, limit, checks, with_cursors } => Box::pin(async move {
                let limit = limit.map_or(PAGE_SIZE, |limit| limit.0);
                let checks = checks || !self.is_list_checked.get();
                let (list, has_checked) = transaction::read(runtime, |transaction| {
                    session_list::list_sessions(transaction, &cursor, limit, checks, with_cursors)
                })
                .await?;
                self.is_list_checked.update(|is_checked| is_checked || has_checked);
                Ok(list)
            }),
            Command::Delete { id } => {
                Box::pin(async move { to_json_result(replication::delete_chat(registry, &id.0).await) })
            }
            Command::Fork(request) => {
                Box::pin(async move { to_json_result(fork::fork_session(registry, request, stop).await) })
            }
            Command::Search { query, session_id, limit } => Box::pin(async move {
                let id = session_id.map(|id| id.0);
                let limit = limit.map_or(query::DEFAULT_LIMIT, |limit| limit.0);
                to_json_result(query::search_messages(runtime, &query, id.as_deref(), limit, stop).await)
            }),
            Command::ListNotes { session_id, every_scope } => {
                Box::pin(transaction::read(runtime, move |transaction| {
                    let notes = notes::list_notes(
                        transaction,
                        (!every_scope).then_some(session_id.as_ref().map(|id| id.0.as_str())),
                    )?;
                    to_json_result(Ok(notes.iter().map(Note::to_public).collect::<Vec<_>>()))
                }))
            }
            Command::SaveNote { note } => {
                edit_notes(Box::new(move |transaction| notes::save_note(runtime, transaction, &note)))
            }
            Command::DeleteNote { path, session_id } => edit_notes(Box::new(move |transaction| {
                Ok((
                    notes::delete_note(
                        runtime,
                        transaction,
                        &path,
                        session_id.as_ref().map(|id| id.0.as_str()),
                    )?,
                    None,
                ))
            })),
            Command::ClearNotes => {
                edit_notes(Box::new(|transaction| Ok((notes::clear_notes(runtime, transaction)?, None))))
            }
            Command::Clear => Box::pin(async { to_json_result(database::clear_database(registry).await) }),
            Command::GetDatabaseId => {
                Box::pin(async { to_json_result(database::get_or_create_id(runtime).await) })
            }
            Command::ListOutdated => {
                Box::pin(async { to_json_result(upgrade::list_legacy_chats(runtime).await) })
            }
            Command::Upgrade { id } => {
                Box::pin(async move { to_json_result(upgrade::upgrade_chat(registry, &id).await) })
            }
            Command::ExportSession { id, write } => Box::pin(async move {
                to_json_result(export::export_chat(runtime, &id.0, &write.value, stop).await)
            }),
            Command::ExportNotes => Box::pin(transaction::read(runtime, |transaction| {
                Ok(JsonValue::array(&export::load_note_lines(transaction, None)?))
            })),
            Command::ImportSession { lines } => Box::pin(async move {
                to_json_result(
                    import::import_chat(registry, &lines.value.as_array().unwrap_or_default(), stop).await,
                )
            }),
            Command::ImportNewSessions { chats } => Box::pin(async move {
                to_json_result(
                    import_new_chats(registry, &chats.value.as_array().unwrap_or_default(), stop).await,
                )
            }),
            Command::ImportNotes { lines } => {
                Box::pin(async move { to_json_result(import_notes(runtime, &lines).await) })
            }
            Command::Changes(request) => {
                Box::pin(
                    async move { to_json_result(replication::read_changes(runtime, &request, stop).await) },
                )
            }
            Command::ListDue => {
                Box::pin(runtime.read(|transaction| to_json_result(replication::list_due_chats(transaction))))
            }
            Command::Apply(request) => {
                Box::pin(
                    async move { to_json_result(replication::apply_changes(registry, &request, stop).await) },
                )
            }
            Command::Close => Box::pin(async {
                registry.close().await;
                Ok(JsonValue::default())
            }),
        }
    }
}

fn run_session_command(
    session: &Rc<Session>,
    command: SessionCommand,
    stop: CancellationToken,
) -> CommandFuture<'_> {
    let hooks = &FeatureHooks;
    let start_turn = |kind, request, stop| to_command(enqueue_turn(session, hooks, kind, request, stop));
    let resume = |kind, request, stop| to_command(resume_turn(session, hooks, kind, request, stop));
    let edit = |stop, function: HistoryEdit| to_command(run_edit(session, stop, function));
    match command {
        SessionCommand::Send(request) => start_turn(TurnKind::Send, request, stop),
        SessionCommand::Edit(request) => start_turn(TurnKind::Edit, request, stop),
        SessionCommand::Regenerate(request) => start_turn(TurnKind::Regenerate, request, stop),
        SessionCommand::ResolveToolCall(request) => resume(ResumeKind::ResolveToolCall, request, stop),
        SessionCommand::ContinueReply(request) => resume(ResumeKind::ContinueReply, request, stop),
        SessionCommand::CancelQueued { id } => to_command(async move { cancel_queued(session, &id).await }),
        SessionCommand::UpdateMessage { message_id, change } => {
            to_command(async move { update_message(session, &message_id, &change, stop).await })
        }
        SessionCommand::Stop { from_another_tab } => {
            session.stop(from_another_tab);
            to_command(ready(Ok(())))
        }
        SessionCommand::Compact { focus, through_message_id } => to_command(async move {
            compact_manually(session, hooks, focus.as_deref(), through_message_id.as_deref(), stop).await
        }),
        SessionCommand::Append { messages } => {
            to_command(async move { append_messages(session, &messages, stop).await })
        }
        SessionCommand::SwitchBranch { message_id, index } => edit(
            stop,
            Box::new(move |reader, write| operations::switch_branch(reader, write, &message_id, index)),
        ),
        SessionCommand::DeleteMessage { message_id } => {
            edit(stop, Box::new(move |reader, write| operations::delete_message(reader, write, &message_id)))
        }
        SessionCommand::Pin { message_id, pinned } => {
            edit(stop, Box::new(move |reader, write| set_pinned(reader, write, &message_id, pinned)))
        }
        SessionCommand::EditSummary { text, summary_id } => edit(
            stop,
            Box::new(move |reader, write| {
                operations::edit_summary(reader, write, &text.0, summary_id.as_deref())
            }),
        ),
        SessionCommand::UndoCompaction { summary_id } => edit(
            stop,
            Box::new(move |reader, write| operations::undo_compaction(reader, write, summary_id.as_deref())),
        ),
        SessionCommand::DropQuote { message_id } => {
            edit(stop, Box::new(move |reader, write| operations::drop_quote(reader, write, &message_id)))
        }
        SessionCommand::GetMessages { before, limit } => to_command(get_messages(session, before, limit)),
        SessionCommand::GetMessage { message_id } => to_command(get_message(session, message_id)),
        SessionCommand::LoadEarlier { through } => to_command(session.load_earlier(through)),
        SessionCommand::Preview { draft } => {
            to_command(preview_request(session, hooks, draft.map(|draft| draft.0).unwrap_or_default()))
        }
        SessionCommand::SetTitle { title } => {
            to_command(async move { session_list::set_title(session, &title, true).await })
        }
        SessionCommand::UpdateSettings { settings } => to_command(async move {
            session_list::update_settings(session, &InputValue::new("", settings.value)).await
        }),
        SessionCommand::Refresh => to_command(session.refresh()),
        SessionCommand::Observe { state } => {
            session.observe_remote_activity(state);
            to_command(ready(Ok(())))
        }
        SessionCommand::IsAtWork => to_command(ready(Ok(session.is_busy()))),
    }
}
