//! Runs actions on a chat and on a reference model, and compares them after every action.

mod actions;
mod agents;
mod faults;
mod invariants;
mod random;
mod reference;
mod rng;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Markers, MockResponse, Tab, create_fact};
use actions::Action;
use reference::{Node, ReferenceTree};

struct Chat {
    tabs: Vec<Tab>,
    active: usize,
    reference: ReferenceTree,
    /// The result of the last `read_history`.
    history: Vec<Value>,
    /// The markers of private and deleted sessions.
    private_markers: Markers,
    /// True if the mock model writes the summaries, and so records the sources of each.
    are_summaries_traced: bool,
    /// True if the summarizer failed at random, which can be indistinguishable from a rejected message.
    summarizer_was_flaky: bool,
    /// The ids that error events reported as skipped by a summary.
    skipped_ids: BTreeSet<String>,
    /// The amounts whose payment was approved.
    approved_amounts: BTreeSet<u64>,
    /// The options of the next turn only.
    turn_options: Value,
    has_other_model: bool,
    has_memory: bool,
    last_marker: u32,
    /// Printed when a check fails.
    action_log: Vec<String>,
}

impl Chat {
    fn new(tab: Tab) -> Self {
        Self {
            tabs: vec![tab],
            active: 0,
            reference: ReferenceTree::default(),
            history: Vec::new(),
            private_markers: Markers::new(),
            are_summaries_traced: true,
            summarizer_was_flaky: false,
            skipped_ids: BTreeSet::new(),
            approved_amounts: BTreeSet::new(),
            turn_options: Value::Null,
            has_other_model: false,
            has_memory: false,
            last_marker: 0,
            action_log: Vec::new(),
        }
    }

    /// Opens the same chat in a copy of the browser.
    fn copy(&self) -> Self {
        let mut copy = Self::new(self.tab().copy());
        copy.reference = self.reference.clone();
        copy.history = self.history.clone();
        copy.last_marker = self.last_marker;
        copy
    }

    fn tab(&self) -> &Tab {
        &self.tabs[self.active]
    }

    fn log(&mut self, line: String) {
        self.action_log.push(line);
    }

    fn next_marker(&mut self) -> u32 {
        self.last_marker += 1;
        self.last_marker
    }

    fn new_id(&mut self) -> String {
        format!("m{}", self.next_marker())
    }

    fn create_parts(&mut self, words: u32) -> Value {
        json!([{ "type": "text", "text": create_fact(self.next_marker(), words) }])
    }

    fn create_short_send(&mut self) -> Action {
        Action::Send(self.create_parts(5), vec![MockResponse::from_text(&create_fact(self.next_marker(), 5))])
    }

    fn create_append(&mut self, messages: u32, words: u32) -> Action {
        let message = |number| Node::new(&self.new_id(), number % 2 == 0, self.create_parts(words));
        Action::Append((0..messages).map(message).collect())
    }

    /// Deletes the chat, and imports `lines`.
    fn reimport(&mut self, lines: &Value) {
        self.tab().run_global("delete", json!({ "id": crate::harness::CHAT_ID })).unwrap();
        self.tab().run_global("importSession", json!({ "lines": lines })).unwrap();
        self.tabs.iter_mut().for_each(Tab::reload);
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let model = self.tab().model();
            let sizes = model
                .request_log
                .iter()
                .map(|recorded| (&recorded.purpose, recorded.tokens, recorded.was_rejected));
            eprintln!("{}\n  requests {:?}", self.action_log.join("\n"), Vec::from_iter(sizes));
        }
    }
}
