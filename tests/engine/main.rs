//! Native tests of the engine, through `Engine::run` and mock ports.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod budget;
mod calibration;
mod compaction;
mod compaction_limits;
mod corruption;
mod files;
mod finish_reasons;
mod harness;
mod long_chats;
mod media_estimates;
mod overflow;
mod privacy;
mod reasoning;
mod simulation;
mod summarizer_errors;
