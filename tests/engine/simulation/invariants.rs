//! The invariants that are checked after every action.

use serde_json::{Value, json};

use super::{
    Chat,
    actions::assert_json_eq,
    agents::strip_declined_results,
    reference::{Node, OutlineEntry},
};
use crate::harness::{
    CHAT_ID, Markers, Tab, as_array, as_str, find_markers, format_marker, get_message_text,
};

impl Chat {
    pub fn read_history(&mut self) {
        self.tab().browser.executor.run_until_idle();
        self.history = self.tab().get_history();
    }

    /// The user and assistant messages.
    pub fn messages(&self) -> impl Iterator<Item = &Value> {
        self.history.iter().filter(|view| view["record"]["role"] != "summary")
    }

    pub fn get_outline(&self) -> Vec<OutlineEntry> {
        let to_entry = |view: &Value| {
            let [index, count] =
                ["index", "count"].map(|name| view["branch"][name].as_u64().unwrap() as usize);
            OutlineEntry {
                id: as_str(&view["record"]["id"]).into(),
                pinned: view["record"]["pinned"] == true,
                alternative_index: index,
                alternative_count: count,
            }
        };
        self.messages().map(to_entry).collect()
    }

    pub fn check_invariants(&mut self) {
        assert_json_eq(
            &json!(self.get_outline()),
            &json!(self.reference.get_outline()),
            "the history differs from the reference",
        );
        for (view, node) in self.messages().zip(self.reference.get_active_path()) {
            if view["record"]["parts"] != *node.parts {
                assert_json_eq(
                    &strip_declined_results(&view["record"]["parts"]),
                    &strip_declined_results(&node.parts),
                    "a message has changed",
                );
            }
            assert_eq!(view["record"]["metadata"], node.metadata);
            assert_ne!(view["record"]["status"], "streaming");
        }
        self.check_skipped_messages();
        self.check_summaries();
        self.check_quotes();
        self.check_window();
        self.check_tabs();
        self.check_calls();
        self.check_requests();
    }

    fn check_skipped_messages(&mut self) {
        for id in Vec::from_iter(self.tabs.iter().flat_map(Tab::get_skipped_ids)) {
            let rejected = self.tab().model().rejected_markers.clone();
            let is_acceptable = self
                .reference
                .get_active_path()
                .iter()
                .any(|node| node.id == id && node.markers.is_disjoint(&rejected));
            let is_new = self.skipped_ids.insert(id.clone());
            assert!(
                !is_new || !is_acceptable || self.summarizer_was_flaky,
                "{id} was skipped although the summarizer accepts it"
            );
        }
    }

    fn get_summary_sources(&self, summary: &Value) -> Markers {
        self.tab().model().with_sources(&find_markers(&get_message_text(summary)))
    }

