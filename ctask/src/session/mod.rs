//! Sessions: one recorded run of an agent or a shell.
//!
//! However it began, each goes through the one `lifecycle`: lease, snapshot, pre-launch hooks, agent, snapshot, finalize
//! hooks, summary.

mod adopt;
mod briefing;
mod continuation;
mod distill;
mod driver;
mod errand;
mod essence;
mod finalize;
pub mod handoff;
pub mod history;
mod hook;
mod launch;
mod lifecycle;
mod live;
mod memory;
mod persistent;
mod presence;
mod progress;
mod record;
mod site;
mod snapshot;
mod spec;
mod stop;
mod summary;
mod tasks;
mod untouched;
mod watch;

pub use briefing::Handoff;
pub use errand::{Courier, Errand};
pub use history::History;
pub use hook::answer_hook;
pub use launch::{Launcher, require_agent, would_stall};
pub use lifecycle::{Ending, Options, run};
pub use live::Live;
pub use memory::memory_owner;
pub use persistent::{Persistent, serve};
pub use presence::{Gate, Holder, Presence, others_at, wait_until_free};
pub use progress::Verdict;
pub use record::{Record, new_id};
pub use site::Site;
pub use snapshot::Snapshot;
pub use spec::{AgentSpec, Mode, Spec};
pub use stop::stop;
pub use summary::{LastSession, manifest_path};
pub use tasks::{act_as_claimant, current_id, project_at, project_here};
pub use untouched::Fingerprint;
pub use watch::Unattended;

/// Holds the session's id in the environment of everything that runs in it.
pub const ID_VARIABLE: &str = "CTASK_SESSION";
/// The same for the run that started the session, if one did.
pub const RUN_VARIABLE: &str = "CTASK_RUN";

/// The variables that describe one session, and must not leak into another that is started from it.
pub const VARIABLES: [&str; 8] = [
    ID_VARIABLE,
    "CTASK_TASK",
    "CTASK_MODE",
    "CTASK_WORKSPACE",
    "CTASK_CATEGORY",
    "CTASK_TYPE",
    "CTASK_LAUNCH_DIR",
    "CTASK_BRIEFING_FILE",
];
