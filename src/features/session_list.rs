//! Lists, starts and configures sessions.

use super::notes::{self, NoteDiff};
use crate::{
    history::{Chat, VersionedSettings},
    model::{InputValue, Result, SessionList},
    platform::JsonValue,
    ports::Transaction,
    session::{registry::SessionRegistry, state::session::Session},
    store::chats,
};

/// Returns a page of headers, and whether it checked for chats that corruption has removed from the list. Only the last
/// page checks, and only if `checks` is true.
pub fn list_sessions(
    transaction: &Transaction,
    cursor: &str,
    limit: u32,
    checks: bool,
    with_cursors: bool,
) -> Result<(JsonValue, bool)> {
    let mut headers = chats::list_header_records(transaction, cursor, limit.saturating_add(1))?;
    let has_more = headers.len() > limit as usize;
    if checks && !has_more {
        chats::check_listed(transaction)?;
    }
    headers.truncate(limit as usize);
    let cursor = headers.last().filter(|_| has_more).map(chats::get_record_cursor);
    let cursors = headers.iter().filter(|_| with_cursors).map(chats::get_record_cursor).collect();
    Ok((JsonValue::from_serializable(&SessionList { heads: headers, cursor, cursors }), checks && !has_more))
}

/// Starts a chat, or opens the one with that `id`. Of `settings`, only `private: true` applies to an existing chat.
pub async fn start_session(
    registry: &SessionRegistry,
    id: Option<String>,
    title: Option<String>,
    settings: &InputValue,
    resets_snapshot: bool,
) -> Result<String> {
    let id = registry.start(id, title, settings, resets_snapshot).await?;
    if settings.get("private").parse_optional_bool()?
        && let Some(session) = registry.find_open(&id).filter(|session| !session.chat().settings().private)
    {
        let change =
            InputValue::new("", JsonValue::object(&[("private", JsonValue::from_serializable(&true))]));
        update_settings(&session, &change).await?;
    }
    Ok(id)
}

pub async fn update_settings(session: &Session, change: &InputValue) -> Result<()> {
    let runtime = session.runtime();
    let update = &|transaction: &Transaction, chat: &mut Chat| {
        let mut settings_record = VersionedSettings::clone(&chat.settings_record);
        settings_record.update(change, chat.next_timestamp(runtime.host.now()), runtime.new_uid())?;
        chat.set_settings_record(settings_record);
        if !change.get("private").parse_optional_bool()? {
            return Ok(NoteDiff::default());
        }
        notes::edit_notes(runtime, transaction, Some(session.id()), &mut |notes| {
            notes::move_to_own_scope(notes, session.id());
            Ok(())
        })
    };
    session.update_header(update).await?.emit_events(runtime);
    Ok(())
}

/// Sets the title. An existing title is replaced only if `replaces` is true.
pub async fn set_title(session: &Session, title: &str, replaces: bool) -> Result<()> {
    let update = &|_: &Transaction, chat: &mut Chat| {
        let mut settings_record = VersionedSettings::clone(&chat.settings_record);
        if replaces {
            settings_record.set_title(title.into(), chat.next_timestamp(session.runtime().host.now()));
        } else {
            settings_record.suggest_title(title);
        }
        chat.set_settings_record(settings_record);
        Ok(())
    };
    session.update_header(update).await
}
