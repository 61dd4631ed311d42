//! Runs a reply's open tool calls. A call that fails gets an error result.

use std::rc::Rc;

use super::{context::TurnContext, reply::StreamingReply};
use crate::{
    context::tools::{builtin::ASK_USER, toolset::Toolset},
    model::{
        Activity, AppTool, Approval, ErrorCode, InputValue, Part, Question, RawJson, Result, ToolCall,
        ToolResult, check_size, find_open_calls, invalid_argument,
    },
    ports::{Callback, LocalBoxFuture, OrderedFutures},
    session::hooks::NoteAccess,
};

pub struct ToolRunner<'a> {
    pub notes: NoteAccess,
    context: TurnContext<'a>,
    turn: u32,
    offered: Rc<Toolset>,
}

impl<'a> ToolRunner<'a> {
    pub fn new(context: TurnContext<'a>) -> Self {
        Self { notes: NoteAccess::default(), context, turn: 0, offered: Rc::default() }
    }

    pub fn configure(&mut self, turn: u32, offered: Rc<Toolset>) {
        self.turn = turn;
        self.offered = offered;
    }

    pub fn may_suspend_turn(&self) -> bool {
        self.offered.may_suspend_turn()
    }

    /// Returns true if `reply` had any open call. Calls that wait for the app stay open.
    pub async fn run_open_calls(&mut self, reply: &mut StreamingReply<'_>) -> Result<bool> {
        let open = find_open_calls(&reply.message.parts);
        let offered = self.offered.clone();
        let find_app_tool =
            |call: &ToolCall| offered.app_tool(&call.name).filter(|_| call.input_error.is_none());
        let is_parallel =
            |(_, call): &(usize, ToolCall)| find_app_tool(call).is_some_and(|tool| tool.is_parallel);
        for group in open.chunk_by(|one, next| is_parallel(one) && is_parallel(next)) {
            // A tool may have side effects, so its call is stored before it runs.
            reply.write_checkpoint().await;
            self.context.set_activity(Activity::Thinking);
            let (_, first) = &group[0];
            if find_app_tool(first).is_none() {
                let output = self.run_built_in(first, &mut reply.message.questions).await;
                append_result(reply, first, output.map(|output| first.to_result(Ok(output)))).await?;
                continue;
            }
            let runs =
                group.iter().filter_map(|(_, call)| Some(self.run_app_tool(call, find_app_tool(call)?)));
            let mut running = OrderedFutures::new(runs);
            let mut outcome = Ok(());
            for (index, call) in group {
                // A stop aborts the whole group, and the calls that had finished keep their results.
                match running.next_output().await.and_then(Result::transpose) {
                    Some(Ok(ToolOutcome::NeedsApproval)) => {
                        let asked = ToolCall { approval: Some(Approval::default()), ..call.clone() };
                        reply.replace_part(*index, Part::ToolCall(asked));
                    }
                    Some(Ok(ToolOutcome::Completed(result))) => {
                        outcome = outcome.and(append_result(reply, call, Ok(result)).await)
                    }
                    Some(Err(error)) => outcome = outcome.and(append_result(reply, call, Err(error)).await),
                    None => {}
                }
            }
            outcome?;
        }
        Ok(!open.is_empty())
    }

    /// Returns `None` for a call whose result the app supplies later.
    fn run_app_tool<'c>(
        &'c self,
        call: &'c ToolCall,
        tool: &'c AppTool,
    ) -> LocalBoxFuture<'c, Result<Option<ToolOutcome>>> {
        Box::pin(async move {
            let turn = self.turn;
            if tool.may_suspend_turn()
                && !call.is_approved()
                && self.context.call_app(&Callback::CheckCall { turn, call }, None).await?.as_bool()
                    == Some(true)
            {
                return Ok(Some(ToolOutcome::NeedsApproval));
            }
            if !tool.executes {
                return Ok(None);
            }
            let returned = self.context.call_app(&Callback::Tool { turn, call }, tool.timeout_ms).await?;
            let mut result = call.parse_result(&InputValue::new("", returned))?;
            self.context.runtime().ingest_files(result.files.iter_mut().collect()).await?;
            Ok(Some(ToolOutcome::Completed(result)))
        })
    }

    async fn run_built_in(&mut self, call: &ToolCall, questions: &mut Vec<Question>) -> Result<RawJson> {
        if let Some(reason) = &call.input_error {
            return Err(invalid_argument(&format!("The arguments could not be read: {reason}")));
        }
        match call.name.as_str() {
            name if !self.offered.offers(name) => {
                Err(invalid_argument(&format!("There is no tool named \"{name}\".")))
            }
            ASK_USER => ask_user(&call.input.to_input_value().get("questions"), questions),
            _ => self.context.run_feature_tool(call, &mut self.notes).await,
        }
    }
}

enum ToolOutcome {
    NeedsApproval,
    Completed(ToolResult),
}

/// Appends the result of `call` to `reply`. Fails only if the turn was stopped.
async fn append_result(
    reply: &mut StreamingReply<'_>,
    call: &ToolCall,
    outcome: Result<ToolResult>,
) -> Result<()> {
    let check_reply_size = |result: Part| {
        check_size(reply.message.byte_size().saturating_add(result.byte_size())).map(|()| result)
    };
    let result = match outcome.map(Part::ToolResult).and_then(check_reply_size) {
        Ok(result) => result,
        Err(error) if error.code == ErrorCode::Aborted => return Err(error),
        Err(error) => Part::ToolResult(call.to_result(Err(error.message.clone()))),
    };
    reply.append_chunk(&result).await;
    Ok(())
}

fn ask_user(input: &InputValue, questions: &mut Vec<Question>) -> Result<RawJson> {
    let asked = input.optional(InputValue::parse_array)?.filter(|asked| !asked.is_empty());
    for question in asked.ok_or_else(|| input.type_error("an array of at least one question"))? {
        question.get("text").parse_non_blank_string()?;
    }
    questions.append(&mut input.deserialize()?);
    Ok(RawJson::from_string("The user was asked, and answers in the next message."))
}
