//! Runs and records sessions. A session is one run of an agent or a shell.
//!
//! However it began, each session goes through the same `lifecycle`: lease, snapshot, pre-launch
//! hooks, agent, snapshot, finalize hooks, summary. The modules are listed from the top down, and
//! each imports only from those after it.

mod stop;
mod talk;

mod detached;

mod lifecycle;

pub mod lookup;

mod indexing;

mod agent;

mod briefing;

mod actor;

mod presence;

mod record;

mod snapshot;

mod spec;

mod site;
mod variables;

pub use actor::{
    act_as_claimant, memory_owner, project_at, project_here, projects_around, repository_owners,
};
pub use agent::hook::{answer_hook, answer_tool_call};
pub use agent::launch::Launcher;
pub use agent::logs::{Cursor, LogReader};
pub use agent::preflight::{Preflight, preflight, require_agent};
pub use briefing::{Briefer, handoff};
pub use detached::pane::keep_pane;
pub use detached::persistent::{Persistent, serve};
pub use lifecycle::finalize::{enter_gate, finalize_dead};
pub use lifecycle::unattended::Unattended;
pub use lifecycle::untouched::Fingerprint;
pub use lifecycle::{Ending, Options, run};
pub use presence::gate::Gate;
pub use presence::interrupted::Unfinished;
pub use presence::live::Live;
pub use presence::standing::{Phase, Standing};
pub use presence::{Holder, Presence, others_at, wait_until_free};
pub use record::essence::Essence;
pub use record::history::{self, History};
pub use record::progress::{Account, Permission, Verdict};
pub use record::question::after_closing_words;
pub use record::summary::{self, LastSession, manifest_path};
pub use record::{EndReason, Record, new_id};
pub use site::Site;
pub use snapshot::Snapshot;
pub use spec::{AgentMode, AgentSpec, Handoff, JobMark, Mode, SHELL, Spec};
pub use stop::{Stopped, stop};
pub use talk::{Answer, Delivery, answer, as_plain_message, await_standing, send};
pub use variables::{RUN_VARIABLE, VARIABLES, current_id};
