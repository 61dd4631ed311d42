//! Reads a client's response stream into the reply.

use super::{context::TurnContext, reply::StreamingReply};
use crate::{
    context::{
        client::response::{ModelResponse, invalid_chunk_error},
        errors::failure::CallFailure,
    },
    model::{
        Activity, Event, Part, Request, Result, StreamChunk, ToolCall, ToolResult, TurnConfig, Usage,
        aborted_error, check_size, find_open_calls, invalid_argument, pair_calls_with_results,
    },
    ports::Callback,
    session::request::callback::StreamEvent,
};

/// Reads the response to one request.
pub struct ResponseReader<'a, 'r> {
    pub response: ModelResponse,
    context: TurnContext<'a>,
    reply: &'r mut StreamingReply<'a>,
    config: &'r TurnConfig,
    /// Calls may be suspended, so the app must be able to distinguish them by id.
    needs_distinct_ids: bool,
    first_part: usize,
    /// A tool may have run on the client's side.
    may_have_run_tool: bool,
    has_result: bool,
    /// The ids of calls whose input has streamed, and that have no result.
    streaming_call_ids: Vec<String>,
}

impl<'a, 'r> ResponseReader<'a, 'r> {
    pub fn new(
        context: TurnContext<'a>,
        reply: &'r mut StreamingReply<'a>,
        config: &'r TurnConfig,
        needs_distinct_ids: bool,
    ) -> Self {
        Self {
            response: ModelResponse { bytes: reply.message.byte_size(), ..ModelResponse::default() },
            first_part: reply.message.parts.len(),
            // The only calls that a request can carry open are approved ones.
            may_have_run_tool: !find_open_calls(&reply.message.parts).is_empty(),
            has_result: false,
            streaming_call_ids: Vec::new(),
            context,
            reply,
            config,
            needs_distinct_ids,
        }
    }

    /// Returns the number of the reply's parts that a retry keeps, or `None` if a retry might run a tool twice.
    pub fn retained_part_count(&self) -> Option<usize> {
        let parts = &self.reply.message.parts;
        if !self.may_have_run_tool {
            return Some(self.first_part);
        }
        let last_result = parts.iter().rposition(|part| matches!(part, Part::ToolResult(_)))?;
        let is_settled =
            self.has_result && self.streaming_call_ids.is_empty() && find_open_calls(parts).is_empty();
        is_settled.then_some(self.first_part.max(last_result + 1))
    }

    pub async fn read_stream(&mut self, request: &Request) -> Result<(), CallFailure> {
        let context = self.context;
        context.set_activity(Activity::Thinking);
        self.reply.message.model = request.model.clone().or(self.reply.message.model.take());
        let callback =
            Callback::Chat { request, use_summary_client: false, turn: Some(self.config.turn_number) };
        let mut call = context.start_stream(&callback)?;
        let outcome = async {
            loop {
                match call.next(&mut self.reply.checkpoint_timer).await? {
                    StreamEvent::End if self.response.is_interrupted => return Err(aborted_error().into()),
                    StreamEvent::End => return Ok(()),
                    StreamEvent::Tick => self.reply.write_checkpoint().await,
                    StreamEvent::Value(chunk) => {
                        let chunk = self.response.read_chunk(chunk)?;
                        self.apply_chunk(chunk).await?;
                    }
                }
            }
        };
        let outcome = outcome.await;
        let usage = self.response.total_usage();
        let message = &mut self.reply.message;
        context.add_usage(usage);
        if usage != Usage::default() {
            message.usage = Some(message.usage.unwrap_or_default().plus(Usage { requests: 1.0, ..usage }));
        }
        outcome
    }

