//! Approvals, updates, forks and the options of a turn.

use serde_json::{Value, json};

use super::{
    Chat,
    actions::{Action, InjectedFault, assert_json_eq},
    reference::Node,
};
use crate::harness::{CHAT_ID, MockResponse, as_array, as_str, find_markers};

/// Returns `parts` without approvals and the results of declined calls, which any later turn may add.
pub fn strip_declined_results(parts: &Value) -> Value {
    let is_declined =
        |part: &&Value| part["output"].as_str().is_some_and(|output| output.contains("did not run"));
    let without_approval = |part: &Value| {
        let mut part = part.clone();
        part.as_object_mut().unwrap().remove("approval");
        part
    };
    as_array(parts).iter().filter(|part| !is_declined(part)).map(without_approval).collect()
}

impl Chat {
    /// Resolves the first pending call. If there is none, checks that resolving a stale call fails.
    pub fn resolve_tool_call(
        &mut self,
        approves: bool,
        script: Vec<MockResponse>,
        injected_fault: Option<InjectedFault>,
    ) {
        let call = self.tab().get_status()["pendingCalls"][0].clone();
        self.log(format!("resolve {}, approving {approves} {injected_fault:?}", call["id"]));
        if call.is_null() {
            let stale = json!({ "toolCallId": "call_0", "answer": { "approved": true } });
            assert_eq!(self.tab().run("resolveToolCall", stale).unwrap_err()["code"], "not-found");
            return self.check_invariants();
        }
        let answer = match as_str(&call["needs"]) {
            "approval" => json!({ "approved": approves }),
            _ => json!({ "output": { "output": "Red." } }),
        };
        self.approved_amounts.extend(call["input"]["sum"].as_u64().filter(|_| approves));
        let is_last_pending_call = as_array(&self.tab().get_status()["pendingCalls"]).len() == 1;
        self.tab().model().replies = script.into();
        let (outcome, was_fault_triggered) = self.run_with_fault(
            "resolveToolCall",
            json!({ "toolCallId": call["id"], "answer": answer }),
            injected_fault,
        );
        if let Some(Err(error)) = &outcome {
            assert!(
                was_fault_triggered || ["client-failed", "timeout"].contains(&as_str(&error["code"])),
                "{error}"
            );
        }
        if is_last_pending_call && approves && injected_fault.is_none() {
            assert!(
                call["input"]["sum"].as_u64().is_none_or(|sum| self
                    .tab()
                    .model()
                    .paid_amounts
                    .contains(&sum)),
                "the approved call did not run"
            );
        }
        self.read_history();
        let reply = Node::from_view(self.messages().last().unwrap());
        let last = self.reference.get_active_path().len() - 1;
        let [after, before] =
            [&reply, self.reference.get_active_path()[last]].map(|node| strip_declined_results(&node.parts));
        assert!(
            reply.id == call["messageId"] && as_array(&after).starts_with(as_array(&before)),
            "the reply has lost a part"
        );
        self.reference.update(last, reply);
        self.check_invariants();
    }

    /// Updates a message's metadata from the other tab while `action` runs in the active tab.
    pub fn update_metadata_during(&mut self, position: usize, action: Action, after_ms: u32) {
        let id = self.reference.get_active_path()[position].id.clone();
        let metadata = json!({ "stars": self.next_marker() });
        self.log(format!("annotate {id} after {after_ms} ms"));
        let arguments = json!({ "messageId": id, "change": { "metadata": metadata } });
        let promise = self.tabs[1 - self.active].spawn_command_after(after_ms, "updateMessage", arguments);
        self.reference.update_metadata(position, metadata);
        // Setting options skips the preview, during which the update would finish before the action starts.
        self.turn_options = json!({});
        self.perform_action(action, None);
        promise.outcome().expect("updateMessage hangs").unwrap();
    }

