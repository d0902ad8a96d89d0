//! Work that is done again and again on another thread.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// After this long, a job whose answer is no longer wanted stops holding up the next.
const GIVE_UP_AFTER: Duration = Duration::from_millis(200);

pub struct Job<T> {
    running: Option<Running<T>>,
    /// `None` while there is no reason to do it.
    due: Option<Instant>,
}

struct Running<T> {
    thread: JoinHandle<(T, Duration)>,
    since: Instant,
    is_wanted: bool,
}

impl<T> Default for Job<T> {
    fn default() -> Self {
        Self {
            running: None,
            due: None,
        }
    }
}

impl<T: Send + 'static> Job<T> {
    /// Makes it due after `rest` at the latest.
    pub fn due_in(&mut self, rest: Duration) {
        let due = Instant::now() + rest;
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    /// Drops the answer that is on its way, and asks again.
    pub fn restart(&mut self) {
        self.running
            .iter_mut()
            .for_each(|running| running.is_wanted = false);
        self.due_in(Duration::ZERO);
    }

    pub fn is_free(&self) -> bool {
        self.running
            .as_ref()
            .is_none_or(|running| !running.is_wanted && running.since.elapsed() >= GIVE_UP_AFTER)
    }

    pub fn is_due(&self) -> bool {
        self.is_free() && self.due.is_some_and(|due| due <= Instant::now())
    }

    pub fn start(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let since = Instant::now();
        let thread = std::thread::spawn(move || (work(), since.elapsed()));
        self.running = Some(Running {
            thread,
            since,
            is_wanted: true,
        });
        self.due = None;
    }

    /// The answer and how long it took, once it is there.
    pub fn answer(&mut self) -> Option<(T, Duration)> {
        let finished = self
            .running
            .take_if(|running| running.thread.is_finished())?;
        let answer = finished
            .thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        finished.is_wanted.then_some(answer)
    }

    /// How long it can go without being looked at.
    pub fn patience(&self) -> Option<Duration> {
        match &self.running {
            Some(running) => Some(
                running
                    .since
                    .elapsed()
                    .clamp(Duration::from_millis(4), Duration::from_millis(100)),
            ),
            None => self
                .due
                .map(|due| due.saturating_duration_since(Instant::now())),
        }
    }
}
