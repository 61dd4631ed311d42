//! Estimates tokens, and calibrates the estimate from reported usage.

pub mod budget;
pub mod calibration;
pub mod estimate;
pub mod model_state;
pub mod token_count;
pub mod truncation_detection;
pub mod window_inference;
