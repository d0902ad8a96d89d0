//! ctask: workspaces, recorded sessions and sandboxed plugins for coding agents.
//!
//! The modules are listed from the top layer down, and each imports only from those below it. docs/architecture.md
//! has the map.

pub mod cli;
mod dashboard;
mod mcp;

mod ops;

mod schedule;

mod run;

mod session;

mod memory;
mod task;
mod workspace;

mod plugin;

mod notify;
mod remote;
mod tui;
mod worktree;

mod config;
mod git;
mod lease;
mod tmux;

mod process;
mod storage;

mod ui;

mod dates;
mod exit;
mod secrets;
mod text;

#[cfg(test)]
mod testing;
