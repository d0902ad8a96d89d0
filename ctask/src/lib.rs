//! ctask: workspaces, recorded sessions and sandboxed plugins for coding agents.
//!
//! The modules are listed from the top layer down, and each imports only from those below it.
//! docs/architecture.md has the map.

#![cfg_attr(not(test), warn(clippy::let_underscore_must_use))]
#![cfg_attr(
    test,
    allow(
        clippy::disallowed_methods,
        reason = "a test has no log to keep complete"
    )
)]

// These are the fronts, and what they show things with. Nothing below them prints or prompts.
pub mod cli;

mod dashboard;
mod mcp;

mod notify;
mod tui;

mod ui;

mod ops;

mod schedule;

mod run;

mod job;

mod todo;

mod session;

mod memory;
mod workspace;

mod plugin;

mod index;
mod usage;

mod remote;
mod worktree;

mod task;

mod script;

mod isolation;

mod kept;

mod event_log;
mod stray;
mod worker;

mod config;
mod git;
mod http;
mod lease;
mod tmux;
mod watcher;

mod process;

mod secrets;

mod storage;

mod event;
mod prompter;
mod style;

mod dates;
mod exit;
mod text;

mod logging;

#[cfg(test)]
mod testing;
