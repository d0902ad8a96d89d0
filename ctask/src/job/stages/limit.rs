//! Waits for a usage limit to lift.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{DateTime, Local, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};

use super::Worker;
use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::process::{Alarm, signals};
use crate::session::{Record, Verdict};
use crate::text;

/// For a limit that does not say when it lifts, each wait is twice the last.
const FIRST_WAIT: Duration = Duration::from_secs(30);
/// Such a limit may never lift, so the waits stop after this long in all.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A server that says "in a few seconds" may say so for ever, so that counts as no stated end.
const SHORTEST_STATED: Duration = Duration::from_secs(300);

pub struct Limit {
    pub reason: String,
    /// When it lifts, if the agent has said so.
    pub lifts_at: Option<DateTime<Utc>>,
}

impl Limit {
    /// Returns the limit that ended a session, if one did.
    pub fn of(record: &Record) -> Option<Self> {
        let Some(Verdict::Limited { reason, until }) = &record.account.verdict else {
            return None;
        };
        let stated = until.and_then(|time| DateTime::from_timestamp(time.try_into().or_log()?, 0));
        Some(Self {
            reason: reason.clone(),
            lifts_at: stated
                .or_else(|| time_in(reason, Local::now()))
                .filter(|&time| time > Utc::now()),
        })
    }
}

/// Returns the time in words such as "try again at 10:08 PM" or "retry after 7200s". Adapters have
/// no clock to read those by.
fn time_in<Zone: TimeZone>(reason: &str, now: DateTime<Zone>) -> Option<DateTime<Utc>> {
    if let Some((_, rest)) = reason.split_once("retry after ") {
        let seconds: f64 = rest.split('s').next()?.parse().or_log()?;
        let wait = Duration::try_from_secs_f64(seconds).or_log()?;
        let wait = TimeDelta::from_std(wait)
            .or_log()
            .filter(|_| wait >= SHORTEST_STATED)?;
        return now.to_utc().checked_add_signed(wait);
    }
    let (_, rest) = reason.split_once("ry again at ")?;
    let words = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(rest.to_string(), |words, suffix| words.replace(suffix, ","));
    let today = || {
        NaiveTime::parse_and_remainder(&words, "%I:%M %p")
            .map(|(time, _)| now.date_naive().and_time(time))
    };
    let dated =
        NaiveDateTime::parse_and_remainder(&words, "%b %d, %Y %I:%M %p").map(|(time, _)| time);
    let time = dated
        .or_else(|_| today())
        .or_log()?
        .and_local_timezone(now.timezone())
        .latest()?;
    // The seconds have been cut off.
    Some(time.to_utc() + TimeDelta::minutes(1))
}

/// The waits that one try has had.
#[derive(Default)]
pub struct Waits {
    count: u32,
    /// The time spent on limits with no stated end.
    blind: Duration,
}

impl Waits {
    /// Returns `None` once it is time to give up.
    fn next_blind_wait(&mut self) -> Option<Duration> {
        let wait = (self.blind + FIRST_WAIT).min(PATIENCE.saturating_sub(self.blind));
        self.blind += wait;
        Some(wait).filter(|wait| !wait.is_zero())
    }
}

impl Worker<'_> {
    /// Returns false, at once, if waiting is of no use. Only a wait with a stated end is added to
    /// the task's time.
    pub fn wait_out(&mut self, limit: &Limit, waits: &mut Waits) -> Result<bool> {
        let is_in_time =
            |wait: &Duration| self.deadline.is_none_or(|end| Instant::now() + *wait < end);
        let guess = || Some(Utc::now() + waits.next_blind_wait().filter(is_in_time)?);
        let Some(lifts_at) = limit.lifts_at.or_else(guess) else {
            return Ok(false);
        };
        self.job.save(self.run.state_dir)?;
        event::emit(Event::TaskWaiting {
            task: self.run.task_ref(self.job),
            message: format!(
                "{}; trying again at {}",
                limit.reason,
                text::local_time(lifts_at)
            ),
            earlier_waits: waits.count,
        });
        waits.count += 1;
        let began = Instant::now();
        let alarm = Alarm::new()?;
        // This goes by the wall clock, which goes on while a laptop sleeps.
        while let Ok(left) = (lifts_at - Utc::now()).to_std() {
            signals::check()?;
            alarm.sleep(left.min(Duration::from_secs(60)));
        }
        if limit.lifts_at.is_some() {
            self.deadline = self.deadline.map(|deadline| deadline + began.elapsed());
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_the_message_is_read() {
        let now: DateTime<Utc> = "2027-01-04T20:00:00Z".parse().unwrap();
        for (reason, expected) in [
            ("Buy more or try again at 10:08 PM.", Some("01-04 22:09")),
            ("Try again at Jan 8th, 2027 9:28 AM.", Some("01-08 09:29")),
            (
                "Quota exceeded. Suggested retry after 7200s.]",
                Some("01-04 22:00"),
            ),
            ("Suggested retry after 2.5s.", None),
            ("Please try again later.", None),
        ] {
            let time = time_in(reason, now).map(|time| time.format("%m-%d %H:%M").to_string());
            assert_eq!(time.as_deref(), expected, "{reason}");
        }
    }

    #[test]
    fn blind_waits_double_and_stop_after_an_hour() {
        let mut waits = Waits::default();
        let seconds: Vec<_> =
            std::iter::from_fn(|| Some(waits.next_blind_wait()?.as_secs())).collect();
        assert_eq!(seconds, [30, 60, 120, 240, 480, 960, 1710]);
    }
}
