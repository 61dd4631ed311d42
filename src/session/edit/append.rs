//! Stores messages without calling a model.

use std::rc::Rc;

use crate::{
    model::{
        Error, ErrorCode, InputValue, Message, Part, RawJson, Result, Role, SortedIndex, Usage, hash_text,
    },
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        branch::{reader::BranchReader, suspended_turn::decline_pending_calls},
        jobs::queue::Job,
        state::session::Session,
    },
};

pub fn duplicate_id_error(id: &str) -> Error {
    ErrorCode::Conflict.error(&format!("The message id \"{id}\" is already on the active branch."))
}

pub async fn append_messages(
    session: &Rc<Session>,
    messages: &InputValue,
    signal: CancellationToken,
) -> Result<()> {
    let messages = messages.parse_array()?;
    let mut job = Job::for_edit(session, signal);
    job.acquire(false).await?;
    // The commit checks the header's revision, so a refresh is needed only after a conflict or for a recovery.
    if !session.chat().state().turn.is_running() && session.pending().others().is_empty() {
        match commit_messages(session, &messages).await {
            Err(error) if error.code == ErrorCode::Conflict => {}
            outcome => return outcome,
        }
    }
    job.run_edit(&|| commit_messages(session, &messages)).await
}

fn parse_message(session: &Session, input: &InputValue, input_ids: &mut Vec<String>) -> Result<Message> {
    let role =
        [Role::User, Role::Assistant][input.get("role").parse_variant_index(&["user", "assistant"])?];
    let id = input.get("id").optional(InputValue::parse_id)?;
    input_ids.extend(id.clone());
    let mut message =
        session.runtime().new_message(id, role, Part::parse_all(&input.get("content"), role == Role::User)?);
    message.created_at =
        input.get("createdAt").optional(InputValue::parse_time)?.unwrap_or(message.created_at);
    message.metadata = RawJson::from_value(&input.value.get("metadata"));
    message.model = input.get("model").optional(InputValue::parse_string)?;
    message.usage = input.get("usage").optional(Usage::parse)?;
    message.check_size().map(|()| message)
}

fn commit_messages<'a>(session: &'a Session, messages: &'a [InputValue]) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        if messages.is_empty() {
            return Ok(());
        }
        let mut write = session.begin_write();
        let meter = session.meter(&write.chat);
        let initial_tokens = meter.snapshot().current_tokens;
        let limits = meter.limits();
        if write.chat.state().turn.suspended().is_some() {
            let decline_calls = |reader: &BranchReader| {
                let mut write = session.begin_write();
                decline_pending_calls(reader, &mut write).map(|_| write)
            };
            write = session.read_branch(decline_calls).await?;
        }
        write.indexes_partial_block = messages.len() > 1;
        let mut time_slicer = session.runtime().time_slicer();
        let mut input_ids = Vec::new();
        let mut added_tokens = 0_u32;
        for input in messages {
            let mut message = parse_message(session, input, &mut input_ids)?;
            if message.has_external_files() {
                session.runtime().ingest_part_files(&mut message.parts).await?;
            }
            let mut counted = session.runtime().count_message(0, message);
            added_tokens = added_tokens.saturating_add(counted.tokens(0));
            if counted.message.role == Role::Assistant {
                Rc::make_mut(&mut counted).message.context_tokens =
                    Some(initial_tokens.saturating_add(limits.to_model_tokens(added_tokens)));
            }
            write.push_counted_message(counted)?;
            time_slicer.yield_if_needed().await;
        }
        if let Some(id) = find_duplicate(&input_ids) {
            return Err(duplicate_id_error(id));
        }
        if !input_ids.is_empty()
            && let Some(duplicate) = session.read_branch(|reader| reader.find_by_any_id(&input_ids)).await?
        {
            return Err(duplicate_id_error(&duplicate.message.id));
        }
        session.commit(write).await
    })
}

fn find_duplicate(ids: &[String]) -> Option<&String> {
    let hash_index = SortedIndex::new(&ids.iter().map(|id| hash_text(id)).collect::<Vec<_>>());
    ids.iter().find(|id| {
        hash_index.positions(hash_text(id)).iter().filter(|index| ids[**index] == **id).count() > 1
    })
}
