//! In-memory versions of ctask's resources, for `cargo test`. They enforce no permission or limit:
//! `ctask plugin test` does that.

mod agents;
mod commands;
mod context;
mod events;
mod plans;
mod policies;
mod session;

pub use agents::{Action, Actions, Event, Request};
pub use commands::{CommandPlan, Invocation};
pub use context::{Context, Task};
pub use events::{Notice, Poll};
pub use plans::{Checks, FinalizePlan, LaunchPlan, SeedPlan};
pub use policies::ToolCall;
pub use session::Session;

/// Prints to the test's output.
pub fn log(message: &str) {
    eprintln!("{message}");
}

/// Returns the time, in milliseconds of Unix time.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}

/// Defines the methods that return a copy of the field of the same name.
macro_rules! getters {
    ($($field:ident: $type:ty),+ $(,)?) => {
        $(pub fn $field(&self) -> $type { self.$field.clone() })+
    };
}
use getters;
