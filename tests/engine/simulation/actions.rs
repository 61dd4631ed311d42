//! User actions, and their expected effect on the reference model.

use serde_json::{Value, json};

use super::{
    Chat,
    reference::{Node, ReferenceTree},
};
use crate::harness::{
    CHAT_ID, CommandResult, MockResponse, Promise, StoreFault, StreamEnd, as_array, as_str, find_markers,
    format_marker, get_message_text,
};

/// Positions count the user and assistant messages of the active branch.
#[derive(Clone)]
pub enum Action {
    Send(Value, Vec<MockResponse>),
    Edit(usize, Value, Vec<MockResponse>),
    /// Regenerates the reply to the user message at this position.
    Regenerate(usize, Vec<MockResponse>),
    Append(Vec<Node>),
    Compact {
        through: Option<usize>,
    },
    Undo,
    EditSummary,
    Switch(usize, usize),
    Pin(usize, bool),
    Delete(usize),
    Update(usize, Value),
}

#[derive(Clone, Copy, Debug)]
pub enum InjectedFault {
    StopAfterMs(u64),
    /// A store fault after this number of successful calls.
    Store(StoreFault, u32),
}

impl Chat {
    /// Runs `action` and checks the invariants. Returns true if a store fault was triggered.
    pub fn perform_action(&mut self, action: Action, injected_fault: Option<InjectedFault>) -> bool {
        let id = self.new_id();
        let reply_id = self.new_id();
        let (method, mut arguments) = self.build_command(&action);
        arguments["id"] = json!(id);
        arguments["replyId"] = json!(reply_id);
        let options = self.turn_options.take();
        arguments.as_object_mut().unwrap().extend(options.as_object().cloned().unwrap_or_default());
        let target = [&arguments["messageId"], &arguments["throughMessageId"], &arguments["index"]];
        self.log(format!("{method} {id} {} {injected_fault:?} {}", json!(target), options["options"]));

        let script = match &action {
            Action::Send(_, script) | Action::Edit(_, _, script) | Action::Regenerate(_, script) => {
                &script[..]
            }
            _ => &[],
        };
        self.tab().model().replies = script.iter().cloned().collect();
        let preview = (method == "send" && options.is_null() && self.is_previewed_exactly())
            .then(|| self.tab().run("preview", json!({ "draft": arguments["input"] })));
        let compactions = self.tab().get_compactions().len();
        let before = self.history.clone();
        let (outcome, was_fault_triggered) = self.run_with_fault(method, arguments, injected_fault);
        self.log(format!("  result {}", describe_result(&outcome)));
        self.check_options(&options);
        let has_reply_request = !self.tab().model().get_requests("reply").is_empty();
        self.has_other_model = options["model"].is_string() || self.has_other_model && !has_reply_request;
        let is_outcome_uncertain =
            was_fault_triggered && matches!(injected_fault, Some(InjectedFault::Store(..)));
        if let Some(Err(error)) = &outcome {
            assert!(
                is_expected_error(error, &action, script, injected_fault),
                "{method} failed: {}",
                error["message"]
            );
        }
        if let (Some(preview), Some(first)) = (preview, self.tab().model().request_log.first())
            && first.purpose == "reply"
            && !is_outcome_uncertain
            && self.tab().get_compactions().len() == compactions
        {
            assert_json_eq(
                &preview.unwrap()["request"],
                &first.request,
                "the preview differs from the request",
            );
        }

        self.read_history();
        let reply = self.history.iter().find(|view| view["record"]["id"] == *reply_id).cloned();
        let updated_reference = self.apply_to_reference(&action, &id, reply.as_ref().map(Node::from_view));
        // A turn is several commits, and any other action is one.
        let may_be_partly_applied = !script.is_empty() || outcome.is_none();
        match &outcome {
            Some(Ok(result)) if result["outcome"] != "interrupted" || !result["reply"].is_null() => {
                self.reference = updated_reference;
                if !script.is_empty() {
                    self.check_reply(result, reply.as_ref().expect("the reply is lost"), script);
                }
            }
            _ if may_be_partly_applied
                && updated_reference.get_outline() == self.get_outline()
                && self.is_update_visible(&action) =>
            {
                self.reference = updated_reference
            }
            _ => assert!(
                self.tab().model().get_requests("reply").is_empty() || method == "regenerate",
                "the model was called, and the user's message is lost"
            ),
        }
        if matches!(outcome, Some(Err(_))) && script.is_empty() {
            assert_json_eq(&json!(self.history), &json!(before), "a call that failed changed the history");
        }
        self.check_invariants();
        was_fault_triggered
    }

