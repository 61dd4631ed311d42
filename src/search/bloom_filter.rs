//! A block's filter record: the index record's header, then a Bloom filter of its words' prefixes. It is a tenth of the
//! index record's size, and a search reads that record only if the filter may contain a query term.

use super::{
    query::SearchQuery,
    record::IndexRecord,
    word::{chunk_len, hash_chunk, low_bytes_mask},
};

/// The lengths in bytes of the prefixes in the filter. Prefixes also match a word's inflections and completions.
const PREFIX_LENGTHS: [usize; 3] = [4, 6, 8];
const BITS_PER_PREFIX: usize = 5;
const HASH_COUNT: u32 = 3;

pub struct BlockFilter<'r> {
    pub header: IndexRecord<'r>,
    pub may_match: bool,
}

impl<'r> BlockFilter<'r> {
    /// Returns `None` if `bytes` is corrupt.
    pub fn read(bytes: &'r [u8], query: &SearchQuery) -> Option<Self> {
        let header = IndexRecord::read(bytes)?;
        let filter = header.body();
        let mut may_match = filter.is_empty();
        for &head in &query.terms.prefixes {
            let mut are_all_set = true;
            for_each_bit(head, filter.len(), |byte, bit| {
                are_all_set &= filter.get(byte).is_some_and(|bits| bits & bit != 0)
            });
            may_match |= are_all_set;
        }
        Some(Self { header, may_match })
    }

    pub fn block_id(&self) -> (&'r str, u32) {
        (self.header.session_id, self.header.first_sequence)
    }
}

/// Builds the filter from the first eight bytes of each word.
pub fn build_filter(heads: &[u64]) -> Vec<u8> {
    let mut prefix_count = 0;
    for &head in heads {
        for &length in &PREFIX_LENGTHS {
            prefix_count += usize::from(chunk_len(head) >= length);
        }
    }
    let mut filter = vec![0; prefix_count * BITS_PER_PREFIX / 8 + 1];
    for &head in heads {
        for_each_bit(head, filter.len(), |byte, bit| filter[byte] |= bit);
    }
    filter
}

/// Calls `visit` with the byte index and bit mask of each hash of each prefix of `head`. A word shorter than all
/// prefixes has no bits, so it always passes.
#[inline(always)]
fn for_each_bit(head: u64, filter_len: usize, mut visit: impl FnMut(usize, u8)) {
    for &length in &PREFIX_LENGTHS {
        if chunk_len(head) < length {
            return;
        }
        let mut hash = hash_chunk(head & low_bytes_mask(length)) as u32;
        let step = hash.rotate_left(15) | 1;
        for _ in 0..HASH_COUNT {
            visit(((u64::from(hash) * filter_len as u64) >> 32) as usize, 1 << (hash & 7));
            hash = hash.wrapping_add(step);
        }
    }
}
