//! Runs sandboxed plugins. A hook is given plain data, and returns a plan that ctask checks.
//!
//! [`Plugins`] finds the plugins and decides which may run, `cache` turns a file into code,
//! `sandbox` runs one hook within its limits, and `host` is what the hook can call.

/// Expands to the path of a repository file that is embedded in the binary. See build.rs.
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
pub use hooks::{Adapter, Review};
pub use host::{Action, Activity, Check, Ended, Event, Facts, Level, Request};
pub use manage::Overview;
pub use registry::{Plugins, Selection};
pub use settings::Override;
