//! Runs sandboxed plugins. A hook is given plain data, and returns a plan that ctask checks.
//!
//! [`Plugins`] finds the plugins and decides which may run, `cache` turns a file into code,
//! `sandbox` runs one hook within its limits, and `host` is what the hook can call.

/// Expands to the path of a repository file that is embedded in the binary. See build.rs.
macro_rules! shared {
    ($($part:expr),+) => { concat!(env!("CARGO_MANIFEST_DIR"), "/", env!("CTASK_SHARED"), "/", $($part),+) };
}

// Each module imports only from those in the groups after its own.
mod install;

pub mod authoring;
mod manage;

mod adapter;
mod commands;
mod consent;
mod hooks;
mod seeds;
mod sources;

pub mod observers;
mod policy;

mod calls;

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
mod state;
pub mod usage;

mod words;

pub use adapter::{Adapter, PROTOCOL_ADAPTER};
pub use commands::{CommandCall, DeclaredCommand};
pub use files::Ledger;
pub use hooks::Review;
pub use host::{
    Action, Activity, Check, CommandPlan, Ended, Event, Facts, Invocation, Level, Log,
    NewWorkspace, Poll, Request, Services, TaskChange,
};
pub use manage::Overview;
pub use manifest::Hook;
pub use registry::{Plugins, Selection};
pub use settings::Override;
pub use state::forget_state_of;
