//! Runs one job at a time per session, across tabs.

pub mod crash_recovery;
pub mod queue;
pub mod tab_monitor;
