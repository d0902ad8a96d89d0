//! In-memory versions of ctask's resources, for `cargo test`. They enforce no permission or limit:
//! `ctask plugin test` does that.

mod agents;
mod context;
mod plans;

pub use agents::{Action, Actions, Event, Request};
pub use context::{Context, Session};
pub use plans::{Checks, FinalizePlan, LaunchPlan, SeedPlan};

/// Prints to the test's output.
pub fn log(message: &str) {
    eprintln!("{message}");
}

/// Defines the methods that return a copy of the field of the same name.
macro_rules! getters {
    ($($field:ident: $type:ty),+ $(,)?) => {
        $(pub fn $field(&self) -> $type { self.$field.clone() })+
    };
}
use getters;
