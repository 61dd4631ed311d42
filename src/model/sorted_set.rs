//! A set for up to some thousands of hashes. The standard sets add several kilobytes to the wasm.

#[derive(Default)]
pub struct SortedSet(Vec<u64>);

impl SortedSet {
    /// Returns false if the set already contains `hash`.
    pub fn insert(&mut self, hash: u64) -> bool {
        let Err(index) = self.0.binary_search(&hash) else { return false };
        self.0.insert(index, hash);
        true
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}
