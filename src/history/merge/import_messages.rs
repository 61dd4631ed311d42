//! Turns the message lines of one exported chat into `IncomingMessages`.
//!
//! Lines refer to each other by number, and a merge needs uids. A line of format 2 has its uid and timestamps. For a
//! line of format 1 or from another app they are derived here, deterministically, so that importing a file twice or on
//! two devices adds each message once.

use super::{
    graph::MergeGraph,
    incoming::IncomingMessages,
    node::{Completeness, MergeNode},
};
use crate::model::{
    HlcTimestamp, InputValue, Message, Result, Role, SortedIndex, Uid, combine_hashes, hash_text,
    split_at_char_boundary,
};

/// The prefix of a duplicate id that is kept, which leaves room for a suffix within the limit of 256 characters.
const MAX_RENAMED_ID_PREFIX_BYTES: usize = 240;

#[derive(Default)]
pub struct ImportedMessages {
    /// A line has the same index here, in `incoming.nodes` and in `incoming.contents`.
    lines: Vec<ImportedLine>,
    incoming: IncomingMessages,
    /// The index in `lines` of each message number. Summaries have no number.
    indexes_by_number: Vec<usize>,
    /// The earliest and the latest `createdAt` of the user and assistant messages.
    pub time_range: Option<(f64, f64)>,
}

/// The fields of a line that its `MergeNode` lacks. References to other lines are indexes in `lines`.
#[derive(Default)]
struct ImportedLine {
    id_hash: u64,
    has_uid: bool,
    has_time: bool,
    is_selected: bool,
    /// The line's `branch`, which orders siblings. Those without one go last, in file order.
    sibling_position: Option<u32>,
    /// The number of ancestors.
    depth: u32,
    parent: Option<usize>,
    last_summarized: Option<usize>,
    last_compacted: Option<usize>,
}

impl ImportedMessages {
    /// Adds the result of `parse_message_line`. The files of `message` must have their digests.
    pub fn add_line(&mut self, line: InputValue, message: Message, mut node: MergeNode) -> Result<()> {
        let mut fields = ImportedLine {
            parent: self.parse_reference(&line.get("parent"))?,
            has_time: !line.value.get("createdAt").is_null(),
            ..ImportedLine::default()
        };
        if message.role == Role::Summary {
            fields.last_summarized = self.parse_reference(&line.get("through"))?;
            fields.last_compacted = self.parse_reference(&line.get("cut"))?.or(fields.last_summarized);
            fields.parent = fields.parent.or(fields.last_compacted);
            let has_required_reference = match node.completeness {
                Completeness::Deleted => true,
                Completeness::Emptied => fields.last_compacted.is_some(),
                _ => fields.last_summarized.is_some(),
            };
            if !has_required_reference {
                return Err(line.get("through").type_error("the number of a message"));
            }
        }
        node.merge_metadata.has_stable_id |= line.get("stableId").parse_optional_bool()?;
        fields.is_selected = line.get("selected").parse_optional_bool()?;
        fields.sibling_position = line.get("branch").optional(InputValue::parse_count)?;
        self.push_line(&message, fields);
        self.incoming.push(message, node, Some(line.value));
        Ok(())
    }

    /// Adds a hard trim of format 1. `trimmed_through` is the number of the last trimmed message, or null for no trim.
    pub fn add_trim(&mut self, trimmed_through: &InputValue) -> Result<()> {
        let Some(last) = self.parse_reference(trimmed_through)? else { return Ok(()) };
        let trim = Message::new(format!("trim-{}", self.lines[last].id_hash), Role::Summary, Vec::new(), 0.0);
        let node = MergeNode::from_message(&trim, &|_| 0);
        let fields =
            ImportedLine { parent: Some(last), last_compacted: Some(last), ..ImportedLine::default() };
        self.push_line(&trim, fields);
        self.incoming.push(trim, node, None);
        Ok(())
    }

    /// Returns the messages with their uids, references and timestamps. `default_timestamp` is for lines that have none.
    pub fn resolve(
        mut self,
        chat_created_at: f64,
        default_timestamp: HlcTimestamp,
        stored: &MergeGraph,
    ) -> Result<IncomingMessages> {
        let mut order = self.rank_siblings(default_timestamp);
        self.rename_duplicate_ids(&order)?;
        order.append(&mut self.list_summaries());
        self.fill_missing_times(chat_created_at);
        self.assign_uids(&order);
        self.separate_id_collisions(&order, stored);
        for index in 0..self.lines.len() {
            self.link_node(index, default_timestamp);
        }
        Ok(self.incoming)
    }

