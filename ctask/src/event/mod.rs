//! Everything that happens is one typed [`Event`].
//!
//! The layers below the fronts never print. They [`emit`] events, and the front decides who
//! listens: the terminal, the notifier and the log that `ctask events` and the dashboard read.

mod kinds;
pub mod relay;

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use kinds::{Event, RunRef, ScheduleRef, SessionRef, TaskEnd, TaskRef, WorkspaceRef};

/// Work that takes longer than this says what it is.
const SLOW: Duration = Duration::from_secs(1);

pub type Listener = fn(&Event);

static LISTENERS: OnceLock<&[Listener]> = OnceLock::new();

/// Chooses who hears this process's events. Only the first call counts.
pub fn listen(listeners: &'static [Listener]) {
    LISTENERS.get_or_init(|| listeners);
}

pub fn emit(event: Event) {
    relay::pass_on(&event);
    for listener in LISTENERS.get().copied().unwrap_or_default() {
        listener(&event);
    }
}

pub fn note(message: impl Display) {
    emit(Event::Note {
        message: message.to_string(),
    });
}

pub fn warn(message: impl Display) {
    emit(Event::Warning {
        message: format!("{message:#}"),
    });
}

pub fn error(error: &anyhow::Error) {
    emit(Event::Error {
        message: format!("{error:#}"),
    });
}

/// Runs `work`, and says what it is if it turns out to be slow.
pub fn with_progress<T>(message: impl Display + Send, work: impl FnOnce() -> T) -> T {
    let (finished, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if waiting.recv_timeout(SLOW) == Err(RecvTimeoutError::Timeout) {
                emit(Event::Progress {
                    message: message.to_string(),
                });
            }
        });
        let _finished = finished;
        work()
    })
}
