//! The JSON form of the report.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::path_text;
use crate::ops::report::{Entry, Report};

#[derive(Serialize)]
pub struct ReportJson<'a> {
    since: DateTime<Utc>,
    needs_you: Vec<EntryJson<'a>>,
    landed: Vec<EntryJson<'a>>,
    blocked: Vec<EntryJson<'a>>,
    totals: TotalsJson,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    place: &'a str,
    path: String,
    id: Option<&'a str>,
    title: &'a str,
    result: String,
    reason: Option<&'a str>,
    failing_lines: Option<&'a str>,
    caveats: &'a [String],
    commits: &'a [String],
    branch: Option<&'a str>,
    ran_on: Option<&'a str>,
    commands: &'a [String],
    time: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
struct TotalsJson {
    needs_you: usize,
    landed: usize,
    blocked: usize,
    attempts: usize,
    scheduled_runs: usize,
    seconds: i64,
    cost_usd: Option<f64>,
}

impl<'a> ReportJson<'a> {
    pub fn new(report: &'a Report) -> Self {
        let list = |entries: &'a [Entry]| entries.iter().map(EntryJson::new).collect();
        Self {
            since: report.since,
            needs_you: list(&report.needs_you),
            landed: list(&report.landed),
            blocked: list(&report.blocked),
            totals: TotalsJson {
                needs_you: report.needs_you.len(),
                landed: report.landed.len(),
                blocked: report.blocked.len(),
                attempts: report.totals.attempts,
                scheduled_runs: report.totals.scheduled_runs,
                seconds: report.totals.seconds,
                cost_usd: report.totals.cost.cost_usd,
            },
        }
    }
}

impl<'a> EntryJson<'a> {
    fn new(entry: &'a Entry) -> Self {
        Self {
            place: &entry.place,
            path: path_text(&entry.path),
            id: entry.id.as_deref(),
            title: &entry.title,
            result: entry.result.replace(' ', "_"),
            reason: entry.reason.as_deref(),
            failing_lines: entry.failing_lines.as_deref(),
            caveats: &entry.caveats,
            commits: &entry.commits,
            branch: entry.branch.as_deref(),
            ran_on: entry.ran_on.as_deref(),
            commands: &entry.commands,
            time: entry.time,
        }
    }
}
