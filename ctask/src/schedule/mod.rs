//! Runs work when the clock or an event calls for it.
//!
//! The `store` holds each schedule's `definition` and its runs. A `tick` queues what the `timing`
//! says is due, and gives each run a detached `supervisor`. The supervisor runs the command, or the
//! `agent` through the runner, in the schedule's `environment`.

mod agent;
mod definition;

mod environment;
pub mod install;
pub mod keeper;
mod output;
mod prune;
mod queue;
mod run;
pub mod source;
mod store;
mod supervisor;
pub mod tick;
mod timing;
mod turn;
mod zone;

pub use agent::work as do_agent_work;
pub use definition::{AgentWork, Schedule, Work};
pub use environment::Environment;
pub use output::read_output;
pub use queue::{Event, PAYLOAD_LIMIT};
pub use run::{Run, RunId, Status, Trigger};
pub use store::Store;
pub use supervisor::supervise;
pub use timing::{Clock, Timing, parse_weekday};
pub use turn::take_turn_if_scheduled;
pub use zone::Zone;