    fn build_command(&self, action: &Action) -> (&'static str, Value) {
        let id = |position: &usize| self.reference.get_active_path()[*position].id.clone();
        match action {
            Action::Send(input, _) => ("send", json!({ "input": input })),
            Action::Edit(position, input, _) => {
                ("edit", json!({ "messageId": id(position), "input": input }))
            }
            Action::Regenerate(position, _) => ("regenerate", json!({ "messageId": id(position) })),
            Action::Append(nodes) => {
                let role = |node: &Node| if node.is_user { "user" } else { "assistant" };
                let message =
                    |node: &Node| json!({ "id": node.id, "role": role(node), "content": *node.parts });
                ("append", json!({ "messages": nodes.iter().map(message).collect::<Value>() }))
            }
            Action::Compact { through } => {
                ("compact", json!({ "throughMessageId": through.as_ref().map(id) }))
            }
            Action::Undo => ("undoCompaction", json!({})),
            Action::EditSummary => {
                let markers = find_markers(&self.tab().get_status()["header"]["summary"].to_string());
                let edited = self.tab().model().register_summary(&markers);
                ("editSummary", json!({ "text": format!("{} In short.", format_marker(edited)) }))
            }
            Action::Switch(position, index) => {
                ("switchBranch", json!({ "messageId": id(position), "index": index }))
            }
            Action::Pin(position, pinned) => ("pin", json!({ "messageId": id(position), "pinned": pinned })),
            Action::Update(position, parts) => {
                ("updateMessage", json!({ "messageId": id(position), "change": { "content": parts } }))
            }
            Action::Delete(position) => ("deleteMessage", json!({ "messageId": id(position) })),
        }
    }

    fn apply_to_reference(&self, action: &Action, id: &str, reply: Option<Node>) -> ReferenceTree {
        let mut updated_reference = self.reference.clone();
        match action.clone() {
            Action::Send(input, _) => updated_reference.push(Node::new(id, true, input)),
            Action::Edit(position, input, _) => {
                updated_reference.add_alternative(position, Node::new(id, true, input))
            }
            Action::Regenerate(position, _) => updated_reference.regenerate(position, reply.clone()),
            Action::Append(nodes) => nodes.into_iter().for_each(|node| updated_reference.push(node)),
            Action::Switch(position, index) => updated_reference.select(position, index),
            Action::Pin(position, pinned) => updated_reference.pin(position, pinned),
            Action::Update(position, parts) => updated_reference.update(position, Node::new(id, true, parts)),
            Action::Delete(position) => updated_reference.delete(position),
            Action::Compact { .. } | Action::Undo | Action::EditSummary => {}
        }
        if let (Action::Send(..) | Action::Edit(..), Some(reply)) = (action, reply) {
            updated_reference.push(reply);
        }
        updated_reference
    }

    /// Returns the result and whether a store fault was triggered. If the tab crashes first, it is reloaded and the
    /// result is `None`.
    pub fn run_with_fault(
        &mut self,
        method: &str,
        arguments: Value,
        injected_fault: Option<InjectedFault>,
    ) -> (Option<CommandResult>, bool) {
        let tab = self.tab();
        if let Some(InjectedFault::Store(fault, calls)) = injected_fault {
            tab.connection.schedule_fault(fault, calls);
        }
        let promise = tab.spawn_command_in((method != "importSession").then_some(CHAT_ID), method, arguments);
        if let Some(InjectedFault::StopAfterMs(milliseconds)) = injected_fault {
            tab.browser.executor.advance(milliseconds);
            tab.spawn_command("stop", json!({}));
        }
        tab.browser.executor.run_until_idle();
        let was_fault_triggered = tab.connection.clear_fault();
        assert!(tab.is_dead() || promise.outcome().is_some(), "{method} hangs");
        if tab.is_dead() {
            self.reload_after_crash(self.active);
        } else if was_fault_triggered {
            // The next job recovers what the failure left unfinished.
            tab.run("pin", json!({ "messageId": "none", "pinned": true })).unwrap_err();
        }
        (promise.outcome(), was_fault_triggered)
    }

    /// A tab can crash between a commit and its broadcast, so the other tabs are refreshed explicitly.
    fn reload_after_crash(&mut self, tab: usize) {
        self.tabs[tab].reload();
        for tab in &self.tabs {
            drop(tab.run("refresh", json!({})));
        }
    }

    fn check_reply(&self, result: &Value, stored: &Value, script: &[MockResponse]) {
        assert_json_eq(
            &result["reply"]["record"]["parts"],
            &stored["record"]["parts"],
            "the stored reply differs",
        );
        let chunks = script.iter().flat_map(|answer| &answer.chunks);
        let scripted_text: String = chunks.filter_map(Value::as_str).collect();
        assert!(
            scripted_text.starts_with(&get_message_text(stored)),
            "the reply differs from the model's output"
        );
        if result["outcome"] == "interrupted" {
            assert_eq!(stored["record"]["status"], "interrupted");
            return;
        }
        let is_interrupted =
            script.iter().flat_map(|answer| &answer.chunks).any(|chunk| chunk["reason"] == "interrupted");
        assert!(
            !is_interrupted || result["outcome"] == "awaitingUser",
            "an interrupted reply is marked complete"
        );
        assert!(
            result["outcome"] == "awaitingUser" || scripted_text == get_message_text(stored),
            "a part of the reply is lost"
        );
        let model = self.tab().model();
        let clipped = as_array(&result["clippedMessageIds"]);
        for view in self.history.iter().filter(|view| view["compacted"] == false && *view != stored) {
            let Node { id, markers, .. } = Node::from_view(view);
            let is_sent =
                markers.is_subset(&model.last_reply_request().markers) || clipped.contains(&json!(id));
            assert!(is_sent || view["record"]["role"] == "summary", "{id} is uncompacted and was not sent");
        }
    }

