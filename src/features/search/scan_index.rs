//! Passes the blocks of the search index to a `Ranker`.
//!
//! Each block of messages has a small Bloom filter and a larger index record. All filters are read, and an index record
//! only if its filter may match the query.

use std::rc::Rc;

use super::reindex::reindex_block;
use crate::{
    model::Result,
    ports::{CancellationToken, TimeSlicer, Transaction, read_all},
    search::{BlockFilter, Ranker, SearchQuery},
    session::runtime::Runtime,
    store::search_index::{self, BlockId, BloomFilterReader, IndexRecords},
};

const MAX_INDEX_RECORDS_PER_READ: usize = 128;

enum IndexBlock<'a> {
    /// Its Bloom filter is valid, and has been tested against the query.
    Filtered(BlockFilter<'a>),
    /// Its Bloom filter is outdated or corrupt, so it must be indexed again.
    Stale(&'a BlockId),
}

impl IndexBlock<'_> {
    /// Returns the session id and the storage index of the block's first message.
    fn id(&self) -> (&str, u32) {
        match self {
            Self::Filtered(filter) => filter.block_id(),
            Self::Stale((session_id, first_index)) => (session_id, *first_index),
        }
    }

    fn needs_index_record(&self) -> bool {
        matches!(self, Self::Filtered(filter) if filter.may_match)
    }
}

/// Scans the blocks of `session_id`, or of all sessions for `None`. It returns early if `stop` is cancelled.
pub async fn scan_index(
    runtime: &Rc<Runtime>,
    query: &SearchQuery,
    session_id: Option<&str>,
    ranker: &mut Ranker<'_>,
    time_slicer: &mut TimeSlicer<'_>,
    stop: &CancellationToken,
) -> Result<()> {
    let mut filter_reader = BloomFilterReader::of(session_id);
    let mut has_more = !query.is_empty();
    while has_more && !stop.is_cancelled() {
        let (filters, block_ids) = runtime.read(|transaction| filter_reader.read(transaction)).await?;
        let blocks = apply_filters(query, &filters, &block_ids);
        for batch in split_into_batches(&blocks).into_iter().take_while(|_| !stop.is_cancelled()) {
            scan_batch(runtime, batch, ranker, time_slicer).await?;
        }
        has_more = filters.iter().len() == BloomFilterReader::BATCH_SIZE as usize;
        if let Some(last) = blocks.last() {
            filter_reader.skip_through(last.id());
        }
    }
    Ok(())
}

/// Tests each of `filters` against `query`. `block_ids` identifies the blocks if any filter is unreadable.
fn apply_filters<'a>(
    query: &SearchQuery,
    filters: &'a IndexRecords,
    block_ids: &'a [BlockId],
) -> Vec<IndexBlock<'a>> {
    let to_block = |(index, bytes): (usize, Option<&'a [u8]>)| {
        let filter = bytes.and_then(|bytes| BlockFilter::read(bytes, query));
        filter.map(IndexBlock::Filtered).or_else(|| block_ids.get(index).map(IndexBlock::Stale))
    };
    filters.iter().enumerate().filter_map(to_block).collect()
}

/// Splits `blocks` so that each batch needs at most `MAX_INDEX_RECORDS_PER_READ` index records.
fn split_into_batches<'a, 'b>(blocks: &'a [IndexBlock<'b>]) -> Vec<&'a [IndexBlock<'b>]> {
    let mut record_count = 0;
    let ends_batch = |block: &IndexBlock| {
        record_count += usize::from(block.needs_index_record());
        block.needs_index_record() && record_count % MAX_INDEX_RECORDS_PER_READ == 0
    };
    blocks.split_inclusive(ends_batch).collect()
}

/// Reads the index records that `blocks` need in one transaction, with one key range for each group of adjacent ones.
async fn scan_batch(
    runtime: &Rc<Runtime>,
    blocks: &[IndexBlock<'_>],
    ranker: &mut Ranker<'_>,
    time_slicer: &mut TimeSlicer<'_>,
) -> Result<()> {
    let groups: Vec<&[IndexBlock]> =
        blocks.chunk_by(|block, next| block.needs_index_record() && next.needs_index_record()).collect();
    let read_ranges = |transaction: &Transaction| {
        let needed = groups.iter().filter(|group| group[0].needs_index_record());
        read_all(
            needed.map(|group| search_index::read(transaction, group[0].id(), group[group.len() - 1].id())),
        )
    };
    let ranges = runtime.read(read_ranges).await?;
    let mut ranges = ranges.iter();
    for group in groups {
        let range = if group[0].needs_index_record() { ranges.next() } else { None };
        // If the counts differ, the records cannot be paired with the blocks, so the whole group is indexed again.
        let range = range.filter(|range| range.iter().len() == group.len());
        let mut index_records = range.into_iter().flat_map(IndexRecords::iter);
        for block in group {
            match (block, index_records.next().flatten()) {
                (IndexBlock::Filtered(filter), _) if !filter.may_match => ranker.add_skipped_block(filter),
                (_, Some(index_record)) => _ = ranker.scan_block(index_record),
                (_, None) => _ = ranker.scan_block(&reindex_block(runtime, block.id(), time_slicer).await?),
            }
            time_slicer.yield_if_needed().await;
        }
    }
    Ok(())
}