    /// Forks at `position`, and checks that the fork contains only the branch up to that message.
    pub fn fork(&mut self, position: usize, from_summary: bool) {
        let id = self.reference.get_active_path()[position].id.clone();
        self.log(format!("fork through {id}, from a summary {from_summary}"));
        let tab = self.tab();
        let before = self.tab().export().unwrap();
        let forked = tab.run_global(
            "fork",
            json!({ "id": CHAT_ID, "throughMessageId": id, "fromSummary": from_summary }),
        );
        assert_json_eq(&tab.export().unwrap(), &before, "a fork changed its original");
        let Ok(fork) = forked else {
            assert!(
                from_summary && tab.model().has_rejected_request || !tab.model().rejected_markers.is_empty(),
                "{forked:?}"
            );
            return self.check_invariants();
        };
        tab.run_global("get", json!({ "id": fork })).unwrap();
        let run =
            |method, arguments| tab.wait_for(&tab.spawn_command_in(Some(as_str(&fork)), method, arguments));
        let page = run("getMessages", json!({ "limit": 100_000 })).unwrap();
        let content = |view: &Value| {
            json!(["id", "parts", "metadata", "pinned", "model", "usage"].map(|field| &view["record"][field]))
        };
        let copied = as_array(&page["messages"])
            .iter()
            .filter(|view| view["record"]["role"] != "summary")
            .map(content);
        let expected = self.messages().take(if from_summary { 0 } else { position + 1 }).map(content);
        assert_json_eq(&copied.collect(), &expected.collect(), "the fork differs from the original");
        let request = run("preview", json!({ "draft": "Next?" })).unwrap()["request"].to_string();
        let mut forbidden_markers = self.reference.get_hidden_markers();
        forbidden_markers
            .extend(self.reference.get_active_path()[position + 1..].iter().flat_map(|later| &later.markers));
        let stale = json!({ "toolCallId": "call_0", "answer": { "approved": true } });
        assert_eq!(run("resolveToolCall", stale).unwrap_err()["code"], "not-found");
        // Recall and long-term memory may add text of the original chat, as of any other chat.
        let fork_text = if self.has_memory { page.to_string() } else { page.to_string() + &request };
        assert!(
            tab.model().with_sources(&find_markers(&fork_text)).is_disjoint(&forbidden_markers),
            "the fork contains text from outside its branch"
        );
        tab.run_global("delete", json!({ "id": fork })).unwrap();
        self.check_invariants();
    }

    /// A preview does not decline pending calls, and uses the calibration of the last turn's model.
    pub fn is_previewed_exactly(&self) -> bool {
        self.tab().get_status()["state"] != "awaitingUser" && !self.has_other_model
    }

    /// Returns true if the history contains the new content of an `Update`, or if `action` is another action.
    pub fn is_update_visible(&self, action: &Action) -> bool {
        let Action::Update(position, parts) = action else { return true };
        self.messages().nth(*position).is_some_and(|view| view["record"]["parts"] == *parts)
    }

    /// Checks that a turn's options reach its reply requests and no other request.
    pub fn check_options(&self, options: &Value) {
        for recorded in &self.tab().model().request_log {
            let request = &recorded.request;
            let is_reply = recorded.purpose == "reply";
            assert_eq!(request["options"], if is_reply { options["options"].clone() } else { Value::Null });
            assert!(options["model"].is_null() || is_reply == (request["model"] == options["model"]));
            assert!(is_reply && options["context"].is_string() || !recorded.text.contains("<context>"));
            if let Some(names) = options["tools"].as_array().filter(|_| is_reply) {
                assert!(as_array(&request["tools"]).iter().map(|tool| &tool["name"]).eq(names));
            }
        }
    }

    /// Checks that each amount was paid at most once and only if approved, and that all tabs have the same pending
    /// calls.
    pub fn check_calls(&self) {
        let mut paid_amounts = self.tab().model().paid_amounts.clone();
        paid_amounts.sort_unstable();
        assert!(paid_amounts.windows(2).all(|pair| pair[0] != pair[1]), "a call ran twice");
        assert!(
            paid_amounts.iter().all(|sum| self.approved_amounts.contains(sum)),
            "a call ran without approval"
        );
        let pending = self.tab().get_status()["pendingCalls"].clone();
        assert!(self.tabs.iter().all(|tab| tab.get_status()["pendingCalls"] == pending));
        if let Some(call) = as_array(&pending).first() {
            let last = self.messages().last().unwrap();
            assert!(
                last["record"]["id"] == call["messageId"] && last["compacted"] == false,
                "a pending call is not in the last uncompacted message"
            );
        }
    }
}
