//! Watches over a running agent from the session's own process, which wakes only for a timer or
//! when a hook has news.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

use crate::config::Config;
use crate::event::{self, Event};
use crate::lease::HEARTBEAT;
use crate::logging::OrLog;
use crate::plugin::{Activity, Plugins};
use crate::session::agent::driver::Driver;
use crate::session::lifecycle::courier::Courier;
use crate::session::lifecycle::meter::Meter;
use crate::session::lifecycle::unattended::{Minder, Unattended};
use crate::session::presence::gate::Gate;
use crate::session::presence::live::Live;
use crate::session::record::EndReason;
use crate::session::record::progress::{Progress, Verdict, read_progress};
use crate::session::spec::Mode;
use crate::text;
use crate::usage::{Budgets, OverBudget};

/// How often the file that an adapter follows is looked at, during a turn.
const FOLLOW_EVERY: Duration = Duration::from_millis(40);
/// How often an unattended agent is checked for silence, and one that is starting for a dialog.
const MIND_EVERY: Duration = Duration::from_secs(1);
/// How often the agent's logs are read during a turn. With a budget, it is as often as a followed file.
const METER_EVERY: Duration = Duration::from_secs(1);
/// How long an agent has to exit by itself once its adapter has closed its input.
const EXIT_PATIENCE: TimeDelta = TimeDelta::seconds(2);
const REPORT_CHARS_TOLD: usize = 1000;

pub struct Watch<'a> {
    config: &'a Config,
    live: &'a Live,
    pub deadline: Option<Instant>,
    /// The adapter, if there is one, and the plugins that it is among.
    pub adapter: Option<(Driver, &'a Plugins)>,
    minder: Option<Minder<'a>>,
    courier: Courier<'a>,
    pub meter: Meter,
    /// When the meter is next due, and what the agent had been doing since when at the last reading.
    next_reading: (Instant, DateTime<Utc>),
    budgets: Option<Budgets>,
    pub over_budget: Option<OverBudget>,

    next_heartbeat: Instant,
    /// When the wait that the user was last alerted to began.
    notified: Option<DateTime<Utc>>,
    /// Why the watch ended the agent, if it did.
    pub ended_for: Option<EndReason>,
    /// The agent was ended only because it stayed on after its adapter had finished with it.
    pub has_dismissed: bool,
}

impl<'a> Watch<'a> {
    pub fn new(config: &'a Config, live: &'a Live, unattended: Option<Unattended>) -> Self {
        Self {
            config,
            live,
            deadline: None,
            adapter: None,
            meter: Meter::default(),
            next_reading: (Instant::now(), Utc::now()),
            budgets: unattended
                .as_ref()
                .map(|task| task.budgets.clone())
                .filter(Budgets::has_any),
            over_budget: None,
            minder: unattended.map(|unattended| Minder::new(live, unattended)),
            courier: Courier::new(live),

            next_heartbeat: Instant::now() + HEARTBEAT,
            notified: None,
            ended_for: None,
            has_dismissed: false,
        }
    }

    /// Does whatever is due, and returns the time until the next thing is due.
    pub fn do_what_is_due(&mut self) -> Duration {
        let is_due = |time: Instant| time <= Instant::now();
        if is_due(self.next_heartbeat) {
            // The agent has the terminal, so a missed heartbeat is not reported. The owner's lock
            // still shows on this machine that the session is alive.
            Gate::lock(self.config, &self.live.site)
                .and_then(|gate| gate.publish(None))
                .or_log();
            self.next_heartbeat = Instant::now() + HEARTBEAT;
        }
        let progress = self.latest_progress();
        let has_mail = self.courier.do_what_is_due(&progress);
        let closed_for = progress.input_closed_at.map(|time| Utc::now() - time);
        if closed_for.is_some_and(|time| time >= EXIT_PATIENCE) && !self.has_dismissed {
            self.has_dismissed = true;
            self.live.tree().end();
        }
        let reading_in = self.read_meter(&progress);
        let reason = match &mut self.minder {
            _ if self.over_budget.is_some() => Some(EndReason::OverBudget),
            _ if self.deadline.is_some_and(is_due) => Some(EndReason::TimedOut),
            _ if has_mail => None,
            Some(minder) => minder.reason_to_end(&progress, self.adapter.is_some()),
            None => None,
        };
        if self.ended_for.is_none() && reason.is_some() {
            self.ended_for = reason;
            self.live.tree().end();
        }
        if !has_mail {
            self.alert_if_needed(&progress);
        }

        let is_following = progress.followed.is_some() && progress.activity != Some(Activity::Idle);
        let is_starting = progress.activity == Some(Activity::Starting) && self.notified.is_none();
        let needs_minding = self.minder.is_some() || is_starting || closed_for.is_some();
        let timers = [
            Some(self.next_heartbeat),
            self.deadline,
            self.minder.as_ref().and_then(Minder::move_on_at),
        ];
        let waits = timers
            .iter()
            .flatten()
            .filter_map(|timer| timer.checked_duration_since(Instant::now()));
        let mail = self
            .courier
            .due
            .map(|due| due.saturating_duration_since(Instant::now()));
        waits
            .chain(mail)
            .chain(reading_in)
            .chain(is_following.then_some(FOLLOW_EVERY))
            .chain(needs_minding.then_some(MIND_EVERY))
            .min()
            .unwrap_or_default()
    }

