//! Decides when a session compacts, and commits the result.

pub mod branch_summary;
mod commit;
pub mod context;
mod preemption;
pub mod run;
pub mod schedule;
pub mod select_quotes;
pub mod summarizer;
