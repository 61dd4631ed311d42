//! The state of a chat, without its messages.

use std::rc::Rc;

use super::{
    active_branch::ActiveBranch,
    settings_record::VersionedSettings,
    traversal::TreeTraversal,
    tree::{CompactionKind, MessageTree},
};
use crate::{
    context::meter::HistoryView,
    model::{Branch, HistoryState, HlcTimestamp, SessionRecord, Settings, SharedQuotes},
};

/// A chat's stored records, and the active branch that is derived from them. A clone copies only the header.
#[derive(Clone, Default)]
pub struct Chat {
    pub header: SessionRecord,
    pub settings_record: Rc<VersionedSettings>,
    pub tree: Rc<MessageTree>,
    pub branch: Rc<ActiveBranch>,
    /// Loaded only for an open session.
    pub quotes: SharedQuotes,
}

impl Chat {
    pub fn id(&self) -> &str {
        &self.header.id
    }

    pub fn settings(&self) -> &Settings {
        &self.settings_record.settings
    }

    pub fn state(&self) -> &HistoryState {
        &self.header.state
    }

    /// Returns the model that the next turn is expected to use: the last turn's override, or else the setting.
    pub fn model(&self) -> &Option<String> {
        let last_model = &self.state().turn.last().model;
        if last_model.is_some() { last_model } else { &self.settings().model }
    }

    /// Returns the input of the context meter.
    pub fn history_view(&self) -> HistoryView<'_> {
        let state = self.state();
        HistoryView {
            settings: self.settings(),
            model: self.model().as_deref(),
            calibration: &state.calibration,
            recent_input_tokens: &state.recent_input_tokens,
            summary: state.summary.as_deref(),
            rendered_quote_bytes: state.rendered_quote_bytes,
            summary_tokens: state.summary_tokens,
            quotes: &self.quotes,
            quote_tokens: state.quote_tokens,
            pins: &self.branch.pins,
            first_kept: self.branch.first_kept,
            uncompacted_count: self.branch.uncompacted_count(),
            live_tokens: state.live_tokens,
            shortened_before: state.shortened_before,
            has_gap: self.branch.has_gap(),
            in_turn: state.turn.is_running(),
        }
    }

    /// Returns true if a turn preempted the summary of the trimmed messages, which then runs after a turn.
    pub fn has_deferred_backfill(&self) -> bool {
        self.state().backfill.is_deferred() && self.branch.has_unsummarized()
    }

    /// Returns true if the next turn starts by summarizing the trimmed messages.
    pub fn is_backfill_due(&self) -> bool {
        self.branch.has_unsummarized()
            && !self.state().backfill.is_backing_off()
            && !self.state().backfill.is_deferred()
    }

    /// Advances the chat's clock, and returns the timestamp for a change at the time `now`.
    pub fn next_timestamp(&mut self, now: f64) -> HlcTimestamp {
        self.header.clock = self.header.clock.next(now);
        self.header.clock
    }

    /// Derives `branch` again, after a change of `tree` or `answered_index`.
    pub fn rebuild_branch(&mut self) {
        self.branch = Rc::new(ActiveBranch::new(&self.tree, self.header.state.turn.answered_index()));
    }

    /// Replaces the settings record, and updates the header's copies of its fields.
    pub fn set_settings_record(&mut self, record: VersionedSettings) {
        let old = &self.settings_record.settings;
        let new = &record.settings;
        let header = &mut self.header;
        if new.model != old.model || new.context_window != old.context_window {
            header.model_config_version += 1;
        }
        header.title = record.title.clone();
        header.created_at = record.created_at;
        header.private = new.private;
        header.metadata = new.metadata.clone();
        header.clock = header.clock.max(record.latest_timestamp());
        self.settings_record = Rc::new(record);
    }

    /// Returns the position that the running turn's reply will have among its alternatives.
    pub fn reply_branch(&self) -> Branch {
        let tree = &self.tree;
        if let Some(resumed_index) = self.state().turn.resumed_index() {
            // `self.branch` ends before a resumed reply.
            let full_branch = ActiveBranch::new(tree, None);
            let sequence = full_branch.sequence(resumed_index);
            return sequence.map_or(Branch::ONLY, |sequence| full_branch.branch_position(sequence));
        }
        let Some(answered_index) = self.state().turn.answered_index() else { return Branch::ONLY };
        let Some(run) = tree.find_run(answered_index) else { return Branch::ONLY };
        let rest_of_run = answered_index + 1..tree.runs[run].end;
        let has_reply_in_run = tree.deleted_within(rest_of_run.clone()).len() < rest_of_run.len();
        let sibling_count =
            if has_reply_in_run { 1 } else { TreeTraversal::new(tree).alternatives(Some(run)).len() as u32 };
        Branch { index: sibling_count, count: sibling_count + 1 }
    }

    /// Returns the storage indexes of the summaries, on any branch, that cover the message at `storage_index`.
    pub fn find_covering_summaries(&self, storage_index: u32) -> Vec<u32> {
        let compactions = self.tree.compactions.iter();
        compactions
            .filter(|compaction| compaction.kind == CompactionKind::Summary)
            .filter(|summary| self.tree.is_descendant(summary.last_summarized, storage_index))
            .map(|summary| summary.storage_index)
            .collect()
    }
}
