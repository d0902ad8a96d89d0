//! Runs a child that shares ctask's console. Windows tells both processes of Ctrl-C and of the
//! console closing.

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

    pub fn leave_terminal_alone(&mut self) {}

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Waits for the child and returns its exit code. Returns `None` if it is still running after
    /// `timeout` or half a second, whichever is shorter.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<i32>> {
        super::poll(timeout.min(Duration::from_millis(500)), || {
            !matches!(self.0.try_wait(), Ok(None))
        });
        Ok(self.0.try_wait()?.map(super::exit_code))
    }
}
