//! The JSON form of a run's results.

use serde::Serialize;

use crate::job::{Outcome, Verdict};
use crate::run::Summary;

#[derive(Serialize)]
pub struct RunJson<'a> {
    id: &'a str,
    tasks: Vec<TaskResultJson<'a>>,
    stopped_by: Option<&'a str>,
    exit_code: i32,
}

#[derive(Serialize)]
struct TaskResultJson<'a> {
    title: &'a str,
    verdict: Verdict,
    error: Option<&'a str>,
    report: Option<&'a str>,
    verify_output: Option<&'a str>,
    plan: Option<&'a str>,
    commits: &'a [String],
    branch: Option<&'a str>,
    sessions: &'a [String],
    denied_tools: &'a [String],
    notes: &'a [String],
    seconds: i64,
    cost_usd: Option<f64>,
}

impl<'a> RunJson<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        Self {
            id: &summary.id,
            tasks: summary.tasks.iter().map(TaskResultJson::new).collect(),
            stopped_by: summary.stopped_by.as_deref(),
            exit_code: summary.exit_code,
        }
    }
}

impl<'a> TaskResultJson<'a> {
    fn new(outcome: &'a Outcome) -> Self {
        Self {
            title: &outcome.title,
            verdict: outcome.verdict,
            error: outcome.error.as_deref(),
            report: outcome.tally.report.as_deref(),
            verify_output: outcome.tally.verify_output.as_deref(),
            plan: outcome.tally.plan.as_deref(),
            commits: &outcome.tally.commits,
            branch: outcome.tally.branch.as_deref(),
            sessions: &outcome.tally.sessions,
            denied_tools: &outcome.tally.denied_tools,
            notes: &outcome.tally.notes,
            seconds: outcome.tally.seconds,
            cost_usd: outcome.tally.cost_usd,
        }
    }
}
