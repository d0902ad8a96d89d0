//! The JSON form of a run's results.

use serde::Serialize;

use crate::job::{Outcome, Verdict};
use crate::ops::run::Rehearsal;
use crate::run::Summary;
use crate::task::Id;

#[derive(Serialize)]
pub struct RunJson<'a> {
    id: &'a str,
    tasks: Vec<TaskResultJson<'a>>,
    stopped_by: Option<&'a str>,
    exit_code: i32,
}

#[derive(Serialize)]
struct TaskResultJson<'a> {
    task: Option<Id>,
    title: &'a str,
    verdict: Verdict,
    error: Option<&'a str>,
    question: Option<&'a str>,
    caveats: &'a [String],
    agent: Option<&'a str>,
    report: Option<&'a str>,
    verify_output: Option<&'a str>,
    plan: Option<&'a str>,
    commits: &'a [String],
    branch: Option<&'a str>,
    ran_on: Option<&'a str>,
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
            task: outcome.task,
            title: &outcome.title,
            verdict: outcome.verdict,
            error: outcome
                .error
                .as_deref()
                .filter(|_| outcome.question().is_none()),
            question: outcome.question(),
            caveats: &outcome.tally.caveats,
            agent: outcome.tally.agent.as_deref(),
            report: outcome.tally.report.as_deref(),
            verify_output: outcome.tally.verify_output.as_deref(),
            plan: outcome.tally.plan.as_deref(),
            commits: &outcome.tally.commits,
            branch: outcome.tally.branch.as_deref(),
            ran_on: outcome.tally.ran_on.as_deref(),
            sessions: &outcome.tally.sessions,
            denied_tools: &outcome.tally.denied_tools,
            notes: &outcome.tally.notes,
            seconds: outcome.tally.seconds,
            cost_usd: outcome.tally.cost.cost_usd,
        }
    }
}

#[derive(Serialize)]
pub struct RehearsalJson<'a> {
    tasks: Vec<UpcomingJson<'a>>,
    verify: Option<&'a str>,
    /// What the check printed, if it fails.
    verify_output: Option<&'a str>,
}

#[derive(Serialize)]
struct UpcomingJson<'a> {
    task: Option<Id>,
    title: &'a str,
    mode: &'static str,
    agent: Option<&'a str>,
    error: Option<String>,
    carried_on: bool,
}

impl<'a> RehearsalJson<'a> {
    pub fn new(rehearsal: &'a Rehearsal) -> Self {
        let tasks = rehearsal.tasks.iter().map(|(task, agent)| UpcomingJson {
            task: task.task,
            title: &task.title,
            mode: task.mode.name(),
            agent: agent.iter().next().map(String::as_str),
            error: agent.as_ref().err().map(|error| format!("{error:#}")),
            carried_on: task.is_begun,
        });
        let check = rehearsal.check.as_ref();
        Self {
            tasks: tasks.collect(),
            verify: check.map(|(script, _)| script.as_str()),
            verify_output: check.and_then(|(_, output)| output.as_deref()),
        }
    }
}
