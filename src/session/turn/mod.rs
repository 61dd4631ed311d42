//! Runs a turn: from the user's message to the committed reply.

mod context;
pub mod enqueue;
mod reply;
mod response_stream;
pub mod resume;
mod run;
pub mod start;
mod steps;
mod tools;
