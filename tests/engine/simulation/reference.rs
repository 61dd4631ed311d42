//! The reference model: a plain tree of messages, without summaries or storage blocks.

use std::rc::Rc;

use serde::Serialize;
use serde_json::Value;

use crate::harness::{Markers, as_str, find_markers};

const ROOT: usize = 0;

#[derive(Clone, Default)]
pub struct Node {
    pub id: String,
    pub is_user: bool,
    pub parts: Rc<Value>,
    pub markers: Markers,
    pub pinned: bool,
    pub metadata: Value,
    children: Vec<usize>,
    selected: usize,
}

impl Node {
    pub fn new(id: &str, is_user: bool, parts: Value) -> Self {
        let markers = find_markers(&parts.to_string());
        Self { id: id.into(), is_user, parts: Rc::new(parts), markers, ..Self::default() }
    }

    pub fn from_view(view: &Value) -> Self {
        let record = &view["record"];
        Self::new(as_str(&record["id"]), record["role"] == "user", record["parts"].clone())
    }
}

/// A message on the active branch.
#[derive(PartialEq, Serialize)]
pub struct OutlineEntry {
    pub id: String,
    pub pinned: bool,
    pub alternative_index: usize,
    pub alternative_count: usize,
}

#[derive(Clone)]
pub struct ReferenceTree {
    nodes: Vec<Node>,
    pub deleted: Markers,
}

impl Default for ReferenceTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], deleted: Markers::new() }
    }
}

impl ReferenceTree {
    /// Returns the node indices of the root and the active branch.
    fn get_active_indices(&self) -> Vec<usize> {
        let next = |index: &usize| self.nodes[*index].children.get(self.nodes[*index].selected).copied();
        std::iter::successors(Some(ROOT), next).collect()
    }

    pub fn get_active_path(&self) -> Vec<&Node> {
        self.get_active_indices()[1..].iter().map(|index| &self.nodes[*index]).collect()
    }

    pub fn get_outline(&self) -> Vec<OutlineEntry> {
        let to_entry = |pair: &[usize]| {
            let parent = &self.nodes[pair[0]];
            let node = &self.nodes[pair[1]];
            OutlineEntry {
                id: node.id.clone(),
                pinned: node.pinned,
                alternative_index: parent.selected,
                alternative_count: parent.children.len(),
            }
        };
        self.get_active_indices().windows(2).map(to_entry).collect()
    }

    /// Returns the messages of all branches, each with its parent's id, which is empty for a root message.
    pub fn list_nodes(&self) -> Vec<(&str, &Node)> {
        let mut all = Vec::new();
        let mut parents = vec![ROOT];
        while let Some(parent) = parents.pop().map(|index| &self.nodes[index]) {
            all.extend(parent.children.iter().map(|index| (parent.id.as_str(), &self.nodes[*index])));
            parents.extend(&parent.children);
        }
        all
    }

    /// Returns the markers of deleted messages and inactive branches.
    pub fn get_hidden_markers(&self) -> Markers {
        let active: Markers = self.get_active_path().iter().flat_map(|node| node.markers.clone()).collect();
        let all: Markers = self.list_nodes().iter().flat_map(|(_, node)| node.markers.clone()).collect();
        &(&all - &active) | &self.deleted
    }

    pub fn push(&mut self, node: Node) {
        self.add_alternative(self.get_active_path().len(), node);
    }

    /// Adds a last alternative at this position of the active branch, and selects it.
    pub fn add_alternative(&mut self, position: usize, node: Node) {
        let parent = self.get_active_indices()[position];
        let new = self.nodes.len();
        self.nodes.push(node);
        let parent = &mut self.nodes[parent];
        parent.selected = parent.children.len();
        parent.children.push(new);
    }

    /// Adds a reply to the user message at `position`. It replaces a trailing reply that has no content.
    pub fn regenerate(&mut self, position: usize, reply: Option<Node>) {
        if matches!(self.get_active_path()[position + 1..], [last] if !last.is_user && last.parts[0].is_null())
        {
            let has_others = self.nodes[self.get_active_indices()[position + 1]].children.len() > 1;
            if reply.is_some() || !has_others {
                self.delete(position + 1);
            }
        }
        if let Some(reply) = reply {
            self.add_alternative(position + 1, reply);
        }
    }

    pub fn select(&mut self, position: usize, index: usize) {
        let parent = self.get_active_indices()[position];
        self.nodes[parent].selected = index;
    }

    pub fn pin(&mut self, position: usize, pinned: bool) {
        let index = self.get_active_indices()[position + 1];
        self.nodes[index].pinned = pinned;
    }

    pub fn update_metadata(&mut self, position: usize, metadata: Value) {
        let index = self.get_active_indices()[position + 1];
        self.nodes[index].metadata = metadata;
    }

    /// Replaces a message's content with that of `new`. The removed markers count as deleted.
    pub fn update(&mut self, position: usize, new: Node) {
        let index = self.get_active_indices()[position + 1];
        let node = &mut self.nodes[index];
        self.deleted.extend(&node.markers - &new.markers);
        node.parts = new.parts;
        node.markers = new.markers;
    }

    /// Deletes the message at `position`, and attaches its children to its parent.
    pub fn delete(&mut self, position: usize) {
        let active_indices = self.get_active_indices();
        let node = self.nodes[active_indices[position + 1]].clone();
        let parent = &mut self.nodes[active_indices[position]];
        let index = parent.selected;
        parent.selected =
            if node.children.is_empty() { index.saturating_sub(1) } else { index + node.selected };
        parent.children.splice(index..=index, node.children);
        self.deleted.extend(node.markers);
    }
}
