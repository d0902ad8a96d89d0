//! Runs a child that shares ctask's terminal and process group, and forwards signals to it.

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use rustix::termios::{OptionalActions, Termios};
use signal_hook::SigId;
use signal_hook::consts::signal::{SIGTERM, SIGTSTP};

use super::{Alarm, signals};
use crate::exit;
use crate::logging::OrLog;
use crate::process::Logged;

pub struct Child {
    pid: Pid,
    alarm: Alarm,
    to_forward: Arc<AtomicUsize>,
    handlers: Vec<SigId>,
    terminal_modes: Option<Termios>,
    /// Whether the child is an interactive shell, which ignores SIGTERM but exits on SIGHUP.
    is_shell: bool,
    restores_terminal: bool,
}

impl Child {
    pub fn spawn(command: &mut Command, is_shell: bool) -> io::Result<Self> {
        signals::defer();
        let to_forward = Arc::new(AtomicUsize::new(0));
        let handlers = signals::note_in(&to_forward, &signals::TERMINATING);
        if let Some(earlier) = signals::termination() {
            to_forward.store(earlier as usize, Ordering::SeqCst);
        }
        let mut alarm = Alarm::new()?;
        // Catching SIGTSTP leaves Ctrl-Z to the child: ctask stops only if the child does.
        alarm.catch(SIGTSTP)?;
        let terminal_modes = rustix::termios::tcgetattr(io::stdin()).or_log();
        let pid = Pid::from_child(&command.logged_spawn()?);
        Ok(Self {
            pid,
            alarm,
            to_forward,
            handlers,
            terminal_modes,
            is_shell,
            restores_terminal: true,
        })
    }

    /// Leaves the terminal's modes as they are if the child is killed, for the sake of its children.
    pub fn leave_terminal_alone(&mut self) {
        self.restores_terminal = false;
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// Waits for the child and returns its exit code. Returns `None` if it is still running after
    /// `timeout` or an earlier wake-up.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<i32>> {
        if let Some(code) = self.check()? {
            return Ok(Some(code));
        }
        self.alarm.sleep(timeout);
        self.check()
    }

    fn check(&mut self) -> io::Result<Option<i32>> {
        if let Some((_, status)) =
            rustix::process::waitpid(Some(self.pid), WaitOptions::NOHANG | WaitOptions::UNTRACED)?
        {
            if let Some(signal) = status.terminating_signal() {
                self.restore_terminal();
                return Ok(Some(exit::from_signal(signal)));
            } else if let Some(code) = status.exit_status() {
                return Ok(Some(code));
            }
            self.stop_with_child()?;
        }
        self.forward_signal().map(|()| None)
    }

    /// Stops ctask too, so that the user's shell gets its prompt back, and resumes the child when
    /// ctask is resumed.
    fn stop_with_child(&self) -> io::Result<()> {
        // With no terminal there is no shell to resume ctask, and whoever stopped the child will
        // resume it.
        if self.terminal_modes.is_some() {
            rustix::process::kill_process(rustix::process::getpid(), Signal::STOP)?;
            rustix::process::kill_process(self.pid, Signal::CONT)?;
        }
        Ok(())
    }

    fn forward_signal(&self) -> io::Result<()> {
        let signal = match self.to_forward.swap(0, Ordering::SeqCst) as i32 {
            0 => return Ok(()),
            SIGTERM if !self.is_shell => Signal::TERM,
            _ => Signal::HUP,
        };
        rustix::process::kill_process(self.pid, signal)?;
        Ok(rustix::process::kill_process(self.pid, Signal::CONT)?)
    }

    /// Restores the terminal's modes, since a killed program had no chance to leave raw mode.
    fn restore_terminal(&self) {
        let in_foreground = rustix::termios::tcgetpgrp(io::stdin())
            .is_ok_and(|group| group == rustix::process::getpgrp());
        if let Some(modes) = self
            .terminal_modes
            .as_ref()
            .filter(|_| in_foreground && self.restores_terminal)
        {
            // This fails only if the terminal is gone.
            rustix::termios::tcsetattr(io::stdin(), OptionalActions::Now, modes).or_log();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            signal_hook::low_level::unregister(handler);
        }
    }
}
