//! A read-only multimap from a key to its indices in a list.

/// `(key, index)` pairs in ascending order.
pub struct SortedIndex(Vec<(u64, usize)>);

impl SortedIndex {
    pub fn new(keys: &[u64]) -> Self {
        let mut entries: Vec<_> = keys.iter().copied().zip(0..).collect();
        entries.sort_unstable();
        Self(entries)
    }

    pub fn entry_count(&self) -> usize {
        self.0.len()
    }

    /// Returns the indices of the keys in `min_key..=max_key`, ordered by key and then by index.
    pub fn between(&self, min_key: u64, max_key: u64) -> Vec<usize> {
        let entries = &self.0[self.0.partition_point(|(key, _)| *key < min_key)..];
        entries.iter().take_while(|(key, _)| *key <= max_key).map(|(_, index)| *index).collect()
    }

    /// Returns the indices of `key` in ascending order.
    pub fn positions(&self, key: u64) -> Vec<usize> {
        self.between(key, key)
    }

    /// Returns the `(key, index)` pairs of `key` in ascending order, without allocating.
    pub fn matches(&self, key: u64) -> &[(u64, usize)] {
        let entries = &self.0[self.0.partition_point(|(other, _)| *other < key)..];
        &entries[..entries.partition_point(|(other, _)| *other == key)]
    }

    /// Returns the lowest index of `key`.
    pub fn first(&self, key: u64) -> Option<usize> {
        self.matches(key).first().map(|(_, index)| *index)
    }
}
