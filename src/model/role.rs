//! The author of a message.

use super::json::deserializer::names;

names!(Role { User = "user", Assistant = "assistant", Summary = "summary" });