    /// Sends and compacts from both tabs concurrently. Each step is a tab index, an input (`None` compacts) and a
    /// delay.
    pub fn run_concurrently(&mut self, steps: Vec<(usize, Option<Value>, u64)>, crashing_tab: Option<usize>) {
        self.log(format!(
            "burst {:?}, crashing {crashing_tab:?}",
            Vec::from_iter(steps.iter().map(|step| (step.0, step.1.is_some(), step.2)))
        ));
        let browser = self.tab().browser.clone();
        let mut sends = Vec::<(Node, usize, u64, Promise)>::new();
        self.tab().model().replies.clear();
        for (tab, input, delay_ms) in steps {
            let id = self.new_id();
            if let Some(input) = input {
                let promise = self.tabs[tab].spawn_command("send", json!({ "id": id, "input": input }));
                sends.push((Node::new(&id, true, input), tab, browser.executor.now(), promise));
            } else {
                self.tabs[tab].spawn_command("compact", json!({}));
            }
            browser.executor.advance(delay_ms);
        }
        let crash_time = browser.executor.now();
        if let Some(tab) = crashing_tab {
            self.reload_after_crash(tab);
        }
        self.read_history();
        let added: Vec<Node> =
            self.messages().skip(self.reference.get_active_path().len()).map(Node::from_view).collect();
        let mut expected = Vec::new();
        for (input, tab, time, promise) in sends {
            let position = added.iter().position(|node| node.id == input.id);
            if let Some(outcome) = promise.outcome() {
                let result = outcome.unwrap_or_else(|error| panic!("send failed: {}", error["message"]));
                assert_eq!(
                    result["reply"]["record"]["id"],
                    added[position.expect("a message is lost") + 1].id
                );
            } else {
                assert_eq!(Some(tab), crashing_tab, "send hangs");
                assert!(position.is_some() || crash_time - time < 100, "a waiting message is lost");
            }
            expected.extend(position.map(|position| (position, tab, input)));
        }
        for tab in 0..self.tabs.len() {
            let ordered_sends = expected.iter().filter(|send| send.1 == tab || crashing_tab.is_none());
            assert!(ordered_sends.map(|send| send.0).is_sorted(), "messages changed their order");
        }
        assert_eq!(added.iter().filter(|node| node.is_user).count(), expected.len());
        for (position, node) in added.into_iter().enumerate() {
            let sent = expected.iter().find(|send| send.0 == position);
            self.reference.push(sent.map_or(node, |send| send.2.clone()));
        }
        self.check_invariants();
    }
}

/// Returns true if `script` or `injected_fault` explains `error`. A request's size never does.
fn is_expected_error(
    error: &Value,
    action: &Action,
    script: &[MockResponse],
    injected_fault: Option<InjectedFault>,
) -> bool {
    let ending = script.last().map(|answer| &answer.ending);
    match as_str(&error["code"]) {
        "client-failed" => matches!(ending, Some(StreamEnd::Throws(_))),
        "timeout" => matches!(ending, Some(StreamEnd::Stall)),
        "aborted" => {
            matches!((action, injected_fault), (Action::Compact { .. }, Some(InjectedFault::StopAfterMs(_))))
        }
        "storage-failed" | "storage-full" => matches!(injected_fault, Some(InjectedFault::Store(..))),
        "not-found" => matches!(action, Action::Undo | Action::EditSummary),
        _ => false,
    }
}

fn describe_result(outcome: &Option<CommandResult>) -> String {
    match outcome {
        None => "nothing".into(),
        Some(Ok(result)) => result["outcome"].as_str().unwrap_or("success").into(),
        Some(Err(error)) => error["code"].to_string(),
    }
}

/// Like `assert_eq!`, but prints only the text around the first difference.
#[track_caller]
pub fn assert_json_eq(left: &Value, right: &Value, message: &str) {
    if left != right {
        let texts = [left, right].map(|value| value.to_string().chars().collect::<Vec<_>>());
        let position = texts[0].iter().zip(&texts[1]).take_while(|(left, right)| left == right).count();
        let [left, right] =
            texts.map(|text| String::from_iter(text.iter().skip(position.saturating_sub(80)).take(200)));
        panic!("{message}:\n{left}\n{right}");
    }
}
