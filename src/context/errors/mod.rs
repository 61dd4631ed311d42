//! Classifies provider errors.

pub mod classify;
pub mod failure;
mod normalize;
pub mod overflow;
