//! Sandboxed plugins. Plain data goes in, and a checked plan comes back.
//!
//! [`Plugins`] finds them and decides which may run, `cache` turns a file into code, `sandbox` runs one hook within its
//! limits, and `host` is what the hook can call.

/// The path of a file of the repository that is embedded; see build.rs.
macro_rules! shared {
    ($($part:expr),+) => { concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("CTASK_SHARED"), "/", $($part),+) };
}

// Each module imports only from those in the groups after its own.
pub mod authoring;
mod manage;

mod consent;
mod hooks;

mod registry;

mod cache;
mod files;
mod grants;

mod bundled;
mod paths;

mod sandbox;

mod compile;
mod host;

mod manifest;
mod settings;

mod words;

pub use files::Ledger;
pub use hooks::Adapter;
pub use host::{Action, Activity, Check, Ended, Event, Facts, Level, Request};
pub use manage::Overview;
pub use registry::{Plugins, Selection};
pub use settings::Override;
