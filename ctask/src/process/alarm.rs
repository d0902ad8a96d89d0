//! Sleeps, without polling on Unix, until a signal arrives, another thread wakes it or time is up.

use std::io;
use std::time::Duration;

use crate::logging::OrLog;

#[cfg(unix)]
pub struct Alarm {
    ear: std::os::unix::net::UnixStream,
    bell: std::os::unix::net::UnixStream,
    handlers: Vec<signal_hook::SigId>,
}

#[cfg(unix)]
impl Alarm {
    /// Creates an alarm, and defers the signals that would end ctask.
    pub fn new() -> io::Result<Self> {
        use signal_hook::consts::signal::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
        super::signals::defer();
        let (ear, bell) = std::os::unix::net::UnixStream::pair()?;
        [&ear, &bell]
            .iter()
            .try_for_each(|end| end.set_nonblocking(true))?;
        let mut alarm = Self {
            ear,
            bell,
            handlers: Vec::new(),
        };
        [SIGCHLD, SIGTERM, SIGHUP, SIGINT]
            .into_iter()
            .try_for_each(|signal| alarm.catch(signal))?;
        Ok(alarm)
    }

    pub(super) fn catch(&mut self, signal: i32) -> io::Result<()> {
        if signal == signal_hook::consts::SIGCHLD || !super::signals::is_ignored(signal) {
            self.handlers.push(signal_hook::low_level::pipe::register(
                signal,
                self.bell.try_clone()?,
            )?);
        }
        Ok(())
    }

    /// Returns a function that wakes the sleeper from any thread.
    pub fn bell(&self) -> io::Result<impl Fn() + Send + use<>> {
        let bell = self.bell.try_clone()?;
        // If the pipe is full, the sleeper is awake anyway.
        Ok(move || {
            io::Write::write(&mut &bell, &[0]).or_log();
        })
    }

    /// Sleeps for up to `timeout`. It may return early, so the caller must check again for whatever
    /// it is waiting for.
    pub fn sleep(&self, timeout: Duration) {
        use rustix::event::{PollFd, PollFlags, poll};
        // This uses `poll` because the socket's own timeout can be late by an eighth.
        let timeout = timeout.max(Duration::from_millis(1)).try_into().or_log();
        if poll(
            &mut [PollFd::new(&self.ear, PollFlags::IN)],
            timeout.as_ref(),
        ) != Ok(0)
        {
            io::Read::read(&mut &self.ear, &mut [0; 1024]).or_log();
        }
    }
}

#[cfg(unix)]
impl Drop for Alarm {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            signal_hook::low_level::unregister(handler);
        }
    }
}

#[cfg(windows)]
pub struct Alarm(std::sync::mpsc::Sender<()>, std::sync::mpsc::Receiver<()>);

#[cfg(windows)]
impl Alarm {
    pub fn new() -> io::Result<Self> {
        super::signals::defer();
        let (bell, ear) = std::sync::mpsc::channel();
        Ok(Self(bell, ear))
    }

    pub fn bell(&self) -> io::Result<impl Fn() + Send + use<>> {
        let bell = self.0.clone();
        Ok(move || {
            bell.send(()).or_log();
        })
    }

    /// Sleeps for half a second at most, because Ctrl-C cannot wake the sleeper on Windows.
    pub fn sleep(&self, timeout: Duration) {
        self.1
            .recv_timeout(timeout.min(Duration::from_millis(500)))
            .or_log();
    }
}
