//! Parses dates and times as people write them. A form such as 01/02/2027, which could be either of
//! two days, is refused.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::logging::OrLog;

/// Parses a date or a time. A time that names no zone is taken to be in `zone`, and a date alone
/// means the start of that day.
pub fn parse_time(text: &str, zone: &TimeZone) -> Result<DateTime<Utc>> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.to_utc());
    }
    let plain = text.trim().replace('/', "-").replace(" UTC", "Z");
    let plain = if plain.as_bytes().get(10) == Some(&b'T') {
        plain.replacen('T', " ", 1)
    } else {
        plain
    };
    // The year must have four digits, or chrono would take the `1` of `1-2-27` for a year.
    let starts_with_year = plain
        .split(['-', '.'])
        .next()
        .is_some_and(|year| year.len() == 4);
    if let Some(time) = plain.parse().or_log().filter(|_| starts_with_year) {
        return Ok(time);
    }
    let numeric: &[_] = if starts_with_year {
        &["%Y-%m-%d", "%Y.%m.%d"]
    } else {
        &[]
    };
    let local = numeric
        .iter()
        .chain(&["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%Y"])
        .find_map(|format| {
            let (day, rest) = NaiveDate::parse_and_remainder(&plain, format).or_log()?;
            let clock = ["%H:%M:%S%.f", "%H:%M", "%I:%M %p"]
                .iter()
                .find_map(|format| NaiveTime::parse_from_str(rest.trim(), format).or_log());
            Some(day.and_time(clock.or(rest.is_empty().then_some(NaiveTime::MIN))?))
        });
    match local.filter(|time: &NaiveDateTime| chrono::Datelike::year(time) >= 1000) {
        Some(time) => resolve(time, zone),
        None => bail!(
            "\"{text}\" is not a date that ctask can be sure of; write it like 2027-01-31 or 2027-01-31T09:30:00Z"
        ),
    }
}

/// Converts a local time in `zone` to UTC. A time that the clocks pass twice means the first
/// occurrence, and a time that they skip means the end of the gap.
pub fn resolve(local: NaiveDateTime, zone: &TimeZone) -> Result<DateTime<Utc>> {
    let civil = TimeZone::UTC.to_datetime(Timestamp::from_second(local.and_utc().timestamp())?);
    let readings = zone.to_ambiguous_timestamp(civil);
    let earlier = readings.earlier()?;
    if let AmbiguousOffset::Gap { .. } = readings.offset()
        && let Some(change) = zone.following(earlier).next()
    {
        return to_utc(change.timestamp());
    }
    let fraction = chrono::TimeDelta::nanoseconds(local.and_utc().timestamp_subsec_nanos().into());
    Ok(to_utc(earlier)? + fraction)
}

pub fn to_utc(time: Timestamp) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp(time.as_second(), 0).context("the time is out of range")
}

/// Parses a duration such as `90s`, `20m` or `1h30m`. A number alone means seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let part = |part: &str| {
        let digits = part.trim_end_matches(char::is_alphabetic);
        let unit = [
            ("", 1.0),
            ("s", 1.0),
            ("m", 60.0),
            ("h", 3600.0),
            ("d", 86_400.0),
        ]
        .into_iter()
        .find(|(name, _)| part[digits.len()..] == **name);
        Some(digits.trim().parse::<f64>().or_log()? * unit?.1)
    };
    match text
        .to_lowercase()
        .trim()
        .split_inclusive(char::is_alphabetic)
        .map(part)
        .sum()
    {
        Some(seconds @ 0.001..1e9) => Ok(Duration::from_secs_f64(seconds)),
        _ => bail!("write a duration like 90s, 20m or 1h30m"),
    }
}

/// Parses how far back to look: a duration, a date or a time, or the word `today`.
pub fn parse_since(text: &str) -> Result<DateTime<Utc>> {
    let zone = TimeZone::system();
    if text.trim().eq_ignore_ascii_case("today") {
        return resolve(chrono::Local::now().date_naive().into(), &zone);
    }
    // Digits alone could be a year, a date or seconds.
    let has_unit = text.trim_end().ends_with(char::is_alphabetic);
    match parse_duration(text) {
        Ok(duration) if has_unit => Ok(Utc::now() - duration),
        _ => parse_time(text, &zone).context("write a duration like 12h or 7d, or a date"),
    }
}

/// Parses a date, or the word `tomorrow`, as a day on the local calendar.
pub fn parse_day(text: &str) -> Result<NaiveDate> {
    if text.trim().eq_ignore_ascii_case("tomorrow") {
        return Ok(Local::now().date_naive() + chrono::Days::new(1));
    }
    Ok(parse_time(text, &TimeZone::system())?
        .with_timezone(&Local)
        .date_naive())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unambiguous_spellings_agree() {
        let expected: DateTime<Utc> = "2027-01-02T09:30:00Z".parse().unwrap();
        let spellings = [
            "2027-01-02T09:30",
            "2027/1/2 09:30:00",
            "2027-01-02 10:30:00 +01:00",
            "2027-01-02 09:30:00 UTC",
            "2 Jan 2027 9:30 AM",
        ];
        for text in spellings {
            assert_eq!(
                parse_time(text, &TimeZone::UTC).unwrap(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn ambiguous_ones_are_refused() {
        for text in [
            "01/02/27",
            "01/02/2027",
            "2.1.2027",
            "2 Jan 27",
            "2027-02-30",
            "2027-01-02 soon",
            "",
        ] {
            assert!(parse_time(text, &TimeZone::UTC).is_err(), "{text}");
        }
    }
}
