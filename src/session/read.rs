//! Reads messages of the active branch for the app.

use super::{
    branch::pages::{PAGE_SIZE, read_page, read_views},
    state::session::Session,
};
use crate::{
    model::{MessagePage, MessageView},
    ports::TransactionFuture,
};

/// Returns the newest `limit` messages before the sequence number `before`.
pub fn get_messages(
    session: &Session,
    before: Option<u32>,
    limit: Option<u32>,
) -> TransactionFuture<'_, MessagePage> {
    session.read_branch(move |reader| {
        // Both reads are registered before either result is used, so that they are loaded together.
        let page = read_page(reader, 0..before.unwrap_or(u32::MAX), limit.unwrap_or(PAGE_SIZE));
        reader.check_version()?;
        let (page, has_losses) = page?;
        session.check_losses(reader.chat, has_losses)?;
        Ok(page)
    })
}

pub fn get_message(session: &Session, id: String) -> TransactionFuture<'_, Option<MessageView>> {
    session.read_branch(move |reader| {
        let found = reader.find_by_id(&id);
        reader.check_version()?;
        let Some(found) = found? else { return Ok(None) };
        Ok(read_views(reader, &[found.sequence])?.pop())
    })
}
