//! Naming a process so that a later one with the same id is not mistaken for it.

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
    /// Makes a ctask that is waiting for a child look around. It does nothing to any other process.
    Wake,
    End,
    Die,
}

impl Identity {
    /// Does nothing if the process has ended.
    #[cfg(unix)]
    pub fn send(&self, request: Request) {
        use rustix::process::{Pid, Signal, kill_process};
        let signals: &[Signal] = match request {
            Request::Wake => &[Signal::CHILD],
            // A stopped process would not notice.
            Request::End => &[Signal::TERM, Signal::CONT],
            Request::Die => &[Signal::KILL],
        };
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()).filter(|_| self.is_alive()) {
            for &signal in signals {
                kill_process(pid, signal).or_log();
            }
        }
    }

    /// Windows has no gentle way to end another console's process, and a waiting ctask polls.
    #[cfg(windows)]
    pub fn send(&self, request: Request) {
        if !matches!(request, Request::Wake) && self.is_alive() {
            std::process::Command::new("taskkill")
                .args(["/F", "/PID", &self.pid.to_string()])
                .logged_output()
                .or_log();
        }
    }

    /// `None` if no such process is alive.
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

/// The user's processes that were started with this variable set to this value.
pub fn marked_with(variable: &str, value: &str) -> Vec<Identity> {
    recently_marked_with(variable, value, Duration::MAX)
}

/// Does the same more quickly, for a variable that this process first gave out `age` ago.
pub fn recently_marked_with(variable: &str, value: &str, age: Duration) -> Vec<Identity> {
    let pids = table::with_variable(&format!("{variable}={value}"), age);
    pids.into_iter().filter_map(Identity::of).collect()
}
