//! Defers the signals that would end ctask until it has tidied up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};

use anyhow::Result;
use signal_hook::consts::signal::*;

use crate::exit;

/// The signals that ask ctask to end, which it passes on to its child.
#[cfg(unix)]
pub(super) const TERMINATING: [i32; 2] = [SIGTERM, SIGHUP];
#[cfg(windows)]
pub(super) const TERMINATING: [i32; 1] = [SIGTERM];

/// The signals that come from keys, which the terminal itself delivers to the child.
#[cfg(unix)]
const KEYBOARD: [i32; 2] = [SIGINT, SIGQUIT];
#[cfg(windows)]
const KEYBOARD: [i32; 2] = [SIGINT, SIGBREAK];

static TERMINATION: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static KEY: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Makes ctask record termination and keyboard signals instead of ending. Do not prompt the user
/// after this, because Ctrl-C would not cancel the prompt.
pub fn defer() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        note_in(&TERMINATION, &TERMINATING);
        note_in(&KEY, &KEYBOARD);
    });
}

/// Stores a signal's number in `cell` whenever it arrives.
pub(super) fn note_in(cell: &Arc<AtomicUsize>, signals: &[i32]) -> Vec<signal_hook::SigId> {
    let register = |&signal: &i32| {
        signal_hook::flag::register_usize(signal, Arc::clone(cell), signal as usize)
            .expect("these can all be caught")
    };
    signals
        .iter()
        .filter(|&&signal| !is_ignored(signal))
        .map(register)
        .collect()
}

/// Tells whether a signal is ignored, as SIGHUP is under `nohup`. Such a signal must not be caught,
/// because that would turn it back on for children.
#[cfg(unix)]
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: with a null action, `sigaction` only fills in `current`, for which all zeroes is a
    // valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn is_ignored(_: i32) -> bool {
    false
}

fn noted(cell: &AtomicUsize) -> Option<i32> {
    Some(cell.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
}

/// Returns the termination signal that ctask has received, if any.
pub fn termination() -> Option<i32> {
    noted(&TERMINATION)
}

/// Fails if the user has tried to end ctask since [`defer`].
pub fn check() -> Result<()> {
    match termination().or(noted(&KEY)) {
        Some(signal) => Err(exit::error(exit::from_signal(signal), "interrupted")),
        None => Ok(()),
    }
}
