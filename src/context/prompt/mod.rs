//! Assembles a request, and fits it to the token budget.

pub mod assembly;
pub mod attachments;
pub mod chat_prefix;
pub mod fit;
pub mod items;
pub mod media_discount;
pub mod normalize_messages;
pub mod reasoning_prefix;
pub mod transcript;
pub mod turn_context;
pub mod turn_input;
