//! A run works through a queue unattended.
//!
//! The `runner` decides which task is next, and hands each to the `job` engine. The `queue` is
//! TODO.md or the task graph. `control` is a run as other commands see it.

mod preflight;
mod start;

mod runner;

mod witness;

mod control;
mod queue;

mod done;
mod settings;

pub use control::{Control, Summary};
pub use preflight::{check_agent, preflight};
pub use runner::run;
pub use settings::{Settings, Source};
pub use start::{serve, start_in_tmux};
pub use witness::serve as serve_as_witness;
