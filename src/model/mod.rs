//! Plain data.

mod command;
mod error;
mod event;
mod fields;
mod file;
mod gauge;
mod hash;
mod head;
mod inline_images;
mod join;
mod json;
mod lineage;
mod message;
mod note;
mod options;
mod part;
mod reading;
mod request;
mod settings;
mod text;
#[cfg(test)]
mod typescript;
mod usage;

pub use command::*;
pub use error::*;
pub use event::*;
pub use fields::*;
pub use file::*;
pub use gauge::*;
pub use hash::*;
pub use head::*;
pub use join::*;
pub use json::*;
pub use lineage::*;
pub use message::*;
pub use note::*;
pub use options::*;
pub use part::*;
pub use reading::*;
pub use request::*;
pub use settings::*;
pub use text::*;
pub use usage::*;
