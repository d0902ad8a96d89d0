//! Turns a command into a confined command.
//!
//! Isolation belongs to a directory, its [`Zone`], so no caller can forget it: whoever is about to
//! run a program there passes the command through [`confine`]. That gives a command for
//! `ctask __confine`, the keeper, which stays outside and is the only way to anything else.
//!
//! ```text
//! keeper ── bwrap or podman ── ctask __inside ── the program
//!   └──────── one socket: orders, the proxy, ctask's own commands ──┘
//! ```

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "only Linux has a keeper to use it all")
)]

mod errand;
mod home;
mod needs;
mod policy;
mod zone;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

pub use errand::{Errand, Purpose, confine, run_filter, run_git_hook};
pub use needs::{Need, relay_address};
pub use policy::{Choice, Policy};
pub use system::{Hold, ask_outside, is_inside, keep, recover, serve_inside};
pub use zone::Zone;

/// Where ctask itself is, inside.
pub const CTASK: &str = "/run/ctask/door/bin/ctask";
