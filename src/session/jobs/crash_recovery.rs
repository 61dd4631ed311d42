//! Moves the partial reply and the queued messages of a crashed tab into the history.

use crate::{
    model::{Activity, ErrorCode, Event, Result, conflict_error},
    session::{
        branch::{reader::BranchReader, suspended_turn::put_reply, write::HistoryWrite},
        state::session::Session,
    },
    store::pending_messages::PendingMessage,
};

/// Returns true if another tab, running or crashed, has unfinished work in `session`.
pub fn has_foreign_work(session: &Session) -> bool {
    let has_foreign_turn = session.chat().state().turn.is_running() && !session.jobs().has_running_job();
    has_foreign_turn || session.jobs().remote_activity().is_some() || session.pending().has_foreign_messages()
}

/// Commits the stored checkpoint, and the queued messages up to those named in `earlier_messages`.
/// The caller holds the queue and has refreshed `session`. Unless `is_exclusive`, the other tab may still run.
pub async fn recover_abandoned_work(
    session: &Session,
    is_exclusive: bool,
    earlier_messages: &[String],
) -> Result<()> {
    let mut abandoned = session.pending().others();
    abandoned.retain(|pending| {
        pending.is_checkpoint() || earlier_messages.iter().any(|name| pending.is_up_to(name))
    });
    let is_in_turn = session.chat().state().turn.is_running();
    let version = session.chat().state().version;
    let is_unfinished = is_in_turn || !abandoned.is_empty();
    let has_remote_activity = session.jobs().remote_activity().is_some();
    if !is_exclusive
        && (is_unfinished || has_remote_activity)
        && session.runtime().host.is_busy_elsewhere(session.id()).await
    {
        return if is_in_turn { Err(conflict_error()) } else { Ok(()) };
    }
    session.jobs().set_remote_activity(Activity::Idle);
    if !is_unfinished {
        if has_remote_activity {
            session.publish_status();
        }
        return Ok(());
    }
    // A resumed reply replaces its stored version. Queued messages follow it in a second commit.
    let is_resumed =
        abandoned.first().is_some_and(|first| first.message.merge_metadata.edited_at.is_explicit());
    if is_resumed {
        abandoned.truncate(1);
    }
    let build = |reader: &BranchReader| {
        if reader.chat.state().version != version {
            return Err(conflict_error());
        }
        build_recovery_write(reader, session.begin_write(), &abandoned, is_resumed)
    };
    commit_recovery(session, session.read_branch(build).await?, &abandoned).await?;
    if is_resumed {
        Box::pin(recover_abandoned_work(session, is_exclusive, earlier_messages)).await?;
    }
    Ok(())
}

fn build_recovery_write(
    reader: &BranchReader,
    mut write: HistoryWrite,
    abandoned: &[PendingMessage],
    is_resumed: bool,
) -> Result<HistoryWrite> {
    if !is_resumed {
        write.turn_mut().take_resumed_index();
    }
    let mut added_ids = Vec::new();
    for mut message in abandoned.iter().map(PendingMessage::to_abandoned_message) {
        match reader.find_by_id(&message.id)? {
            // A rebuild has put the reply back on the active branch.
            Some(stored) if is_resumed => {
                let storage_index = reader.storage_index_of(&stored)?;
                write.turn_mut().set_resumed_index(storage_index);
            }
            stored if stored.is_some() || added_ids.contains(&message.id) => {
                message.id = reader.runtime.new_id()
            }
            _ => {}
        }
        added_ids.push(message.id.clone());
        put_reply(reader.runtime, &mut write, message)?;
    }
    write.calibration_mut().reset_usage();
    write.end_turn();
    Ok(write)
}

async fn commit_recovery(session: &Session, write: HistoryWrite, abandoned: &[PendingMessage]) -> Result<()> {
    let claim = |transaction: &_, _: &mut _| {
        abandoned.iter().try_for_each(|pending| pending.claim(transaction, session.id()))
    };
    let remove_pending = || {
        for pending in abandoned {
            session.pending().remove(&pending.name);
        }
    };
    let result = session.commit_with(write, &claim, &remove_pending).await;
    match &result {
        Ok(()) => session.emit(&Event::Checkpoint { message: None }),
        // The reply is shown as ended, although the full disk keeps it out of the history.
        Err(error) if error.code == ErrorCode::StorageFull => {
            if let Some(checkpoint) = abandoned.first().filter(|first| first.is_checkpoint()) {
                let message = Some(session.reply_view(&checkpoint.to_abandoned_message()));
                session.emit(&Event::Draft { message });
            }
        }
        Err(_) => {}
    }
    result
}