    /// Checks that messages are summarized, unsummarized or uncompacted, in that order, and that `compactedInto` is
    /// correct.
    fn check_summaries(&self) {
        let summaries: Vec<&Value> =
            self.history.iter().filter(|view| view["record"]["role"] == "summary").collect();
        let current: Vec<&Value> =
            summaries.iter().copied().filter(|view| view["compacted"] == false).collect();
        assert_eq!(current.len(), summaries.len().min(1), "exactly one summary is active");
        assert_eq!(
            self.tab().get_status()["header"]["summary"],
            json!(current.first().map(|view| get_message_text(view)))
        );
        let hidden = self.reference.get_hidden_markers();
        let sources = Vec::from_iter(summaries.iter().map(|view| self.get_summary_sources(view)));
        assert!(
            sources.iter().all(|markers| markers.is_disjoint(&hidden)),
            "a summary covers a deleted or inactive message"
        );
        for stored in
            summaries.iter().filter(|_| self.are_summaries_traced).map(|view| get_message_text(view))
        {
            let model = self.tab().model();
            let markers = find_markers(&stored);
            let summary_marker = markers.last().expect("a summary has no marker");
            // An edited summary has its own marker, and no entry in `model.summaries`.
            let written = model
                .summaries
                .get(summary_marker)
                .cloned()
                .unwrap_or_else(|| format_marker(*summary_marker));
            assert!(stored.starts_with(&written), "a summary does not begin with the model's text");
        }

        let active_sources = current.first().map(|view| self.get_summary_sources(view)).unwrap_or_default();
        let mut stages = Vec::new();
        for (view, node) in self.messages().zip(self.reference.get_active_path()) {
            let summary_index =
                summaries.iter().position(|summary| summary["record"]["id"] == view["compactedInto"]);
            assert_eq!(
                summary_index.is_some(),
                view["compactedInto"].is_string(),
                "{} refers to a missing summary",
                node.id
            );
            assert!(view["compacted"] == true || summary_index.is_none());
            assert!(view["compacted"] == false || !node.pinned);
            let is_rejected = !node.markers.is_disjoint(&self.tab().model().rejected_markers);
            let is_skipped = self.skipped_ids.contains(&node.id);
            // A tab can crash between the commit and the event that reports the skipped message.
            if let Some(summary_index) =
                summary_index.filter(|_| self.are_summaries_traced && !is_rejected && !is_skipped)
            {
                assert!(node.markers.is_subset(&sources[summary_index]), "{} is not in its summary", node.id);
                assert!(node.markers.is_subset(&active_sources), "{} is not in the active summary", node.id);
            }
            if !node.pinned {
                stages.push((view["compacted"] == false, summary_index.is_none()));
            }
        }
        // Messages that an automatic compaction skipped stay trimmed among summarized messages.
        let has_skipped_messages =
            || self.tab().browser.dump_records().iter().any(|record| record.contains("skipped"));
        assert!(
            stages.is_sorted_by_key(|(is_uncompacted, _)| is_uncompacted),
            "compacted and uncompacted messages are mixed"
        );
        assert!(
            stages.is_sorted() || has_skipped_messages(),
            "summarized and unsummarized messages are mixed"
        );
    }

    /// Checks that each quote is verbatim text of a compacted message on this branch, and that all tabs agree.
    fn check_quotes(&self) {
        let mut unquoted = self.messages().peekable();
        for quote in as_array(&self.tab().get_quotes()) {
            while unquoted.next_if(|view| view["record"]["id"] != quote["messageId"]).is_some() {}
            let view = unquoted.peek().expect("a quote is out of order, or of no message on the branch");
            assert!(view["compacted"] == true && view["record"]["lineage"]["isUnquoted"] != true);
            let parts = view["record"]["parts"].to_string();
            let escaped = quote["text"].to_string();
            let is_unchanged = parts.contains(escaped.get(1..escaped.len() - 1).unwrap())
                || parts.contains(as_str(&quote["text"]));
            assert!(is_unchanged, "{quote} is not in its message");
        }
        assert!(
            self.tabs
                .iter()
                .all(|tab| as_array(&tab.get_quotes()).len() == as_array(&self.tab().get_quotes()).len())
        );
    }

    fn check_window(&self) {
        let window = self.tab().get_window();
        let model = self.tab().model();
        let is_too_low = window.is_some_and(|window| window < u64::from(model.window));
        assert!(!is_too_low || model.has_overflowed, "the window is {window:?} without an overflow error");
    }

    /// Checks that every tab is idle and that its snapshot matches the store.
    fn check_tabs(&self) {
        for tab in &self.tabs {
            let status = tab.get_status();
            let snapshot = tab.replay_snapshot();
            assert!(
                ["idle", "awaitingUser"].contains(&as_str(&status["state"])),
                "a tab is {}",
                status["state"]
            );
            assert_eq!(status["queued"], json!([]));
            assert_eq!(status["header"]["messageCount"], self.history.len());
            assert_eq!(snapshot.is_empty(), self.history.is_empty());
            let newest = &self.history[self.history.len().saturating_sub(snapshot.len())..];
            if snapshot != newest {
                assert_json_eq(&json!(snapshot), &json!(newest), "a tab's snapshot differs from the store");
            }
        }
    }

