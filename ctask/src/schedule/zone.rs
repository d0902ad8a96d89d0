//! A schedule's time zone. Its rules come from the system, so that they change when the law does.

use anyhow::{Context, Result};
use chrono::{DateTime, FixedOffset, NaiveDateTime, Utc};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::{dates, text};

/// A time zone, identified by its IANA name.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Zone(pub String);

impl Zone {
    pub fn parse(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("local") {
            return Self::local();
        }
        let found = TimeZone::get(name)
            .or_log()
            .and_then(|rules| Some(Self(rules.iana_name()?.into())));
        found.with_context(|| {
            let known: Vec<_> = jiff::tz::db()
                .available()
                .map(|name| name.as_str().to_lowercase())
                .collect();
            let hint = text::did_you_mean(name, known.iter().map(String::as_str));
            format!("\"{name}\" is no time zone, as Europe/Berlin or UTC is{hint}")
        })
    }

    pub fn local() -> Result<Self> {
        let is_unset = std::env::var_os("TZ").is_none();
        // A system with no configured zone uses UTC.
        let rules = TimeZone::try_system()
            .or_log()
            .or(is_unset.then_some(TimeZone::UTC));
        let name = rules.and_then(|rules| Some(rules.iana_name()?.to_string()));
        name.map(Self)
            .context("cannot tell the name of the local time zone; pass one with --timezone")
    }

    pub(super) fn rules(&self) -> Result<TimeZone> {
        TimeZone::get(&self.0)
            .with_context(|| format!("this system does not know the time zone {}", self.0))
    }

    pub(super) fn view(&self, time: DateTime<Utc>) -> Result<ZonedDateTime> {
        Ok(Timestamp::from_second(time.timestamp())?.to_zoned_datetime(self.rules()?))
    }

    /// Returns the time with the offset that this zone has at that moment.
    pub fn localize(&self, time: DateTime<Utc>) -> Result<DateTime<FixedOffset>> {
        let offset = FixedOffset::east_opt(self.view(time)?.offset().seconds());
        Ok(time.with_timezone(&offset.context("the zone's offset is out of range")?))
    }

    pub fn resolve(&self, local: NaiveDateTime) -> Result<DateTime<Utc>> {
        dates::resolve(local, &self.rules()?)
    }

    /// Parses a time. A time that names no zone is taken to be in this one.
    pub fn parse_time(&self, text: &str) -> Result<DateTime<Utc>> {
        dates::parse_time(text, &self.rules()?)
    }
}
