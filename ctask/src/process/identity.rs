//! Naming a process so that a later one with the same id is not mistaken for it.

use serde::{Deserialize, Serialize};

use super::table;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Identity {
    pub pid: u32,
    started: String,
}

impl Identity {
    /// `None` if no such process is alive.
    pub fn of(pid: u32) -> Option<Self> {
        table::inspect(pid).map(|entry| Self { pid, started: entry.started })
    }

    pub fn is_alive(&self) -> bool {
        Self::of(self.pid).as_ref() == Some(self)
    }
}

/// The user's processes that were started with this variable set to this value.
pub fn marked_with(variable: &str, value: &str) -> Vec<Identity> {
    table::with_variable(&format!("{variable}={value}")).into_iter().filter_map(Identity::of).collect()
}
