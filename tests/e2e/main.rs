//! End-to-end tests of the real binary. `tests/run` installs what they need.
#![cfg(unix)]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_macros,
    reason = "they are for the product"
)]

mod acp;
mod agents;
mod authoring;
mod breakdown;
mod budgets;
mod claude;
mod completion;
mod config;
mod conformance;
mod cost;
mod cut_short;
mod dashboard;
mod deny_rules;
mod events;
mod examples;
mod far;
mod faults;
mod first_party;
mod forge_gitea;
mod forge_github;
mod frozen_data;
mod frozen_plugins;
mod git_setups;
mod grants;
mod guards;
mod handoff;
mod hooks;
#[cfg(target_os = "linux")]
mod isolation;
mod kept_work;
mod keys;
mod landing;
mod layers;
mod mcp;
mod memory;
mod merging;
mod new;
mod odd_input;
mod overview;
mod persistent;
mod picker;
mod plugin_cache;
mod plugin_commands;
mod plugin_events;
mod plugin_growth;
mod plugin_http;
mod plugin_limits;
mod policies;
mod provisional;
mod queries;
mod remote;
mod report;
mod repositories;
mod repository_settings;
mod retries;
mod rigging;
mod runner;
mod runner_agents;
mod runner_crashes;
mod runner_graph;
mod scenarios;
mod schedule_agents;
mod schedule_control;
mod schedule_install;
mod schedule_trouble;
mod schedules;
mod search;
mod sessions;
mod shared_checkout;
mod signals;
mod stacking;
mod starting;
mod support;
mod talking;
mod task_files;
mod task_import;
mod task_sharing;
mod tasks;
mod tour;
mod undo;
mod verdicts;
