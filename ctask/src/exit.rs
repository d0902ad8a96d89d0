//! Exit codes, and errors that carry one.

use std::fmt;

pub const SUCCESS: i32 = 0;
pub const FAILURE: i32 = 1;
pub const MISSING_ARGUMENT: i32 = 2;
pub const TIMED_OUT: i32 = 124;
pub const AGENT_NOT_FOUND: i32 = 127;

/// Returns the exit code that shells use for a process that a signal ended.
pub fn from_signal(signal: i32) -> i32 {
    128 + signal
}

/// An error that ends ctask with a code other than [`FAILURE`].
#[derive(Debug)]
pub struct Coded {
    code: i32,
    message: String,
}

pub fn error(code: i32, message: impl Into<String>) -> anyhow::Error {
    Coded {
        code,
        message: message.into(),
    }
    .into()
}

pub fn code_of(error: &anyhow::Error) -> i32 {
    error
        .downcast_ref::<Coded>()
        .map_or(FAILURE, |coded| coded.code)
}

impl fmt::Display for Coded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Coded {}
