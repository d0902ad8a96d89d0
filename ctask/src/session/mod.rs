//! Sessions: one recorded run of an agent or a shell.
//!
//! However it began, each goes through the one `lifecycle`: lease, snapshot, pre-launch hooks, agent, snapshot, finalize
//! hooks, summary.

mod driver;
mod essence;
mod finalize;
mod hook;
mod launch;
mod lifecycle;
mod live;
mod presence;
mod progress;
mod record;
mod site;
mod snapshot;
mod spec;
mod summary;
mod untouched;

pub use hook::answer_hook;
pub use launch::{Launcher, require_agent};
pub use lifecycle::{Ending, run};
pub use presence::{Gate, Holder, Presence};
pub use record::{History, Record};
pub use site::Site;
pub use snapshot::Snapshot;
pub use spec::{AgentSpec, Mode, Spec};
pub use summary::{LastSession, manifest_path};
pub use untouched::Fingerprint;

/// Holds the session's id in the environment of everything that runs in it.
pub const ID_VARIABLE: &str = "CTASK_SESSION";
