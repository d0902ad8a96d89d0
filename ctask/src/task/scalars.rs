//! Defines the small values in a task. Each is text in the file and a number in memory, which keeps
//! large stores quick.

use std::fmt;

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use chrono::{DateTime, Datelike, NaiveDate, SecondsFormat, SubsecRound, Utc};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::logging::OrLog;
use crate::{dates, storage};

/// A task's label, such as `t5`. A merge can change it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
    DeserializeFromStr,
    SerializeDisplay,
)]
pub struct Id(pub u32);

/// A task's permanent identity, which even a merge does not change.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
    DeserializeFromStr,
    SerializeDisplay,
)]
pub struct Uid(pub u64);

#[derive(
    Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, DeserializeFromStr, SerializeDisplay,
)]
pub struct Time(pub DateTime<Utc>);

#[derive(
    Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, DeserializeFromStr, SerializeDisplay,
)]
pub struct Day(pub NaiveDate);

impl Id {
    /// The highest id allowed. It leaves room to count on from any id without overflow.
    pub(super) const MAX: Self = Self(999_999_999);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text
            .trim()
            .strip_prefix(['t', 'T'])
            .filter(|digits| !digits.starts_with('+'));
        let number = digits.and_then(|digits| digits.parse().or_log());
        number
            .map(Self)
            .filter(|&id| id <= Self::MAX)
            .with_context(|| format!("\"{text}\" is not a task id such as t5"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Uid {
    pub fn random() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self(high ^ low.rotate_left(32))
    }

    /// Derives a uid for a task that arrives without one. The same `origin` gives the same uid on
    /// every machine.
    pub fn derived_from(origin: &str) -> Self {
        storage::sha256(origin)[..16]
            .parse()
            .or_log()
            .unwrap_or_default()
    }

    pub fn is_unset(&self) -> bool {
        self.0 == 0
    }
}

impl FromStr for Uid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        u64::from_str_radix(text, 16)
            .map(Self)
            .with_context(|| format!("\"{text}\" is not a uid"))
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Time {
    pub fn now() -> Self {
        Self(Utc::now().trunc_subsecs(3))
    }

    /// Returns the current time, or a time just after `earlier` if the clock has not got that far.
    /// The later of two versions of a task must always have the later time.
    pub fn now_after(earlier: Option<Self>) -> Self {
        Self::now().max(Self(
            earlier.map(|time| time.0).unwrap_or_default() + chrono::TimeDelta::milliseconds(1),
        ))
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = dates::parse_time(text, &jiff::tz::TimeZone::UTC)?;
        // A five-digit year could not be read back. The year 9999 is refused too, because a later
        // version of the task needs a later time.
        ensure!(
            (0..9999).contains(&time.year()),
            "\"{text}\" is not in the years 0 to 9998"
        );
        Ok(Self(time))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl Day {
    /// Refuses a day that could be written to the store but not read back.
    pub fn new(day: NaiveDate) -> Result<Self> {
        ensure!(
            (1000..=9999).contains(&day.year()),
            "{day} is not in the years 1000 to 9999"
        );
        Ok(Self(day))
    }
}

impl FromStr for Day {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        dates::parse_day(text).and_then(Self::new)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, text_of};

    const ID_PIECES: &[&str] = &["t", "T", "0", "7", "ff", "99999", "+", "-", " ", "é", "٣"];
    const DATE_PIECES: &[&str] = &[
        "2027-01-02",
        "9999-12-31",
        "0000-01-01",
        "T",
        " ",
        "23:59:60",
        "00:00:00",
        ".5",
        "Z",
        "+23:59",
        "-23:59",
        "2 Jan ",
        "99999",
        "+",
        "é",
    ];

    /// Tells whether `text` is either refused or written back in a form that parses again. A value
    /// that failed this would make the store unreadable.
    fn reads_back<T: FromStr + fmt::Display>(text: &str) -> bool {
        let rewritten = |text: &str| text.parse::<T>().ok().map(|value| value.to_string());
        rewritten(text).is_none_or(|written| rewritten(&written) == Some(written))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

        #[test]
        fn any_id_is_refused_or_reads_back(text in text_of(ID_PIECES, 5)) {
            prop_assert!(reads_back::<Id>(&text) && reads_back::<Uid>(&text));
        }

        #[test]
        fn any_date_is_refused_or_reads_back(text in text_of(DATE_PIECES, 4)) {
            prop_assert!(reads_back::<Time>(&text) && reads_back::<Day>(&text));
        }
    }
}
