//! The engine of `chatfold/context`: it runs `context` on a history that the app owns.
//!
//! Nothing is kept between two calls. What a session would store travels in the `state` that the app passes back.

mod app;
mod chat;
mod compaction;
mod history;
mod layout;
mod operation;
mod options;
mod outcome;
mod plain_range;
mod request;
mod state;
mod summarizer;

pub use app::{App, CallError, RunningCall};
pub use operation::run_operation;
