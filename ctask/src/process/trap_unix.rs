//! Installs signal handlers that last only for a while, unlike those of `signals::defer`. Children
//! never inherit them.

use std::io;
use std::sync::OnceLock;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, c_int};
use rustix::termios::{OptionalActions, Termios};

use crate::logging::OrLog;

/// The terminal's saved modes, and the bytes to write to restore the rest of its state.
static RESCUE: OnceLock<(Termios, &[u8])> = OnceLock::new();

/// A set of temporary signal handlers. Dropping it restores the earlier handlers.
#[must_use]
pub struct Trap(Vec<(c_int, libc::sigaction)>);

impl Trap {
    /// Leaves Ctrl-C and `Ctrl-\` to a child that has the terminal.
    pub fn ignoring_keys() -> Self {
        extern "C" fn ignore(_: c_int) {}
        Self::set(&[SIGINT, SIGQUIT], ignore, libc::SA_RESTART)
    }

    /// Arranges that a signal that ends ctask first writes `farewell` to the terminal and restores
    /// the terminal's present modes.
    pub fn rescuing_terminal(farewell: &'static [u8]) -> Self {
        extern "C" fn rescue(signal: c_int) {
            // These are plain system calls, which are safe in a handler. They fail if the terminal
            // is gone.
            if let Some((modes, farewell)) = RESCUE.get() {
                rustix::io::write(rustix::stdio::stderr(), farewell).or_log();
                rustix::termios::tcsetattr(rustix::stdio::stdin(), OptionalActions::Now, modes)
                    .or_log();
            }
            // SAFETY: `raise` is safe in a handler, and `SA_RESETHAND` has made the signal fatal
            // again.
            unsafe { libc::raise(signal) };
        }
        if let Ok(modes) = rustix::termios::tcgetattr(io::stdin()) {
            RESCUE.get_or_init(|| (modes, farewell));
        }
        Self::set(
            &[SIGHUP, SIGINT, SIGQUIT, SIGTERM],
            rescue,
            libc::SA_RESETHAND,
        )
    }

    fn set(signals: &[c_int], handler: extern "C" fn(c_int), flags: c_int) -> Self {
        // SAFETY: all zeroes is a valid `sigaction`, and both handlers are safe to run at any
        // moment.
        let replace = |&signal: &c_int| unsafe {
            let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            new.sa_sigaction = handler as usize;
            new.sa_flags = flags;
            libc::sigaction(signal, &raw const new, &raw mut old);
            (signal, old)
        };
        Self(
            signals
                .iter()
                .filter(|&&signal| !super::signals::is_ignored(signal))
                .map(replace)
                .collect(),
        )
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        for (signal, old) in &self.0 {
            // SAFETY: the system gave this action, for this signal.
            unsafe { libc::sigaction(*signal, old, std::ptr::null_mut()) };
        }
    }
}
