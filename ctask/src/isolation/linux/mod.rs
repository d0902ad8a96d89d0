//! Isolation on Linux, with bubblewrap or a container.

mod backend;
mod cell;
mod channel;
mod environment;
mod git;
mod inside;
mod keeper;
mod logins;
mod mounts;
mod network;
mod terminal;
mod toolchains;
mod wire;

pub(super) use backend::find_launcher;
pub use cell::{Hold, recover};
pub use channel::{ask_outside, is_inside};
pub use inside::serve_inside;
pub use keeper::keep;

/// A cell's door is mounted here, read-only. It has the socket, the locks and the `ctask` command.
const DOOR: &str = "/run/ctask/door";
const GIT_SETTINGS: &str = "gitconfig";
const SOCKET: &str = "socket";
/// A container waits for further commands for as long as this file of the door is locked.
const LIFELINE: &str = "lifeline";
/// The first process inside locks this one.
const ALIVE: &str = "alive";
