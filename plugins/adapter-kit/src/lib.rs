//! What the bundled agent adapters have in common.
//!
//! An adapter implements [`Client`], which translates to and from one program, and hands each event
//! to [`step`]. The rules that hold for every program, such as what `plan-auto` means or when a run
//! has failed, are kept here.

pub mod args;
mod client;
pub mod failure;
pub mod json;
mod launch;
pub mod log;
pub mod policy;
pub mod read_only;
mod step;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod workspace;

pub use client::{Client, step};
pub use launch::{CARRY_OUT_PLAN, Launch, Mode};
pub use step::Step;
