//! Sorts that many callers share, since each instantiation of a standard sort adds kilobytes to the wasm.
//! `sort_by_cached_key` needs no wrapper: all of its calls with a `u64` key share one instantiation.

use std::cmp::Ordering;

use super::Uid;

/// Returns the indices below `count`, sorted by `compare`. Equal ones stay in ascending order.
pub fn sort_indices(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..count);
    indices.sort_unstable_by(|left, right| compare(*left, *right).then(left.cmp(right)));
    indices
}

/// Adds `other` to `uids`, and leaves `uids` sorted and without duplicates.
pub fn union_keys(uids: &mut Vec<Uid>, other: &[Uid]) {
    uids.extend(other);
    uids.sort_by_cached_key(|uid| uid.bits());
    uids.dedup();
}
