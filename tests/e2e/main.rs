//! End-to-end tests of the real binary. `tests/run` installs what they need.
#![cfg(unix)]

mod agents;
mod authoring;
mod claude;
mod completion;
mod config;
mod examples;
mod first_party;
mod frozen;
mod grants;
mod handoff;
mod hooks;
mod mcp;
mod memory;
mod merging;
mod new;
mod persistent;
mod picker;
mod plugin_cache;
mod plugin_limits;
mod provisional;
mod queries;
mod remote;
mod repositories;
mod runner;
mod runner_agents;
mod schedule_agents;
mod schedule_install;
mod schedules;
mod sessions;
mod signals;
mod support;
mod task_files;
mod task_import;
mod task_sharing;
mod tasks;
