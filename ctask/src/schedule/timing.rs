//! Works out when a schedule fires. Daylight saving is handled as in Debian's cron.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Datelike, NaiveDate, TimeDelta, Utc, Weekday};
use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule, Seconds};
use serde::{Deserialize, Serialize};

use super::Zone;
use crate::dates;
use crate::logging::OrLog;
use crate::text;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Timing {
    Once {
        run_at: DateTime<Utc>,
    },
    /// Fires at every multiple of the interval after `since`, so that late runs cause no drift.
    Interval {
        interval_seconds: u32,
        since: DateTime<Utc>,
    },
    Daily(Clock),
    Weekly {
        weekdays: Vec<Weekday>,
        #[serde(flatten)]
        clock: Clock,
    },
    /// Fires on `day` of each month, or on the last day of a month that is too short.
    Monthly {
        day: u8,
        #[serde(flatten)]
        clock: Clock,
    },
    Cron {
        cron: String,
    },
    /// Never fires by the clock. Only the schedule's triggers start it.
    Event,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Clock {
    pub hour: u32,
    pub minute: u32,
}

impl Timing {
    /// Returns the first time after `time` at which the schedule fires, if there is one.
    pub fn next_after(&self, time: DateTime<Utc>, zone: &Zone) -> Result<Option<DateTime<Utc>>> {
        match self {
            Self::Once { run_at } => Ok(Some(*run_at).filter(|run_at| *run_at > time)),
            Self::Interval {
                interval_seconds,
                since,
            } => {
                let interval = i64::from(*interval_seconds).max(1);
                let passed = (time - *since).num_seconds().max(0) / interval;
                Ok(since.checked_add_signed(TimeDelta::seconds((passed + 1) * interval)))
            }
            Self::Daily(clock) => clock.next_after(time, zone, |_| true),
            Self::Weekly { weekdays, clock } => {
                clock.next_after(time, zone, |day| weekdays.contains(&day.weekday()))
            }
            Self::Monthly { day, clock } => clock.next_after(time, zone, |date| {
                date.day() == u32::from(date.num_days_in_month().min(*day))
            }),
            Self::Cron { cron } => {
                match parse_cron(cron)?.find_next_occurrence(&zone.view(time)?, false) {
                    Err(CronError::TimeSearchLimitExceeded) => Ok(None),
                    found => dates::to_utc(found?.timestamp()).map(Some),
                }
            }
            Self::Event => Ok(None),
        }
    }

    /// Returns up to `count` firing times after `from`. Fails if a clock-based timing would never
    /// fire.
    pub fn upcoming(
        &self,
        from: DateTime<Utc>,
        zone: &Zone,
        count: usize,
    ) -> Result<Vec<DateTime<Utc>>> {
        let mut times = Vec::new();
        while let Some(next) = self.next_after(times.last().copied().unwrap_or(from), zone)? {
            times.push(next);
            if times.len() >= count {
                break;
            }
        }
        let why = if let Self::Once { .. } = self {
            "has passed"
        } else {
            "matches no date"
        };
        ensure!(
            !times.is_empty() || *self == Self::Event,
            "it would never run: \"{}\" {why}",
            self.describe(zone)
        );
        Ok(times)
    }

    pub fn describe(&self, zone: &Zone) -> String {
        let at = |Clock { hour, minute }: &Clock| format!("at {hour:02}:{minute:02} {}", zone.0);
        match self {
            Self::Once { run_at } => {
                format!(
                    "once at {}",
                    zone.localize(*run_at)
                        .or_log()
                        .unwrap_or(run_at.fixed_offset())
                        .to_rfc3339()
                )
            }
            Self::Interval {
                interval_seconds, ..
            } if interval_seconds % 60 == 0 => {
                format!(
                    "every {}",
                    text::duration((*interval_seconds).into())
                        .replace(" 00s", "")
                        .replace(" 00m", "")
                )
            }
            Self::Interval {
                interval_seconds, ..
            } => format!("every {interval_seconds}s"),
            Self::Daily(clock) => format!("daily {}", at(clock)),
            Self::Weekly { weekdays, clock } => {
                format!(
                    "{} {}",
                    weekdays
                        .iter()
                        .map(Weekday::to_string)
                        .collect::<Vec<_>>()
                        .join(","),
                    at(clock)
                )
            }
            Self::Monthly { day, clock } => format!("monthly on day {day} {}", at(clock)),
            Self::Cron { cron } => format!("cron {cron} {}", zone.0),
            Self::Event => "on events".into(),
        }
    }
}

impl Clock {
    fn next_after(
        self,
        time: DateTime<Utc>,
        zone: &Zone,
        is_chosen: impl Fn(&NaiveDate) -> bool,
    ) -> Result<Option<DateTime<Utc>>> {
        // Start from the day before, because a daylight saving gap may have pushed that day's time
        // past midnight.
        let first = zone.localize(time)?.date_naive() - chrono::Days::new(1);
        for day in first.iter_days().take(64).filter(is_chosen) {
            let next = zone.resolve(
                day.and_hms_opt(self.hour, self.minute, 0)
                    .context("there is no such time of day")?,
            )?;
            if next > time {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }
}

fn parse_cron(line: &str) -> Result<croner::Cron> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let is_wild = |field: &str| field.starts_with('*');
    // Cron looks only at a field's first character, both to recognize a fixed time and to decide
    // how the two day fields combine.
    let (is_fixed, needs_both_days) = match fields[..] {
        [minute, hour, day, _, weekday] => (
            !is_wild(minute) && !is_wild(hour),
            is_wild(day) || is_wild(weekday),
        ),
        [nickname] if nickname.starts_with('@') => (false, false),
        _ => bail!(
            "the cron line \"{line}\" needs five fields: minute, hour, day, month and weekday"
        ),
    };
    let rule = if is_fixed {
        FixedTimeRule::All
    } else {
        FixedTimeRule::NoWildcard
    };
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .fixed_time_rule(rule)
        .dom_and_dow(needs_both_days);
    parser
        .build()
        .parse(line)
        .with_context(|| format!("cannot use the cron line \"{line}\""))
}

/// Parses a weekday's name or number. 1 is Monday, and both 0 and 7 are Sunday.
pub fn parse_weekday(text: &str) -> Result<Weekday> {
    let numbered = text.parse::<u8>().or_log().filter(|&number| number <= 7);
    let numbered = numbered.and_then(|number| Weekday::try_from((number + 6) % 7).or_log());
    numbered
        .or(text.trim().parse().or_log())
        .context("give a name, or a number: 1 is Monday, and 0 and 7 are Sunday")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn times(timing: &Timing, zone: &str, from: &str, count: usize) -> Vec<String> {
        let zone = Zone::parse(zone).unwrap();
        let times = timing
            .upcoming(from.parse().unwrap(), &zone, count)
            .unwrap();
        times
            .into_iter()
            .map(|time| {
                zone.localize(time)
                    .unwrap()
                    .format("%m-%d %H:%M%:::z")
                    .to_string()
            })
            .collect()
    }

    fn cron(line: &str) -> Timing {
        Timing::Cron { cron: line.into() }
    }

    #[test]
    fn a_fixed_time_waits_out_the_gap_and_runs_once_in_the_repeated_hour() {
        for timing in [
            Timing::Daily(Clock {
                hour: 2,
                minute: 30,
            }),
            cron("30 2 * * *"),
            cron("30 2-3/2 * * *"),
        ] {
            assert_eq!(
                times(&timing, "Europe/Berlin", "2027-03-27T12:00:00Z", 2),
                ["03-28 03:00+02", "03-29 02:30+02"]
            );
            assert_eq!(
                times(&timing, "Europe/Berlin", "2027-10-30T12:00:00Z", 2),
                ["10-31 02:30+02", "11-01 02:30+01"]
            );
            assert_eq!(
                times(&timing, "Europe/Berlin", "2027-10-31T01:10:00Z", 1),
                ["11-01 02:30+01"]
            );
        }
    }

    #[test]
    fn a_wildcard_follows_real_time() {
        let hourly = cron("30 * * * *");
        assert_eq!(
            times(&hourly, "Europe/Berlin", "2027-03-28T00:00:00Z", 2),
            ["03-28 01:30+01", "03-28 03:30+02"]
        );
        assert_eq!(
            times(&hourly, "Europe/Berlin", "2027-10-31T00:00:00Z", 2),
            ["10-31 02:30+02", "10-31 02:30+01"]
        );
    }

    #[test]
    fn day_31_is_the_last_of_each_month() {
        let monthly = Timing::Monthly {
            day: 31,
            clock: Clock { hour: 0, minute: 0 },
        };
        assert_eq!(
            times(&monthly, "UTC", "2028-01-31T00:00:00Z", 3),
            ["02-29 00:00+00", "03-31 00:00+00", "04-30 00:00+00"]
        );
    }

    #[test]
    fn the_day_fields_combine_as_in_cron() {
        assert_eq!(
            times(&cron("0 0 2 * mon"), "UTC", "2027-01-01T12:00:00Z", 2),
            ["01-02 00:00+00", "01-04 00:00+00"]
        );
        assert_eq!(
            times(&cron("0 0 */2 * 1"), "UTC", "2027-01-01T12:00:00Z", 2),
            ["01-11 00:00+00", "01-25 00:00+00"]
        );
    }

    #[test]
    fn weekdays_have_numbers_and_names() {
        let days = ["0", "7", "SUN", "sunday", "1", "6"].map(|text| parse_weekday(text).unwrap());
        assert_eq!(
            days,
            [
                Weekday::Sun,
                Weekday::Sun,
                Weekday::Sun,
                Weekday::Sun,
                Weekday::Mon,
                Weekday::Sat
            ]
        );
        assert!(parse_weekday("8").is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        /// Compares two independent calculations around the clock changes of zones with unusual
        /// rules.
        #[test]
        fn daily_agrees_with_cron(
            zone in prop::sample::select(&["America/New_York", "Australia/Lord_Howe", "America/Santiago", "Africa/Cairo"][..]),
            change in 0..6usize, hours_before in 0..30i64, hour in prop::sample::select(&[0, 1, 2, 3, 23][..]), minute in 0..60u32,
        ) {
            let zone = Zone::parse(zone).unwrap();
            let rules = zone.rules().unwrap();
            let change = rules.following("2025-01-01T00:00Z".parse().unwrap()).nth(change).unwrap().timestamp();
            let from = dates::to_utc(change).unwrap() - TimeDelta::hours(hours_before - 2);
            prop_assert_eq!(
                Timing::Daily(Clock { hour, minute }).upcoming(from, &zone, 3).unwrap(),
                cron(&format!("{minute} {hour} * * *")).upcoming(from, &zone, 3).unwrap()
            );
        }
    }
}
