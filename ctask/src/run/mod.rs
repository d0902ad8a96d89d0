//! A run works through a queue unattended.
//!
//! The `runner` decides which task is next, and hands each to the `job` engine. The `queue` is
//! TODO.md or the task graph. `control` is a run as other commands see it.

mod preflight;

mod rehearsal;
mod start;

mod runner;

mod witness;

mod control;
mod queue;

mod attempts;
mod done;
mod settings;

pub use control::{Control, Summary};
pub use preflight::{check_agent, launches_ahead, preflight};
pub use rehearsal::{Upcoming, upcoming};
pub use runner::run;
pub use settings::{Retry, Settings, Source};
pub use start::{serve, start_in_tmux};
pub use witness::serve as serve_as_witness;
