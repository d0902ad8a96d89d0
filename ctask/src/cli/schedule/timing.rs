//! The flags that say when a schedule runs, and the `ctask schedule preview` command.

use anyhow::{Result, bail, ensure};
use chrono::{DateTime, SecondsFormat, SubsecRound, Utc, Weekday};
use clap::{ValueEnum, value_parser};

use super::missing;
use crate::cli::App;
use crate::schedule::{Clock, Timing, Zone, parse_weekday};
use crate::ui;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Once,
    Interval,
    Daily,
    Weekly,
    Monthly,
    Cron,
    Event,
}

#[derive(clap::Args)]
#[command(next_help_heading = "When")]
pub struct TimingFlags {
    /// [default: what the other flags imply]
    #[arg(long = "schedule", value_name = "KIND", ignore_case = true)]
    kind: Option<Kind>,
    /// For once: a time such as 2027-03-16T18:00:00Z, or "2027-03-16 18:00" in the schedule's zone
    #[arg(long, value_name = "TIME")]
    run_at: Option<String>,
    /// For interval
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    interval_seconds: Option<u32>,
    /// For daily, weekly and monthly: 0 to 23
    #[arg(long, value_parser = value_parser!(u32).range(..24))]
    hour: Option<u32>,
    /// With --hour [default: 0]
    #[arg(long, value_parser = value_parser!(u32).range(..60))]
    minute: Option<u32>,
    /// For weekly: names or numbers, with commas; 1 is Monday, and 0 and 7 are Sunday
    #[arg(long, value_delimiter = ',', value_parser = parse_weekday)]
    weekday: Vec<Weekday>,
    /// For monthly: 1 to 31; a shorter month uses its last day
    #[arg(long, value_parser = value_parser!(u8).range(1..32))]
    day: Option<u8>,
    /// For cron: minute, hour, day, month and weekday
    #[arg(long, value_name = "LINE")]
    cron: Option<String>,
    /// A name such as Europe/Berlin [default: the local zone]
    #[arg(long, value_name = "ZONE", value_parser = Zone::parse)]
    pub timezone: Option<Zone>,
}

impl TimingFlags {
    /// Lists each flag, whether it was given, and the kinds of timing that use it. The first of
    /// those kinds is the one that the flag implies.
    fn uses(&self) -> [(&'static str, bool, &'static [Kind]); 7] {
        let on_the_clock = &[Kind::Daily, Kind::Weekly, Kind::Monthly];
        [
            ("--run-at", self.run_at.is_some(), &[Kind::Once]),
            (
                "--interval-seconds",
                self.interval_seconds.is_some(),
                &[Kind::Interval],
            ),
            ("--cron", self.cron.is_some(), &[Kind::Cron]),
            ("--weekday", !self.weekday.is_empty(), &[Kind::Weekly]),
            ("--day", self.day.is_some(), &[Kind::Monthly]),
            ("--hour", self.hour.is_some(), on_the_clock),
            ("--minute", self.minute.is_some(), on_the_clock),
        ]
    }

    pub fn is_given(&self) -> bool {
        self.kind.is_some() || self.uses().iter().any(|(_, is_given, _)| *is_given)
    }