    /// Reads the meter if that is due, and returns how soon it is to be read again.
    fn read_meter(&mut self, progress: &Progress) -> Option<Duration> {
        let (driver, plugins) = self.adapter.as_ref()?;
        let pause = if self.budgets.is_some() {
            FOLLOW_EVERY
        } else {
            METER_EVERY
        };
        let (due, activity_since) = self.next_reading;
        if due <= Instant::now() || activity_since != progress.activity_since {
            self.meter
                .update(self.config, self.live, driver, plugins)
                .or_log();
            self.next_reading = (Instant::now() + pause, progress.activity_since);
            let spent = self
                .budgets
                .as_ref()
                .and_then(|budgets| budgets.check(&self.config.dirs).err());
            // A turn that is over costs no more, and its work can still land.
            let is_at_work = || read_progress(&self.live.dir).account.verdict.is_none();
            if self.ended_for.is_none() && spent.is_some() && is_at_work() {
                self.over_budget = spent;
            }
        }
        (progress.activity == Some(Activity::Working) || self.budgets.is_some()).then_some(pause)
    }

    fn latest_progress(&self) -> Progress {
        let progress = read_progress(&self.live.dir);
        let followed = progress.followed.as_ref();
        match &self.adapter {
            Some((driver, plugins)) if followed.is_some_and(|file| file.length() > file.offset) => {
                driver.catch_up(plugins).or_log();
                read_progress(&self.live.dir)
            }
            _ => progress,
        }
    }

    fn alert_if_needed(&mut self, progress: &Progress) {
        let is_alerted = self.notified == Some(progress.activity_since);
        let is_ending = self.minder.as_ref().and_then(Minder::move_on_at).is_some();
        if self.live.record.mode == Mode::Headless || is_alerted || is_ending {
            return;
        }
        // A user who is attached now may leave without answering, so this is checked again at each
        // heartbeat.
        let is_seen = || match &self.minder {
            Some(_) if !Minder::is_taken_over(progress) => false,
            _ => (self.live.tmux.as_ref()).is_none_or(crate::tmux::Session::is_attached),
        };
        let agent = &self.live.record.agent;
        let session = self.live.record.event_ref();
        if progress.activity == Some(Activity::Idle)
            && progress.account.verdict == Some(Verdict::Succeeded)
        {
            self.notified = Some(progress.activity_since);
            if is_seen() {
                self.live.note_seen();
            } else if self.minder.is_none() || Minder::is_taken_over(progress) {
                let report = progress.essence.report.as_deref().unwrap_or_default();
                event::emit(Event::SessionIdle {
                    session,
                    message: format!(
                        "{agent} has finished: {}",
                        text::shorten(report, REPORT_CHARS_TOLD)
                    ),
                });
            }
        } else if let Some(need) = self.live.need().filter(|_| !is_seen()) {
            self.notified = Some(progress.activity_since);
            let request = progress
                .permission
                .as_ref()
                .map(|request| format!(": {}", text::shorten(&request.summary, REPORT_CHARS_TOLD)));
            event::emit(Event::SessionAlert {
                session,
                message: format!("{agent} {need}{}", request.unwrap_or_default()),
            });
        }
    }
}
