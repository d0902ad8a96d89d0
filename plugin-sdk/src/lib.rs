//! Write ctask plugins in Rust.
//!
//! Name your hooks in [`plugin!`] and write a function for each. Built for WebAssembly, the types
//! here are ctask's own resources, as documented in the WIT. Built natively, they are in-memory
//! versions with the same methods, plus those that a test needs to set one up and look inside:
//!
//! ```
//! use ctask_plugin::{Context, SeedPlan};
//!
//! fn seed(context: &Context, plan: &SeedPlan) {
//!     plan.add_file("title.txt", &context.title());
//! }
//!
//! let plan = Context::new().with_title("demo").seed(seed).unwrap();
//! assert_eq!(plan.file("title.txt").unwrap(), "demo");
//! ```

#![cfg_attr(
    feature = "printing",
    feature(internal_output_capture),
    allow(internal_features)
)]

#[doc(hidden)]
pub mod bindings;
mod export;
#[cfg(not(target_arch = "wasm32"))]
mod memory;
mod printing;

#[cfg(target_arch = "wasm32")]
pub use bindings::ctask::plugin::{
    agents::{Actions, Event, Request},
    commands::{CommandPlan, Invocation},
    events::{Notice, Poll},
    host::{Context, Session, Task, log, now},
    plans::{Checks, FinalizePlan, LaunchPlan, SeedPlan},
    policies::ToolCall,
};
pub use bindings::ctask::plugin::{
    agents::{Activity, Decision},
    host::{ProgramOutput, Response, Scope},
};
#[cfg(not(target_arch = "wasm32"))]
pub use memory::*;

/// The return type of a hook that can fail.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The return types that a hook may have: `()`, or a `Result` whose error the user will see.
pub trait Outcome {
    fn into_result(self) -> std::result::Result<(), String>;
}

impl Outcome for () {
    fn into_result(self) -> std::result::Result<(), String> {
        Ok(())
    }
}

impl<E: std::fmt::Display> Outcome for std::result::Result<(), E> {
    fn into_result(self) -> std::result::Result<(), String> {
        self.map_err(|error| error.to_string())
    }
}
