//! The debug log. With `CTASK_LOG=debug` it shows every command that ctask runs, and every error
//! that ctask passes over.

use std::fmt::Display;
use std::panic::Location;

use log::LevelFilter;

const VARIABLE: &str = "CTASK_LOG";

/// Starts logging to standard error, if the user has asked for it.
pub fn start() {
    let level = std::env::var(VARIABLE).map(|name| name.parse::<LevelFilter>());
    if let Ok(Ok(level)) = level {
        // The libraries' own logs would drown ctask's.
        let mut logger = env_logger::Builder::new();
        logger.filter_module("ctask", level).format_target(false);
        logger.try_init().or_log();
    }
}

/// The way to pass over an error. Clippy forbids the silent ways.
pub trait OrLog<T> {
    /// Returns the value, or logs the error with the caller's place in the source.
    fn or_log(self) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                log::debug!("{}: passed over: {error:#}", Location::caller());
                None
            }
        }
    }
}
