//! Full-text search: one small inverted index per block of messages, scanned for each query.
//!
//! The index contains words as they were written, without case and accents. Stemming, stop words and prefixes are
//! applied to the query, which keeps indexing fast and lets them change without a rebuild.

mod analyzer;
mod block;
mod bloom_filter;
mod date;
mod english;
mod normalize;
mod proclitics;
mod query;
mod rank;
mod record;
mod score;
mod snippet;
mod term;
mod word;

#[cfg(test)]
mod tests;

pub use analyzer::Analyzer;
pub use block::BlockIndex;
pub use bloom_filter::BlockFilter;
pub use query::{QueryMode, SearchQuery};
pub use rank::{Ranker, SearchCandidate};
pub use snippet::Snippet;
