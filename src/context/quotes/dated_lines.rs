//! Greedy selection and formatting of lines under date headers, for quotes and for recall.

use crate::context::text::dates::{DateHeaderSet, format_date, to_day_number};

#[derive(Clone, Copy)]
pub struct LineCost {
    pub tokens: u32,
    pub day_number: i32,
}

/// The lines that were selected so far within a token limit. The first line of a day pays for its header.
pub struct LineSelection {
    costs: Vec<LineCost>,
    is_selected: Vec<bool>,
    selected_indices: Vec<usize>,
    date_headers: DateHeaderSet,
    remaining_tokens: u32,
}

impl LineSelection {
    pub fn new(costs: Vec<LineCost>, max_tokens: u32) -> Self {
        Self {
            is_selected: vec![false; costs.len()],
            costs,
            selected_indices: Vec::new(),
            date_headers: DateHeaderSet::default(),
            remaining_tokens: max_tokens,
        }
    }

    pub fn remaining_tokens(&self) -> u32 {
        self.remaining_tokens
    }

    /// The selected lines. Each follows its dependencies, unless they form a cycle.
    pub fn indices(&self) -> &[usize] {
        &self.selected_indices
    }

    /// Selects line `index` with its transitive dependencies if all of them fit, and otherwise nothing.
    pub fn try_select(&mut self, index: usize, list_dependencies: &dyn Fn(usize) -> Vec<usize>) {
        let Some(group) = self.collect_group(index, list_dependencies) else { return };
        let costs = group.iter().map(|&member| (self.costs[member].tokens, self.costs[member].day_number));
        if let Some(tokens) = self.date_headers.try_add_lines(&Vec::from_iter(costs), self.remaining_tokens) {
            self.remaining_tokens -= tokens;
            for member in group {
                self.is_selected[member] = true;
                self.selected_indices.push(member);
            }
        }
    }

    /// Returns the unselected lines that are reachable from `index`, in depth-first post-order, or `None` as
    /// soon as they exceed the remaining tokens.
    fn collect_group(
        &self,
        index: usize,
        list_dependencies: &dyn Fn(usize) -> Vec<usize>,
    ) -> Option<Vec<usize>> {
        enum Step {
            Enter(usize),
            Leave(usize),
        }
        let mut group = Vec::new();
        let mut is_visited = self.is_selected.clone();
        let mut remaining_tokens = self.remaining_tokens;
        let mut stack = vec![Step::Enter(index)];
        while let Some(step) = stack.pop() {
            match step {
                Step::Enter(line) if !is_visited[line] => {
                    is_visited[line] = true;
                    remaining_tokens = remaining_tokens.checked_sub(self.costs[line].tokens)?;
                    stack.push(Step::Leave(line));
                    stack.extend(list_dependencies(line).into_iter().rev().map(Step::Enter));
                }
                Step::Enter(_) => {}
                Step::Leave(line) => group.push(line),
            }
        }
        Some(group)
    }
}

/// Joins `(created_at, line)` pairs with line breaks, and puts a date header before the first line of each day.
/// A `created_at` of 0 means that the time is unknown, and gets no header.
pub fn join_dated_lines(lines: &[(f64, String)]) -> String {
    let mut output = Vec::new();
    for same_day in lines.chunk_by(|left, right| to_day_number(left.0) == to_day_number(right.0)) {
        let created_at = same_day[0].0;
        if created_at != 0.0 {
            output.push(format_date(created_at));
        }
        output.extend(same_day.iter().map(|(_, line)| line.clone()));
    }
    output.join("\n")
}
