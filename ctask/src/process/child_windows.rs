//! A child that shares ctask's console, which delivers Ctrl-C and its own closing to both.

use std::io;
use std::process::Command;
use std::time::Duration;

use crate::process::Logged;

pub struct Child(std::process::Child);

impl Child {
    pub fn spawn(command: &mut Command, _is_shell: bool) -> io::Result<Self> {
        super::signals::defer();
        command.logged_spawn().map(Self)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// The exit code, or `None` after `timeout` or sooner.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<i32>> {
        super::poll(timeout.min(Duration::from_millis(500)), || {
            !matches!(self.0.try_wait(), Ok(None))
        });
        Ok(self.0.try_wait()?.map(super::exit_code))
    }
}
