//! End-to-end tests of the real binary. `tests/run` installs what they need.
#![cfg(unix)]

mod claude;
mod completion;
mod config;
mod first_party;
mod hooks;
mod new;
mod provisional;
mod queries;
mod sessions;
mod signals;
mod support;
