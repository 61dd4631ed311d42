//! Pairs tool calls with results, and resolves the calls that wait for the app.

use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    json::{
        deserializer::{names, read_with},
        raw_json::RawJson,
        validate::InputValue,
    },
    part::{Approval, Part, ToolCall, ToolResult},
};

names!(PendingKind { Approval = "approval", Result = "result" });

/// A call that waits for `resolveToolCall`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct PendingToolCall {
    pub id: String,
    pub name: String,
    pub input: RawJson,
    pub message_id: String,
    pub needs: PendingKind,
}

/// A call with its index and its result's index in a message's parts.
#[derive(Clone, Copy)]
pub struct ToolInvocation<'a> {
    pub call: &'a ToolCall,
    pub call_index: usize,
    pub result_index: Option<usize>,
}

/// Pairs each result with the first open call that has its id, or else with the first open call.
pub fn pair_calls_with_results(parts: &[Part]) -> Vec<ToolInvocation<'_>> {
    let mut invocations = Vec::<ToolInvocation>::new();
    let mut open = Vec::<usize>::new();
    for (index, part) in parts.iter().enumerate() {
        match part {
            Part::ToolCall(call) => {
                open.push(invocations.len());
                invocations.push(ToolInvocation { call, call_index: index, result_index: None });
            }
            Part::ToolResult(result) if !open.is_empty() => {
                let matched = open
                    .iter()
                    .position(|open_index| invocations[*open_index].call.id == result.id)
                    .unwrap_or(0);
                invocations[open.remove(matched)].result_index = Some(index);
            }
            _ => {}
        }
    }
    invocations
}

/// Returns the calls that have no result, each with its index in `parts`.
pub fn find_open_calls(parts: &[Part]) -> Vec<(usize, ToolCall)> {
    let open =
        pair_calls_with_results(parts).into_iter().filter(|invocation| invocation.result_index.is_none());
    open.map(|invocation| (invocation.call_index, invocation.call.clone())).collect()
}

/// Appends an error result for each open call, which says that it did not run. An existing approval is kept.
pub fn decline_open_calls(parts: &mut Vec<Part>) {
    for (index, mut call) in find_open_calls(parts) {
        let is_approved = call.is_approved();
        let message = if is_approved {
            "The call was approved, but the chat moved on and it did not run."
        } else {
            "The call was declined, and did not run."
        };
        let result = call.to_result(Err(message.into()));
        if let Some(approval) = &mut call.approval {
            approval.approved = Some(is_approved);
        }
        parts[index] = Part::ToolCall(call);
        parts.push(Part::ToolResult(result));
    }
}

/// Makes each open, approved call wait for approval again. Returns true if there was one.
pub fn revoke_approvals(parts: &mut [Part]) -> bool {
    let mut approved_calls = find_open_calls(parts);
    approved_calls.retain(|(_, call)| call.is_approved());
    for (index, call) in &approved_calls {
        let approval = Some(Approval { approved: None, reason: None });
        parts[*index] = Part::ToolCall(ToolCall { approval, ..call.clone() });
    }
    !approved_calls.is_empty()
}

impl ToolCall {
    pub fn is_approved(&self) -> bool {
        self.approval.as_ref().is_some_and(|approval| approval.approved == Some(true))
    }

    /// Parses a tool's return value, which the host passes as `output` and `files`.
    pub fn parse_result(&self, return_value: &InputValue) -> Result<ToolResult> {
        let files = return_value.get("files").optional(InputValue::deserialize)?.unwrap_or_default();
        Ok(ToolResult { files, ..self.to_result(Ok(RawJson::from_value(&return_value.value.get("output")))) })
    }

    /// Describes this open call for `pendingCalls`.
    pub fn to_pending(&self, message_id: &str) -> PendingToolCall {
        let needs_approval = self.approval.is_some() && !self.is_approved();
        PendingToolCall {
            id: self.id.clone(),
            name: self.name.clone(),
            input: self.input.clone(),
            message_id: message_id.into(),
            needs: if needs_approval { PendingKind::Approval } else { PendingKind::Result },
        }
    }
}

/// The app's answer to a pending call.
pub struct ToolCallResolution {
    approval: Option<Approval>,
    /// The result, with an empty `id` and `name`. `None` for an approved call.
    pub result: Option<Part>,
}

read_with!(ToolCallResolution, ToolCallResolution::parse);

impl ToolCallResolution {
    fn parse(answer: &InputValue) -> Result<Self> {
        answer.parse_object(&["approved", "reason", "output", "error", "providerData"])?;
        let output = answer.get("output");
        let placeholder_call = ToolCall::default();
        let approved = answer.get("approved").optional(InputValue::parse_bool)?;
        let reason = answer.get("reason").optional(InputValue::parse_string)?;
        let error = answer.get("error").optional(InputValue::parse_string)?;
        let result = match (approved, error, output.value.is_null()) {
            (Some(true), None, true) => None,
            (Some(false), None, true) => {
                let message = ["The user denied this call. ", reason.as_deref().unwrap_or_default()].concat();
                Some(placeholder_call.to_result(Err(message.trim_end().into())))
            }
            (None, Some(error), true) => Some(placeholder_call.to_result(Err(error))),
            (None, None, false) => Some(placeholder_call.parse_result(&output)?),
            _ => {
                return Err(
                    answer.type_error("an object with exactly one of `approved`, `output` and `error`")
                );
            }
        };
        let provider_data = RawJson::from_value(&answer.value.get("providerData"));
        Ok(Self {
            approval: approved.map(|_| Approval { approved, reason }),
            result: result.map(|result| Part::ToolResult(ToolResult { provider_data, ..result })),
        })
    }

    pub fn resolved_kind(&self) -> PendingKind {
        if self.approval.is_some() { PendingKind::Approval } else { PendingKind::Result }
    }

    /// Writes the approval and the result into `parts`, for the open call `id`.
    pub fn apply(&self, parts: &mut Vec<Part>, id: &str) {
        let Some((index, mut call)) = find_open_calls(parts).into_iter().find(|(_, call)| call.id == id)
        else {
            return;
        };
        if let Some(Part::ToolResult(result)) = self.result.clone() {
            parts.push(Part::ToolResult(ToolResult { id: id.into(), name: call.name.clone(), ..result }));
        }
        call.approval = self.approval.clone().or(call.approval);
        parts[index] = Part::ToolCall(call);
    }
}
