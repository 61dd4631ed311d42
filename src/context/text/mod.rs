//! Tokenizes, splits and escapes text.

pub mod dates;
pub mod escape;
pub mod sentences;
pub mod tokenize;
pub mod transcript;
