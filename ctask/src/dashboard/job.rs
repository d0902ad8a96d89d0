//! Runs repeated work on another thread.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// After this long, a run whose answer is no longer wanted stops delaying the next run.
const GIVE_UP_AFTER: Duration = Duration::from_millis(200);

pub struct Job<T> {
    running: Option<Running<T>>,
    /// When the job should next run, or `None` while there is no reason to run it.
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
    /// Makes the job due after `rest`, unless it is already due sooner.
    pub fn due_in(&mut self, rest: Duration) {
        let due = Instant::now() + rest;
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    /// Discards the answer of any run in progress, and makes the job due at once.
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

    /// Returns the answer and how long it took, once the job has finished.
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

    /// Returns how long the job can go without being checked, or `None` if it is neither running
    /// nor due to run.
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