    async fn apply_chunk(&mut self, chunk: StreamChunk) -> Result<()> {
        let context = self.context;
        let reply = &mut *self.reply;
        match chunk {
            StreamChunk::Part(part) => return self.apply_part(part).await,
            StreamChunk::Start { message_id, model } => {
                reply.message.model = model.or(reply.message.model.take());
                if let Some(id) = message_id.filter(|_| !reply.is_announced())
                    && context.read_branch(|reader| reader.find_by_id(&id)).await?.is_none()
                {
                    reply.message.id = id;
                }
            }
            StreamChunk::Metadata(metadata) => {
                let merged = reply.message.metadata.merge(metadata);
                self.response.bytes = (self.response.bytes + merged.byte_size())
                    .saturating_sub(reply.message.metadata.byte_size());
                check_size(self.response.bytes)?;
                reply.message.metadata = merged;
                reply.mark_unsaved();
                reply.emit_draft();
            }
            StreamChunk::ToolInput { id, name, text } => {
                reply.announce().await;
                context.emit(&Event::ToolInputDelta {
                    message_id: &reply.message.id,
                    id: &id,
                    name: &name,
                    text: &text,
                });
                self.may_have_run_tool |= self.config.client_runs_tools;
                if !self.streaming_call_ids.contains(&id) {
                    self.streaming_call_ids.push(id);
                }
            }
            StreamChunk::Usage(_)
            | StreamChunk::Finish(_)
            | StreamChunk::Interrupted
            | StreamChunk::OmittedFile(_) => {}
        }
        Ok(())
    }

    async fn apply_part(&mut self, mut part: Part) -> Result<()> {
        let replaced = match &mut part {
            Part::ToolCall(call) => self.locate_call(call),
            Part::ToolResult(result) => self.locate_result(result)?,
            Part::Data(data) if data.id.is_some() => {
                let is_same = |part: &Part| matches!(part, Part::Data(old) if old.name == data.name && old.id == data.id);
                self.reply.message.parts.iter().rposition(is_same)
            }
            Part::Text(text_part) if !text_part.text.is_empty() => {
                self.context.set_activity(Activity::Responding);
                None
            }
            _ => None,
        };
        self.response.bytes -= replaced.map_or(0, |index| self.reply.message.parts[index].byte_size());
        check_size(self.response.bytes)?;
        if !part.files().is_empty() {
            self.context
                .runtime()
                .ingest_part_files(std::slice::from_mut(&mut part))
                .await
                .map_err(invalid_chunk_error)?;
        }
        match replaced {
            Some(index) => self.reply.replace_part(index, part),
            None => self.reply.append_chunk(&part).await,
        }
        Ok(())
    }

    /// Returns the index of the part that `call` replaces. Makes the id of a new call unique if that is needed.
    fn locate_call(&mut self, call: &mut ToolCall) -> Option<usize> {
        let open = find_open_calls(&self.reply.message.parts);
        let find_open_index = |id: &str| open.iter().find(|(_, open)| open.id == id).map(|(index, _)| *index);
        if self.config.client_runs_tools {
            self.may_have_run_tool = true;
            return find_open_index(&call.id);
        }
        // Only the app approves a call that the session runs.
        call.approval = None;
        while self.needs_distinct_ids && find_open_index(&call.id).is_some() {
            call.id.push('_');
        }
        None
    }

    /// Returns the index of the part that `result` replaces.
    fn locate_result(&mut self, result: &ToolResult) -> Result<Option<usize>> {
        let mut invocations = pair_calls_with_results(&self.reply.message.parts);
        invocations.retain(|invocation| invocation.call.id == result.id);
        let answered =
            invocations.iter().find(|invocation| invocation.result_index.is_none()).or(invocations.last());
        let answered = answered.ok_or_else(|| {
            invalid_chunk_error(invalid_argument(&format!(
                "`chunk.id` must be the id of a call in this reply, got \"{}\".",
                result.id
            )))
        })?;
        self.may_have_run_tool = true;
        self.has_result = true;
        self.streaming_call_ids.retain(|id| *id != result.id);
        Ok(answered.result_index)
    }
}