    /// Converts a message number to an index in `lines`. Returns `None` for null.
    fn parse_reference(&self, input: &InputValue) -> Result<Option<usize>> {
        let Some(number) = input.optional(InputValue::parse_count)? else { return Ok(None) };
        match self.indexes_by_number.get(number as usize) {
            Some(index) => Ok(Some(*index)),
            None => Err(input.type_error("the number of an earlier message")),
        }
    }

    fn push_line(&mut self, message: &Message, fields: ImportedLine) {
        if message.role != Role::Summary {
            self.indexes_by_number.push(self.lines.len());
        }
        if fields.has_time && message.is_chat_message() {
            let time = message.created_at;
            let (earliest, latest) = self.time_range.unwrap_or((time, time));
            self.time_range = Some((earliest.min(time), latest.max(time)));
        }
        self.lines.push(ImportedLine {
            id_hash: hash_text(&message.id),
            has_uid: message.merge_metadata.uid != Uid::default(),
            depth: fields.parent.map_or(0, |parent| self.lines[parent].depth + 1),
            ..fields
        });
    }

    /// Ranks the siblings that have no uid, and selects one of each group: the first with `selected`, or else the last.
    /// Returns the indexes of the messages in depth-first preorder.
    fn rank_siblings(&mut self, selected_at: HlcTimestamp) -> Vec<usize> {
        let group_key = |parent: Option<usize>| parent.map_or(0, |parent| parent as u64 + 1) << 32;
        let sort_key = |index: &usize| {
            let line = &self.lines[*index];
            group_key(line.parent) | u64::from(line.sibling_position.unwrap_or(u32::MAX))
        };
        let numbers_by_key =
            SortedIndex::new(&self.indexes_by_number.iter().map(sort_key).collect::<Vec<_>>());
        let nodes = &mut self.incoming.nodes;
        let mut preorder = Vec::new();
        let mut stack = vec![None];
        while let Some(parent) = stack.pop() {
            preorder.extend(parent);
            let numbers = numbers_by_key.between(group_key(parent), group_key(parent) | u64::from(u32::MAX));
            let mut children: Vec<usize> =
                numbers.into_iter().map(|number| self.indexes_by_number[number]).collect();
            stack.extend(children.iter().rev().copied().map(Some));
            children.retain(|child| !self.lines[*child].has_uid && nodes[*child].is_live_message());
            for (rank, child) in (0..).zip(&children) {
                nodes[*child].merge_metadata.rank = rank;
            }
            if let [_, .., last] = children[..] {
                let selected = children.iter().find(|child| self.lines[**child].is_selected).unwrap_or(&last);
                nodes[*selected].merge_metadata.selected_at = selected_at;
            }
        }
        preorder
    }

    /// Returns the indexes of the summaries, the deleted ones last.
    fn list_summaries(&self) -> Vec<usize> {
        let nodes = &self.incoming.nodes;
        let mut summaries: Vec<usize> =
            (0..nodes.len()).filter(|index| nodes[*index].is_compaction()).collect();
        summaries.sort_by_cached_key(|index| u64::from(nodes[*index].completeness == Completeness::Deleted));
        summaries
    }

    /// An id must be unique on its branch, so a message that has the id of an ancestor becomes `id~depth`.
    fn rename_duplicate_ids(&mut self, preorder: &[usize]) -> Result<()> {
        // In preorder, only the last line that kept an id can be an ancestor of the current line.
        // It is stored at the index of the first line with that id.
        let mut last_indexes: Vec<Option<usize>> = vec![None; self.lines.len()];
        let ids = SortedIndex::new(&self.lines.iter().map(|line| line.id_hash).collect::<Vec<_>>());
        let mut ancestors = Vec::new();
        for &index in preorder {
            let ImportedLine { id_hash, has_uid, depth, .. } = self.lines[index];
            ancestors.truncate(depth as usize);
            let last_index = &mut last_indexes[ids.first(id_hash).unwrap_or(index)];
            let is_duplicate = last_index
                .is_some_and(|other| ancestors.get(self.lines[other].depth as usize) == Some(&other));
            ancestors.push(index);
            if is_duplicate && !has_uid {
                let id = self.incoming.contents.load(index)?.id;
                let new_id =
                    format!("{}~{depth}", split_at_char_boundary(&id, MAX_RENAMED_ID_PREFIX_BYTES).0);
                self.lines[index].id_hash = hash_text(&new_id);
                self.incoming.contents.set_id(index, new_id);
            } else {
                *last_index = Some(index);
            }
        }
        Ok(())
    }