    /// Drains the model's request log, and checks it for leaked markers and excessive summary calls.
    fn check_requests(&mut self) {
        let hidden = &self.reference.get_hidden_markers() | &self.private_markers;
        let mut model = self.tab().model();
        let recorded = std::mem::take(&mut model.request_log);
        let sizes = recorded.iter().map(|recorded| {
            format!(
                "{} {}{}",
                recorded.purpose,
                recorded.tokens,
                if recorded.was_rejected { "!" } else { "" }
            )
        });
        let sizes = format!("  requests {:?}", Vec::from_iter(sizes));
        for recorded in &recorded {
            let leaked = &model.with_sources(&recorded.markers) & &hidden;
            assert!(leaked.is_empty(), "a {} request contains {leaked:?}", recorded.purpose);
        }
        let count = |purpose| recorded.iter().filter(|recorded| recorded.purpose == purpose).count() as u32;
        let parts = self.reference.get_active_path().into_iter().flat_map(|node| as_array(&node.parts));
        let tokens: u32 = parts.map(|part| model.tokenizer.count_part(part) + 8).sum();
        // Rejections and timeouts shrink the chunks, and so does text that costs six times its estimate.
        let min_chunk_tokens = if model.has_rejected_request { 16 } else { model.window / 64 };
        let bisection_calls = if model.has_rejected_request { 24 } else { 0 };
        drop(model);
        self.log(sizes);
        let max_summary_calls = 8 + bisection_calls + 2 * count("reply") + tokens / min_chunk_tokens;
        assert!(
            count("summary") <= max_summary_calls,
            "{} summary calls for {tokens} tokens",
            count("summary")
        );
    }

    /// Checks that the store, search and an export contain every message and no deleted text. It is slow.
    pub fn check_store(&self) {
        let tab = self.tab();
        let reference = &self.reference;
        let stored = find_markers(&tab.browser.dump_records().concat());
        let leftover = &tab.model().with_sources(&stored) & &reference.deleted;
        assert!(leftover.is_empty(), "the store still contains {leftover:?}");

        let find = |number| {
            tab.run_global("search", json!({ "query": format_marker(number) + " ", "sessionId": CHAT_ID }))
                .unwrap()
        };
        for number in reference.get_hidden_markers().into_iter().rev().take(8) {
            assert_eq!(find(number), json!([]));
        }
        for view in self.messages().step_by(1 + self.history.len() / 12) {
            if let Some(number) = find_markers(&get_message_text(view)).first() {
                assert_eq!(find(*number)[0]["messageId"], view["record"]["id"]);
            }
        }

        let export = tab.export().unwrap();
        let lines = Vec::from_iter(
            as_array(&export).iter().filter(|line| line["type"] == "message" || line["type"] == "deleted"),
        );
        let parent = |line: &Value| {
            let mut ancestors =
                std::iter::successors(Some(line), |line| Some(lines[line["parent"].as_u64()? as usize]))
                    .skip(1);
            ancestors
                .find(|line| line["type"] == "message")
                .map_or(String::new(), |line| as_str(&line["id"]).into())
        };
        let messages = lines.iter().filter(|line| line["type"] == "message");
        let mut exported = Vec::from_iter(
            messages.map(|line| (as_str(&line["id"]), parent(line), strip_declined_results(&line["parts"]))),
        );
        let mut expected =
            Vec::from_iter(reference.list_nodes().into_iter().map(|(parent, Node { id, parts, .. })| {
                (id.as_str(), parent.to_string(), strip_declined_results(parts))
            }));
        exported.sort_by_key(|message| message.0);
        expected.sort_by_key(|message| message.0);
        assert_json_eq(&json!(exported), &json!(expected), "the export differs from the reference");
    }

    /// Checks that with a working summarizer, a compaction leaves nothing unsummarized and a turn completes.
    pub fn check_recovery(&mut self) {
        self.tab().model().summarizer = None;
        // A rejected message is skipped only if the summarizer accepts another one.
        if !self.tab().model().rejected_markers.is_empty() {
            let other = self.create_append(1, 5);
            self.perform_action(other, None);
            let last = self.reference.get_active_path().len() - 1;
            self.perform_action(super::actions::Action::Compact { through: Some(last) }, None);
        }
        self.perform_action(super::actions::Action::Compact { through: None }, None);
        let unsummarized =
            self.messages().find(|view| view["compacted"] == true && view["compactedInto"].is_null());
        assert!(unsummarized.is_none(), "a hard trim is not backfilled");
        let send = self.create_short_send();
        self.perform_action(send, None);
        self.check_store();
    }
}