    /// Returns the timing that the flags describe, taking whatever they leave out from `old`.
    pub fn apply(&self, old: &Timing, zone: &Zone, now: DateTime<Utc>) -> Result<Timing> {
        let (old_kind, old_clock) = match old {
            Timing::Once { .. } => (Kind::Once, None),
            Timing::Interval { .. } => (Kind::Interval, None),
            Timing::Daily(clock) => (Kind::Daily, Some(*clock)),
            Timing::Weekly { clock, .. } => (Kind::Weekly, Some(*clock)),
            Timing::Monthly { clock, .. } => (Kind::Monthly, Some(*clock)),
            Timing::Cron { .. } => (Kind::Cron, None),
            Timing::Event => (Kind::Event, None),
        };
        let given: Vec<_> = self
            .uses()
            .into_iter()
            .filter(|(_, is_given, _)| *is_given)
            .collect();
        let implied = given
            .first()
            .map(|(_, _, kinds)| *kinds)
            .filter(|kinds| !kinds.contains(&old_kind));
        let kind = self
            .kind
            .or(implied.map(|kinds| kinds[0]))
            .unwrap_or(old_kind);
        let name = kind
            .to_possible_value()
            .map(|value| value.get_name().to_string())
            .unwrap_or_default();
        if let Some((flag, ..)) = given.iter().find(|(_, _, kinds)| !kinds.contains(&kind)) {
            bail!("{flag} means nothing to --schedule {name}");
        } else if kind == old_kind && given.is_empty() {
            return Ok(old.clone());
        }
        let needs = |flag: &str| missing(&format!("--schedule {name} needs {flag}"));
        let clock = || {
            let hour = self
                .hour
                .or(old_clock.map(|clock| clock.hour))
                .ok_or_else(|| needs("--hour"))?;
            anyhow::Ok(Clock {
                hour,
                minute: self
                    .minute
                    .or(old_clock.map(|clock| clock.minute))
                    .unwrap_or(0),
            })
        };
        Ok(match (kind, old) {
            (Kind::Once, _) => Timing::Once {
                run_at: parse_time(self.run_at.as_ref().ok_or_else(|| needs("--run-at"))?, zone)?,
            },
            (Kind::Interval, _) => Timing::Interval {
                interval_seconds: self
                    .interval_seconds
                    .ok_or_else(|| needs("--interval-seconds"))?,
                since: now.trunc_subsecs(0),
            },
            (Kind::Daily, _) => Timing::Daily(clock()?),
            (Kind::Weekly, _) if !self.weekday.is_empty() => Timing::Weekly {
                weekdays: self.weekday.clone(),
                clock: clock()?,
            },
            (Kind::Weekly, Timing::Weekly { weekdays, .. }) => Timing::Weekly {
                weekdays: weekdays.clone(),
                clock: clock()?,
            },
            (Kind::Weekly, _) => return Err(needs("--weekday")),
            (Kind::Monthly, Timing::Monthly { day, .. }) => Timing::Monthly {
                day: self.day.unwrap_or(*day),
                clock: clock()?,
            },
            (Kind::Monthly, _) => Timing::Monthly {
                day: self.day.ok_or_else(|| needs("--day"))?,
                clock: clock()?,
            },
            (Kind::Cron, _) => Timing::Cron {
                cron: self
                    .cron
                    .as_ref()
                    .ok_or_else(|| needs("--cron"))?
                    .trim()
                    .into(),
            },
            (Kind::Event, _) => Timing::Event,
        })
    }
}

fn parse_time(text: &str, zone: &Zone) -> Result<DateTime<Utc>> {
    zone.parse_time(text)
}

/// Formats the times in RFC 3339, with the zone's offsets.
pub fn render_times(times: &[DateTime<Utc>], zone: &Zone) -> Result<Vec<String>> {
    times
        .iter()
        .map(|time| {
            Ok(zone
                .localize(*time)?
                .to_rfc3339_opts(SecondsFormat::AutoSi, true))
        })
        .collect()
}

#[derive(clap::Args)]
pub struct PreviewArgs {
    /// Start after this time [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// How many times to print
    #[arg(long, short = 'n', value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=100_000))]
    count: u32,
    #[command(flatten)]
    timing: TimingFlags,
}

pub fn preview(
    app: &App,
    PreviewArgs {
        from,
        count,
        timing: flags,
    }: PreviewArgs,
) -> Result<()> {
    if !flags.is_given() {
        return Err(missing("say when, as in --schedule daily --hour 9"));
    }
    let zone = flags.timezone.clone().map_or_else(Zone::local, Ok)?;
    let from = from.map_or(Ok(Utc::now()), |from| parse_time(&from, &zone))?;
    let timing = flags.apply(&Timing::Event, &zone, from)?;
    ensure!(timing != Timing::Event, "an event schedule has no times");
    let times = render_times(&timing.upcoming(from, &zone, count as usize)?, &zone)?;
    if app.json {
        ui::print_json(&times)
    } else {
        ui::print(times.join("\n") + "\n")
    }
}
