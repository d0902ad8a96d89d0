//! Runs ctask on other machines, through the user's own `ssh` and its configuration.

mod host;
pub mod known;
mod upgrade;
mod wire;

pub use host::{Host, Survey};
pub use upgrade::upgrade;
pub use wire::promised_input;
pub use wire::receive;
