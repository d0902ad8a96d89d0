//! A child that shares ctask's console, which delivers Ctrl-C and its own closing to both.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

pub struct Child(std::process::Child);

impl Child {
    pub fn spawn(command: &mut Command, _is_shell: bool) -> io::Result<Self> {
        super::signals::defer();
        command.spawn().map(Self)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// The exit code, or `None` if the child is still there after `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<i32>> {
        let deadline = Instant::now() + timeout;
        loop {
            let status = self.0.try_wait()?;
            if status.is_some() || Instant::now() >= deadline {
                return Ok(status.map(super::exit_code));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
