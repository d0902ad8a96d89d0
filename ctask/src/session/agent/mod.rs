//! Starts a session's agent, and passes the agent's events to its adapter.

pub mod continuation;
pub mod distill;
pub mod driver;
pub mod hook;
mod input;
pub mod launch;
pub mod lines;
pub mod logs;
pub mod minutes;
mod output;
pub mod preflight;
