//! Plans a compaction, and summarizes its messages chunk by chunk.

mod bisect;
mod chunk_summarizer;
pub mod chunked_summary;
pub mod chunker;
pub mod config;
pub mod input_range;
pub mod plan;
pub mod planner;
pub mod result;
mod summary_prompt;
mod summary_tags;
pub mod traits;
