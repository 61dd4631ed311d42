//! The core of chatfold. Each module depends only on those listed above it.
//!
//! Without the feature `session`, the crate builds the wasm of `chatfold/context`.

#[cfg_attr(target_arch = "wasm32", path = "web/platform.rs")]
pub mod platform;

pub mod model;

pub mod context;

pub mod standalone;

#[cfg(feature = "session")]
pub mod history;

#[cfg(feature = "session")]
pub mod search;

#[cfg(feature = "session")]
pub mod ports;

#[cfg(feature = "session")]
pub mod store;

#[cfg(feature = "session")]
pub mod session;

#[cfg(feature = "session")]
mod features;

#[cfg(feature = "session")]
pub mod engine;

#[cfg(all(feature = "session", target_arch = "wasm32"))]
mod web;

#[cfg(all(not(feature = "session"), target_arch = "wasm32"))]
#[path = "web/standalone.rs"]
mod web;

/// Talc is smaller and faster than the default allocator.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
