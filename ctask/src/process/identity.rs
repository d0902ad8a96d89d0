//! Identifies a process so that a later one with the same id is not mistaken for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[cfg(windows)]
use super::Logged;
use super::table;
use crate::logging::OrLog;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Identity {
    pub pid: u32,
    started: String,
}

#[derive(Clone, Copy)]
pub enum Request {
    /// Wakes a ctask that is waiting for a child, so that it checks for news. Other processes are
    /// unaffected.
    Wake,
    End,
    Die,
}

impl Identity {
    /// Sends the signals for `request`, unless the process has ended.
    #[cfg(unix)]
    pub fn send(&self, request: Request) {
        use rustix::process::{Pid, Signal, kill_process};
        let signals: &[Signal] = match request {
            Request::Wake => &[Signal::CHILD],
            // A stopped process would not act on SIGTERM until it was continued.
            Request::End => &[Signal::TERM, Signal::CONT],
            Request::Die => &[Signal::KILL],
        };
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()).filter(|_| self.is_alive()) {
            for &signal in signals {
                kill_process(pid, signal).or_log();
            }
        }
    }

    /// Kills the process, since Windows has no gentle way to end another console's process. `Wake`
    /// does nothing, because a waiting ctask polls there.
    #[cfg(windows)]
    pub fn send(&self, request: Request) {
        if !matches!(request, Request::Wake) && self.is_alive() {
            std::process::Command::new("taskkill")
                .args(["/F", "/PID", &self.pid.to_string()])
                .logged_output()
                .or_log();
        }
    }

    /// Returns the identity of process `pid`, or `None` if no such process is alive.
    pub fn of(pid: u32) -> Option<Self> {
        table::inspect(pid).map(|entry| Self {
            pid,
            started: entry.started,
        })
    }

    /// Returns the program's name, without the arguments, which may hold secrets.
    pub fn name(&self) -> Option<String> {
        table::name(self.pid)
    }

    pub fn is_alive(&self) -> bool {
        Self::of(self.pid).as_ref() == Some(self)
    }
}

/// Returns the user's processes that were started with `variable` set to `value`.
pub fn marked_with(variable: &str, value: &str) -> Vec<Identity> {
    recently_marked_with(variable, value, Duration::MAX)
}

/// Works like [`marked_with`], but is faster if this process first passed the variable to a child
/// only `age` ago.
pub fn recently_marked_with(variable: &str, value: &str, age: Duration) -> Vec<Identity> {
    let pids = table::with_variable(&format!("{variable}={value}"), age);
    pids.into_iter().filter_map(Identity::of).collect()
}
