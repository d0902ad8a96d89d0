//! Sandboxed plugins. Plain data goes in, and a checked plan comes back.
//!
//! [`Plugins`] finds them and decides which may run, `cache` turns a file into code, `sandbox` runs one hook within its
//! limits, and `host` is what the hook can call.

/// The path of a file of the repository that is embedded; see build.rs.
macro_rules! shared {
    ($($part:expr),+) => { concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("CTASK_SHARED"), "/", $($part),+) };
}

pub mod authoring;
mod bundled;
mod cache;
mod compile;
mod consent;
mod files;
mod grants;
mod hooks;
mod host;
mod manage;
mod manifest;
mod paths;
mod registry;
mod sandbox;
mod settings;

pub use files::Ledger;
pub use hooks::Adapter;
pub use host::{Action, Activity, Check, Ended, Event, Facts, Level, Request};
pub use manage::Overview;
pub use registry::{Plugins, Selection};
pub use settings::Override;
