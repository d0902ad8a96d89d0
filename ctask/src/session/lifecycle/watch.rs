//! Watches over a running agent from the session's own process, which wakes only for a timer or
//! when a hook has news.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::event::{self, Event};
use crate::lease::HEARTBEAT;
use crate::logging::OrLog;
use crate::plugin::Activity;
use crate::session::presence::gate::Gate;
use crate::session::presence::live::Live;
use crate::session::record::EndReason;
use crate::session::record::progress::read_progress;
use crate::session::record::progress::{Progress, Verdict};
use crate::session::record::summary;
use crate::session::snapshot::Snapshot;
use crate::session::spec::Mode;

/// An agent that has sent no event after this long is assumed to be showing a dialog.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// How long the user has to type something before ctask ends an agent whose task is over.
const MOVE_ON_AFTER: Duration = Duration::from_secs(3);

/// The settings for a session that the runner started, and that ends when its task is over.
#[derive(Clone, Copy)]
pub struct Unattended<'a> {
    pub wants_plan: bool,
    /// Tells whether the task has changed anything, or returns `None` if the runner cannot tell.
    pub has_worked: &'a dyn Fn() -> Option<bool>,
}

pub struct Watch<'a> {
    config: &'a Config,
    live: &'a Live,
    pub deadline: Option<Instant>,
    pub unattended: Option<Unattended<'a>>,
    began: Instant,
    next_heartbeat: Instant,
    /// When the wait that the user was last alerted to began.
    notified: Option<DateTime<Utc>>,
    move_on_at: Option<Instant>,
    /// Why the watch ended the agent, if it did.
    pub ended_for: Option<EndReason>,
}

impl<'a> Watch<'a> {
    pub fn new(config: &'a Config, live: &'a Live) -> Self {
        let began = Instant::now();
        let next_heartbeat = Instant::now() + HEARTBEAT;
        Self {
            config,
            live,
            deadline: None,
            unattended: None,
            began,
            next_heartbeat,
            notified: None,
            move_on_at: None,
            ended_for: None,
        }
    }

    /// Does whatever is due, and returns the time until the next thing is due.
    pub fn do_what_is_due(&mut self) -> Duration {
        let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
        if is_due(Some(self.next_heartbeat)) {
            // The agent has the terminal, so a missed heartbeat is not reported. The owner's lock
            // still shows on this machine that the session is alive.
            Gate::lock(self.config, &self.live.site)
                .and_then(|gate| gate.publish(None))
                .or_log();
            self.next_heartbeat = Instant::now() + HEARTBEAT;
        }
        if self.live.record.mode != Mode::Headless
            && (self.live.tmux.is_some() || self.unattended.is_some())
        {
            self.follow(&read_progress(&self.live.dir));
        }
        let reason = is_due(self.deadline)
            .then_some(EndReason::TimedOut)
            .or(is_due(self.move_on_at).then_some(EndReason::Finished));
        if self.ended_for.is_none() && reason.is_some() {
            self.ended_for = reason;
            self.live.tree().end();
        }
        let timers = [
            Some(self.next_heartbeat),
            Some(self.began + STUCK_AFTER),
            self.deadline,
            self.move_on_at,
        ];
        timers
            .iter()
            .flatten()
            .filter_map(|timer| timer.checked_duration_since(Instant::now()))
            .min()
            .unwrap_or_default()
    }

    fn follow(&mut self, progress: &Progress) {
        // The first message is the prompt. Once the user sends another, ctask no longer ends the
        // session.
        let unattended = self.unattended.filter(|_| progress.messages <= 1);
        let is_over = unattended.is_some_and(|task| match progress.account.verdict {
            _ if task.wants_plan && progress.account.plan.is_some() => true,
            Some(Verdict::Succeeded) => {
                self.move_on_at.is_some()
                    || (task.has_worked)().unwrap_or_else(|| self.has_changed_files())
            }
            Some(_) => true,
            None => false,
        });
        self.move_on_at =
            is_over.then(|| self.move_on_at.unwrap_or(Instant::now() + MOVE_ON_AFTER));
        let why = match progress.activity {
            _ if is_over => return,
            Some(Activity::Waiting) => "is waiting for you",
            Some(Activity::Idle) if unattended.is_some() && progress.account.verdict.is_some() => {
                "has stopped without changing anything, and may have a question"
            }
            Some(Activity::Starting) if self.began.elapsed() >= STUCK_AFTER => {
                "has not started; it may be asking you to trust the folder"
            }
            _ => return,
        };
        // A user who is attached now may leave without answering, so this is checked again at each
        // heartbeat.
        let is_seen = || {
            unattended.is_none()
                && self
                    .live
                    .tmux
                    .as_ref()
                    .is_none_or(crate::tmux::Session::is_attached)
        };
        if self.notified != Some(progress.activity_since) && !is_seen() {
            self.notified = Some(progress.activity_since);
            let message = format!("{} {why}", self.live.record.agent);
            event::emit(Event::SessionAlert {
                session: self.live.record.event_ref(),
                message,
            });
        }
    }

    fn has_changed_files(&self) -> bool {
        let site = &self.live.site;
        summary::read_manifest(&self.live.manifest_path()).is_some_and(|start| {
            !Snapshot::take(site)
                .changes_since(&start, site.dir())
                .is_empty()
        })
    }
}
