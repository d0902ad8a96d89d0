//! The runner: works through a queue unattended, with a fresh session and one commit for each task.
//!
//! `runner` takes items from the `queue`. A `worker` carries each `attempt` through its sessions and `verify`, and then
//! to a commit of the task's own `changes`. The attempt is saved at every stage, so a killed run is finished by the next.

mod attempt;
mod changes;
mod commit;
mod control;
mod done;
mod integrate;
mod job;
mod place;
mod prompt;
mod queue;
mod runner;
mod settings;
pub mod todo;
mod verify;
mod worker;

pub use attempt::{Outcome, Verdict};
pub use control::{Control, Summary, check_agent, preflight, serve, start_in_tmux};
pub use place::{Place, state_dir};
pub use runner::run;
pub use settings::{Settings, Source};

/// Marks every process that a run starts, so that they can be found after the run is killed.
const ID_VARIABLE: &str = crate::session::RUN_VARIABLE;
