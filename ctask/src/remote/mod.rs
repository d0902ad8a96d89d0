//! Runs ctask on other machines, through the user's own `ssh` and its configuration.

mod host;
pub mod known;
pub mod kubernetes;
mod link;
mod target;
mod upgrade;
mod wire;

pub use host::{Host, Survey};
pub use link::{End, Link, Mismatch, own_version};
pub use target::{Target, Trouble};
pub use upgrade::upgrade;
pub use wire::promised_input;
pub use wire::receive;