    /// Gives a message without `createdAt` the chat's time, and such a summary the time of the latest message.
    fn fill_missing_times(&mut self, chat_created_at: f64) {
        let latest_time = self.time_range.map_or(chat_created_at, |(_, latest)| latest);
        for (line, node) in self.lines.iter_mut().zip(&mut self.incoming.nodes) {
            if !line.has_time {
                node.created_at = if node.is_compaction() { latest_time } else { chat_created_at };
            }
            // The chat's own time may be a default from an earlier import, so it does not identify a message.
            line.has_time &= node.created_at != chat_created_at;
        }
    }

    /// Derives each missing uid from the id and the time. A uid that repeats is hashed with its occurrence count.
    fn assign_uids(&mut self, order: &[usize]) {
        let derive_uid = |index: &usize| {
            let line = &self.lines[*index];
            let node = &self.incoming.nodes[*index];
            let time_bits = if line.has_time { node.created_at.to_bits() } else { 0 };
            let derived_uid = Uid::from_bits(combine_hashes(line.id_hash, time_bits));
            if line.has_uid { node.merge_metadata.uid } else { derived_uid }.bits()
        };
        let uids: Vec<u64> = order.iter().map(derive_uid).collect();
        let positions = SortedIndex::new(&uids);
        for (position, &bits) in uids.iter().enumerate() {
            let count = positions.matches(bits).partition_point(|(_, other)| *other < position);
            self.incoming.nodes[order[position]].merge_metadata.uid =
                Uid::from_bits(if count == 0 { bits } else { combine_hashes(bits, count as u64) });
        }
    }

    /// An id with no time may be only a position in a list, which does not justify replacing a stored message's text.
    /// If such a message differs from the stored one with its uid, it and its descendants get uids that include their
    /// content, and so become a separate branch.
    fn separate_id_collisions(&mut self, order: &[usize], stored: &MergeGraph) {
        let stored_uids = stored.build_uid_index();
        let mut is_separated = vec![false; self.lines.len()];
        for &index in order.iter().filter(|index| !self.lines[**index].has_uid) {
            let line = &self.lines[index];
            let node = &mut self.incoming.nodes[index];
            let stored_copy = stored.find_node(&stored_uids, Some(node.merge_metadata.uid));
            let has_reliable_uid = line.has_time || node.merge_metadata.has_stable_id;
            let collides =
                !has_reliable_uid && stored_copy.is_some_and(|copy| copy.has_different_content(node));
            node.merge_metadata.content_hash = if has_reliable_uid { 0 } else { node.content_hash() };
            is_separated[index] = collides || line.parent.is_some_and(|parent| is_separated[parent]);
            if is_separated[index] {
                node.merge_metadata.uid =
                    Uid::from_bits(combine_hashes(node.merge_metadata.uid.bits(), node.content_digest));
                // The new uid must not resurrect a message that was deleted here.
                if !collides && stored_copy.is_some_and(|copy| copy.completeness == Completeness::Deleted) {
                    node.delete();
                }
            } else if let Some(copy) = stored_copy
                && copy.external_file_count > node.external_file_count
            {
                // Importing an export's JSON without the files of its zip must not remove the stored files.
                let merge_metadata = node.merge_metadata;
                node.clone_from(copy);
                node.merge_metadata = merge_metadata;
            }
        }
    }

    /// Converts the references of the line at `index` to uids, and sets the timestamps of a line that had no uid.
    fn link_node(&mut self, index: usize, default_timestamp: HlcTimestamp) {
        let line = &self.lines[index];
        let nodes = &mut self.incoming.nodes;
        let [parent, last_summarized, last_compacted] =
            [line.parent, line.last_summarized, line.last_compacted]
                .map(|reference| Some(nodes[reference?].merge_metadata.uid));
        let node = &mut nodes[index];
        let metadata = &mut node.merge_metadata;
        metadata.parent = parent;
        metadata.last_summarized = last_summarized;
        metadata.last_compacted = last_compacted;
        if !line.has_uid {
            node.has_derived_uid = true;
            metadata.added_at = default_timestamp;
            metadata.pinned_at =
                if node.pinned_tokens.is_some() { default_timestamp } else { HlcTimestamp::default() };
            metadata.summarized_count = line.last_summarized.map_or(0, |last| self.lines[last].depth + 1);
        }
    }
}
