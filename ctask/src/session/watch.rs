//! What the session's own process does while the agent runs. It wakes only for a timer, or when a hook has news.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::Gate;
use super::driver::read_progress;
use super::live::Live;
use crate::config::Config;
use crate::lease::HEARTBEAT;
use crate::notify;
use crate::plugin::Activity;

/// An agent that has sent no event by then is taken to be showing a dialog.
const STUCK_AFTER: Duration = Duration::from_secs(10);

pub struct Watch<'a> {
    config: &'a Config,
    live: &'a Live,
    began: Instant,
    next_heartbeat: Instant,
    /// The start of the spell of waiting that the user has been told of.
    notified: Option<DateTime<Utc>>,
}

impl<'a> Watch<'a> {
    pub fn new(config: &'a Config, live: &'a Live) -> Self {
        let began = Instant::now();
        Self { config, live, began, next_heartbeat: began + HEARTBEAT, notified: None }
    }

    /// Does what is due, and returns how long there is until more will be.
    pub fn tend(&mut self) -> Duration {
        if Instant::now() >= self.next_heartbeat {
            // The terminal is the agent's, so a missed heartbeat is not reported. The lock still shows the session here.
            let _ = Gate::lock(self.config, &self.live.site).and_then(|gate| gate.publish(None));
            self.next_heartbeat = Instant::now() + HEARTBEAT;
        }
        self.notify_if_waiting();
        let timers = [self.next_heartbeat, self.began + STUCK_AFTER];
        timers.iter().filter_map(|timer| timer.checked_duration_since(Instant::now())).min().unwrap_or_default()
    }

    fn notify_if_waiting(&mut self) {
        let Some(tmux) = &self.live.tmux else { return };
        let progress = read_progress(&self.live.dir);
        let why = match progress.activity {
            Some(Activity::Waiting) => "is waiting for you",
            Some(Activity::Starting) if self.began.elapsed() >= STUCK_AFTER => {
                "has not started; it may be asking you to trust the folder"
            }
            _ => return,
        };
        // Someone who is attached now may leave without answering, so this is asked again at each heartbeat.
        if self.notified != Some(progress.activity_since) && !tmux.is_attached() {
            self.notified = Some(progress.activity_since);
            notify::send(self.config, &self.live.site.name, &format!("{} {why}", self.live.record.agent));
        }
    }
}
