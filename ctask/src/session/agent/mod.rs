//! The agent of a session: how it is started, and how its adapter hears of its events.

pub mod continuation;
pub mod distill;
pub mod driver;
pub mod hook;
pub mod launch;
